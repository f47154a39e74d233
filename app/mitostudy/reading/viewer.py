"""The viewer's page, for a rater or for an organiser's preview, and the requests that it makes."""

import base64
from dataclasses import asdict
from typing import Any

from fastapi import Request, Response
from pydantic import Field
from sqlalchemy import select

from mitostudy.accounts.gate import Db, Me, WritingDb, page_router
from mitostudy.core.errors import Conflict, found
from mitostudy.core.inputs import Id, Input, Note, Token
from mitostudy.core.pages import markdown, render, see_other
from mitostudy.reading import coverage, events, phases, reads
from mitostudy.reading.events import MOST_IN_A_BATCH, Event
from mitostudy.reading.tables import Read
from mitostudy.slides.pyramids import image_info
from mitostudy.slides.tables import Case, HeState, Phh3State
from mitostudy.studies import cases
from mitostudy.studies.access import organised_study
from mitostudy.studies.tables import Phase, Study, StudyCase

pages = page_router()


class Batch(Input):
    events: list[Event] = Field(max_length=MOST_IN_A_BATCH)


class Comment(Input):
    comment: Note


class MarkOnScreen(Input):
    id: Token
    x: float
    y: float
    label: int


class Finishing(Input):
    marks: list[MarkOnScreen]
    unreadable: bool = False


def _viewer(request: Request, study: Study, phase: Phase, case: Case, url: str, **particulars: Any) -> Response:
    """Rule 2: this is all that the page is told, and none of it names the case."""
    config = {
        "person": request.state.person.key,
        "csrf": request.state.csrf,
        "url": url,
        "phase": phase.name,
        "notice": study.notice,
        "image": image_info(case, f"{url}/tiles", with_phh3=phase.phh3),
        "labels": [{"name": label.name, "key": label.key, "colour": label.colour} for label in phase.labels],
        "aids": {"guided": phase.guided, "side_by_side": phase.side_by_side, "gallery": phase.gallery},
        "screening_magnification": phase.screening_magnification,
        "min_coverage": phase.min_coverage,
        "grid": asdict(coverage.Grid.over(case)),
    }
    return render(
        request, "reading/viewer.html", config=config | particulars, instructions=markdown(phase.instructions)
    )


def _list_url(read: Read) -> str:
    return f"/studies/{read.assignment.member.study_id}/reading"


@pages.get("/read/{token}")
def read_page(request: Request, db: WritingDb, me: Me, token: Token) -> Response:
    read = reads.own_read(db, me, token, locked=True)
    try:
        reads.open_read(db, read)
    except Conflict:
        # The list says why not, and what to do next.
        return see_other(_list_url(read))
    in_order = select(Read.id).join(StudyCase).where(Read.assignment_id == read.assignment_id).order_by(Read.position)
    order = list(db.scalars(in_order.where(StudyCase.excluded_at.is_(None))))
    return _viewer(
        request,
        read.assignment.member.study,
        read.assignment.phase,
        read.study_case.case,
        f"/read/{token}",
        list_url=_list_url(read),
        alias=read.alias,
        position=order.index(read.id) + 1,
        total=len(order),
        quarter_turns=read.quarter_turns,
        preview=False,
    )


@pages.get("/studies/{study_id}/preview/{position}")
def preview_page(request: Request, db: Db, me: Me, study_id: Id, position: int) -> Response:
    """A phase as a rater will see it, on the first case that is ready for it. Nothing is stored."""
    study = organised_study(db, me, study_id)
    phase = found(next((phase for phase in study.phases if phase.position == position), None), "phase")
    ready = [
        case
        for case in cases.included(db, study)
        if case.he_state is HeState.READY and (case.phh3_state is Phh3State.READY or not phase.phh3)
    ]
    if not ready:
        raise Conflict(f"To preview “{phase.name}”, the study needs a case that is ready in the stains that it shows.")
    return _viewer(
        request,
        study,
        phase,
        ready[0],
        f"/studies/{study.id}/cases/{ready[0].id}",
        list_url=f"/studies/{study.id}",
        alias="Preview",
        position=1,
        total=len(ready),
        quarter_turns=int(study.quarter_turns),
        preview=True,
    )


@pages.get("/read/{token}/state")
def read_state(db: Db, me: Me, token: Token, since: int | None = None) -> dict[str, Any]:
    """Rule 1: once a read has closed, not even the number of its changes is told."""
    read = reads.own_read(db, me, token)
    if not reads.is_open(read) or not phases.is_cleared(db, read.assignment.member):
        return {"open": False}
    if since == read.seq:
        return {"open": True, "seq": read.seq}
    return {
        "open": True,
        "seq": read.seq,
        "marks": [dict(zip(("id", "x", "y", "label"), mark, strict=True)) for mark in reads.current_marks(db, read)],
        "seen": {"he": base64.b64encode(read.seen_he), "phh3": base64.b64encode(read.seen_phh3)},
        "view": read.view,
        "comment": read.comment,
    }


@pages.post("/read/{token}/events")
def save_events(db: Db, me: Me, token: Token, batch: Batch) -> dict[str, Any]:
    read = reads.own_read(db, me, token, locked=True)
    outcomes, is_open = events.save(db, read, batch.events), reads.is_open(read)
    return {"outcomes": outcomes, "seq": read.seq if is_open else None, "open": is_open}


@pages.put("/read/{token}/progress")
def save_progress(db: Db, me: Me, token: Token, progress: coverage.Progress) -> dict[str, Any]:
    read = reads.own_read(db, me, token, locked=True)
    coverage.note(db, read, progress)
    return {"coverage": {"he": read.coverage_he, "phh3": read.coverage_phh3}}


@pages.put("/read/{token}/comment")
def save_comment(db: Db, me: Me, token: Token, body: Comment) -> dict[str, bool]:
    return {"late": not reads.comment(reads.own_read(db, me, token, locked=True), body.comment)}


@pages.post("/read/{token}/finish")
def finish_read(db: Db, me: Me, token: Token, body: Finishing) -> dict[str, str]:
    read = reads.own_read(db, me, token, locked=True)
    reads.finish(db, read, [(mark.id, mark.x, mark.y, mark.label) for mark in body.marks], unreadable=body.unreadable)
    following = reads.next_to_read(db, read)
    return {"next": f"/read/{following.token}" if following else _list_url(read)}


@pages.post("/read/{token}/revise", status_code=204)
def revise_read(db: Db, me: Me, token: Token) -> None:
    reads.revise(db, reads.own_read(db, me, token, locked=True))
