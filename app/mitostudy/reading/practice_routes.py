"""Practice over HTTP: the organiser's pages and REST routes, and the rater's feedback."""

from dataclasses import asdict
from datetime import datetime

from fastapi import Request, Response
from pydantic import Field

from mitostudy.accounts.gate import Db, Me, api_router, page_router
from mitostudy.core.errors import Conflict
from mitostudy.core.inputs import Id, Input, Name, Output, Token
from mitostudy.core.pages import render, see_other
from mitostudy.core.paging import Page, Paging
from mitostudy.labelsets import labelsets
from mitostudy.labelsets.tables import LabelSet, LabelSetState
from mitostudy.reading import board, phases, practice, reads, viewer
from mitostudy.reading.api import NewCases
from mitostudy.slides.pyramids import image_info
from mitostudy.slides.tables import Phh3State
from mitostudy.studies import cases
from mitostudy.studies.access import Change, organised_study, phase_at
from mitostudy.studies.tables import PhaseKind, StudyCase, StudyState

pages, api = page_router(), api_router("Practice")
_PRACTICE = "/studies/{study_id}/phases/{position}/practice"
_CASE = "/studies/{study_id}/practice-cases/{case_id}"


class NewPracticeCases(NewCases):
    label_set_id: Id | None = Field(None, description="Its points become the reference. Without it, set each later.")


class ReferenceMark(Input):
    x: float = Field(description="In case pixels.")
    y: float
    label: Name


class Reference(Input):
    marks: list[ReferenceMark] = Field(max_length=practice.MOST_REFERENCE_MARKS)


class Attendance(Input):
    attended: bool


class PracticeCaseOut(Output):
    id: int
    name: str
    excluded_at: datetime | None
    reference: list[dict[str, float | str]] | None = Field(description="Each has `x`, `y` and `label`.")

    @classmethod
    def of(cls, entry: StudyCase) -> PracticeCaseOut:
        marks = [{"x": x, "y": y, "label": label} for x, y, label in practice.reference_of(entry)]
        reference = marks if entry.reference else None
        return cls(id=entry.case_id, name=entry.case.name, excluded_at=entry.excluded_at, reference=reference)


@api.get(_PRACTICE + "/cases")
def list_practice_cases(db: Db, me: Me, study_id: Id, position: int, paging: Paging) -> Page[PracticeCaseOut]:
    """`position` is the phase's place in the protocol, from 0."""
    study = organised_study(db, me, study_id)
    entries = practice.entries_of(db, study, phase_at(study, position, PhaseKind.PRACTICE))
    return paging.part_of([PracticeCaseOut.of(entry) for entry in entries])


@api.post(_PRACTICE + "/cases", status_code=204)
def add_practice_cases(db: Db, me: Me, study_id: Id, position: int, body: NewPracticeCases) -> None:
    """They are removed and excluded by the same routes as the study's own cases."""
    change = Change.begin(db, me, study_id, body.reason)
    practice.add_cases(change, phase_at(change.study, position, PhaseKind.PRACTICE), body.case_ids, body.label_set_id)


@api.put(_CASE + "/reference", status_code=204)
def set_reference(db: Db, me: Me, study_id: Id, case_id: Id, body: Reference) -> None:
    """Until a rater has opened the case."""
    marks = [(mark.x, mark.y, mark.label) for mark in body.marks]
    practice.set_reference(Change.begin(db, me, study_id), case_id, marks)


@api.get(_PRACTICE + "/scores")
def list_practice_scores(db: Db, me: Me, study_id: Id, position: int, paging: Paging) -> Page[practice.Score]:
    study = organised_study(db, me, study_id)
    return paging.part_of(practice.scores_of(db, study, phase_at(study, position, PhaseKind.PRACTICE)))


@api.put(_PRACTICE + "/attendance/{member_id}", status_code=204)
def set_attendance(db: Db, me: Me, study_id: Id, position: int, member_id: Id, body: Attendance) -> None:
    """At a live training. Unticking does not take back a phase that the rater has begun."""
    change = Change.begin(db, me, study_id)
    own = phase_at(change.study, position, PhaseKind.PRACTICE)
    practice.set_attendance(change, own, member_id, attended=body.attended)


@pages.get(_PRACTICE)
def practice_page(request: Request, db: Db, me: Me, study_id: Id, position: int) -> Response:
    study = organised_study(db, me, study_id)
    own = phase_at(study, position, PhaseKind.PRACTICE)
    frozen = labelsets.readable_label_sets(me).where(LabelSet.state == LabelSetState.FROZEN)
    return render(
        request,
        "reading/practice.html",
        study=study,
        phase=phase_at(study, position),
        entries=practice.entries_of(db, study, own),
        others=cases.addable(db, study, me),
        label_sets=db.execute(frozen.with_only_columns(LabelSet.id, LabelSet.name).order_by(LabelSet.name)).all(),
        board=board.board_of(db, study),
        scores=practice.scores_of(db, study, own),
    )


@pages.get(_CASE)
def reference_page(request: Request, db: Db, me: Me, study_id: Id, case_id: Id) -> Response:
    """The rater's viewer, in which the organiser marks the reference."""
    study = organised_study(db, me, study_id)
    entry, own = practice.entry_of(db, study, case_id)
    if own.phh3 and entry.case.phh3_state is not Phh3State.READY:
        raise Conflict(f"This practice shows PHH3, which is not ready for {entry.case.name}.")
    places = {label.name.casefold(): label.position for label in own.labels}
    counting = next(label.position for label in own.labels if label.counts)
    marks = [
        {"id": str(number), "x": x, "y": y, "label": places.get(label.casefold(), counting)}
        for number, (x, y, label) in enumerate(practice.reference_of(entry))
    ]
    is_final = study.state is StudyState.CLOSED or practice.has_been_opened(db, entry)
    save_url = None if is_final else f"/api/v1/studies/{study.id}/practice-cases/{case_id}/reference"
    return viewer.marking_page(
        request,
        study,
        own,
        entry.case,
        f"/studies/{study.id}/cases/{case_id}",
        list_url=f"/studies/{study.id}/phases/{own.position}/practice",
        alias=f"Reference of {entry.case.name}",
        quarter_turns=0,
        min_coverage=0,
        preview=True,
        reference={"marks": marks, "save_url": save_url},
    )


@pages.get("/read/{token}/feedback")
def feedback_page(request: Request, db: Db, me: Me, token: Token) -> Response:
    read = reads.own_read(db, me, token)
    rater, own = read.assignment.member, read.assignment.phase
    if not reads.shows_reference(db, read) or not phases.is_cleared(db, rater):
        return see_other(viewer.list_url(read))
    marks = [mark[1:] for mark in reads.current_marks(db, read)]
    data = {
        "image": image_info(read.study_case.case, f"/read/{token}/tiles", with_phh3=own.phh3),
        "quarter_turns": read.quarter_turns,
        "findings": [asdict(finding) for finding in practice.compare(rater.study, own, read.study_case, marks)],
    }
    following = reads.next_to_read(db, read)
    return render(request, "reading/feedback.html", study=rater.study, read=read, data=data, following=following)
