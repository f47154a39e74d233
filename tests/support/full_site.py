"""A site of any size on which every page has something to show, and a request for each GET route. All is synthetic.

The rows that are many are written straight into the tables; the rest goes through the routes.
"""

import io
import re
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from fastapi.routing import iter_route_contexts
from PIL import Image
from sqlalchemy import Engine, event, insert, inspect, literal, select, text, update

from mitostudy import server
from mitostudy.core import clock
from mitostudy.core.bulk import insert_rows
from mitostudy.core.database import transaction
from mitostudy.core.jobs import Job, JobState
from mitostudy.detection.experiment import Run, RunResult, Score
from mitostudy.detectors.tables import Experiment
from mitostudy.reading import drawing
from mitostudy.reading.tables import Assignment, Candidate, Mark, MarkEvent, Offer, Read, ReadState
from mitostudy.slides.tables import Case, Slide
from mitostudy.studies import members
from mitostudy.studies import tables as studies
from support.cases import make_cases
from support.clients import Client, make_person
from support.models import detected, label_set, stand_in_model
from support.studies import Study, make_study

SIZE = (640, 480)
# The small image stands for a region of the paper's 2.4 mm².
MPP = 2.8
PRACTICE_CASES = 5
PANEL = 3
METRICS_TOKEN = "a token that is long enough for the metrics"
UNASKED = {"/join/{secret}", "/enter/{secret}", "/sso/start", "/sso/return"}
_AFTER_CLOSING = "/my-results"
# A rater's tile is served in front of the application, and this choice makes another page of a route.
_FURTHER = (
    "/read/{token}/tiles/{stain}/{level}/{column}_{row}.jpg",
    "/detections/{detection_id}?against={label_set_id}",
)


@dataclass
class Site:
    """`study` is near the end of phase 2, but for its last rater, who has just finished the practice.

    Its first raters also are the panel of `review`, which has as many other cases.
    """

    study: Study
    review: Study
    parameters: dict
    practice_token: str


@contextmanager
def counted_queries():
    """A list that gains each statement that this process sends to the database."""
    statements = []

    def note(connection, cursor, statement, *_):
        statements.append(statement)

    event.listen(Engine, "before_cursor_execute", note)
    try:
        yield statements
    finally:
        event.remove(Engine, "before_cursor_execute", note)


def _copy(row, **changes):
    columns = {column.key: getattr(row, column.key) for column in inspect(type(row)).column_attrs}
    return type(row)(**columns | {"id": None} | changes)


def many_cases(owner, count):
    """Rows of their own, which share one case's files."""
    [model] = make_cases(owner, 1, size=SIZE)
    with transaction() as db:
        model = db.get_one(Case, model.id)
        slide = db.get_one(Slide, model.he_slide_id)
        slides = [
            _copy(slide, name=f"S{number:04}-{stain}.tif", fingerprint=uuid.uuid4().hex)
            for number in range(count)
            for stain in ("HE", "PHH3")
        ]
        db.add_all(slides)
        db.flush()
        shared = {"mpp_x": MPP, "mpp_y": MPP}
        cases = [
            _copy(model, name=f"Case {n}", patient=f"Patient {n}", he_slide_id=he.id, phh3_slide_id=phh3.id, **shared)
            for n, (he, phh3) in enumerate(zip(slides[::2], slides[1::2], strict=True))
        ]
        db.add_all(cases)
    return cases


def _assign(db, raters, phase, ago, unread):
    """These raters have finished all but the last `unread` of their reads. Gives those, with the id of the case."""
    then = clock.now() - ago
    for rater in raters:
        own = select(Assignment).where(Assignment.member_id == rater.id, Assignment.phase_id == phase.id)
        assignment = db.scalar(own) or Assignment(member=rater, phase=phase)
        assignment.served_at = then
        if phase.kind is studies.PhaseKind.PRACTICE:
            assignment.practised_at = assignment.attended_at = then
        elif not unread:
            assignment.closes_at = then
        db.add(assignment)
        db.flush()
        drawing.draw_reads(db, assignment)
    in_phase = Read.assignment_id.in_(select(Assignment.id).where(Assignment.phase_id == phase.id))
    last = max(db.scalars(select(Read.position).where(in_phase)))
    done = in_phase & (Read.position <= last - unread)
    db.execute(update(Read).where(done).values(state=ReadState.FINISHED, opened_at=then, finished_at=then))
    return db.execute(select(Read.id, studies.StudyCase.case_id).join(Read.study_case).where(done)).all()


def _store_marks(db, by_read):
    """With their events. Each mark is its id, x, y and label."""
    rows = ((read, seq, *mark) for read, own in by_read.items() for seq, mark in enumerate(own, 1))
    insert_rows(db.connection(), Mark.__tablename__, ("read_id", "seq", "id", "x", "y", "label"), rows)
    same = (Mark.read_id, Mark.seq, Mark.x, Mark.y, Mark.label)
    if db.get_bind().dialect.name == "postgresql":
        # As its autovacuum would. SQLite has no statistics in real use either.
        db.execute(text("ANALYZE read, mark, offer, candidate, assignment"))
    log = select(*same, Mark.id, Mark.id, literal("add"), Read.finished_at).join(Read).where(Read.seq == 0)
    db.execute(insert(MarkEvent).from_select([*(one.key for one in same), "client_id", "mark_id", "op", "at"], log))
    db.execute(update(Read), [{"id": read, "seq": len(own), "finished_seq": len(own)} for read, own in by_read.items()])


def _mark(db, random, reads, cells, labels):
    """A cell's place in its list is how hard it is to see. One mark in ten is a stray."""
    by_read = {}
    for read, case_id in reads:
        seen = cells[case_id][random.random(len(cells[case_id])) < np.linspace(0.98, 0.3, len(cells[case_id]))]
        strays = random.random((random.poisson(len(seen) / 9), 2)) * SIZE
        xy = np.concatenate([seen + random.normal(0, 1 / MPP, seen.shape), strays]).clip(0, SIZE).tolist()
        own = zip(xy, random.integers(labels, size=len(xy)).tolist(), strict=True)
        by_read[read] = [(f"{random.bit_generator.random_raw():032x}", x, y, label) for (x, y), label in own]
    _store_marks(db, by_read)


def _judge(db, random, review):
    finished = dict(_assign(db, members.raters(db, review), review.phases[0], timedelta(days=1), unread=1))
    by_read = {read: [] for read in finished}
    offers = select(Offer.read_id, Offer.mark_id, Candidate.x, Candidate.y, Candidate.id).join(Candidate)
    for read, mark_id, x, y, candidate in db.execute(offers.where(Offer.read_id.in_(finished))):
        by_read[read].append((mark_id, x // 1, y // 1, int(candidate % 2 == (random.random() < 0.85))))
    _store_marks(db, by_read)


def _finish_experiment(db, random, experiment):
    for run in experiment.runs:
        scores = (Score(run.label_set, random.random()),)
        run.result = RunResult(Run(run.architecture, run.label_set, run.split), scores).to_data()
        db.get_one(Job, run.job_id).end(JobState.DONE)


def _detector_parameters(organiser, random, cases, cells):
    def candidates(case):
        xy = np.concatenate([cells[case.id], random.random((15 * len(cells[case.id]), 2)) * SIZE])
        return np.column_stack([xy, np.geomspace(0.99, 0.05, len(xy))]).tolist()

    labels = label_set(organiser.person, "Cells", {case.id: cells[case.id].tolist() for case in cases})
    third = len(cases) // 3
    parts = {"trained_on": cases[:third], "validated_on": cases[third:-third], "tested_on": cases[-third:]}
    model = stand_in_model(organiser.person, **parts)
    detection = detected(organiser, model, {case.id: candidates(case) for case in cases})
    plan = {"name": "Experiment", "label_set_ids": [labels], "architectures": ["fcos"], "repeats": 2}
    experiment = organiser.ok("POST", "/api/v1/experiments", plan)["id"]
    with transaction() as db:
        _finish_experiment(db, random, db.get_one(Experiment, experiment))
    ids = {"label_set_id": labels, "model_id": model, "experiment_id": experiment}
    return ids | {"detection_id": int(detection.split("/")[-1])}


def _picture(study):
    file = io.BytesIO()
    Image.new("RGB", (8, 8)).save(file, "PNG")
    return study.organiser.ok("POST", f"{study.api}/pictures", files={"file": file.getvalue()})["address"].split("/")[2]


def fill(raters, cases, marks_a_read):
    """Its analysis and its import are still to come: see `ask_for_analysis` and `send_import`."""
    random = np.random.default_rng(raters)
    organiser = Client(make_person(f"organiser{raters}@example.org", organiser=True, admin=True))
    everything = many_cases(organiser.person, 2 * cases + PRACTICE_CASES)
    own, others, practice = everything[:cases], everything[cases : 2 * cases], everything[2 * cases :]
    numbers = random.gamma(2, marks_a_read / 0.71 / 2, len(everything)).round().astype(int) + 1
    cells = {case.id: random.random((n, 2)) * SIZE for case, n in zip(everything, numbers, strict=True)}

    study = make_study(organiser, own, raters, launch=False)
    for case in practice:
        study.add_practice(case, [(x, y, "H&E and PHH3") for x, y in cells[case.id].tolist()])
    study.launch()
    review = make_study(organiser, others, 0, template="review", launch=False)
    points = {case.id: random.random((4 * marks_a_read, 2)) * SIZE for case in others}
    source = label_set(organiser.person, "Candidates", {case: xy.tolist() for case, xy in points.items()})
    organiser.ok("PUT", f"{review.review_api()}/candidates", {"label_set_id": source})
    for rater in study.raters[:PANEL]:
        review.add_rater(rater.person)
    review.launch()

    with transaction() as db:
        row = db.get_one(studies.Study, study.id)
        everyone = members.raters(db, row)
        for who, phase, days_ago, unread in (
            (everyone, row.phases[0], 60, 0),
            (everyone, row.practices[0], 20, 0),
            (everyone[:-1], row.phases[1], 10, max(2, cases // 50)),
        ):
            _mark(db, random, _assign(db, who, phase, timedelta(days_ago), unread), cells, len(phase.labels))
        _judge(db, random, db.get_one(studies.Study, review.id))
        practised = (Assignment.member_id == everyone[-1].id, Assignment.phase_id == row.practices[0].id)
        practice_token = db.scalar(select(Read.token).join(Read.assignment).where(*practised).limit(1))
        job_id = db.scalar(select(Job.id).order_by(Job.id.desc()).limit(1))

    reader = study.raters[0]
    read = reader.to_do()[0]
    reader.open(read)
    parameters = _detector_parameters(organiser, random, own, cells) | {
        "study_id": study.id,
        "member_id": reader.api.split("/")[-1],
        "person_id": reader.person.id,
        "token": read.split("/")[-1],
        "case_id": max(own, key=lambda case: len(cells[case.id])).id,
        "practice_case_id": practice[0].id,
        "slide_id": own[0].he_slide_id,
        "job_id": job_id,
        "digest": _picture(study),
    }
    parameters |= {"position": 1, "stain": "he", "level": 0, "column": 0, "row": 0, "name": "analysis.json"}
    return Site(study, review, parameters, practice_token)


def ask_for_analysis(site):
    site.parameters["analysis_id"] = site.study.organiser.ok("POST", f"{site.study.api}/analyses", {})["id"]


def send_import(site, marks_csv):
    files = {"files": {"files": ("marks.csv", marks_csv)}, "data": {"kind": "study"}}
    site.parameters["import_id"] = site.study.organiser.ok("POST", "/api/v1/imports", **files)["id"]


def routes(*, closed):
    """The application's own list of GET routes: those for a running study, or those that need a closed one."""
    declared = iter_route_contexts(server.create_routes().routes)
    paths = [re.sub(r":\w+}", "}", route.path) for route in declared if "GET" in (route.methods or ())]
    return [path for path in (*paths, *_FURTHER) if path not in UNASKED and path.endswith(_AFTER_CLOSING) == closed]


def get(client, address):
    response = client.get(
        address, headers={"Authorization": f"Bearer {METRICS_TOKEN}"} if address == "/metrics" else {}
    )
    assert response.status_code == 200, f"{address}: {response.status_code} {response.text[:200]}"
    return response


def request_for(site, route):
    """Who asks, and the address."""
    client, parameters = site.study.organiser, dict(site.parameters)
    if route.startswith("/read/") or "/reading" in route or route.endswith(_AFTER_CLOSING):
        client = site.study.raters[0]
    if "/review" in route or route.endswith("/verdicts"):
        parameters |= {"study_id": site.review.id, "position": 0}
    if "/practice-cases/" in route:
        parameters["case_id"] = parameters["practice_case_id"]
    if "/experiments/" in route:
        parameters["name"] = "table.csv"
    if route.endswith("/feedback"):
        client, parameters["token"] = site.study.raters[-1], site.practice_token
    if route.endswith("{detection_id}/scores"):
        route += "?label_set_id={label_set_id}"
    return client, route.format(**parameters)
