"""The viewer's page, for a rater or for an organiser's preview, and what a rater does there now and then."""

from dataclasses import asdict
from typing import Any

from fastapi import Request, Response
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from mitostudy.accounts.gate import Db, Me, WritingDb, page_router
from mitostudy.core.errors import Conflict
from mitostudy.core.inputs import Id, Input, Note, Token
from mitostudy.core.pages import markdown, render, see_other
from mitostudy.reading import coverage, phases, reads, verdicts
from mitostudy.reading.tables import Candidate, Read
from mitostudy.slides.pyramids import image_info
from mitostudy.slides.tables import Case, HeState, Phh3State
from mitostudy.studies import cases
from mitostudy.studies.access import organised_study, phase_at
from mitostudy.studies.tables import Phase, PhaseKind, Study, StudyCase

pages = page_router()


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


def _page(request: Request, template: str, study: Study, phase: Phase, particulars: dict[str, Any]) -> Response:
    config = {
        "person": request.state.person.key,
        "csrf": request.state.csrf,
        "phase": phase.name,
        "notice": study.notice,
        "labels": [{"name": label.name, "key": label.key, "colour": label.colour} for label in phase.labels],
    }
    instructions = markdown(phase.instructions)
    return render(request, template, config=config | particulars, instructions=instructions, kind=phase.kind)


def marking_page(request: Request, study: Study, phase: Phase, case: Case, url: str, **particulars: Any) -> Response:
    """Rule 2: this is all that the page is told, and none of it names the case."""
    config = {
        "url": url,
        "image": image_info(case, f"{url}/tiles", with_phh3=phase.phh3),
        "aids": {"guided": phase.guided, "side_by_side": phase.side_by_side, "gallery": phase.gallery},
        "screening_magnification": phase.screening_magnification,
        "min_coverage": phase.min_coverage,
        "grid": asdict(coverage.Grid.over(case)),
    }
    return _page(request, "reading/viewer.html", study, phase, config | particulars)


def list_url(read: Read) -> str:
    return f"/studies/{read.assignment.member.study_id}/reading"


def _review_page(request: Request, db: Session, read: Read) -> Response:
    """One page goes through all the reads that are left, so that it can load crops ahead across their borders."""
    assignment = read.assignment
    own = db.scalars(phases.reads_of(assignment)).all()
    left = reads.ready_among(own)
    progress = verdicts.progress_by_read(db, assignment)
    config = {
        "list_url": list_url(read),
        "reads": [f"/read/{one.token}" for one in left],
        "total": sum(progress[one.id][0] for one in own),
        # In the other reads, which this page does not load.
        "judged": sum(progress[one.id][1] for one in own if one not in left),
        "preview": None,
    }
    return _page(request, "reading/review.html", assignment.member.study, assignment.phase, config)


def _crops(image: dict[str, Any], quarter_turns: int, places: dict[str, tuple[float, float]]) -> dict[str, Any]:
    candidates = [{"id": mark_id, "x": x, "y": y} for mark_id, (x, y) in places.items()]
    return {"image": image, "quarter_turns": quarter_turns, "candidates": candidates}


def _review_preview(request: Request, db: Session, study: Study, review: Phase, ready: list[Case]) -> Response:
    shown = {entry.id: entry.case for entry in db.scalars(cases.of_study(study)) if entry.case in ready}
    key = db.scalar(
        select(func.min(Candidate.study_case_id)).where(
            Candidate.phase_id == review.id, Candidate.study_case_id.in_(shown)
        )
    )
    if key is None:
        raise Conflict(f"To preview “{review.name}”, first draw its candidates.")
    judged = verdicts.judged_in(db, review, StudyCase.id == key)
    url, places = f"/studies/{study.id}/cases/{shown[key].id}", {str(one.id): (one.x, one.y) for one in judged[key]}
    crops = _crops(image_info(shown[key], f"{url}/tiles", with_phh3=review.phh3), int(study.quarter_turns), places)
    config = {"list_url": f"/studies/{study.id}", "reads": [url], "total": len(places), "judged": 0, "preview": crops}
    return _page(request, "reading/review.html", study, review, config)


@pages.get("/read/{token}")
def read_page(request: Request, db: WritingDb, me: Me, token: Token) -> Response:
    read = reads.own_read(db, me, token, locked=True)
    try:
        reads.open_read(db, read)
    except Conflict:
        # The list says why not, and what to do next.
        return see_other(list_url(read))
    if read.assignment.phase.kind is PhaseKind.REVIEW:
        return _review_page(request, db, read)
    in_order = select(Read.id).join(StudyCase).where(Read.assignment_id == read.assignment_id).order_by(Read.position)
    order = list(db.scalars(in_order.where(StudyCase.excluded_at.is_(None))))
    return marking_page(
        request,
        read.assignment.member.study,
        read.assignment.phase,
        read.study_case.case,
        f"/read/{token}",
        list_url=list_url(read),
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
    phase = phase_at(study, position)
    ready = [
        case
        for case in cases.included(db, study)
        if case.he_state is HeState.READY and (case.phh3_state is Phh3State.READY or not phase.phh3)
    ]
    if not ready:
        raise Conflict(f"To preview “{phase.name}”, the study needs a case that is ready in the stains that it shows.")
    if phase.kind is PhaseKind.REVIEW:
        return _review_preview(request, db, study, phase, ready)
    return marking_page(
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


@pages.post("/read/{token}/candidates")
def open_candidates(db: Db, me: Me, token: Token) -> dict[str, Any]:
    """Opens a read of a review. Its crops are cut from the read's tiles, so they count as seeing the case."""
    read = reads.own_read(db, me, token, locked=True)
    reads.open_read(db, read)
    image = image_info(read.study_case.case, f"/read/{token}/tiles", with_phh3=read.assignment.phase.phh3)
    return _crops(image, read.quarter_turns, verdicts.offered(db, read))


@pages.put("/read/{token}/comment")
def save_comment(db: Db, me: Me, token: Token, body: Comment) -> dict[str, bool]:
    return {"late": not reads.comment(db, reads.own_read(db, me, token, locked=True), body.comment)}


@pages.post("/read/{token}/finish")
def finish_read(db: Db, me: Me, token: Token, body: Finishing) -> dict[str, str]:
    read = reads.own_read(db, me, token, locked=True)
    reads.finish(db, read, [(mark.id, mark.x, mark.y, mark.label) for mark in body.marks], unreadable=body.unreadable)
    if read.assignment.phase.kind is PhaseKind.PRACTICE:
        return {"next": f"/read/{token}/feedback"}
    following = reads.next_to_read(db, read)
    return {"next": f"/read/{following.token}" if following else list_url(read)}


@pages.post("/read/{token}/revise", status_code=204)
def revise_read(db: Db, me: Me, token: Token) -> None:
    reads.revise(db, reads.own_read(db, me, token, locked=True))
