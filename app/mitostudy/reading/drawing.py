"""Rule 2: each read's alias, place in the order and address, drawn at random once and stored."""

import secrets

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from mitostudy.core.bulk import insert_rows
from mitostudy.reading import verdicts
from mitostudy.reading.tables import Assignment, Offer, Read
from mitostudy.studies.tables import PhaseKind, StudyCase

# No vowels, so that no alias is a word, and nothing that is easily misread as something else.
_LETTERS, _DIGITS = "BCDFGHJKLMNPRSTVWXZ", "23456789"

_random = secrets.SystemRandom()


def _new_alias(taken: set[str]) -> str:
    while True:
        alias = "".join([*_random.choices(_LETTERS, k=2), "-", *_random.choices(_DIGITS, k=3)])
        if alias not in taken:
            taken.add(alias)
            return alias


def new_order(cases: list[int], last_order: list[int]) -> list[int]:
    """A random order that does not repeat the rater's last, wherever two cases leave a choice."""
    shared = set(cases) & set(last_order)
    repeat = [case for case in last_order if case in shared]
    while True:
        order = _random.sample(cases, len(cases))
        if len(shared) < 2 or [case for case in order if case in shared] != repeat:
            return order


def _insert_reads(db: Session, assignment: Assignment, lacking: list[int]) -> None:
    rater = assignment.member
    earlier = db.execute(
        select(Assignment.phase_id, Read.study_case_id, Read.alias)
        .join(Read.assignment)
        .where(Assignment.member_id == rater.id)
        .order_by(Read.position)
    ).all()
    phases = [step.phase_id for step in rater.study.steps_of(rater.arm)]
    last_phase = dict(zip(phases[1:], phases, strict=False)).get(assignment.phase_id)
    order = new_order(lacking, [read.study_case_id for read in earlier if read.phase_id == last_phase])
    first_position = sum(read.phase_id == assignment.phase_id for read in earlier)
    taken = {read.alias for read in earlier}
    reads = [
        {
            "assignment_id": assignment.id,
            "study_case_id": study_case_id,
            "token": secrets.token_hex(16),
            "alias": _new_alias(taken),
            "position": position,
            "quarter_turns": _random.randrange(4) if rater.study.quarter_turns else 0,
        }
        for position, study_case_id in enumerate(order, first_position)
    ]
    db.execute(insert(Read), reads)


def _draw_review(db: Session, assignment: Assignment) -> None:
    """Once only. A case with nothing for this rater to judge gets no read."""
    own_reads = select(Read.study_case_id, Read.id).where(Read.assignment_id == assignment.id)
    if db.scalar(own_reads.limit(1)) or not (to_judge := verdicts.to_judge(db, assignment)):
        return
    _insert_reads(db, assignment, list(to_judge))
    offers = [
        (read_id, f"{place:06}", candidate_id)
        for case, read_id in db.execute(own_reads)
        for place, candidate_id in enumerate(_random.sample(to_judge[case], len(to_judge[case])))
    ]
    insert_rows(db.connection(), Offer.__tablename__, ("read_id", "mark_id", "candidate_id"), offers)


def draw_reads(db: Session, assignment: Assignment) -> None:
    """Give the assignment a read of each case that it lacks. Cases that were added late come last."""
    phase = assignment.phase
    if phase.kind is PhaseKind.REVIEW:
        return _draw_review(db, assignment)
    included = select(StudyCase.id).where(StudyCase.study_id == phase.study_id, StudyCase.excluded_at.is_(None))
    if phase.kind is PhaseKind.PRACTICE:
        included = included.where(StudyCase.practice_id == phase.id, StudyCase.reference.is_not(None))
    else:
        included = included.where(StudyCase.practice_id.is_(None))
    drawn = select(Read.study_case_id).where(Read.assignment_id == assignment.id)
    if lacking := list(db.scalars(included.where(StudyCase.id.not_in(drawn)))):
        _insert_reads(db, assignment, lacking)
    return None
