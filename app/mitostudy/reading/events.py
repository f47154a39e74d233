"""Rule 7: a rater's changes, appended to the log."""

from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import Field, model_validator
from sqlalchemy import BindParameter, bindparam, insert, select
from sqlalchemy.orm import Session

from mitostudy.core import clock
from mitostudy.core.inputs import Input, Token
from mitostudy.reading import reads, verdicts
from mitostudy.reading.tables import Mark, MarkEvent, Offer, Operation, Read
from mitostudy.studies.protocol import MOST_LABELS
from mitostudy.studies.tables import PhaseKind

MOST_IN_A_BATCH = 500

Outcome = Literal["saved", "late", "refused"]

_IDS: BindParameter[Any] = bindparam("ids", expanding=True)
_LOGGED = select(MarkEvent.client_id, MarkEvent.seq).where(
    MarkEvent.read_id == bindparam("read_id"), MarkEvent.client_id.in_(_IDS)
)
_TOUCHED = select(Mark).where(Mark.read_id == bindparam("read_id"), Mark.id.in_(_IDS))
_APPEND = insert(MarkEvent)


class Event(Input):
    id: Token
    op: Operation
    mark_id: Token
    x: float | None = None
    y: float | None = None
    label: int | None = Field(None, ge=0, lt=MOST_LABELS)
    opacity: float | None = Field(None, ge=0, le=1)

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.op is Operation.ADD and (self.x is None or self.y is None):
            raise ValueError("A new mark needs x and y")
        if self.op is not Operation.REMOVE and self.label is None:
            raise ValueError("A mark needs a label")
        return self


def _fitting(db: Session, read: Read, events: Sequence[Event]) -> list[bool]:
    """A mark lies in the case, and a verdict on a candidate that this read offers."""
    case, phase = read.study_case.case, read.assignment.phase
    if phase.kind is PhaseKind.REVIEW:
        at = verdicts.offered(db, read, Offer.mark_id.in_({event.mark_id for event in events}))
        placed = [e.mark_id in at and (e.op is not Operation.ADD or (e.x, e.y) == at[e.mark_id]) for e in events]
    else:
        placed = [0 <= (event.x or 0) < case.width and 0 <= (event.y or 0) < case.height for event in events]
    return [fits and (event.label or 0) < len(phase.labels) for event, fits in zip(events, placed, strict=True)]


def _apply(db: Session, read: Read, rows: Sequence[tuple[int, Event]]) -> None:
    """Bring the current marks in line with newly logged events."""
    touched = db.scalars(_TOUCHED, {"read_id": read.id, "ids": list({event.mark_id for _, event in rows})})
    stored = {mark.id: mark for mark in touched}
    present = dict(stored)
    for seq, event in rows:
        mark = present.get(event.mark_id)
        if event.op is Operation.REMOVE:
            present.pop(event.mark_id, None)
        elif event.op is Operation.RELABEL and mark:
            mark.label = event.label or 0
        elif event.op is Operation.ADD and not mark:
            mark = present[event.mark_id] = stored.get(event.mark_id) or Mark(read_id=read.id, id=event.mark_id)
            mark.seq, mark.opacity = seq, event.opacity
            mark.x, mark.y, mark.label = event.x or 0, event.y or 0, event.label or 0
    db.add_all(present.values())
    for mark_id in stored.keys() - present.keys():
        db.delete(stored[mark_id])


def save(db: Session, read: Read, events: Sequence[Event]) -> dict[str, Outcome]:
    """Log each event that is new, in order. The rater's row must be locked, as it is for finishing."""
    logged = db.execute(_LOGGED, {"read_id": read.id, "ids": [event.id for event in events]})
    outcomes: dict[str, Outcome] = {known: "late" if seq is None else "saved" for known, seq in logged}
    is_open, now = reads.is_open(db, read), clock.now()
    counted: list[tuple[int, Event]] = []
    rows = []
    for event, fits in zip(events, _fitting(db, read, events), strict=True):
        if event.id in outcomes:
            continue
        if not fits:
            outcomes[event.id] = "refused"
            continue
        outcomes[event.id] = "saved" if is_open else "late"
        if is_open:
            read.seq += 1
            counted.append((read.seq, event))
        else:
            read.assignment.late_changes += 1
        place = {"read_id": read.id, "seq": read.seq if is_open else None, "client_id": event.id, "at": now}
        rows.append(event.model_dump(exclude={"id"}) | place)
    if rows:
        db.connection().execute(_APPEND, rows)
    if counted:
        _apply(db, read, counted)
        read.assignment.member.active_at = now
    return outcomes
