"""`mitostudy` commands, forked from a process that has imported the program, since a fresh start takes seconds."""

import gc
import multiprocessing
import os
import sys
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

from support.moved_clock import VARIABLE, MovedClock

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(
    ["mitostudy.cli", "mitostudy.cli.processes", "mitostudy.core.migrate", "mitostudy.server", "mitostudy.worker"]
)


def _run(arguments, environment, log, silent_after):
    from mitostudy.cli import main
    from mitostudy.core import clock, job_runner

    # Or the first collection would copy every page.
    gc.freeze()
    os.environ.clear()
    os.environ.update(environment)
    with Path(log).open("a") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    if silent_after:
        job_runner.SILENT_AFTER = timedelta(seconds=silent_after)
    sys.argv = ["mitostudy", *map(str, arguments)]
    with ExitStack() as stack:
        if VARIABLE in environment:
            stack.enter_context(clock.driven_by(MovedClock(environment[VARIABLE]).now))
        main()


class Fork(_forks.Process):
    """It has this process's settings and clock, and is handled like a `Popen`."""

    def __init__(self, log, arguments, silent_after=None):
        super().__init__(target=_run, args=(arguments, dict(os.environ), log, silent_after))
        Path(log).touch()
        self.start()

    def poll(self):
        return self.exitcode

    def wait(self):
        self.join()
