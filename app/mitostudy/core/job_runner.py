"""A worker's side of the job engine: it takes jobs from DBOS's queues and runs each in a child process."""

import multiprocessing
import os
import threading
import uuid
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta

from dbos import DBOS, DBOSPortableJSONSerializer
from sqlalchemy import delete, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from mitostudy.core import jobs
from mitostudy.core.database import Table, lock, transaction
from mitostudy.core.jobs import Job, JobKind, JobState
from mitostudy.core.settings import settings

SILENT_AFTER = timedelta(seconds=20)
MOST_ATTEMPTS = 3

_children = multiprocessing.get_context("forkserver")


class Heartbeat(Table):
    __tablename__ = "heartbeat"

    worker: Mapped[str] = mapped_column(primary_key=True)
    at: Mapped[datetime]
    # Those that it serves, with spaces between.
    queues: Mapped[str]


def workers_of(db: Session, queue: str) -> int:
    """How many live workers serve this queue."""
    living = select(Heartbeat.queues).where(Heartbeat.at >= datetime.now(UTC) - SILENT_AFTER)
    return sum(queue in queues.split() for queues in db.scalars(living))


def _in_child(kind: JobKind, job_id: int) -> None:
    def end_with_worker() -> None:
        worker = multiprocessing.parent_process()
        assert worker is not None
        worker.join()
        os._exit(1)

    threading.Thread(target=end_with_worker, daemon=True).start()
    # Raters come first when the web server shares this machine.
    os.nice(10)
    # Out of the reach of Ctrl-C, which is for the worker to handle.
    os.setpgid(0, 0)
    with transaction(writes=False) as db:
        job = db.get_one(Job, job_id)
    jobs.perform(kind, job)


def _is_wanted(job_id: int) -> bool:
    with transaction(writes=False) as db:
        return db.get_one(Job, job_id).state is not JobState.CANCELLED


class JobRunner:
    def __init__(self, kinds: Mapping[str, JobKind]) -> None:
        self._kinds = kinds
        self._name = uuid.uuid4().hex
        self._queues: Sequence[str] = ()
        self._stopping = threading.Event()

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
        def supervise(job_id: int) -> None:
            self._supervise(job_id)

        @DBOS.workflow(name=jobs.WORKFLOW)
        def run_job(job_id: int) -> None:
            supervise(job_id)

        DBOS.listen_queues(queues)
        self._beat(datetime.now(UTC))
        DBOS.launch()
        for queue in queues:
            DBOS.register_queue(queue, worker_concurrency=2 if queue == "cpu" else 1, polling_interval_sec=0.25)

    def _supervise(self, job_id: int) -> None:
        with transaction() as db:
            job = db.get_one(Job, job_id)
            lock(db, job)
            if job.state not in jobs.UNFINISHED:
                return
            job.state = JobState.RUNNING
            job.attempts += 1
        kind = self._kinds[job.kind]
        if job.attempts > MOST_ATTEMPTS:
            jobs.fail(kind, job, f"The worker stopped {MOST_ATTEMPTS} times while doing this, so it was given up.")
            return
        child = _children.Process(target=_in_child, args=(kind, job_id))
        child.start()
        while child.exitcode is None:
            child.join(1)
            if child.exitcode is None and not _is_wanted(job_id):
                child.kill()
        if child.exitcode:
            # A signal to all our processes is no fault of the job's: give the worker time to hear it too.
            if self._stopping.wait(1):
                threading.Event().wait()
            jobs.fail(kind, job, "The work crashed. The file may be damaged, or the server short of memory.")

    def _beat(self, at: datetime) -> None:
        with transaction() as db:
            db.merge(Heartbeat(worker=self._name, at=at, queues=" ".join(self._queues)))

    def tend(self) -> None:
        """Show that this worker lives, and take back the jobs of those that have gone silent."""
        # The machine's own time: a worker is no more silent because the study's clock was moved.
        now = datetime.now(UTC)
        self._beat(now)
        with transaction(writes=False) as db:
            silent = list(db.scalars(select(Heartbeat.worker).where(Heartbeat.at < now - SILENT_AFTER)))
        if silent:
            DBOS.recover_workflows(silent)
            with transaction() as db:
                db.execute(delete(Heartbeat).where(Heartbeat.worker.in_(silent), Heartbeat.at < now - SILENT_AFTER))

    def leave(self) -> None:
        """Let the next worker take this one's jobs at once. The process must exit right after."""
        self._stopping.set()
        self._beat(datetime.now(UTC) - SILENT_AFTER + timedelta(seconds=1))
