"""The worker's side of training and detection.

Every job's process starts from one that has imported this module, so torch is imported inside the functions.
"""

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sqlalchemy import update

from mitostudy.core.database import lock, transaction
from mitostudy.core.jobs import Running
from mitostudy.core.settings import settings
from mitostudy.detectors import material, models
from mitostudy.detectors.material import Material
from mitostudy.detectors.tables import Detection, Model
from mitostudy.errors import InputError
from mitostudy.labelsets import labelsets
from mitostudy.labelsets.labelsets import CasePoint
from mitostudy.labelsets.tables import LabelSet
from mitostudy.results.computing import subject_of
from mitostudy.results.freezing import CONSENSUS_LABEL
from mitostudy.slides import store

if TYPE_CHECKING:
    from mitostudy.detection.training import Status

CHECKPOINT_SECONDS = 60.0
_CURVE_SECONDS = 2.0


@dataclass
class _LiveCurves:
    job: Running
    stored_at: float = 0.0

    def __call__(self, status: "Status") -> None:
        self.job.progress(status.patches / status.budget)
        if time.monotonic() - self.stored_at > _CURVE_SECONDS:
            self.stored_at, curves = time.monotonic(), models.Curves.model_validate(status).model_dump()
            with transaction() as db:
                db.execute(update(Model).where(Model.job_id == self.job.id).values(curves=curves))


def train(job: Running) -> None:
    from mitostudy.detection import training
    from mitostudy.detection.model import load_model

    with transaction(writes=False) as db:
        model = subject_of(db, job, Model)
        assert model.patients
        cases = Material.of(db, model.patients, model.kind, model.patients)
        labels = material.labels_of(db, db.get_one(LabelSet, model.label_set_id))
        earlier = db.get_one(Model, model.start_from_id) if model.start_from_id else None
    model.checkpoints.mkdir(parents=True, exist_ok=True)
    with cases.named_in_errors():
        trained = training.train(
            cases.cases,
            labels,
            model.architecture,
            model.training_settings,
            start_from=load_model(earlier.file) if earlier else None,
            weights_folder=settings().weights_folder,
            checkpoint_folder=model.checkpoints,
            checkpoint_seconds=CHECKPOINT_SECONDS,
            report=_LiveCurves(job),
        )
    trained.save(model.file)
    with job.ending() as db:
        model = subject_of(db, job, Model)
        lock(db, model)
        models.finish(model, trained.record)
        store.discard(db, model.checkpoints)


def detect(job: Running) -> None:
    from mitostudy.detection.inference import Detector
    from mitostudy.detection.model import load_model

    with transaction(writes=False) as db:
        detection = subject_of(db, job, Detection)
        if detection.model_id is None:
            raise InputError("Its model has been deleted.")
        model = db.get_one(Model, detection.model_id)
        cases = Material.of(db, detection.label_set.recipe["cases"], model.kind)
    # The scout can pass over the weak detections that make the last of a high recall.
    detector = Detector(load_model(model.file), exhaustive=detection.label_set.recipe["recall"] is not None)
    points = dict[int, list[CasePoint]]()
    for case in cases.cases:
        with cases.named_in_errors():
            found = detector.detect(case, progress=lambda share: job.progress((len(points) + share) / len(cases.cases)))
        rows = zip(found.case_xy.tolist(), found.scores.tolist(), strict=True)
        points[cases.stored[case.name].id] = [CasePoint(x, y, CONSENSUS_LABEL, score) for (x, y), score in rows]
    with job.ending() as db:
        # Nothing held the cases while the model ran.
        Material.of(db, cases.stored, model.kind)
        labelsets.freeze(db, subject_of(db, job, LabelSet), points)
