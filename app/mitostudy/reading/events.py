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

_READS: BindParameter[Any] = bindparam("reads")
_IDS: BindParameter[Any] = bindparam("ids")
_LOGGED = select(MarkEvent.read_id, MarkEvent.client_id, MarkEvent.seq).where(
    MarkEvent.read_id.in_(_READS), MarkEvent.client_id.in_(_IDS)
)
_TOUCHED = select(Mark).where(Mark.read_id.in_(_READS), Mark.id.in_(_IDS))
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


def _apply(db: Session, rows: Sequence[tuple[int, int, Event]]) -> None:
    """Bring the current marks in line with newly logged events, each with its read's id and its number."""
    touched = {"reads": list({read_id for read_id, _, _ in rows}), "ids": list({event.mark_id for *_, event in rows})}
    stored = {(mark.read_id, mark.id): mark for mark in db.scalars(_TOUCHED, touched)}
    present = dict(stored)
    for read_id, seq, event in rows:
        key = read_id, event.mark_id
        mark = present.get(key)
        if event.op is Operation.REMOVE:
            present.pop(key, None)
        elif event.op is Operation.RELABEL and mark:
            mark.label = event.label or 0
        elif event.op is Operation.ADD and not mark:
            mark = present[key] = stored.get(key) or Mark(read_id=read_id, id=event.mark_id)
            mark.seq, mark.opacity = seq, event.opacity
            mark.x, mark.y, mark.label = event.x or 0, event.y or 0, event.label or 0
    db.add_all(present.values())
    for key in stored.keys() - present.keys():
        db.delete(stored[key])


def save(db: Session, sent: Sequence[tuple[Read, Sequence[Event]]]) -> list[dict[str, Outcome]]:
    """Log each event that is new, in order. The raters' rows must be locked, as they are for finishing."""
    asked = {"reads": [read.id for read, _ in sent], "ids": [event.id for _, events in sent for event in events]}
    logged: dict[tuple[int, str], Outcome] = {
        (read_id, known): "late" if seq is None else "saved" for read_id, known, seq in db.execute(_LOGGED, asked)
    }
    now, rows = clock.now(), []
    counted: list[tuple[int, int, Event]] = []
    for read, events in sent:
        is_open = reads.is_open(db, read)
        for event, fits in zip(events, _fitting(db, read, events), strict=True):
            if (read.id, event.id) in logged or not fits:
                continue
            logged[read.id, event.id] = "saved" if is_open else "late"
            if is_open:
                read.seq += 1
                read.assignment.member.note_activity()
                counted.append((read.id, read.seq, event))
            else:
                read.assignment.late_changes += 1
            place = {"read_id": read.id, "seq": read.seq if is_open else None, "client_id": event.id, "at": now}
            rows.append(event.model_dump(exclude={"id"}) | place)
    if rows:
        db.connection().execute(_APPEND, rows)
    if counted:
        _apply(db, counted)
    return [{event.id: logged.get((read.id, event.id), "refused") for event in events} for read, events in sent]
