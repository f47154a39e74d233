"""Who sees which jobs, and cancelling and retrying them.

An administrator sees every job, but nothing of its subject unless that is their own (Rule 5).
"""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Select, exists, or_, select
from sqlalchemy.orm import Session, aliased

from mitostudy.accounts.tables import Person
from mitostudy.core import audit, jobs
from mitostudy.core.errors import Conflict, Forbidden, found
from mitostudy.core.jobs import UNFINISHED, Job, JobState
from mitostudy.errors import InputError
from mitostudy.operations.job_subjects import KINDS

STOPPED = (JobState.FAILED, JobState.CANCELLED)

_later = aliased(Job)
IS_LATEST = ~exists().where(_later.kind == Job.kind, _later.subject_id == Job.subject_id, _later.id > Job.id)


class SubjectOut(BaseModel):
    name: str
    url: str = Field(description="Of its page.")


class JobOut(BaseModel):
    id: int
    kind: str
    title: str
    subject: SubjectOut | None = Field(description="None if it is somebody else's, or has been deleted.")
    queue: str
    state: JobState
    progress: float
    error: str | None
    attempts: int
    worker: str | None
    queued_at: datetime
    ended_at: datetime | None
    can_cancel: bool
    can_retry: bool


def _is_own(person: Person) -> ColumnElement[bool]:
    return or_(
        *(
            (Job.kind == kind) & of.readable(person).where(of.table.id == Job.subject_id).correlate(Job).exists()
            for kind, (_, of) in KINDS.items()
        )
    )


def require_access(person: Person) -> None:
    if not (person.can_organise or person.is_admin):
        raise Forbidden("Only organisers and administrators have jobs.")


def readable_jobs(person: Person) -> Select[Job]:
    require_access(person)
    return select(Job) if person.is_admin else select(Job).where(_is_own(person))


def get(db: Session, person: Person, job_id: int) -> Job:
    return found(db.scalar(readable_jobs(person).where(Job.id == job_id)), "job")


def _among(db: Session, listed: Sequence[Job], condition: ColumnElement[bool]) -> set[int]:
    return set(db.scalars(select(Job.id).where(Job.id.in_([job.id for job in listed]), condition)))


def _subject(db: Session, job: Job) -> Any:
    return db.get(KINDS[job.kind][1].table, job.subject_id) if job.kind in KINDS else None


def _can_retry(db: Session, job: Job) -> bool:
    if job.state not in STOPPED or not _among(db, [job], IS_LATEST):
        return False
    subject = _subject(db, job)
    return subject is not None and KINDS[job.kind][1].needs_retry(subject)


def shown(db: Session, person: Person, listed: Sequence[Job]) -> list[JobOut]:
    own = _among(db, listed, _is_own(person))

    def one(job: Job) -> JobOut:
        subject, error = None, job.error
        if job.id in own:
            name, url = KINDS[job.kind][1].describe(db, _subject(db, job))
            subject = SubjectOut(name=name, url=url)
        elif error and not job.is_fault:
            error = "What it was given could not be used. Its organiser sees why."
        return JobOut(
            id=job.id,
            kind=job.kind,
            title=KINDS[job.kind][0] if job.kind in KINDS else job.kind,
            subject=subject,
            queue=job.queue,
            state=job.state,
            progress=1.0 if job.state is JobState.DONE else job.progress,
            error=error,
            attempts=job.attempts,
            worker=job.worker,
            queued_at=job.queued_at,
            ended_at=job.ended_at,
            can_cancel=job.state in UNFINISHED,
            can_retry=_can_retry(db, job),
        )

    return [one(job) for job in listed]


def _act(db: Session, person: Person, job: Job, action: Callable[[Session, Person, Any], None]) -> None:
    """A feature's refusal may name the subject, so it reaches only those who may see that."""
    is_own = bool(_among(db, [job], _is_own(person)))
    try:
        action(db, person, _subject(db, job))
    except InputError:
        if is_own:
            raise
        raise Conflict("This cannot be done as things stand. The job's organiser can see why.") from None


def cancel(db: Session, person: Person, job: Job) -> None:
    if job.state not in UNFINISHED:
        raise Conflict("This job has ended already.")
    if _subject(db, job):
        _act(db, person, job, KINDS[job.kind][1].cancel)
    jobs.cancel(db, job.kind, job.subject_id)
    audit.record(db, person.id, "job cancelled", f"Job {job.id}")
    db.refresh(job)


def retry(db: Session, person: Person, job: Job) -> Job:
    """Gives the new job, or the old one while the work waits for something else, as a case does for its slide."""
    if not _can_retry(db, job):
        raise Conflict("This job has not stopped, or its work has been started again or is no longer needed.")
    _act(db, person, job, KINDS[job.kind][1].retry)
    audit.record(db, person.id, "job tried again", f"Job {job.id}")
    return db.scalars(select(Job).where(Job.kind == job.kind, Job.subject_id == job.subject_id, IS_LATEST)).one()
