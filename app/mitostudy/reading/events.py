"""Rule 7: a rater's changes, appended to the log."""

from collections.abc import Sequence
from functools import cache
from itertools import groupby
from operator import itemgetter
from typing import Any, Literal, Self

from pydantic import Field, model_validator
from sqlalchemy import BindParameter, Engine, Executable, bindparam, delete, insert, select, update
from sqlalchemy.orm import Session

from mitostudy.core import clock
from mitostudy.core.database import upsert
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
    return [fits and (event.label or 0) < phase.label_count for event, fits in zip(events, placed, strict=True)]


@cache
def _changes(bind: Engine) -> dict[Operation, Executable]:
    """What each operation does to the current marks. One on a mark that is already there, or gone, does nothing."""
    new: dict[str, BindParameter[Any]] = {column.key: bindparam(f"new_{column.key}") for column in Mark.__table__.c}
    new["id"] = bindparam("new_mark_id")
    is_meant = (Mark.read_id == new["read_id"]) & (Mark.id == new["id"])
    return {
        Operation.ADD: upsert(bind, Mark).values(new).on_conflict_do_nothing(),
        Operation.RELABEL: update(Mark).where(is_meant).values(label=new["label"]),
        Operation.REMOVE: delete(Mark).where(is_meant),
    }


def _apply(db: Session, counted: Sequence[dict[str, Any]]) -> None:
    """Bring the current marks in line with these new rows of the log, in their order."""
    for op, rows in groupby(counted, itemgetter("op")):
        values = [{f"new_{name}": value for name, value in row.items()} for row in rows]
        db.connection().execute(_changes(db.get_bind())[op], values)


def save(db: Session, sent: Sequence[tuple[Read, Sequence[Event]]]) -> list[dict[str, Outcome]]:
    """Log each event that is new, in order. The raters' rows must be locked, as they are for finishing."""
    asked = {"reads": [read.id for read, _ in sent], "ids": [event.id for _, events in sent for event in events]}
    logged: dict[tuple[int, str], Outcome] = {
        (read_id, known): "late" if seq is None else "saved" for read_id, known, seq in db.execute(_LOGGED, asked)
    }
    now, rows = clock.now(), []
    for read, events in sent:
        is_open = reads.is_open(db, read)
        for event, fits in zip(events, _fitting(db, read, events), strict=True):
            if (read.id, event.id) in logged or not fits:
                continue
            logged[read.id, event.id] = "saved" if is_open else "late"
            if is_open:
                read.seq += 1
                read.assignment.member.note_activity()
            else:
                read.assignment.late_changes += 1
            place = {"read_id": read.id, "seq": read.seq if is_open else None, "client_id": event.id, "at": now}
            rows.append(event.model_dump(exclude={"id"}) | place)
    if rows:
        db.connection().execute(_APPEND, rows)
        _apply(db, [row for row in rows if row["seq"]])
    return [{event.id: logged.get((read.id, event.id), "refused") for event in events} for read, events in sent]
