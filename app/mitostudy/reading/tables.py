from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import BigInteger, ForeignKey, ForeignKeyConstraint, Index, Integer, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from mitostudy.core.database import Table
from mitostudy.studies.tables import Member, Phase, StudyCase


class Assignment(Table):
    """A rater's pass through a phase. Whether it is open follows from these times: see `schedule`."""

    __tablename__ = "assignment"
    __table_args__ = (UniqueConstraint("member_id", "phase_id"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    member_id: Mapped[int] = mapped_column(ForeignKey("member.id"))
    phase_id: Mapped[int] = mapped_column(ForeignKey("phase.id"))
    # In place of the step's washout, where an organiser has shortened it for this rater.
    washout_days: Mapped[float | None]
    # When the rater first opened one of its cases.
    served_at: Mapped[datetime | None]
    # The last moment at which the rater can see its cases. It lies ahead while they may still look over their work.
    closes_at: Mapped[datetime | None]
    reopened_at: Mapped[datetime | None]
    late_changes: Mapped[int] = mapped_column(default=0)
    # Of practice: when the rater had finished every case, and when an organiser ticked their attendance.
    practised_at: Mapped[datetime | None]
    attended_at: Mapped[datetime | None]

    member: Mapped[Member] = relationship()
    phase: Mapped[Phase] = relationship()


class ReadState(StrEnum):
    # Never opened.
    PENDING = "pending"
    OPEN = "open"
    FINISHED = "finished"
    UNREADABLE = "unreadable"
    # Not finished when an organiser closed the phase.
    MISSED = "missed"


TO_DO = (ReadState.PENDING, ReadState.OPEN)


class Read(Table):
    __tablename__ = "read"
    __table_args__ = (
        UniqueConstraint("assignment_id", "study_case_id"),
        # The board is counted from this index alone.
        Index(None, "assignment_id", "state", "study_case_id"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    assignment_id: Mapped[int] = mapped_column(ForeignKey("assignment.id"))
    study_case_id: Mapped[int] = mapped_column(ForeignKey("study_case.id"), index=True)
    token: Mapped[str] = mapped_column(unique=True)
    alias: Mapped[str]
    position: Mapped[int]
    quarter_turns: Mapped[int]
    state: Mapped[ReadState] = mapped_column(default=ReadState.PENDING)
    # The number of the last event that counts.
    seq: Mapped[int] = mapped_column(default=0)
    # The same, when the read was last finished as readable.
    finished_seq: Mapped[int | None]
    comment: Mapped[str] = mapped_column(default="")
    # One that came after the read had closed.
    late_comment: Mapped[str | None]
    # Bit sets over the grid of `coverage`, and the share of the region that each covers.
    seen_he: Mapped[bytes] = mapped_column(default=b"", deferred=True, deferred_group="seen")
    seen_phh3: Mapped[bytes] = mapped_column(default=b"", deferred=True, deferred_group="seen")
    coverage_he: Mapped[float] = mapped_column(default=0.0)
    coverage_phh3: Mapped[float] = mapped_column(default=0.0)
    active_seconds: Mapped[float] = mapped_column(default=0.0)
    view: Mapped[dict[str, Any] | None]
    opened_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]

    assignment: Mapped[Assignment] = relationship()
    study_case: Mapped[StudyCase] = relationship(lazy="raise")

    def take_up_again(self) -> None:
        """One that was opened before is open at once, so that changes still waiting in a browser count."""
        self.state = ReadState.OPEN if self.opened_at else ReadState.PENDING


class Visit(Table):
    """One loading of the viewer on a read."""

    __tablename__ = "visit"

    read_id: Mapped[int] = mapped_column(ForeignKey("read.id"), primary_key=True)
    client_id: Mapped[str] = mapped_column(primary_key=True)
    active_seconds: Mapped[float]
    screen_width: Mapped[int]
    screen_height: Mapped[int]
    pixel_ratio: Mapped[float]


class Operation(StrEnum):
    ADD = "add"
    RELABEL = "relabel"
    REMOVE = "remove"


class MarkEvent(Table):
    """The log of a rater's changes. Rows are only ever added."""

    __tablename__ = "mark_event"
    __table_args__ = (UniqueConstraint("read_id", "client_id"), UniqueConstraint("read_id", "seq"))

    id: Mapped[int] = mapped_column(BigInteger().with_variant(Integer, "sqlite"), primary_key=True)
    read_id: Mapped[int] = mapped_column(ForeignKey("read.id"))
    # None for a change that came after the read had closed: it is kept aside, and never counted.
    seq: Mapped[int | None]
    client_id: Mapped[str]
    mark_id: Mapped[str]
    op: Mapped[Operation]
    x: Mapped[float | None]
    y: Mapped[float | None]
    label: Mapped[int | None]
    opacity: Mapped[float | None]
    at: Mapped[datetime]


class Mark(Table):
    """What the log comes to, written with each event. x and y are case pixels; `label` is a place in the phase's."""

    __tablename__ = "mark"

    read_id: Mapped[int] = mapped_column(ForeignKey("read.id"), primary_key=True)
    id: Mapped[str] = mapped_column(primary_key=True)
    # Of the event that added it.
    seq: Mapped[int]
    x: Mapped[float]
    y: Mapped[float]
    label: Mapped[int]
    opacity: Mapped[float | None]


class ReviewCase(Table):
    """A case that a review's source speaks for. With no candidates it is a negative, and nobody reads it."""

    __tablename__ = "review_case"

    phase_id: Mapped[int] = mapped_column(ForeignKey("phase.id", ondelete="CASCADE"), primary_key=True)
    study_case_id: Mapped[int] = mapped_column(ForeignKey("study_case.id", ondelete="CASCADE"), primary_key=True)


class Candidate(Table):
    """x and y are case pixels."""

    __tablename__ = "candidate"
    __table_args__ = (
        ForeignKeyConstraint(
            ["phase_id", "study_case_id"], [ReviewCase.phase_id, ReviewCase.study_case_id], ondelete="CASCADE"
        ),
        Index(None, "phase_id", "study_case_id"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    phase_id: Mapped[int]
    study_case_id: Mapped[int]
    x: Mapped[float]
    y: Mapped[float]
    # A detector's. It never reaches a rater.
    score: Mapped[float | None]


class Offer(Table):
    """A candidate that a read puts before its rater. The verdict is the read's `Mark` whose id is `mark_id`."""

    __tablename__ = "offer"

    read_id: Mapped[int] = mapped_column(ForeignKey("read.id"), primary_key=True)
    # Its place in this read's own random order, in six digits. It is all that the rater knows the candidate by.
    mark_id: Mapped[str] = mapped_column(primary_key=True)
    candidate_id: Mapped[int] = mapped_column(ForeignKey("candidate.id"), index=True)
