"""Long work: its record, and how a request hands it to the workers.

The table `job` is the truth. DBOS's queues only carry jobs to workers, and whatever they lose is dispatched again.
"""

import logging
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import cache

from dbos import DBOSClient, DBOSPortableJSONSerializer
from sqlalchemy import Engine, Index, select, update
from sqlalchemy.exc import DBAPIError, OperationalError
from sqlalchemy.orm import Mapped, Session, mapped_column

from mitostudy.core import clock
from mitostudy.core.database import Table, engine, lock, transaction
from mitostudy.core.outages import DISK_FULL, outage_of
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
    state: Mapped[JobState] = mapped_column(default=JobState.QUEUED, index=True)
    queue: Mapped[str] = mapped_column(default="cpu")
    # Of its latest dispatch. A run under an earlier one can store nothing.
    workflow_id: Mapped[str | None]
    # The one that runs it, or ran it last.
    worker: Mapped[str | None]
    progress: Mapped[float] = mapped_column(default=0.0)
    attempts: Mapped[int] = mapped_column(default=0)
    # How many workers died under it.
    losses: Mapped[int] = mapped_column(default=0)
    error: Mapped[str | None]
    # The error lies with the server. Any other may quote the subject's names and content.
    is_fault: Mapped[bool] = mapped_column(default=False)
    queued_at: Mapped[datetime] = mapped_column(default=clock.now)
    ended_at: Mapped[datetime | None]

    def end(self, state: JobState, error: str | None = None, *, is_fault: bool = False) -> None:
        self.state, self.error, self.is_fault, self.ended_at = state, error, is_fault, clock.now()


class Superseded(Exception):
    """The job was cancelled, replaced by a newer one or given to another worker while it ran."""


def is_passing(error: BaseException) -> bool:
    """Whether the database was away or busy, so that the same work will succeed later."""
    if not isinstance(error, DBAPIError):
        return False
    if code := getattr(error.orig, "sqlite_errorname", None):
        return bool(code.startswith("SQLITE_BUSY"))
    # No code: the connection broke. Otherwise: a lost connection, a deadlock, too many clients or a shutdown.
    code = getattr(error.orig, "sqlstate", None) or "08"
    return error.connection_invalidated or (
        isinstance(error, OperationalError) and code.startswith(("08", "40", "53300", "57P"))
    )


class Running:
    """What a job's function is given."""

    def __init__(self, job: Job) -> None:
        self.id = job.id
        self.subject_id = job.subject_id
        self._workflow_id = job.workflow_id
        self._reported = time.monotonic()

    def progress(self, fraction: float) -> None:
        if time.monotonic() - self._reported > 1:
            # The work goes on while the database is away.
            with suppress(OperationalError), transaction() as db:
                db.execute(update(Job).where(Job.id == self.id).values(progress=fraction))
            self._reported = time.monotonic()

    @contextmanager
    def ending(
        self, state: JobState = JobState.DONE, error: str | None = None, *, is_fault: bool = False
    ) -> Iterator[Session]:
        """The transaction in which the outcome is stored. It commits for one run of a job at most."""
        with transaction() as db:
            yield db
            # Last, because requests too lock the subject before its job.
            job = db.get_one(Job, self.id)
            lock(db, job)
            if job.state not in UNFINISHED or job.workflow_id != self._workflow_id:
                raise Superseded
            job.end(state, error, is_fault=is_fault)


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


def dispatch(db: Session, job: Job) -> None:
    """Put an unfinished job on its queue. The caller holds its lock."""
    job.state, job.workflow_id = JobState.QUEUED, uuid.uuid4().hex
    _client(engine()).enqueue_in_transaction(
        db,
        {
            "workflow_name": WORKFLOW,
            "workflow_id": job.workflow_id,
            "queue_name": job.queue,
            "app_version": APPLICATION_VERSION,
        },
        job.id,
    )


def enqueue(db: Session, kind: str, subject_id: int, queue: str = "cpu") -> Job:
    """Queue a job in place of any unfinished one of its kind and subject. It is dropped if `db` rolls back."""
    cancel(db, kind, subject_id)
    job = Job(kind=kind, subject_id=subject_id, queue=queue)
    db.add(job)
    db.flush()
    dispatch(db, job)
    return job


def _end(job: Job, state: JobState, error: str | None = None, *, is_fault: bool = False) -> None:
    """The job alone, if it has not ended yet."""
    with suppress(Superseded), Running(job).ending(state, error, is_fault=is_fault):
        pass


def fail(kind: JobKind | None, job: Job, reason: str, *, is_fault: bool = True) -> None:
    """The job ends even if its subject cannot be told, as when that has been deleted."""
    try:
        with Running(job).ending(JobState.FAILED, reason, is_fault=is_fault) as db:
            if kind:
                kind.failed(db, job.subject_id, reason)
    except Exception as error:
        if is_passing(error):
            raise
        if not isinstance(error, Superseded):
            log.exception("The subject of job %d could not be told of its failure", job.id)
        _end(job, JobState.FAILED, reason, is_fault=is_fault)


def perform(kind: JobKind, job: Job) -> None:
    """Run a job in this process, and record how it ended. An error of the database that `is_passing` is raised."""
    try:
        with suppress(Superseded):
            kind.run(Running(job))
    except InputError as error:
        fail(kind, job, error.message, is_fault=False)
    except OSError as error:
        log.exception("Job %d failed", job.id)
        fail(kind, job, f"The server could not read or write a file: {error.strerror or 'unknown cause'}.")
    except Exception as error:
        if is_passing(error):
            raise
        log.exception("Job %d failed", job.id)
        unexpected = f"The work stopped on an unexpected error. The worker's log has more, under job {job.id}."
        fail(kind, job, DISK_FULL.message if outage_of(error) is DISK_FULL else unexpected)
    else:
        # It stored nothing if it found its subject gone.
        _end(job, JobState.CANCELLED)


def perform_queued(kinds: Mapping[str, JobKind]) -> None:
    """Run every queued job here and now, with the jobs that they queue in turn."""
    while True:
        with transaction() as db:
            job = db.scalar(select(Job).where(Job.state == JobState.QUEUED).order_by(Job.id).limit(1))
            if job is None:
                return
            job.state = JobState.RUNNING
        perform(kinds[job.kind], job)
