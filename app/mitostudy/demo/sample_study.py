"""The sample study, played through the same services as a real one, on a clock that is set back."""

import base64
import math
import random
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy.orm import Session

from mitostudy.accounts import people
from mitostudy.accounts.tables import Person
from mitostudy.core import clock, jobs
from mitostudy.core.database import transaction
from mitostudy.core.jobs import JobKind
from mitostudy.demo import sample_cases
from mitostudy.demo.raters import simulate_marks
from mitostudy.demo.tissue import Kind, PlantedCell
from mitostudy.demo.visitors import AFTER_WASHOUT, FINISHED_RATERS, NEWCOMER, ORGANISER, address
from mitostudy.reading import coverage, events, launch, phases, practice, reads
from mitostudy.reading.tables import Assignment, Operation, Read
from mitostudy.results import analyses, references
from mitostudy.studies import cases, invitations, members, studies
from mitostudy.studies.access import Change
from mitostudy.studies.tables import Member, Role, Study
from mitostudy.studies.templates import TEMPLATES

Planted = Mapping[int, Sequence[PlantedCell]]


@dataclass
class _Calendar:
    now: datetime

    def passes(self, **span: float) -> None:
        self.now += timedelta(**span)


def _screened(read: Read, seed: int, marks: int) -> coverage.Progress:
    """All but the last few cells seen, in a time that grows with the marks."""
    chance = random.Random(f"{seed} {read.study_case_id} {marks}")
    grid = coverage.Grid.over(read.study_case.case)
    seen = base64.b64encode(b"\xff" * (math.ceil(grid.columns * grid.rows / 8) - chance.choice([0, 0, 0, 1, 3])))
    return coverage.Progress(
        seen=coverage.Seen(he=seen, phh3=seen),
        visit="simulated",
        active_seconds=(60 + 4 * marks) * chance.uniform(0.7, 1.5),
        screen=coverage.Screen(width=1920, height=1080, pixel_ratio=1),
    )


def _read_all(db: Session, assignment: Assignment | None, seed: int, planted: Planted, calendar: _Calendar) -> None:
    assert assignment is not None
    for read in db.scalars(phases.reads_of(assignment)).all():
        reads.open_read(db, read)
        marks = simulate_marks(planted[read.study_case.case_id], seed, with_phh3=assignment.phase.phh3)
        clicks = [
            events.Event(id=uuid.uuid4().hex, op=Operation.ADD, mark_id=uuid.uuid4().hex, **vars(mark))
            for mark in marks
        ]
        events.save(db, [(read, clicks)])
        coverage.note(db, [(read, _screened(read, seed, len(clicks)))])
        calendar.passes(minutes=20)
        reads.finish(db, read, reads.current_marks(db, read), unreadable=False)


def _read_a_phase(db: Session, rater: Member, seed: int, planted: Planted, calendar: _Calendar) -> None:
    _read_all(db, phases.open_assignment(db, rater), seed, planted, calendar)
    phases.finish_phase(db, rater)


def _add_practice(change: Change, case_id: int, cells: Sequence[PlantedCell]) -> None:
    [own] = change.study.practices
    labels = dict(zip((Kind.BOTH, Kind.HE_ONLY, Kind.PHH3_ONLY), own.labels, strict=True))
    practice.add_cases(change, own, [case_id], None)
    marks = [(cell.x, cell.y, labels[cell.kind].name) for cell in cells if cell.kind in labels]
    practice.set_reference(change, case_id, marks)


def _play(db: Session, organiser: Person, planted: Planted, calendar: _Calendar) -> Study:
    notice = "Synthetic tissue, simulated raters"
    study = studies.create(db, organiser, "Sample study", TEMPLATES["paper"].protocol, notice)
    change = Change.begin(db, organiser, study.id)
    *own_cases, for_practice = planted
    cases.add(change, own_cases)
    _add_practice(change, for_practice, planted[for_practice])
    raters = {}
    invited = invitations.invite(change, [address(number) for number in range(1, AFTER_WASHOUT + 1)], Role.RATER)
    for number, invitation in enumerate(invited, 1):
        rater = raters[number] = invitation.member
        person = people.find_or_create(db, rater.email)
        person.name = "Visiting rater" if number == NEWCOMER else f"Simulated rater {number:02}"
        invitations.accept(db, rater, person)
        phases.consent(db, rater, members.EXPERIENCE[number % 4], agrees=True)
    launch.launch(change)
    finishers = range(1, FINISHED_RATERS + 1)
    for number in (*finishers, AFTER_WASHOUT):
        _read_a_phase(db, raters[number], number, planted, calendar)
    for number in (*finishers, AFTER_WASHOUT):
        _read_all(db, phases.open_practice(db, raters[number]), number, planted, calendar)
    calendar.passes(days=29)
    for number in finishers:
        _read_a_phase(db, raters[number], number, planted, calendar)
    return study


def seed(kinds: Mapping[str, JobKind]) -> None:
    """It can be started again after an interruption."""
    with transaction() as db:
        organiser = people.find_or_create(db, ORGANISER)
        organiser.name = "Demo organiser"
        people.allow(db, None, organiser, is_admin=True, can_organise=True)
    calendar = _Calendar(clock.now() - timedelta(days=35))
    with clock.driven_by(lambda: calendar.now):
        planted = sample_cases.prepare(organiser, kinds)
        with transaction() as db:
            study = _play(db, organiser, planted, calendar)
    with transaction() as db:
        study = db.get_one(Study, study.id)
        analyses.request(db, study)
        for phase in study.phases:
            consensus = references.NewLabelSet(name=f"Synthetic consensus on {phase.name}", phase=phase.name)
            references.request(db, study, organiser, consensus)
    jobs.perform_queued(kinds)
