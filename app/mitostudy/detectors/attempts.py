"""What trainings, detections and experiments share: their names, and stopping and starting their jobs."""

from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from mitostudy.core import jobs
from mitostudy.core.database import lock
from mitostudy.core.errors import Conflict
from mitostudy.detectors.extra import QUEUE
from mitostudy.detectors.tables import Detection, Experiment, ExperimentRun, Model
from mitostudy.errors import InputError

TRAIN, DETECT = "train_model", "detect"
PREPARE, RUN, DRAW = "prepare_experiment", "run_of_experiment", "draw_experiment"

Subject = Model | Detection | Experiment | ExperimentRun
_KINDS = {Model: TRAIN, Detection: DETECT, Experiment: PREPARE, ExperimentRun: RUN}


def add_named(db: Session, row: Model | Experiment, noun: str) -> None:
    taken = InputError(f"You have {noun} called “{row.name}” already. Give this one another name.", "name")
    db.add(row)
    try:
        db.flush()
    except IntegrityError:
        raise taken from None


def start(db: Session, subject: Subject) -> None:
    """An experiment's own job only takes a consensus, which needs no torch."""
    subject.job = jobs.enqueue(
        db, _KINDS[type(subject)], subject.id, "cpu" if isinstance(subject, Experiment) else QUEUE
    )


def stop(db: Session, subject: Subject) -> None:
    jobs.cancel(db, _KINDS[type(subject)], subject.id)


def lock_working(db: Session, subject: Model | Detection | Experiment) -> None:
    lock(db, subject)
    if not subject.is_working:
        raise Conflict(f"“{subject.name}” is not being worked on, so there is nothing to cancel.")


def lock_stopped(db: Session, subject: Model | Detection) -> None:
    lock(db, subject)
    if subject.is_working or subject.is_done:
        raise Conflict(f"“{subject.name}” is {'done' if subject.is_done else 'being worked on'} already.")
