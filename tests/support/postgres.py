"""A PostgreSQL server that a test or a benchmark starts for itself and throws away."""

import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg
from psycopg import sql


@dataclass(frozen=True)
class Postgres:
    port: int
    password: str

    def url(self, database_name: str) -> str:
        return f"postgresql://postgres:{self.password}@127.0.0.1:{self.port}/{database_name}"

    def create_database(self, name: str, template: str | None = None) -> None:
        """Make an empty database, or a copy of `template`, to which nobody may be connected."""
        self._execute("CREATE DATABASE {} TEMPLATE {}", name, template or "template1")

    def drop_database(self, name: str) -> None:
        """Remove a database, closing the connections that are still open to it."""
        self._execute("DROP DATABASE IF EXISTS {} WITH (FORCE)", name)

    def _execute(self, statement: str, *names: str) -> None:
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(sql.SQL(statement).format(*map(sql.Identifier, names)))


def server_binaries() -> Path | None:
    """The folder that holds initdb and pg_ctl, which Debian and Ubuntu keep off the PATH."""
    folders = []
    if initdb := shutil.which("initdb"):
        folders.append(Path(initdb).resolve().parent)
    folders += sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    return next((f for f in folders if all((f / name).exists() for name in ("initdb", "pg_ctl", "postgres"))), None)


@contextmanager
def throwaway_postgres(*, fsync: bool = False) -> Iterator[Postgres]:
    """Run a server on a free loopback port. Pass `fsync=True` where the cost of a durable commit is measured."""
    binaries = server_binaries()
    if binaries is None:
        raise RuntimeError("PostgreSQL's server is not installed: `make test-tools` installs it.")
    server = Postgres(_free_port(), secrets.token_hex(16))

    with tempfile.TemporaryDirectory(prefix="mitostudy-postgres-") as name:
        folder = Path(name)
        data, log, password_file = folder / "data", folder / "server.log", folder / "password"
        password_file.write_text(server.password)
        account = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (folder, password_file):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)

        def run(program: str, *arguments: str) -> None:
            command = [binaries / program, f"--pgdata={data}", *arguments]
            result = subprocess.run(command, cwd=folder, capture_output=True, text=True, **account)
            if result.returncode:
                raise RuntimeError(f"{program} failed:\n{result.stderr}{log.read_text() if log.exists() else ''}")

        run(
            "initdb",
            "--username=postgres",
            "--auth=password",
            f"--pwfile={password_file}",
            "--encoding=UTF8",
            "--locale=C",
            "--no-sync",
        )
        with (data / "postgresql.conf").open("a") as settings:
            settings.write(
                f"listen_addresses = '127.0.0.1'\nport = {server.port}\nunix_socket_directories = ''\n"
                f"max_connections = 200\nfsync = {fsync}\n"
            )
        run("pg_ctl", "start", "--wait", f"--log={log}")
        try:
            yield server
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
