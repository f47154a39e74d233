"""This feature's jobs, as the worker runs them."""

from sqlalchemy.orm import Session

from mitostudy.core.jobs import JobKind
from mitostudy.detectors import attempts, experiment_work, work
from mitostudy.labelsets import labelsets


def _shown_by_its_job(db: Session, subject_id: int, reason: str) -> None:
    """These subjects keep no reason of their own."""


KINDS = {
    attempts.TRAIN: JobKind(work.train, _shown_by_its_job),
    attempts.DETECT: JobKind(work.detect, labelsets.failed),
    attempts.PREPARE: JobKind(experiment_work.prepare, _shown_by_its_job),
    attempts.RUN: JobKind(experiment_work.run, _shown_by_its_job),
    attempts.DRAW: JobKind(experiment_work.draw, _shown_by_its_job),
}
