"""The worker process: it runs jobs, sends mail and keeps its heartbeat."""

import logging
import os
import signal
import threading
from collections.abc import Sequence
from typing import NoReturn

from mitostudy.accounts import people
from mitostudy.core import chores, logs, mail
from mitostudy.core.job_runner import JobRunner
from mitostudy.detectors import jobs as detectors
from mitostudy.detectors.extra import queues_to_serve
from mitostudy.reading import notices
from mitostudy.results import jobs as results
from mitostudy.slides import jobs as slides
from mitostudy.studies import invitations
from mitostudy.transfer.imports import jobs as imports

JOB_KINDS = slides.KINDS | results.KINDS | detectors.KINDS | imports.KINDS
LETTERS: dict[str, mail.Composer] = {
    people.PASSWORD_MAIL: people.password_letter,
    invitations.INVITATION_MAIL: invitations.invitation_letter,
    notices.OPENING_MAIL: notices.opening_letter,
    notices.REMINDER_MAIL: notices.reminder_letter,
}

log = logging.getLogger(__name__)


def send_mail() -> None:
    notices.queue_due()
    mail.deliver(LETTERS)


def run(queues: Sequence[str] = ()) -> NoReturn:
    """Work until told to stop. Jobs that are under way then go back to the queue."""
    queues = queues_to_serve(queues)
    logs.configure()
    # Jobs give way to other processes, and torch's threads would spin while they wait for the one that had to.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    runner = JobRunner(JOB_KINDS)
    # Both ways out are abrupt, since a normal exit would wait for the threads that watch over jobs.
    try:
        runner.start(queues)
        if mail.is_set_up():
            chores.repeat_in_background(3, send_mail, stopping)
        chores.repeat(runner.beat_seconds, runner.tend, stopping)
        runner.leave()
    except Exception:
        log.exception("The worker has stopped on an error")
        os._exit(1)
    os._exit(0)
