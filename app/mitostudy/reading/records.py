"""One rater's reads and late changes, as their organiser sees them."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from mitostudy.reading.tables import Assignment, Mark, MarkEvent, Operation, Read, ReadState, Visit
from mitostudy.slides.tables import Case
from mitostudy.studies.tables import Label, Member, Phase, PhaseKind, StudyCase


@dataclass(frozen=True)
class ReadRecord:
    id: int
    phase: str
    kind: PhaseKind
    case_id: int
    case: str
    alias: str
    state: ReadState
    excluded: bool
    marks: int
    active_seconds: float
    coverage_he: float
    coverage_phh3: float
    comment: str
    late_comment: str | None
    opened_at: datetime | None
    finished_at: datetime | None
    # Each as "1920 × 1080 at 2x".
    screens: list[str]


@dataclass(frozen=True)
class LateChange:
    at: datetime
    phase: str
    case: str
    op: Operation
    mark_id: str
    x: float | None
    y: float | None
    label: str | None


def reads_by(db: Session, rater: Member) -> list[ReadRecord]:
    """Phase by phase, in the rater's order of cases."""
    screens: dict[int, set[str]] = {}
    for visit in db.scalars(select(Visit).join(Read).join(Read.assignment).where(Assignment.member_id == rater.id)):
        screen = f"{visit.screen_width} × {visit.screen_height} at {visit.pixel_ratio:.3g}x"
        screens.setdefault(visit.read_id, set()).add(screen)
    rows = db.execute(
        select(
            Read.id,
            Phase.name.label("phase"),
            Phase.kind,
            StudyCase.case_id,
            Case.name.label("case"),
            Read.alias,
            Read.state,
            StudyCase.excluded_at.is_not(None).label("excluded"),
            select(func.count()).where(Mark.read_id == Read.id).scalar_subquery().label("marks"),
            Read.active_seconds,
            Read.coverage_he,
            Read.coverage_phh3,
            Read.comment,
            Read.late_comment,
            Read.opened_at,
            Read.finished_at,
        )
        .join(Read.assignment)
        .join(Assignment.phase)
        .join(Read.study_case)
        .join(StudyCase.case)
        .where(Assignment.member_id == rater.id)
        .order_by(Phase.position, Phase.kind != PhaseKind.PRACTICE, Read.position)
    )
    return [ReadRecord(**row._asdict(), screens=sorted(screens.get(row.id, ()))) for row in rows]


def late_changes_by(db: Session, rater: Member) -> list[LateChange]:
    event = MarkEvent
    rows = db.execute(
        select(event.at, Phase.name, Case.name, event.op, event.mark_id, event.x, event.y, Label.name)
        .select_from(event)
        .join(Read)
        .join(Read.assignment)
        .join(Assignment.phase)
        .join(Read.study_case)
        .join(StudyCase.case)
        .outerjoin(Label, (Label.phase_id == Phase.id) & (Label.position == event.label))
        .where(Assignment.member_id == rater.id, event.seq.is_(None))
        .order_by(event.id)
    )
    return [LateChange(*row) for row in rows]
