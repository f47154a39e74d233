"""The worker's side of an experiment. As in `work`, torch is imported inside the one function that needs it."""

import io

import numpy as np

from mitostudy import agreement
from mitostudy.core import jobs
from mitostudy.core.database import lock, transaction
from mitostudy.core.jobs import Running
from mitostudy.core.settings import settings
from mitostudy.detection.experiment import Plan, Reference, Run
from mitostudy.detection.references import study_references
from mitostudy.detection.settings import ARCHITECTURES
from mitostudy.detection.summary import draw_sweep
from mitostudy.detectors import attempts, experiments, material
from mitostudy.detectors.material import Material
from mitostudy.detectors.tables import Experiment, ExperimentRun
from mitostudy.detectors.work import dropped_if_unusable
from mitostudy.errors import InputError
from mitostudy.labelsets import seen
from mitostudy.results.annotations import Annotations
from mitostudy.results.computing import subject_of
from mitostudy.slides import store
from mitostudy.studies.tables import Study


def prepare(job: Running) -> None:
    """Take the separate study's consensus sets as they are now, and start the runs."""
    with transaction(writes=False) as db:
        study_id = subject_of(db, job, Experiment).study_id
        if study_id is None:
            raise InputError("The separate study has been deleted.")
        table = Annotations.of(db, db.get_one(Study, study_id))
        marks, keys = table.marks(), seen.keys_of(db, list(table.cases.values()))
    key_of = {name: keys[case_id] for case_id, name in table.case_names.items()}
    references = [
        vars(one) | {"labels": {key_of[name]: case_xy.tolist() for name, case_xy in one.labels.items()}}
        for one in study_references(marks, agreement.Settings(table.study.radius_um, table.study.min_raters))
    ]
    with job.ending() as db:
        experiment = subject_of(db, job, Experiment)
        lock(db, experiment)
        experiment.references = {"items": references}
        for part in experiment.runs:
            attempts.start(db, part)


def _references(experiment: Experiment) -> list[Reference]:
    return [
        Reference(one["name"], {key: np.reshape(xy, (-1, 2)) for key, xy in one["labels"].items()}, one["min_raters"])
        for one in experiment.reference_rows
    ]


def run(job: Running) -> None:
    from mitostudy.detection.runs import carry_out

    with transaction(writes=False) as db:
        part = subject_of(db, job, ExperimentRun)
        experiment, kind = db.get_one(Experiment, part.experiment_id), ARCHITECTURES[part.architecture]
        plan, references = Plan.from_data(experiment.plan), _references(experiment)
        label_sets = {label_set.name: material.labels_of(db, label_set) for label_set in experiment.label_sets}
        cases = Material.of(db, experiment.patients, kind, experiment.patients)
        of_study = Material.of(db, {key for reference in references for key in reference.labels}, kind)
    checkpoints = experiment.folder / str(part.id)
    with cases.named_in_errors(), of_study.named_in_errors(), dropped_if_unusable(checkpoints):
        _, result = carry_out(
            plan,
            Run(part.architecture, part.label_set, part.split),
            cases.cases,
            label_sets,
            of_study.cases,
            references,
            weights_folder=settings().weights_folder,
            checkpoint_folder=checkpoints,
            report=lambda status: job.progress(status.patches / status.budget),
        )
    with job.ending() as db:
        part = subject_of(db, job, ExperimentRun)
        lock(db, db.get_one(Experiment, part.experiment_id))
        part.result = result.to_data()
        store.discard(db, checkpoints)
        if any(reference.min_raters for reference in references):
            jobs.enqueue(db, attempts.DRAW, part.experiment_id)


def draw(job: Running) -> None:
    """Each run that ends replaces this job, so the last figure shows them all."""
    with transaction(writes=False) as db:
        experiment = subject_of(db, job, Experiment)
        cells, runs_done = experiments.tables_of(db, experiment).sweep, experiment.runs_done
    png = io.BytesIO()
    draw_sweep(cells).savefig(png, format="png", dpi=200)
    with job.ending() as db:
        experiment = subject_of(db, job, Experiment)
        lock(db, experiment)
        experiment.sweep_png, experiment.runs_drawn = png.getvalue(), runs_done
