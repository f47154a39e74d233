"""A million marks to CSV over HTTP, against PostgreSQL's COPY of the same query.

Run `python benchmarks/export.py` on Linux; the peer is psql, which comes with PostgreSQL. The study is synthetic:
20 raters have finished 500 cases with 100 marks each. Behind those lie 100,000 relabelled and 100,000 deleted marks,
and their events. COPY gives the query's six columns; the export adds names, resolution and geometry to every row.

Each time is the best of three. Wall time is recorded; CPU time, of client, server and database together, is the one to
read on a busy machine. The server's peak memory is printed after a third of the marks, and after all.
"""

import os
import re
import subprocess
import time
from pathlib import Path

import httpx2
from sqlalchemy import text, update

import sites
from harness import record
from mitostudy.core import clock
from mitostudy.core.database import engine, transaction
from mitostudy.core.settings import settings
from mitostudy.reading import drawing
from mitostudy.reading.tables import Assignment, Read, ReadState
from mitostudy.studies import members
from mitostudy.studies.tables import Study
from mitostudy.transfer.exports.choices import MarksAsked
from mitostudy.transfer.exports.raters import RatersMarks
from support.full_site import many_cases
from support.postgres import server_binaries
from support.studies import make_study

RATERS, CASES, MARKS_A_READ = 20, 500, 100

FILL = """
    SET LOCAL session_replication_role = replica;  -- checks no foreign keys
    SELECT setseed(0);
    INSERT INTO mark (read_id, id, seq, x, y, label, opacity)
        SELECT read.id, gen_random_uuid(), seq, random() * 640, random() * 480, seq % 3, round(random() * 20) / 20
        FROM (SELECT id FROM read) read, generate_series(1, 110) seq;
    INSERT INTO mark_event (read_id, seq, client_id, mark_id, op, x, y, label, opacity, at)
        SELECT read_id, seq, seq, id, 'add', x, y, label, opacity, now() FROM mark;
    INSERT INTO mark_event (read_id, seq, client_id, mark_id, op, label, at)
        SELECT read_id, 110 + seq, 110 + seq, id, CASE seq % 11 WHEN 0 THEN 'remove' ELSE 'relabel' END, 1, now()
        FROM mark WHERE seq % 11 < 2;
    DELETE FROM mark WHERE seq % 11 = 0;
    UPDATE mark SET label = 1 WHERE seq % 11 = 1;
    ANALYZE
"""


def large_study(organiser):
    study = make_study(organiser, many_cases(organiser.person, CASES), RATERS, launch=False)
    study.change_protocol(phases=study.protocol()["phases"][1:], each_phase={"practice": "none"})
    study.launch()
    with transaction() as db:
        stored = db.get_one(Study, study.id)
        for rater in members.raters(db, stored):
            db.add(assignment := Assignment(member=rater, phase=stored.phases[0], served_at=clock.now()))
            db.flush()
            drawing.draw_reads(db, assignment)
        db.execute(update(Read).values(state=ReadState.FINISHED, opened_at=clock.now(), finished_at=clock.now()))
        for statement in FILL.split(";"):
            db.execute(text(statement))
    return study


def stat(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def cpu_seconds(pid):
    """Of a process and its children, living or ended."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    ticks = sum(map(int, stat(pid)[11:15])) + sum(sum(map(int, stat(child)[11:13])) for child in children)
    return ticks / os.sysconf("SC_CLK_TCK")


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1000


def main():
    with sites.running_server("postgresql") as server:
        organiser = sites.new_organiser()
        study = large_study(organiser)
        with transaction(writes=False) as db:
            query = RatersMarks(db, db.get_one(Study, study.id), MarksAsked()).query()
            sql = query.compile(engine(), compile_kwargs={"literal_binds": True})
            postmaster = stat(db.scalar(text("SELECT pg_backend_pid()")))[1]

        def copy():
            url = settings().database.replace("+psycopg", "")
            command = [server_binaries() / "psql", url, "-X", "-c", f"COPY ({sql}) TO STDOUT (FORMAT csv, HEADER)"]
            with subprocess.Popen(command, stdout=subprocess.PIPE) as psql:
                return sum(piece.count(b"\n") for piece in iter(lambda: psql.stdout.read(2**20), b""))

        def export(**only):
            url, query = f"{server.url}{study.api}/annotations", {"format": "csv"} | only
            with httpx2.stream("GET", url, params=query, cookies=dict(organiser.cookies), timeout=600) as response:
                return sum(piece.count(b"\n") for piece in response.raise_for_status().iter_raw())

        def timed(fetch):
            def clocks():
                return time.perf_counter(), sum(os.times()[:4]) + sum(
                    map(cpu_seconds, (server.process.pid, postmaster))
                )

            before = clocks()
            assert fetch() == RATERS * CASES * MARKS_A_READ + 1
            return [after - start for after, start in zip(clocks(), before, strict=True)]

        peaks = [peak_megabytes(server.process.pid)]
        export(label="H&E only")
        peaks.append(peak_megabytes(server.process.pid))
        runs = [(*timed(export), *timed(copy)) for _ in range(3)]
        peaks.append(peak_megabytes(server.process.pid))
    ours, our_cpu, baseline, baseline_cpu = map(min, zip(*runs, strict=True))
    print("The server's peak: {:.0f} MB at rest, {:.0f} after a third of the marks, {:.0f} after all".format(*peaks))
    print(f"CPU: {our_cpu:.2f} s against {baseline_cpu:.2f} s, {our_cpu / baseline_cpu:.1f} times as much")
    record("export", ours, baseline, "s")


if __name__ == "__main__":
    main()
