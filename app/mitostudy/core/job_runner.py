"""A worker's side of the job engine: it takes jobs from DBOS's queues and runs each in a child process."""

import logging
import math
import multiprocessing
import os
import secrets
import socket
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from pathlib import Path

from dbos import DBOS, DBOSPortableJSONSerializer
from sqlalchemy import ColumnElement, delete, func, select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Mapped, Session, mapped_column

from mitostudy.core import jobs, logs
from mitostudy.core.database import Table, transaction
from mitostudy.core.jobs import UNFINISHED, Job, JobKind, JobState
from mitostudy.core.settings import settings

SILENT_AFTER = timedelta(seconds=20)
BEATS_BEFORE_SILENCE = 7
# Jobs that have lost this many workers take turns, so that the harmless ones do not share a killer's blame.
SUSPECT_AFTER = 2
MOST_LOSSES = 5
# Interruptions that are nobody's fault do not count as losses. This bounds them all the same.
MOST_ATTEMPTS = 100
# A decoder that hangs would hold its place on the worker for ever. A training may rightly take days.
MOST_HOURS = {"cpu": 6.0, "gpu": math.inf}

log = logging.getLogger(__name__)
_children = multiprocessing.get_context("forkserver")


class Heartbeat(Table):
    __tablename__ = "heartbeat"

    worker: Mapped[str] = mapped_column(primary_key=True)
    at: Mapped[datetime]
    # Those that it serves, with spaces between.
    queues: Mapped[str]
    host: Mapped[str] = mapped_column(default=socket.gethostname)
    version: Mapped[str] = mapped_column(default=lambda: version("mitostudy"))


def _now(db: Session) -> datetime:
    """By the database's clock, since those of several machines differ. Never by the study's, which can be moved."""
    if db.get_bind().dialect.name == "sqlite":
        return datetime.now(UTC)
    return db.execute(select(func.now())).scalar_one()


def living_workers(db: Session) -> Sequence[Heartbeat]:
    living = select(Heartbeat).where(Heartbeat.at >= _now(db) - SILENT_AFTER)
    return db.scalars(living.order_by(Heartbeat.host, Heartbeat.worker)).all()


def workers_of(db: Session, queue: str) -> int:
    """How many live workers serve this queue."""
    return sum(queue in worker.queues.split() for worker in living_workers(db))


def _in_child(kind: JobKind, job: Job) -> None:
    def end_with_worker() -> None:
        worker = multiprocessing.parent_process()
        assert worker is not None
        worker.join()
        os._exit(1)

    threading.Thread(target=end_with_worker, daemon=True).start()
    logs.configure()
    # Raters come first when the web server shares this machine. On Linux, a job that is merely nice keeps its turn.
    os.nice(10)
    if sys.platform == "linux":
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    # When memory runs out, Linux takes the job and spares the worker, the web server and the database.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    # Out of the reach of Ctrl-C, which is for the worker to handle.
    os.setpgid(0, 0)
    try:
        jobs.perform(kind, job)
    except DBAPIError as error:
        log.warning("Job %d could not use the database, and will be started again: %s", job.id, error.orig)
        sys.exit(os.EX_TEMPFAIL)


def _is_wanted(started: Job) -> bool:
    """A job that cannot be asked about goes on."""
    try:
        with transaction(writes=False) as db:
            job = db.get_one(Job, started.id)
    except DBAPIError:
        return True
    return job.state is not JobState.CANCELLED and job.workflow_id == started.workflow_id


def _unfinished(db: Session, *which: ColumnElement[bool]) -> Sequence[Job]:
    """Locked. A lost machine keeps its locks for a while, and to wait for those would stop this worker's heartbeat."""
    unfinished = select(Job).where(Job.state.in_(UNFINISHED), *which).order_by(Job.id)
    return db.scalars(unfinished.with_for_update(key_share=True, skip_locked=True)).all()


def _dispatch_again(db: Session, *which: ColumnElement[bool]) -> Sequence[Job]:
    found = _unfinished(db, *which)
    for job in found:
        jobs.dispatch(db, job)
    return found


def take_over_from_the_silent() -> None:
    with transaction() as db:
        silent = select(Heartbeat.worker).where(Heartbeat.at < _now(db) - SILENT_AFTER)
        for worker in db.scalars(silent.with_for_update(skip_locked=True)).all():
            db.execute(delete(Heartbeat).where(Heartbeat.worker == worker))
            taken = _dispatch_again(db, Job.worker == worker, Job.state == JobState.RUNNING)
            log.warning("Worker %s has gone silent. Its jobs are queued again: %s", worker, [job.id for job in taken])
            for job in taken:
                job.losses += 1
            if not taken:
                # It died idle, so something other than a job is killing workers.
                for job in _unfinished(db, Job.losses > 0):
                    job.losses = 0


class JobRunner:
    def __init__(self, kinds: Mapping[str, JobKind]) -> None:
        self._kinds = kinds
        self._name = secrets.token_hex(6)
        self._queues: Sequence[str] = ()
        self._stopping = threading.Event()
        self._suspects_turn = threading.Lock()
        # The workflows that this worker is seeing to, and those that it had claimed but not begun at the last look.
        self._held: set[str] = set()
        self._unbegun: set[str] = set()
        self._last_beat = self._in_touch_since = -float("inf")

    @property
    def beat_seconds(self) -> float:
        """How often `tend` must be called."""
        return SILENT_AFTER.total_seconds() / BEATS_BEFORE_SILENCE

    def start(self, queues: Sequence[str]) -> None:
        self._queues = queues
        _children.set_forkserver_preload([__name__, *sorted({kind.run.__module__ for kind in self._kinds.values()})])
        DBOS(
            config={
                "name": jobs.APPLICATION,
                "application_version": jobs.APPLICATION_VERSION,
                "executor_id": self._name,
                "system_database_url": settings().database,
                "serializer": DBOSPortableJSONSerializer(),
                "run_migrations": False,
                "log_level": "WARNING",
            }
        )

        @DBOS.step()
        def supervise(job_id: int, workflow_id: str) -> None:
            self._held.add(workflow_id)
            try:
                self._supervise(job_id, workflow_id)
            except Exception:
                log.exception("Job %d was interrupted, and will be started again", job_id)
            finally:
                self._held.discard(workflow_id)

        @DBOS.workflow(name=jobs.WORKFLOW)
        def run_job(job_id: int) -> None:
            supervise(job_id, DBOS.workflow_id or "")

        DBOS.listen_queues(queues)
        self._beat()
        DBOS.launch()
        for queue in queues:
            DBOS.register_queue(queue, worker_concurrency=2 if queue == "cpu" else 1, polling_interval_sec=0.25)
        self._last_beat = time.monotonic()
        log.info("The worker has started", extra={"fields": {"worker": self._name, "queues": list(queues)}})

    def _supervise(self, job_id: int, workflow_id: str) -> None:
        """Whatever this leaves unfinished, `tend` dispatches again."""
        ours = select(Job).where(Job.id == job_id, Job.workflow_id == workflow_id, Job.state.in_(UNFINISHED))
        with transaction(writes=False) as db:
            is_suspect = db.scalar(ours.where(Job.losses >= SUSPECT_AFTER)) is not None
        with self._suspects_turn if is_suspect else nullcontext():
            with transaction() as db:
                job = db.scalar(ours.with_for_update(key_share=True))
                if job is None or self._stopping.is_set():
                    return
                job.state, job.worker, job.attempts = JobState.RUNNING, self._name, job.attempts + 1
            fields = {"job": job.id, "kind": job.kind, "attempt": job.attempts, "worker": self._name}
            log.info("A job has started", extra={"fields": fields})
            began, kind = time.monotonic(), self._kinds.get(job.kind)
            if kind is None:
                jobs.fail(None, job, "The worker does not know this kind of job. It may need upgrading.")
            elif job.losses >= MOST_LOSSES:
                jobs.fail(kind, job, f"The worker died {job.losses} times while doing this, so it was given up.")
            elif job.attempts > MOST_ATTEMPTS:
                jobs.fail(kind, job, f"This was interrupted {MOST_ATTEMPTS} times, so it was given up.")
            else:
                self._run_in_child(kind, job)
        with transaction(writes=False) as db:
            outcome = {"state": db.get_one(Job, job_id).state, "seconds": round(time.monotonic() - began, 2)}
        log.info("A job has stopped", extra={"fields": fields | outcome})

    def _run_in_child(self, kind: JobKind, job: Job) -> None:
        child = _children.Process(target=_in_child, args=(kind, job))
        child.start()
        hours, began = MOST_HOURS[job.queue], time.monotonic()
        while child.exitcode is None:
            child.join(1)
            is_overdue = time.monotonic() - began > hours * 3600
            if child.exitcode is None and (is_overdue or not _is_wanted(job)):
                child.kill()
                child.join()
                if is_overdue:
                    jobs.fail(kind, job, f"This had not ended after {hours:g} hours, so it was given up.")
                return
        # A signal to all our processes is no fault of the job's: give the worker time to hear it too.
        if child.exitcode not in (0, os.EX_TEMPFAIL) and not self._stopping.wait(1):
            log.warning("The process of job %d ended with the status %d", job.id, child.exitcode)
            jobs.fail(kind, job, "The work crashed. The file may be damaged, or the server short of memory.")

    def _beat(self) -> None:
        with transaction() as db:
            db.merge(Heartbeat(worker=self._name, at=_now(db), queues=" ".join(self._queues)))

    def tend(self) -> None:
        """Show that this worker lives, and see that every unfinished job is on its way."""
        self._beat()
        now, patience = time.monotonic(), SILENT_AFTER.total_seconds() / 2
        if now - self._last_beat > patience:
            self._in_touch_since = now
        self._last_beat = now
        # If the database was away for this worker, it was for the others too. They get time to be heard again.
        if now - self._in_touch_since > patience:
            take_over_from_the_silent()
        self._dispatch_the_lost()

    def _dispatch_the_lost(self) -> None:
        """Jobs that no workflow carries any more: after an outage, a worker's leaving or a restore."""
        # In this order, a job that is merely new, or a worker that is, can never look lost.
        with transaction(writes=False) as db:
            expected = dict(db.execute(select(Job.id, Job.workflow_id).where(Job.state.in_(UNFINISHED))).all())
        workflows = DBOS.list_workflows(status=["ENQUEUED", "PENDING"], load_input=False, load_output=False)
        with transaction(writes=False) as db:
            workers = set(db.scalars(select(Heartbeat.worker)))
        claims = {one.workflow_id: one.executor_id for one in workflows if one.status == "PENDING"}
        unbegun = {claim for claim, worker in claims.items() if worker == self._name and claim not in self._held}
        stale = {claim for claim, worker in claims.items() if worker not in workers} | (unbegun & self._unbegun)
        self._unbegun = unbegun
        carried = {one.workflow_id for one in workflows} - stale
        for job_id, workflow_id in expected.items():
            if workflow_id not in carried:
                with transaction() as db:
                    _dispatch_again(db, Job.id == job_id, Job.workflow_id == workflow_id)
        if stale:
            DBOS.cancel_workflows(list(stale))

    def leave(self) -> None:
        """Hand this worker's jobs back, with no loss counted. The process must exit right after."""
        self._stopping.set()
        with transaction() as db:
            db.execute(delete(Heartbeat).where(Heartbeat.worker == self._name))
            _dispatch_again(db, Job.worker == self._name, Job.state == JobState.RUNNING)
