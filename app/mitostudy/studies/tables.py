from datetime import datetime, timedelta
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from sqlalchemy import ForeignKey, UniqueConstraint, func, select
from sqlalchemy.orm import Mapped, column_property, mapped_column, relationship

from mitostudy.accounts.tables import Person
from mitostudy.core import clock
from mitostudy.core.database import Table
from mitostudy.slides.tables import Case


class StudyState(StrEnum):
    DRAFT = "draft"
    RUNNING = "running"
    CLOSED = "closed"


class Study(Table):
    __tablename__ = "study"

    id: Mapped[int] = mapped_column(primary_key=True)
    title: Mapped[str]
    # Shown on every page of the study and in its report, such as that its tissue is synthetic.
    notice: Mapped[str | None]
    state: Mapped[StudyState] = mapped_column(default=StudyState.DRAFT)
    # Read with another tool, so none of the rules of blinding was enforced here.
    imported: Mapped[bool] = mapped_column(default=False)
    crossover: Mapped[bool] = mapped_column(default=False)
    quarter_turns: Mapped[bool] = mapped_column(default=False)
    close_after_hours: Mapped[int] = mapped_column(default=0)
    consent: Mapped[str] = mapped_column(default="")
    # The primary analysis.
    radius_um: Mapped[float] = mapped_column(default=0.0)
    min_raters: Mapped[int | None]
    created_at: Mapped[datetime] = mapped_column(default=clock.now)
    launched_at: Mapped[datetime | None]
    closed_at: Mapped[datetime | None]
    results_shared_at: Mapped[datetime | None]

    # The protocol's phases: of marking and of review.
    phases: Mapped[list[Phase]] = relationship(
        primaryjoin="(Phase.study_id == Study.id) & (Phase.kind != 'practice')",
        order_by="Phase.position",
        cascade="all, delete-orphan",
        overlaps="practices",
    )
    practices: Mapped[list[Phase]] = relationship(
        primaryjoin="(Phase.study_id == Study.id) & (Phase.kind == 'practice')",
        order_by="Phase.position",
        cascade="all, delete-orphan",
        overlaps="phases",
    )
    steps: Mapped[list[Step]] = relationship(order_by="(Step.arm, Step.position)", cascade="all, delete-orphan")

    def steps_of(self, arm: int) -> list[Step]:
        return [step for step in self.steps if step.arm == arm]

    def practice_before(self, phase: Phase) -> Phase | None:
        if phase.practice is Practice.NONE:
            return None
        return next(practice for practice in self.practices if practice.position == phase.position)


class PhaseKind(StrEnum):
    MARKING = "marking"
    # It has no step: it shares the position of the phase that it prepares for, and copies its stains, labels and aids.
    PRACTICE = "practice"
    # Its marks are verdicts on candidates: a label that counts accepts one, and any other rejects it.
    REVIEW = "review"


class Practice(StrEnum):
    """Whether a phase has practice before it, and what the phase waits for."""

    NONE = "none"
    OPTIONAL = "optional"
    REQUIRED = "required"
    ATTENDANCE = "attendance"


class Phase(Table):
    """A way of reading: which stains, labels and aids. When a rater meets it is up to the steps."""

    __tablename__ = "phase"
    __table_args__ = (UniqueConstraint("study_id", "position", "kind"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("study.id"))
    position: Mapped[int]
    kind: Mapped[PhaseKind] = mapped_column(default=PhaseKind.MARKING)
    name: Mapped[str]
    phh3: Mapped[bool]
    instructions: Mapped[str]
    min_coverage: Mapped[float]
    guided: Mapped[bool]
    side_by_side: Mapped[bool]
    gallery: Mapped[bool]
    screening_magnification: Mapped[int]
    practice: Mapped[Practice] = mapped_column(default=Practice.NONE)
    # Of a review: whether the third rater sees only what the first two leave undecided.
    tie_break: Mapped[bool] = mapped_column(default=False)
    # Of a review whose candidates have been drawn: their source in words, and when.
    candidates_from: Mapped[str | None]
    candidates_at: Mapped[datetime | None]

    labels: Mapped[list[Label]] = relationship(order_by="Label.position", cascade="all, delete-orphan")
    if TYPE_CHECKING:
        label_count: Mapped[int]
    practice_cases: Mapped[list[StudyCase]] = relationship(viewonly=True)


class Label(Table):
    __tablename__ = "label"

    phase_id: Mapped[int] = mapped_column(ForeignKey("phase.id"), primary_key=True)
    # What a mark stores.
    position: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    key: Mapped[str]
    colour: Mapped[str]
    counts: Mapped[bool]


Phase.label_count = column_property(
    select(func.count()).where(Label.phase_id == Phase.id).correlate_except(Label).scalar_subquery(), deferred=True
)


class Step(Table):
    """A phase's place in the order of one arm, and the washout before it."""

    __tablename__ = "step"
    __table_args__ = (UniqueConstraint("study_id", "arm", "position"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("study.id"))
    arm: Mapped[int]
    position: Mapped[int]
    phase_id: Mapped[int] = mapped_column(ForeignKey("phase.id"))
    washout_days: Mapped[float]
    opens_at: Mapped[datetime | None]
    due_at: Mapped[datetime | None]

    phase: Mapped[Phase] = relationship(lazy="joined", innerjoin=True)


class StudyCase(Table):
    __tablename__ = "study_case"
    __table_args__ = (UniqueConstraint("study_id", "case_id"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("study.id"))
    case_id: Mapped[int] = mapped_column(ForeignKey("slide_case.id"), index=True)
    excluded_at: Mapped[datetime | None]
    # None for the study's own cases. A practice case is no part of any analysis.
    practice_id: Mapped[int | None] = mapped_column(ForeignKey("phase.id"), index=True)
    # Of a practice case: {"marks": [[x, y, the label's name], ...]} in case pixels. Raters read it once it has one.
    reference: Mapped[dict[str, Any] | None]

    case: Mapped[Case] = relationship(lazy="raise")

    @property
    def can_be_practised(self) -> bool:
        return self.reference is not None and self.excluded_at is None


class Role(StrEnum):
    ORGANISER = "organiser"
    RATER = "rater"


class Member(Table):
    """A place in a study. All that a rater does happens under the lock of this row."""

    __tablename__ = "member"
    __table_args__ = (
        UniqueConstraint("study_id", "person_id"),
        UniqueConstraint("study_id", "email"),
        UniqueConstraint("study_id", "code"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("study.id"))
    # None until the invitation is accepted.
    person_id: Mapped[int | None] = mapped_column(ForeignKey("person.id"), index=True)
    email: Mapped[str]
    role: Mapped[Role]
    code: Mapped[str]
    arm: Mapped[int] = mapped_column(default=0)
    experience: Mapped[str | None]
    # The organiser's account of how this rater could see the study's slides elsewhere.
    exposure: Mapped[str | None]
    invited_at: Mapped[datetime] = mapped_column(default=clock.now)
    joined_at: Mapped[datetime | None]
    consented_at: Mapped[datetime | None]
    active_at: Mapped[datetime | None]
    withdrawn_at: Mapped[datetime | None]

    study: Mapped[Study] = relationship()
    person: Mapped[Person | None] = relationship(lazy="raise")

    def note_activity(self) -> None:
        """To the minute, so that not every click writes this row."""
        now = clock.now()
        if self.active_at is None or now - self.active_at >= timedelta(minutes=1):
            self.active_at = now


class Invitation(Table):
    __tablename__ = "invitation"

    hash: Mapped[str] = mapped_column(ForeignKey("credential.hash", ondelete="CASCADE"), primary_key=True)
    member_id: Mapped[int] = mapped_column(ForeignKey("member.id", ondelete="CASCADE"), index=True)


class Picture(Table):
    """An illustration in a study's instructions."""

    __tablename__ = "picture"

    digest: Mapped[str] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("study.id", ondelete="CASCADE"), primary_key=True)
    webp: Mapped[bytes]
