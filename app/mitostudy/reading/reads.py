"""A rater's own read: finding it, opening it, finishing it and taking it up again."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session, contains_eager, undefer_group

from mitostudy.accounts.tables import Person
from mitostudy.core import clock
from mitostudy.core.database import lock
from mitostudy.core.errors import Conflict, found
from mitostudy.reading import phases, schedule, verdicts
from mitostudy.reading.tables import TO_DO, Assignment, Mark, Read, ReadState
from mitostudy.slides.tables import Case, Phh3State
from mitostudy.studies.tables import Member, Phase, PhaseKind, Study, StudyCase

# A mark as the rater sees it: id, x, y and label.
SeenMark = tuple[str, float, float, int]


class Claim(NamedTuple):
    """Who asks for the read behind a URL."""

    person_id: int
    token: str


_assignment = contains_eager(Read.assignment)
_CLAIMED = (Read.token.in_(bindparam("tokens")), Member.person_id.in_(bindparam("people")))
_LOCKING = {
    waits: select(Member.id)
    .join(Assignment)
    .join(Read)
    .where(*_CLAIMED)
    .with_for_update(key_share=True, of=Member, skip_locked=not waits)
    for waits in (True, False)
}
# With the columns that a viewer's frequent requests need. Any other is loaded when it is first used.
_WITH_SURROUNDINGS = (
    select(Read)
    .join(Read.assignment)
    .join(Assignment.phase)
    .join(Assignment.member)
    .join(Member.study)
    .join(Read.study_case)
    .join(StudyCase.case)
    .where(*_CLAIMED)
    .options(
        undefer_group("seen"),
        _assignment.contains_eager(Assignment.phase).load_only(Phase.kind, Phase.phh3, Phase.label_count),
        _assignment.contains_eager(Assignment.member).contains_eager(Member.study).load_only(Study.state),
        contains_eager(Read.study_case)
        .defer(StudyCase.reference)
        .contains_eager(StudyCase.case)
        .load_only(Case.width, Case.height, Case.mpp_x, Case.he_pyramid, Case.phh3_pyramid),
    )
)
_MARKS = (
    select(Mark.read_id, Mark.id, Mark.x, Mark.y, Mark.label)
    .where(Mark.read_id.in_(bindparam("reads")))
    .order_by(Mark.seq)
)


def _values_of(claims: Sequence[Claim]) -> dict[str, Any]:
    return {"tokens": [claim.token for claim in claims], "people": [claim.person_id for claim in claims]}


def lock_raters(db: Session, claims: Sequence[Claim], *, waits: bool) -> set[int]:
    """The ids of the members whose rows are now held. It comes before their reads are loaded, so those are fresh."""
    return set(db.connection().scalars(_LOCKING[waits], _values_of(claims)))


def own_reads(db: Session, claims: Sequence[Claim]) -> dict[Claim, Read]:
    """Every request for a read starts here, so another rater's does not exist."""
    loaded = db.scalars(_WITH_SURROUNDINGS, _values_of(claims))
    by_owner = {(read.assignment.member.person_id, read.token): read for read in loaded}
    return {claim: by_owner[claim] for claim in claims if claim in by_owner}


def own_read(db: Session, person: Person, token: str, *, locked: bool = False) -> Read:
    claim = Claim(person.id, token)
    if locked:
        lock_raters(db, [claim], waits=True)
    return found(own_reads(db, [claim]).get(claim), "case")


def _is_in_an_open_phase(db: Session, read: Read) -> bool:
    assignment = read.assignment
    is_under_way = assignment.served_at is not None and not schedule.has_closed(assignment)
    if is_under_way and assignment.phase.kind is PhaseKind.PRACTICE:
        standing = schedule.current(schedule.standings_of(db, assignment.member))
        is_under_way = standing is not None and standing.practice is assignment.phase
    return is_under_way and schedule.is_reading(assignment.member) and read.study_case.excluded_at is None


def is_open(db: Session, read: Read) -> bool:
    return read.state is ReadState.OPEN and _is_in_an_open_phase(db, read)


def shows_reference(db: Session, read: Read) -> bool:
    """Rule 1's exception for practice: only once the read is finished, which is final."""
    is_finished_practice = read.assignment.phase.kind is PhaseKind.PRACTICE and read.state is ReadState.FINISHED
    return is_finished_practice and _is_in_an_open_phase(db, read)


def closed() -> Conflict:
    return Conflict("This case is closed.", code="closed")


def awaits_phh3(read: Read) -> bool:
    return read.assignment.phase.phh3 and read.study_case.case.phh3_state is not Phh3State.READY


def open_read(db: Session, read: Read) -> None:
    """The one way by which a read becomes open, and so the one by which tissue reaches a rater."""
    assignment, case = read.assignment, read.study_case.case
    opened = phases.open_practice if assignment.phase.kind is PhaseKind.PRACTICE else phases.open_assignment
    in_open_phase = opened(db, assignment.member) is assignment
    if not in_open_phase or read.state not in TO_DO or read.study_case.excluded_at:
        raise Conflict("This case is not open.", code="closed")
    if assignment.phase.phh3 and case.phh3_frozen_at is None:
        lock(db, case)
        if awaits_phh3(read):
            raise Conflict("The PHH3 stain of this case is not ready yet. Go on with another.")
        case.phh3_frozen_at = case.phh3_frozen_at or clock.now()
    now = assignment.member.active_at = clock.now()
    if assignment.served_at is None:
        assignment.served_at = now
        phases.record(db, assignment.member, "phase begun", assignment.phase.name)
    read.state, read.opened_at = ReadState.OPEN, read.opened_at or now


def marks_of(db: Session, reads: Sequence[Read]) -> dict[int, list[SeenMark]]:
    """By read id, in the order in which they were made."""
    marks: dict[int, list[SeenMark]] = {read.id: [] for read in reads}
    for read_id, mark_id, x, y, label in db.execute(_MARKS, {"reads": list(marks)}) if marks else ():
        marks[read_id].append((mark_id, x, y, label))
    return marks


def current_marks(db: Session, read: Read) -> list[SeenMark]:
    return marks_of(db, [read])[read.id]


def comment(db: Session, read: Read, text: str) -> bool:
    """Whether the read now has this comment. After it has closed, a new one is kept aside like any late change."""
    if is_open(db, read):
        read.comment = text
    elif text not in (read.comment, read.late_comment):
        read.late_comment = text
        read.assignment.late_changes += 1
    return read.comment == text


def finish(db: Session, read: Read, seen: Iterable[SeenMark], *, unreadable: bool) -> None:
    """Only when the server holds exactly the marks that the rater sees. Asking twice changes nothing."""
    outcome = ReadState.UNREADABLE if unreadable else ReadState.FINISHED
    is_retry = read.state is outcome and _is_in_an_open_phase(db, read)
    if not is_retry and not is_open(db, read):
        raise closed()
    if sorted(seen) != sorted(current_marks(db, read)):
        raise Conflict("The server holds other marks than this page shows.", code="out_of_step")
    if is_retry:
        return
    if unreadable and read.assignment.phase.kind is not PhaseKind.MARKING:
        raise Conflict("Only a case in a phase of marking can be flagged as unreadable.")
    if db.scalar(select(verdicts.HAS_UNJUDGED).select_from(Read).where(Read.id == read.id)):
        raise Conflict("Some candidates have no verdict yet.", code="unjudged")
    demanded = read.assignment.phase.min_coverage
    if not unreadable and read.coverage_he < demanded:
        message = (
            f"This study asks you to see {demanded:.0%} of the case; you have seen {int(read.coverage_he * 100)}%."
        )
        raise Conflict(message, code="coverage")
    read.state, read.finished_seq = outcome, None if unreadable else read.seq
    read.finished_at = read.assignment.member.active_at = clock.now()
    phases.settle(db, read.assignment)


def ready_among(own: Iterable[Read]) -> list[Read]:
    return [read for read in own if read.state in TO_DO and not awaits_phh3(read)]


def next_to_read(db: Session, read: Read) -> Read | None:
    """The next in the rater's order that can be opened, going round to any that they skipped."""
    left = ready_among(db.scalars(phases.reads_of(read.assignment).where(Read.state.in_(TO_DO))))
    return min(left, key=lambda one: (one.position < read.position, one.position), default=None)


def is_final(read: Read) -> bool:
    """After practice the rater has seen the reference, and verdicts may have decided what another rater is shown."""
    return read.assignment.phase.kind is not PhaseKind.MARKING and read.state is ReadState.FINISHED


def can_revise(db: Session, read: Read) -> bool:
    """While the phase is open, but not after an organiser has reopened it for certain reads only."""
    is_done = read.state in (ReadState.FINISHED, ReadState.UNREADABLE) and not is_final(read)
    return is_done and _is_in_an_open_phase(db, read) and read.assignment.reopened_at is None


def revise(db: Session, read: Read) -> None:
    if not can_revise(db, read):
        raise Conflict("This case cannot be taken up again. Only the organiser can reopen it.", code="closed")
    read.take_up_again()
    phases.settle(db, read.assignment)
    phases.record(db, read.assignment.member, "read revised", read.study_case.case.name)
