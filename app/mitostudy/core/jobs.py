"""Long work: its record, and how a request hands it to the workers."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import cache

from dbos import DBOSClient, DBOSPortableJSONSerializer
from sqlalchemy import Engine, Index, select, update
from sqlalchemy.orm import Mapped, Session, mapped_column

from mitostudy.core import clock
from mitostudy.core.database import Table, engine, lock, transaction
from mitostudy.errors import InputError

APPLICATION = "mitostudy"
# DBOS runs a job only under the version that enqueued it, so this must not follow our releases.
APPLICATION_VERSION = "1"
WORKFLOW = "run_job"
QUEUES = ("cpu", "gpu")

log = logging.getLogger(__name__)


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNFINISHED = (JobState.QUEUED, JobState.RUNNING)


class Job(Table):
    __tablename__ = "job"
    __table_args__ = (Index(None, "kind", "subject_id"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[str]
    # The row that the work is about, in the table that the kind implies. That row holds the arguments.
    subject_id: Mapped[int]
    state: Mapped[JobState] = mapped_column(default=JobState.QUEUED)
    progress: Mapped[float] = mapped_column(default=0.0)
    attempts: Mapped[int] = mapped_column(default=0)
    error: Mapped[str | None]
    queued_at: Mapped[datetime] = mapped_column(default=clock.now)
    ended_at: Mapped[datetime | None]

    def end(self, state: JobState, error: str | None = None) -> None:
        self.state, self.error, self.ended_at = state, error, clock.now()


class Superseded(Exception):
    """The job was cancelled, or replaced by a newer one, while it ran."""


class Running:
    """What a job's function is given."""

    def __init__(self, job: Job) -> None:
        self.id = job.id
        self.subject_id = job.subject_id
        self._reported = time.monotonic()

    def progress(self, fraction: float) -> None:
        if time.monotonic() - self._reported > 1:
            self._reported = time.monotonic()
            with transaction() as db:
                db.execute(update(Job).where(Job.id == self.id).values(progress=fraction))

    @contextmanager
    def ending(self, state: JobState = JobState.DONE, error: str | None = None) -> Iterator[Session]:
        """The transaction in which the outcome is stored. It commits for one run of a job at most."""
        with transaction() as db:
            yield db
            # Last, because requests too lock the subject before its job.
            job = db.get_one(Job, self.id)
            lock(db, job)
            if job.state not in UNFINISHED:
                raise Superseded
            job.end(state, error)


@dataclass(frozen=True)
class JobKind:
    """`run` may be started again after a crash, and stores its result in `Running.ending()`.

    `failed` notes the reason on the subject, given its id.
    """

    run: Callable[[Running], None]
    failed: Callable[[Session, int, str], None]


@cache
def _client(bind: Engine) -> DBOSClient:
    serializer = DBOSPortableJSONSerializer()
    return DBOSClient(system_database_engine=bind, serializer=serializer, application_name=APPLICATION, lazy=True)


def cancel(db: Session, kind: str, subject_id: int) -> None:
    db.execute(
        update(Job)
        .where(Job.kind == kind, Job.subject_id == subject_id, Job.state.in_(UNFINISHED))
        .values(state=JobState.CANCELLED, ended_at=clock.now())
    )


def enqueue(db: Session, kind: str, subject_id: int, queue: str = "cpu") -> Job:
    """Queue a job in place of any unfinished one of its kind and subject. It is dropped if `db` rolls back."""
    cancel(db, kind, subject_id)
    job = Job(kind=kind, subject_id=subject_id)
    db.add(job)
    db.flush()
    _client(engine()).enqueue_in_transaction(
        db, {"workflow_name": WORKFLOW, "queue_name": queue, "app_version": APPLICATION_VERSION}, job.id
    )
    return job


def fail(kind: JobKind, job: Job, reason: str) -> None:
    try:
        with Running(job).ending(JobState.FAILED, reason) as db:
            kind.failed(db, job.subject_id, reason)
    except Superseded:
        log.info("Job %d had ended already", job.id)


def perform(kind: JobKind, job: Job) -> None:
    """Run a job in this process, and record how it ended."""
    try:
        kind.run(Running(job))
    except Superseded:
        log.info("Job %d was superseded", job.id)
    except InputError as error:
        fail(kind, job, error.message)
    except OSError as error:
        log.exception("Job %d failed", job.id)
        fail(kind, job, f"The server could not read or write a file: {error.strerror or 'unknown cause'}.")
    except Exception:
        log.exception("Job %d failed", job.id)
        fail(kind, job, f"The work stopped on an unexpected error. The worker's log has more, under job {job.id}.")


def perform_queued(kinds: Mapping[str, JobKind]) -> None:
    """Run every queued job here and now, with the jobs that they queue in turn."""
    while True:
        with transaction() as db:
            job = db.scalar(select(Job).where(Job.state == JobState.QUEUED).order_by(Job.id).limit(1))
            if job is None:
                return
            job.state = JobState.RUNNING
        perform(kinds[job.kind], job)
