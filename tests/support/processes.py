"""The real server and worker, as processes that a test can kill and start again."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx2

from support.forks import Fork


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    """The first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{condition} did not come true in {seconds} s"
        time.sleep(0.05)
    return value


class Command:
    """A `mitostudy` command that runs until it is killed, with this process's settings. A module is started afresh."""

    def __init__(self, log, *arguments, module=None):
        self.log = Path(log)
        self.module = module
        self.arguments = arguments
        self.process = None

    def start(self):
        if not self.module:
            self.process = Fork(self.log, self.arguments)
            return self
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
        with self.log.open("a") as log:
            command = [sys.executable, "-m", self.module, *self.arguments]
            self.process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def output(self):
        return self.log.read_text()


class Server(Command):
    def __init__(self, log, *arguments, **options):
        port = free_port()
        self.url = f"http://localhost:{port}"
        super().__init__(log, *(arguments or ("serve", "--no-worker")), "--port", str(port), **options)

    def start(self):
        super().start()
        wait_until(self._answers, 120)
        return self

    def _answers(self):
        assert self.process.poll() is None, self.output()
        try:
            return httpx2.get(f"{self.url}/healthz", timeout=120, trust_env=False, verify=False).is_success
        except httpx2.TransportError:
            return False
