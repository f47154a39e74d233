"""Jobs that misbehave, and a worker that runs them. Run as a module, it is that worker."""

import multiprocessing
import os
import signal
import time
from datetime import timedelta

from mitostudy.core import job_runner
from mitostudy.core.jobs import JobKind, Superseded
from mitostudy.core.settings import settings
from mitostudy.errors import InputError


def note(name, text):
    with (settings().data / name).open("a") as file:
        file.write(f"{text}\n")


def notes(name):
    path = settings().data / name
    return path.read_text().splitlines() if path.exists() else []


def succeed(running):
    with running.ending():
        note("done", running.subject_id)


def refuse(running):
    raise InputError("The file is wrong.")


def crash(running):
    os.kill(os.getpid(), signal.SIGKILL)


def kill_the_worker(running):
    os.kill(multiprocessing.parent_process().pid, signal.SIGKILL)
    time.sleep(60)


def lose_the_subject(running):
    raise Superseded


def wait_for_leave(running):
    note("started", os.getpid())
    while not notes("leave"):
        running.progress(0.5)
        time.sleep(0.05)
    succeed(running)


def failed(db, subject_id, reason):
    note("failed", f"{subject_id} {reason}")


KINDS = {
    run.__name__: JobKind(run, failed)
    for run in (succeed, refuse, crash, kill_the_worker, lose_the_subject, wait_for_leave)
}

if __name__ == "__main__":
    from mitostudy import worker
    from support import odd_jobs

    job_runner.SILENT_AFTER = timedelta(seconds=5)
    worker.JOB_KINDS = odd_jobs.KINDS
    worker.run(["cpu"])
