"""How long a study's pages and routes take over HTTP, at the paper's size and at 100 raters × 500 cases.

Run `python benchmarks/pages.py`. The studies are synthetic: every rater has finished phase 1 with 10 marks a case, and
is halfway through phase 2. Each figure is the median of seven requests, on both databases. There is no peer; the board
is recorded against its limit of 300 ms.
"""

import random
import statistics
import time
import uuid
from datetime import timedelta

import httpx2
from sqlalchemy import insert, inspect, select, text, update

import sites
from harness import record
from mitostudy.core import clock
from mitostudy.core.database import transaction
from mitostudy.reading import drawing
from mitostudy.reading.tables import Assignment, Mark, Read, ReadState
from mitostudy.slides.tables import Case, Slide
from mitostudy.studies import members
from mitostudy.studies.tables import Study
from support.cases import make_cases
from support.studies import add, make_study

SIZES = ((13, 20), (100, 500))
MARKS_A_READ = 10
BOARD_LIMIT_MS = 300


def copy_of(db, row, **changes):
    columns = {column.key: getattr(row, column.key) for column in inspect(type(row)).column_attrs}
    copy = type(row)(**columns | {"id": None} | changes)
    db.add(copy)
    db.flush()
    return copy


def many_cases(owner, count):
    """Rows of their own, which share one case's tiles."""
    [model] = make_cases(owner, 1)
    with transaction() as db:
        model, slide = db.get_one(Case, model.id), db.get_one(Slide, model.he_slide_id)

        def new_slide():
            return copy_of(db, slide, name=uuid.uuid4().hex, fingerprint=uuid.uuid4().hex).id

        return [
            copy_of(db, model, name=f"Case {number}", he_slide_id=new_slide(), phh3_slide_id=new_slide())
            for number in range(count)
        ]


def fill(study_id, cases):
    chance, now = random.Random(0), clock.now()
    with transaction() as db:
        study = db.get_one(Study, study_id)
        for rater in members.raters(db, study):
            for phase, closes_at in zip(study.phases, (now - timedelta(days=30), None), strict=True):
                assignment = Assignment(member=rater, phase=phase, served_at=closes_at or now, closes_at=closes_at)
                db.add(assignment)
                db.flush()
                drawing.draw_reads(db, assignment)
        first_phase = select(Assignment.id).where(Assignment.closes_at.is_not(None))
        done = update(Read).where(Read.assignment_id.in_(first_phase) | (Read.position < cases // 2))
        db.execute(done.values(state=ReadState.FINISHED, opened_at=now, finished_at=now, seq=MARKS_A_READ))
        marks = [
            {"read_id": read, "id": str(seq), "seq": seq, "x": chance.uniform(0, 640), "y": chance.uniform(0, 480)}
            for read in db.scalars(select(Read.id).where(Read.state == ReadState.FINISHED))
            for seq in range(MARKS_A_READ)
        ]
        db.connection().execute(insert(Mark).values(label=0), marks)
        db.execute(text("ANALYZE"))


def milliseconds(server, client, path, body=None):
    times = []
    with httpx2.Client(base_url=server.url, cookies=dict(client.cookies), timeout=60) as remote:
        remote.headers["X-CSRF-Token"] = client.headers["X-CSRF-Token"]
        for _ in range(7):
            start = time.perf_counter()
            remote.request("POST" if body else "GET", path, json=body and body()).raise_for_status()
            times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def measure(server, raters, cases):
    organiser = sites.new_organiser()
    study = make_study(organiser, many_cases(organiser.person, cases), raters)
    fill(study.id, cases)
    rater = study.raters[0]
    read = rater.to_do()[0]
    requests = {
        "board": (organiser, study.url),
        "board, REST": (organiser, f"{study.api}/board"),
        **{f"study's {page}": (organiser, f"{study.url}/{page}") for page in ("cases", "members", "protocol", "audit")},
        "one rater's reads": (organiser, rater.api.removeprefix("/api/v1")),
        "slides": (organiser, "/slides"),
        "cases": (organiser, "/cases"),
        "rater's list": (rater, rater.list_url),
        "rater's viewer": (rater, read),
        "rater's poll": (rater, f"{read}/state?since=0"),
        "saving a mark": (rater, f"{read}/events", lambda: {"events": [add(1, 1)]}),
    }
    return {name: milliseconds(server, *request) for name, request in requests.items()}


def main():
    columns = {}
    for database_kind in ("postgresql", "sqlite"):
        for raters, cases in SIZES:
            with sites.running_server(database_kind) as server:
                columns[f"{database_kind} {raters}×{cases}"] = measure(server, raters, cases)
    print(f"{'ms':20}", *(f"{title:>20}" for title in columns))
    for name in next(iter(columns.values())):
        print(f"{name:20}", *(f"{times[name]:20.0f}" for times in columns.values()))
    record("board", max(times["board"] for times in columns.values()), BOARD_LIMIT_MS, "ms")


if __name__ == "__main__":
    main()
