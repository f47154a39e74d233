"""What each kind of job works on: whose it is, what to call it, and its feature's own way to stop and restart it.

A `JobKind` cannot say this, because its module imports the libraries that the web process must do without.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from mitostudy.accounts.tables import Person
from mitostudy.core import audit, jobs
from mitostudy.core.database import Table, lock
from mitostudy.core.errors import Conflict
from mitostudy.detectors import attempts, detections, experiments, models
from mitostudy.detectors.tables import Detection, Experiment, ExperimentRun, Model
from mitostudy.labelsets import labelsets
from mitostudy.labelsets.tables import LabelSet, LabelSetState
from mitostudy.results import analyses, references
from mitostudy.results.tables import Analysis
from mitostudy.slides import access, cases, preparation, slides
from mitostudy.slides.tables import Case, HeState, Phh3State, Slide, SlideState
from mitostudy.studies.access import organised_by
from mitostudy.studies.tables import Study
from mitostudy.transfer.imports import imports
from mitostudy.transfer.imports.tables import Import


@dataclass(frozen=True)
class Subjects[Row: Table]:
    table: type[Row]
    # The rows that a person may see.
    readable: Callable[[Person], Select[Row]]
    # A row's name, and the address of its page.
    describe: Callable[[Session, Row], tuple[str, str]]
    cancel: Callable[[Session, Person, Row], None]
    retry: Callable[[Session, Person, Row], None]
    # Asked when the row's last job failed or was cancelled: whether that still matters.
    needs_retry: Callable[[Row], bool] = lambda row: True
    # Of a row that goes with its study: what its jobs have put into the data folder.
    files: Callable[[Row], Iterable[Path]] = lambda row: ()


_SLIDES = Subjects(
    Slide,
    access.readable_slides,
    lambda db, slide: (slide.name, f"/slides/{slide.id}"),
    slides.cancel,
    slides.retry,
    lambda slide: slide.state is SlideState.FAILED,
)


def _cases(needs_retry: Callable[[Case], bool]) -> Subjects[Case]:
    return Subjects(
        Case,
        access.readable_cases,
        lambda db, case: (case.name, f"/cases/{case.id}"),
        cases.cancel,
        cases.retry,
        needs_retry,
    )


def _describe_analysis(db: Session, analysis: Analysis) -> tuple[str, str]:
    study = db.get_one(Study, analysis.study_id)
    return f"{study.title}: {analyses.name_of(analysis)}", f"/studies/{study.id}/results/{analysis.id}"


_ANALYSES = Subjects(
    Analysis,
    lambda person: select(Analysis).where(Analysis.study_id.in_(organised_by(person).with_only_columns(Study.id))),
    _describe_analysis,
    analyses.cancel,
    lambda db, actor, analysis: analyses.update(db, db.get_one(Study, analysis.study_id), actor, analysis),
)


def _cancel_freezing(db: Session, actor: Person, label_set: LabelSet) -> None:
    lock(db, label_set)
    labelsets.failed(db, label_set.id, "It was cancelled.")
    jobs.cancel(db, references.FREEZE, label_set.id)
    audit.record(db, actor.id, "label set cancelled", f"Label set {label_set.id}, {label_set.name}")


def _freeze_again(db: Session, actor: Person, label_set: LabelSet) -> None:
    lock(db, label_set)
    if label_set.state is not LabelSetState.FAILED:
        raise Conflict("This label set has not failed.")
    if db.get(Study, label_set.recipe["study_id"]) is None:
        raise Conflict("Its study has been deleted.")
    label_set.state, label_set.error = LabelSetState.MAKING, None
    jobs.enqueue(db, references.FREEZE, label_set.id)
    audit.record(db, actor.id, "label set tried again", f"Label set {label_set.id}, {label_set.name}")


_LABEL_SETS = Subjects(
    LabelSet,
    labelsets.readable_label_sets,
    lambda db, label_set: (label_set.name, f"/label-sets/{label_set.id}"),
    _cancel_freezing,
    _freeze_again,
)
_MODELS = Subjects(
    Model, models.readable_models, lambda db, model: (model.name, f"/models/{model.id}"), models.cancel, models.resume
)
_DETECTIONS = Subjects(
    Detection,
    detections.readable_detections,
    lambda db, detection: (detection.name, f"/detections/{detection.id}"),
    detections.cancel,
    detections.start_again,
)


def _describe_experiment(db: Session, experiment: Experiment) -> tuple[str, str]:
    return experiment.name, f"/experiments/{experiment.id}"


def _describe_run(db: Session, run: ExperimentRun) -> tuple[str, str]:
    name, url = _describe_experiment(db, db.get_one(Experiment, run.experiment_id))
    return f"{name}: {run.architecture} on {run.label_set}, split {run.split + 1}", url


def _change_experiment(db: Session, actor: Person, experiment_id: int, action: str) -> None:
    experiment = db.get_one(Experiment, experiment_id)
    lock(db, experiment)
    audit.record(db, actor.id, action, f"Experiment {experiment.id}, {experiment.name}")


def _cancel_run(db: Session, actor: Person, run: ExperimentRun) -> None:
    """The experiment's other runs go on."""
    _change_experiment(db, actor, run.experiment_id, "run cancelled")
    attempts.stop(db, run)


def _resume_run(db: Session, actor: Person, run: ExperimentRun) -> None:
    _change_experiment(db, actor, run.experiment_id, "run resumed")
    attempts.start(db, run)


def _cancel_drawing(db: Session, actor: Person, experiment: Experiment) -> None:
    _change_experiment(db, actor, experiment.id, "figure cancelled")
    jobs.cancel(db, attempts.DRAW, experiment.id)


def _draw_again(db: Session, actor: Person, experiment: Experiment) -> None:
    _change_experiment(db, actor, experiment.id, "figure tried again")
    jobs.enqueue(db, attempts.DRAW, experiment.id)


_EXPERIMENTS = Subjects(
    Experiment, experiments.readable_experiments, _describe_experiment, experiments.cancel, experiments.resume
)
_FIGURES = Subjects(Experiment, experiments.readable_experiments, _describe_experiment, _cancel_drawing, _draw_again)
_RUNS = Subjects(
    ExperimentRun,
    lambda person: select(ExperimentRun).join(Experiment).where(Experiment.owner_id == person.id),
    _describe_run,
    _cancel_run,
    _resume_run,
)


def _imports(kind: str, needs_retry: Callable[[Import], bool]) -> Subjects[Import]:
    """An import's state follows from its last job."""

    def cancel(db: Session, actor: Person, row: Import) -> None:
        lock(db, row)
        jobs.cancel(db, kind, row.id)

    def retry(db: Session, actor: Person, row: Import) -> None:
        lock(db, row)
        if not needs_retry(row):
            raise Conflict("The import has been changed meanwhile. Look at it again.")
        jobs.enqueue(db, kind, row.id)

    return Subjects(
        Import,
        imports.readable_imports,
        lambda db, row: (row.title, f"/imports/{row.id}"),
        cancel,
        retry,
        needs_retry,
        lambda row: [row.folder],
    )


# What the work is called, and its subjects. A test checks that no kind of the worker's is missing.
KINDS: dict[str, tuple[str, Subjects[Any]]] = {
    preparation.UNPACK: ("Unpacking slides", _SLIDES),
    preparation.INSPECT: ("Opening a slide", _SLIDES),
    preparation.CUT_HE: ("Cutting the H&E", _cases(lambda case: case.he_state is HeState.FAILED)),
    preparation.CUT_PHH3: ("Registering the PHH3", _cases(lambda case: case.phh3_state is Phh3State.FAILED)),
    analyses.ANALYSE: ("Analysis", _ANALYSES),
    references.FREEZE: ("Making a label set", _LABEL_SETS),
    attempts.TRAIN: ("Training", _MODELS),
    attempts.DETECT: ("Detection", _DETECTIONS),
    attempts.PREPARE: ("Preparing an experiment", _EXPERIMENTS),
    attempts.RUN: ("A run of an experiment", _RUNS),
    attempts.DRAW: ("Drawing an experiment's figure", _FIGURES),
    imports.READ: ("Reading an import", _imports(imports.READ, lambda row: not (row.contents or row.done_at))),
    # Only as it was accepted: a change takes its digest away.
    imports.CARRY_OUT: ("Importing", _imports(imports.CARRY_OUT, lambda row: bool(row.digest and not row.done_at))),
}
