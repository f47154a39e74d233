"""Jobs that misbehave, and a worker that runs them. Run as a module, it is that worker."""

import os
import signal
import time
from datetime import timedelta

from mitostudy import worker
from mitostudy.core import job_runner
from mitostudy.core.jobs import JobKind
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


def wait_for_leave(running):
    note("started", os.getpid())
    while not notes("leave"):
        time.sleep(0.05)
    succeed(running)


def failed(db, subject_id, reason):
    note("failed", f"{subject_id} {reason}")


KINDS = {run.__name__: JobKind(run, failed) for run in (succeed, refuse, crash, wait_for_leave)}

if __name__ == "__main__":
    from support import odd_jobs

    job_runner.SILENT_AFTER = timedelta(seconds=5)
    worker.JOB_KINDS = odd_jobs.KINDS
    worker.run(["cpu"])
