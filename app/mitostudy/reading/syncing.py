"""The routes by which a viewer keeps in step with the server: its state, its changes, and what was seen."""

import base64
from collections.abc import Sequence
from typing import Any

from pydantic import Field
from sqlalchemy.orm import Session

from mitostudy.accounts.gate import Me, page_router
from mitostudy.core.errors import Refusal
from mitostudy.core.inputs import Input, Token
from mitostudy.reading import coverage, events, phases, reads
from mitostudy.reading.coverage import Progress
from mitostudy.reading.desk import Desk
from mitostudy.reading.events import MOST_IN_A_BATCH, Event
from mitostudy.reading.tables import Read

pages = page_router()

# More events than this are a backlog, which others' clicks should not wait for.
MOST_IN_COMPANY = 20

Answer = dict[str, Any]


class Batch(Input):
    events: list[Event] = Field(max_length=MOST_IN_A_BATCH)


def _states(db: Session, asked: Sequence[tuple[Read, int | None]]) -> list[Answer]:
    """Rule 1: once a read has closed, not even the number of its changes is told."""
    cleared = phases.cleared_among(db, [read.assignment.member for read, _ in asked])
    marks = reads.marks_of(db, [read for read, since in asked if since != read.seq])

    def state_of(read: Read, since: int | None) -> Answer:
        if not reads.is_open(db, read) or read.assignment.member not in cleared:
            return {"open": False}
        if since == read.seq:
            return {"open": True, "seq": read.seq}
        return {
            "open": True,
            "seq": read.seq,
            "marks": [{"id": mark_id, "x": x, "y": y, "label": label} for mark_id, x, y, label in marks[read.id]],
            "seen": {"he": base64.b64encode(read.seen_he), "phh3": base64.b64encode(read.seen_phh3)},
            "view": read.view,
            "comment": read.comment,
        }

    return [state_of(*one) for one in asked]


def _saved(db: Session, sent: Sequence[tuple[Read, Sequence[Event]]]) -> list[Answer]:
    answers = []
    for (read, _), outcomes in zip(sent, events.save(db, sent), strict=True):
        is_open = reads.is_open(db, read)
        answers.append({"outcomes": outcomes, "seq": read.seq if is_open else None, "open": is_open})
    return answers


def _noted(db: Session, reports: Sequence[tuple[Read, Progress]]) -> list[Answer | Refusal]:
    return [
        {"coverage": {"he": read.coverage_he, "phh3": read.coverage_phh3}} if is_taken else reads.closed()
        for (read, _), is_taken in zip(reports, coverage.note(db, reports), strict=True)
    ]


_for_states = Desk(_states, writes=False, pause=0.05)
_for_events = Desk(_saved, writes=True)
_for_progress = Desk(_noted, writes=True, pause=0.1)


@pages.get("/read/{token}/state")
async def read_state(me: Me, token: Token, since: int | None = None) -> Answer:
    return await _for_states(me, token, since)


@pages.post("/read/{token}/events")
async def save_events(me: Me, token: Token, batch: Batch) -> Answer:
    return await _for_events(me, token, batch.events, alone=len(batch.events) > MOST_IN_COMPANY)


@pages.put("/read/{token}/progress")
async def save_progress(me: Me, token: Token, progress: Progress) -> Answer:
    return await _for_progress(me, token, progress)
