"""Asking for an experiment, and its tables. The worker runs it, in `experiment_work`."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace

from pydantic import Field
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from mitostudy.accounts.tables import Person
from mitostudy.core import audit, jobs
from mitostudy.core.database import lock
from mitostudy.core.errors import Conflict, found
from mitostudy.core.inputs import Id, Name
from mitostudy.detection.experiment import REPEATS, Cell, Plan, RunResult, plan_experiment, sweep, table
from mitostudy.detection.record import SeenCase
from mitostudy.detection.settings import ARCHITECTURES, Architecture, find_architecture
from mitostudy.detectors import attempts, material
from mitostudy.detectors.recipes import Recipe
from mitostudy.detectors.tables import Experiment, ExperimentRun
from mitostudy.errors import InputError
from mitostudy.labelsets import seen
from mitostudy.results.annotations import has_finished_read
from mitostudy.slides import store
from mitostudy.studies import cases as study_cases
from mitostudy.studies.access import organised_study
from mitostudy.studies.tables import Study

MOST_LABEL_SETS = 10


class NewExperiment(Recipe):
    name: Name
    label_set_ids: list[Id] = Field(
        max_length=MOST_LABEL_SETS, description="Each is trained on and scored on, in the cases that they all have."
    )
    architectures: list[Name] = Field(list(ARCHITECTURES), max_length=len(ARCHITECTURES))
    repeats: int = Field(REPEATS, ge=1, le=50, description="How many random 70/15/15 splits.")
    study_id: Id | None = Field(None, description="A separate study, on whose consensus sets each model is scored too.")


@dataclass(frozen=True)
class Tables:
    """AP over the splits, from the runs that have finished. `sweep` is by the study's consensus threshold."""

    table: list[Cell]
    sweep: list[Cell]


def readable_experiments(person: Person) -> Select[Experiment]:
    return select(Experiment).where(Experiment.owner_id == person.id)


def get(db: Session, person: Person, experiment_id: int) -> Experiment:
    return found(db.scalar(readable_experiments(person).where(Experiment.id == experiment_id)), "experiment")


def _separate_study(db: Session, owner: Person, study_id: int, kinds: Iterable[Architecture]) -> Study:
    study = organised_study(db, owner, study_id)
    if not has_finished_read(db, study):
        raise InputError(f"No rater has finished a case in “{study.title}”, so it has no consensus yet.", "study_id")
    material.check_cases(study_cases.included(db, study), kinds, "study_id")
    return study


def request(db: Session, owner: Person, new: NewExperiment) -> Experiment:
    if not new.label_set_ids:
        raise InputError("Choose at least one label set.", "label_set_ids")
    if not new.architectures:
        raise InputError("Choose at least one architecture.", "architectures")
    kinds, settings = [find_architecture(name) for name in new.architectures], new.training_settings()
    chosen = [material.to_train_on(db, owner, one, "label_set_ids") for one in sorted(set(new.label_set_ids))]
    shared = sorted(set.intersection(*(set(cases) for _, cases in chosen)), key=lambda case: case.name)
    if not shared:
        raise InputError("These label sets have no case in common.", "label_set_ids")
    material.check_cases(shared, kinds, "label_set_ids")
    study = _separate_study(db, owner, new.study_id, kinds) if new.study_id else None
    labels = {label_set.name: material.labels_of(db, label_set) for label_set, _ in chosen}
    patients = material.patients_of(db, shared, *labels.values())
    plan = plan_experiment(patients, labels, new.architectures, settings, new.repeats)
    experiment = Experiment(
        owner_id=owner.id,
        name=new.name,
        plan=plan.to_data(),
        patients=patients,
        study_id=new.study_id,
        study_title=study.title if study else None,
        label_sets=[label_set for label_set, _ in chosen],
        runs=[ExperimentRun(**asdict(run)) for run in plan.runs],
    )
    attempts.add_named(db, experiment, "an experiment")
    for subject in [experiment] if study else experiment.runs:
        attempts.start(db, subject)
    _audit(db, owner, "experiment started", experiment)
    return experiment


def _stop(db: Session, experiment: Experiment) -> None:
    attempts.stop(db, experiment)
    for run in experiment.runs:
        attempts.stop(db, run)


def cancel(db: Session, owner: Person, experiment: Experiment) -> None:
    """The runs that have finished stay, as do the checkpoints of the others."""
    attempts.lock_working(db, experiment)
    _stop(db, experiment)
    _audit(db, owner, "experiment cancelled", experiment)


def resume(db: Session, owner: Person, experiment: Experiment) -> None:
    """Whatever failed or was cancelled."""
    lock(db, experiment)
    parts = experiment.runs if experiment.is_prepared else [experiment]
    stopped = [part for part in parts if not (part.is_working or part.is_done)]
    if not stopped:
        raise Conflict("No run has failed or was cancelled.")
    for subject in stopped:
        attempts.start(db, subject)
    _audit(db, owner, "experiment resumed", experiment)


def delete(db: Session, owner: Person, experiment: Experiment) -> None:
    lock(db, experiment)
    _stop(db, experiment)
    jobs.cancel(db, attempts.DRAW, experiment.id)
    _audit(db, owner, "experiment deleted", experiment)
    store.discard(db, experiment.folder)
    db.delete(experiment)


def results_of(db: Session, experiment: Experiment) -> dict[int, RunResult]:
    """By run id. What was seen is judged now, since a case's patient may have been entered after the run."""
    plan = Plan.from_data(experiment.plan)
    references = {(one["name"], one["min_raters"]): one["labels"] for one in experiment.reference_rows}
    cases = seen.cases_by_key(db, {*experiment.patients, *(key for keys in references.values() for key in keys)})
    seen_by_split = []
    for split in plan.splits:
        trained_on = [SeenCase(key, None) for key in (*split.training, *split.validation)]
        reasons = seen.seen_among(db, trained_on, list(cases.values()), experiment.owner_id)
        seen_by_split.append({key for key, case in cases.items() if case.id in reasons})

    def marked(result: RunResult) -> RunResult:
        scores = []
        for score in result.scores:
            on = references[score.labels, score.min_raters] if score.of_study else plan.splits[result.run.split].test
            scores.append(replace(score, seen=score.seen or not seen_by_split[result.run.split].isdisjoint(on)))
        return replace(result, scores=tuple(scores))

    return {run.id: marked(RunResult.from_data(run.result)) for run in experiment.runs if run.result}


def tables_of(db: Session, experiment: Experiment) -> Tables:
    plan, results = Plan.from_data(experiment.plan), results_of(db, experiment).values()
    return Tables(table(plan, results), sweep(plan, results))


def _audit(db: Session, owner: Person, action: str, experiment: Experiment) -> None:
    audit.record(db, owner.id, action, f"Experiment {experiment.id}, {experiment.name}")
