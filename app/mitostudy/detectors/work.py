"""The worker's side of training and detection.

Every job's process starts from one that has imported this module, so torch is imported inside the functions.
"""

import hashlib
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import update
from sqlalchemy.exc import OperationalError

from mitostudy.core import files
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
from mitostudy.results.references import CONSENSUS_LABEL
from mitostudy.slides import store
from mitostudy.slides.tables import Case

if TYPE_CHECKING:
    from mitostudy.detection.training import Status

_CURVE_SECONDS = 2.0


@dataclass
class _LiveCurves:
    job: Running
    stored_at: float = 0.0

    def __call__(self, status: Status) -> None:
        self.job.progress(status.patches / status.budget)
        if time.monotonic() - self.stored_at > _CURVE_SECONDS:
            self.stored_at, curves = time.monotonic(), models.Curves.model_validate(status).model_dump()
            # The training goes on while the database is away.
            with suppress(OperationalError), transaction() as db:
                db.execute(update(Model).where(Model.job_id == self.job.id).values(curves=curves))


@contextmanager
def dropped_if_unusable(checkpoints: Path) -> Iterator[None]:
    """Its owner cannot reach the folder, so every resume would fail alike."""
    from mitostudy.detection.checkpoints import UnusableCheckpoint

    try:
        yield
    except UnusableCheckpoint as error:
        files.remove(checkpoints)
        raise InputError(
            "Its checkpoint can no longer be used, as when a case's resolution has been corrected. "
            "Resume trains it from the beginning."
        ) from error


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
    with cases.named_in_errors(), dropped_if_unusable(model.checkpoints):
        trained = training.train(
            cases.cases,
            labels,
            model.architecture,
            model.training_settings,
            start_from=load_model(earlier.file) if earlier else None,
            weights_folder=settings().weights_folder,
            checkpoint_folder=model.checkpoints,
            report=_LiveCurves(job),
        )
    trained.save(model.file)
    files.make_durable(model.file)
    with job.ending() as db:
        model = subject_of(db, job, Model)
        lock(db, model)
        models.finish(model, trained.record)
        store.discard(db, model.checkpoints)


def _file_name(case: Case) -> str:
    """What was found before a case was prepared or registered anew is not taken up."""
    pixels = (case.id, case.he_pyramid, case.phh3_pyramid, case.mpp_x, case.mpp_y)
    return f"{hashlib.sha256(repr(pixels).encode()).hexdigest()}.json"


def _keep(file: Path, rows: list[tuple[list[float], float]]) -> None:
    partial = file.with_suffix(".partial")
    partial.write_text(json.dumps(rows))
    files.sync(partial)
    partial.replace(file)


def detect(job: Running) -> None:
    """After an interruption it goes on with the case that it was in."""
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
    points, folder = dict[int, list[CasePoint]](), model.found_so_far(detection.id)
    folder.mkdir(exist_ok=True)

    def progress(share: float) -> None:
        job.progress((len(points) + share) / len(cases.cases))

    for case in cases.cases:
        stored = cases.stored[case.name]
        file = folder / _file_name(stored)
        if not file.exists():
            with cases.named_in_errors():
                found = detector.detect(case, progress=progress)
            _keep(file, list(zip(found.case_xy.tolist(), found.scores.tolist(), strict=True)))
        points[stored.id] = [CasePoint(x, y, CONSENSUS_LABEL, score) for (x, y), score in json.loads(file.read_bytes())]
    with job.ending() as db:
        # Nothing held the cases while the model ran.
        Material.of(db, cases.stored, model.kind)
        labelsets.freeze(db, subject_of(db, job, LabelSet), points)
        store.discard(db, folder)
