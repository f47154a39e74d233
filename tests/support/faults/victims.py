"""The processes that the fault run kills with SIGKILL and starts again. It started each of them itself."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx2
import psycopg

from support.forks import Fork
from support.postgres import server_binaries
from support.processes import free_port


class Program:
    """A `mitostudy` command with this process's settings."""

    def __init__(self, log, *arguments, silent_after=None):
        self.log, self.arguments, self.silent_after = log, arguments, silent_after
        self.process = None

    def start(self):
        self.process = Fork(self.log, self.arguments, self.silent_after)
        return self

    def is_running(self):
        return self.process is not None and self.process.is_alive()

    def kill(self):
        if self.is_running():
            self.process.kill()
            self.process.join()


class Web(Program):
    def __init__(self, log):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        super().__init__(log, "serve", "--no-worker", "--port", port)

    def answers(self):
        with suppress(httpx2.TransportError):
            return httpx2.get(f"{self.url}/healthz", timeout=30, trust_env=False, verify=False).is_success
        return False


class Database:
    """Takes over a `throwaway_postgres`, and runs it as a child of this process."""

    def __init__(self, server, log):
        self.server, self.log, self.process = server, log, None
        with psycopg.connect(server.url("postgres")) as connection:
            self.folder = Path(connection.execute("SHOW data_directory").fetchone()[0])
        owner = self.folder.stat()
        self._account = {"user": owner.st_uid, "group": owner.st_gid, "extra_groups": []} if os.geteuid() == 0 else {}
        self._open("pg_ctl", "stop", "--wait", "--mode=fast").wait()

    def _open(self, program, *arguments):
        with self.log.open("a") as log:
            command = [server_binaries() / program, "-D", self.folder, *arguments]
            return subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log, **self._account)

    def start(self):
        self.process = self._open("postgres")

    def is_running(self):
        return self.process is not None and self.process.poll() is None

    def answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.server.url("postgres"), connect_timeout=10):
            return True
        return False

    def kill(self):
        """All its processes. The first is halted before, so that it starts no more and tidies nothing."""
        if not self.is_running():
            return
        self.process.send_signal(signal.SIGSTOP)
        listing = subprocess.run(["ps", "-A", "-o", "pid=,ppid="], capture_output=True, text=True, check=True).stdout
        for pid, parent in (map(int, line.split()) for line in listing.splitlines()):
            if parent == self.process.pid:
                os.kill(pid, signal.SIGKILL)
        self.process.kill()
        self.process.wait()
