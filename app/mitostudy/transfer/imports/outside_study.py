"""A study that was read with another tool. It is closed from the start, and its raters are names with no account."""

import re
from collections.abc import Mapping, Sequence

from sqlalchemy import Select, insert, literal, select, update
from sqlalchemy.orm import Session

from mitostudy.accounts.tables import Person
from mitostudy.core import clock
from mitostudy.core.bulk import insert_rows
from mitostudy.core.database import UtcDateTime
from mitostudy.exchange.marks import natural_order
from mitostudy.reading import drawing
from mitostudy.reading.tables import Assignment, Mark, MarkEvent, Operation, Read, ReadState
from mitostudy.slides.names import folded
from mitostudy.slides.tables import Case
from mitostudy.studies import cases, members, protocol_store, studies
from mitostudy.studies.access import organised_by
from mitostudy.studies.protocol import LabelSpec, PhaseSpec, Protocol
from mitostudy.studies.tables import Member, Phase, Role, Study, StudyCase, StudyState
from mitostudy.transfer.imports.naming import FIGURE, Present
from mitostudy.transfer.imports.selection import ReadKey, Selection

NOTICE = "Imported: blinding and washout were not enforced here"
SHARED_NOTICE = f"{NOTICE}, and raters voted on shared points"
COLOURS = ("#00e676", "#00e5ff", "#ffea00", "#ff6d00", "#2979ff", "#ffffff", "#c6ff00", "#ff1744", "#1de9b6")
# In place of an address a rater has their name and this. That can be mailed to nobody, and is no account's.
_NO_ADDRESS = " (imported)"
_CODE = re.compile(r"R(0[1-9]|[1-9][0-9]{1,5})")


def imported_studies(person: Person) -> Select[Study]:
    return organised_by(person).where(Study.imported)


def name_of(rater: Member) -> str:
    return rater.email.removesuffix(_NO_ADDRESS)


def present_in(db: Session, study: Study) -> Present:
    raters = members.raters(db, study)
    names = {rater.id: name_of(rater) for rater in raters}
    phases = {phase.id: phase.name for phase in study.phases}
    finished = (
        select(Assignment.phase_id, Assignment.member_id, StudyCase.case_id)
        .select_from(Read)
        .join(Read.assignment)
        .join(Read.study_case)
        .where(StudyCase.study_id == study.id, Read.state == ReadState.FINISHED)
    )
    return Present(
        raters={folded(one.code): names[one.id] for one in raters} | {folded(name): name for name in names.values()},
        phases={phase.name: {label.name: label.counts for label in phase.labels} for phase in study.phases},
        with_phh3={phase.name for phase in study.phases if phase.phh3},
        reads={(phases[phase], names[rater], case_id) for phase, rater, case_id in db.execute(finished)},
        case_ids={case.id for case in cases.included(db, study)},
    )


def _protocol(study: Study | None, phases: Mapping[str, bool], selection: Selection) -> Protocol:
    """The study's, with the phases and labels that it lacks. `phases` says which were read with PHH3."""
    specs = {spec.name: spec for spec in protocol_store.protocol_of(study).phases} if study else {}
    classes = selection.classes_by_phase
    for phase in filter(classes.__contains__, phases):
        labels = {label.name: label.counts for label in specs[phase].labels} if phase in specs else {}
        labels |= {one.to: bool(one.counts) for one in classes[phase]}
        if not any(labels.values()):
            labels[f"{FIGURE} (counted)" if FIGURE in labels else FIGURE] = True
        listed = [
            LabelSpec(name=name, key=str(place + 1), colour=COLOURS[place], counts=counts)
            for place, (name, counts) in enumerate(labels.items())
        ]
        specs[phase] = PhaseSpec(
            name=phase,
            phh3=phases[phase],
            labels=listed,
            washout_days=0,
            guided=False,
            side_by_side=False,
            gallery=False,
        )
    return Protocol(phases=list(specs.values()), consent="")


def _raters(db: Session, study: Study, experience: Mapping[str, str | None]) -> dict[str, Member]:
    """By name. A name that is a code, as in our own exports, stays that rater's code."""
    raters = {name_of(rater): rater for rater in members.raters(db, study)}
    for name in sorted(
        experience.keys() - raters.keys(), key=lambda one: (not _CODE.fullmatch(one), natural_order(one))
    ):
        rater = raters[name] = members.add(db, study, name + _NO_ADDRESS, Role.RATER)
        rater.experience = experience[name]
        if _CODE.fullmatch(name):
            rater.code = name
    return raters


def _reads(db: Session, phase: Phase, rater: Member) -> dict[int, int]:
    """Their ids, by case id. Those that are new here are missing until they are given their marks."""
    assignment = db.scalar(select(Assignment).where(Assignment.member_id == rater.id, Assignment.phase_id == phase.id))
    assignment = assignment or Assignment(member_id=rater.id, phase_id=phase.id, closes_at=clock.now())
    db.add(assignment)
    db.flush()
    drawing.draw_reads(db, assignment)
    own = Read.assignment_id == assignment.id
    db.execute(update(Read).where(own, Read.state == ReadState.PENDING).values(state=ReadState.MISSED))
    return dict(db.execute(select(StudyCase.case_id, Read.id).join(Read.study_case).where(own)).all())


def _write_marks(db: Session, study: Study, selection: Selection, read_ids: Mapping[ReadKey, int]) -> None:
    places = {(phase.name, label.name): label.position for phase in study.phases for label in phase.labels}
    rows = (
        (read_id, str(seq), seq, x, y, places[key.phase, label])
        for key, marks in selection.marks()
        for read_id in [read_ids[key]]
        for seq, (x, y, label, _) in enumerate(marks, 1)
    )
    insert_rows(db.connection(), Mark.__tablename__, ("read_id", "id", "seq", "x", "y", "label"), rows)
    now = clock.now()
    # Each mark has the event that adds it, as if it had been made here.
    copied = {"read_id": Mark.read_id, "seq": Mark.seq, "client_id": Mark.id, "mark_id": Mark.id}
    copied |= {"x": Mark.x, "y": Mark.y, "label": Mark.label}
    events = (
        select(*copied.values(), literal(Operation.ADD.value), literal(now, UtcDateTime))
        .join(Read)
        .join(Read.study_case)
    )
    new = events.where(StudyCase.study_id == study.id, Read.state == ReadState.MISSED).order_by(Mark.read_id, Mark.seq)
    db.execute(insert(MarkEvent).from_select([*copied, "op", "at"], new))
    finished = {"state": ReadState.FINISHED, "opened_at": now, "finished_at": now}
    counts = zip(selection.reads, selection.marks_by_read, strict=True)
    db.execute(update(Read), [{"id": read_ids[key], "seq": seq, "finished_seq": seq} | finished for key, seq in counts])


def begin(db: Session, owner: Person, title: str, phases: Mapping[str, bool], selection: Selection) -> Study:
    study = studies.create(db, owner, title, _protocol(None, phases, selection), NOTICE)
    study.imported, study.state = True, StudyState.CLOSED
    study.launched_at = study.closed_at = clock.now()
    return study


def add_reads(
    db: Session,
    study: Study,
    phases: Mapping[str, bool],
    selection: Selection,
    read_cases: Sequence[Case],
    experience: Mapping[str, str | None],
) -> dict[str, str]:
    """Gives each rater's code. That and `experience` are by name. The study's and the cases' rows must be locked."""
    protocol_store.store(study, _protocol(study, phases, selection))
    cases.freeze_he(read_cases)
    included = {case.id for case in cases.included(db, study)}
    for case in read_cases:
        case.description_frozen_at = case.description_frozen_at or clock.now()
        if case.id not in included:
            db.add(StudyCase(study_id=study.id, case_id=case.id))
    raters = _raters(db, study, {key.rater: experience.get(key.rater) for key in selection.reads})
    db.flush()
    by_name = {phase.name: phase for phase in study.phases}
    read_ids = {
        ReadKey(phase, rater, case_id): read_id
        for phase, rater in dict.fromkeys(key[:2] for key in selection.reads)
        for case_id, read_id in _reads(db, by_name[phase], raters[rater]).items()
    }
    _write_marks(db, study, selection, read_ids)
    return {name: rater.code for name, rater in raters.items()}
