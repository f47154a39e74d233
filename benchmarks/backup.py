"""Backup and restore of a study with a million synthetic marks, each with its event, against the databases' own tools.

The peers are pg_dump and pg_restore, and for SQLite a copy of the tables into a new file with VACUUM INTO. They know
one database each, and take no checksums. Give another number of marks as the argument.
"""

import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from harness import record
from mitostudy.core.database import SQLITE_FILE, transaction
from mitostudy.core.migrate import migrate

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from support.cases import make_cases
from support.clients import Client, make_person
from support.configuration import configured
from support.postgres import server_binaries, throwaway_postgres
from support.studies import make_study

MARKS = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
EVENTS = """
WITH RECURSIVE counted(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counted WHERE n < ? / (SELECT count(*) FROM read))
INSERT INTO mark_event (read_id, seq, client_id, mark_id, op, x, y, label, at)
SELECT read.id, n, hex(randomblob(18)), hex(randomblob(18)), 'add', abs(random()) / 1e17, abs(random()) / 2e17, 0,
    '2027-01-02 10:00:00.123456' FROM read, counted ORDER BY read.id
"""


def fill():
    migrate()
    organiser = Client(make_person("organiser@example.org", organiser=True))
    for rater in make_study(organiser, make_cases(organiser.person, 10, size=(96, 64)), raters=5).raters:
        # Draws the rater's reads.
        rater.to_do()
    with transaction() as db:
        db.connection().exec_driver_sql(EVENTS, (MARKS,))
        marks = "INSERT INTO mark (read_id, id, seq, x, y, label) SELECT read_id, mark_id, seq, x, y, 0 FROM mark_event"
        assert db.connection().exec_driver_sql(marks).rowcount > MARKS * 0.99


def timed(*command):
    began, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"  {after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime:.1f} s of CPU in the command itself")
    return time.perf_counter() - began


def main():
    ours = (sys.executable, "-m", "mitostudy")
    with tempfile.TemporaryDirectory() as name, throwaway_postgres(fsync=True) as server:
        folder, tools = Path(name), server_binaries()
        for database in ("ours", "peer"):
            server.create_database(database)
        with configured(folder / "laptop", ""):
            fill()
            from_sqlite = timed(*ours, "backup", folder / "first.zip")
        with configured(folder / "server", server.url("ours")):
            to_postgres = timed(*ours, "restore", folder / "first.zip")
            from_postgres = timed(*ours, "backup", folder / "second.zip")
        with configured(folder / "again", ""):
            to_sqlite = timed(*ours, "restore", folder / "second.zip")
        dump = timed(tools / "pg_dump", "--format=custom", f"--file={folder / 'dump'}", server.url("ours"))
        load = timed(tools / "pg_restore", f"--dbname={server.url('peer')}", folder / "dump")
        with closing(sqlite3.connect(folder / "laptop" / SQLITE_FILE)) as connection:
            began = time.perf_counter()
            connection.execute("VACUUM INTO ?", (str(folder / "copy"),))
            copy = time.perf_counter() - began
        print(f"The backup has {(folder / 'first.zip').stat().st_size / 1e6:.0f} MB.")
    record("backup from PostgreSQL, against pg_dump", from_postgres, dump, "s")
    record("restore to PostgreSQL, against pg_restore", to_postgres, load, "s")
    record("backup from SQLite, against VACUUM INTO", from_sqlite, copy, "s")
    record("restore to SQLite, against VACUUM INTO", to_sqlite, copy, "s")


if __name__ == "__main__":
    main()
