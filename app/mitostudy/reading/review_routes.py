"""Candidate review over HTTP: the organiser's page and REST routes."""

from fastapi import Request, Response
from pydantic import Field
from sqlalchemy import select

from mitostudy.accounts.gate import Db, Me, api_router, page_router
from mitostudy.core.inputs import Id, Input, Name, Output
from mitostudy.core.pages import render
from mitostudy.core.paging import Page, Paging
from mitostudy.errors import InputError
from mitostudy.labelsets import labelsets
from mitostudy.labelsets.api import LabelSetOut
from mitostudy.labelsets.tables import LabelSet, LabelSetCase, LabelSetState
from mitostudy.reading import board, candidates, outcome, verdicts
from mitostudy.reading.tables import Candidate
from mitostudy.reading.verdicts import Decision
from mitostudy.studies import cases, members
from mitostudy.studies.access import Change, organised_study, phase_at
from mitostudy.studies.api import Reasoned
from mitostudy.studies.protocol import MOST_PHASES
from mitostudy.studies.tables import PhaseKind, StudyCase

pages, api = page_router(), api_router("Candidate review")
_REVIEW = "/studies/{study_id}/phases/{position}/review"


class Source(Reasoned):
    label_set_id: Id | None = Field(None, description="A detector's detections, an import, or any other label set.")
    phases: list[Name] = Field([], max_length=MOST_PHASES, description="Or earlier phases of marking, by name.")


class Named(Input):
    name: Name


class CandidateOut(Output):
    id: int
    case_id: int
    x: float = Field(description="In case pixels.")
    y: float
    score: float | None
    verdicts: dict[str, str] = Field(description="The label, by the rater's code. Only those of finished reads.")
    decision: Decision


@api.get(_REVIEW)
def get_outcome(db: Db, me: Me, study_id: Id, position: int) -> outcome.Outcome:
    """Counts and kappas, as things stand. `position` is the phase's place in the protocol, from 0."""
    study = organised_study(db, me, study_id)
    return outcome.outcome_of(db, study, phase_at(study, position, PhaseKind.REVIEW))


@api.put(_REVIEW + "/candidates", status_code=204)
def draw_candidates(db: Db, me: Me, study_id: Id, position: int, source: Source) -> None:
    """They replace any earlier ones, until a rater has been given them. Only that needs a reason after launch."""
    change = Change.begin(db, me, study_id, source.reason)
    review = phase_at(change.study, position, PhaseKind.REVIEW)
    if bool(source.label_set_id) == bool(source.phases):
        raise InputError("Choose either a label set or earlier phases.", "label_set_id")
    if source.label_set_id:
        candidates.draw_from_label_set(change, review, source.label_set_id)
    else:
        candidates.draw_from_marks(change, review, source.phases)


@api.get(_REVIEW + "/candidates")
def list_candidates(db: Db, me: Me, study_id: Id, position: int, paging: Paging) -> Page[CandidateOut]:
    study = organised_study(db, me, study_id)
    review = phase_at(study, position, PhaseKind.REVIEW)
    covered = verdicts.covered_by(review)
    own = select(Candidate).where(Candidate.phase_id == review.id, Candidate.study_case_id.in_(covered))
    page = paging.page(db, own, Candidate.id, lambda candidate: candidate)
    on_page = StudyCase.id.in_({candidate.study_case_id for candidate in page.items})
    by_id = {one.id: one for some in verdicts.judged_in(db, review, on_page).values() for one in some}
    case_ids = dict(db.execute(select(StudyCase.id, StudyCase.case_id).where(on_page)).all())
    codes = {rater.id: rater.code for rater in members.raters(db, study)}

    def show(candidate: Candidate) -> CandidateOut:
        one = by_id[candidate.id]
        given = {codes[rater]: review.labels[label].name for rater, label in sorted(one.verdicts.items())}
        return CandidateOut(**vars(one) | {"case_id": case_ids[candidate.study_case_id], "verdicts": given})

    return Page(items=list(map(show, page.items)), next=page.next)


@api.post(_REVIEW + "/label-set", status_code=201)
def freeze_accepted(db: Db, me: Me, study_id: Id, position: int, body: Named) -> LabelSetOut:
    """The accepted candidates, of the cases in which all are decided."""
    study = organised_study(db, me, study_id)
    review = phase_at(study, position, PhaseKind.REVIEW)
    return LabelSetOut.model_validate(outcome.freeze(db, me, study, review, body.name))


@pages.get(_REVIEW)
def review_page(request: Request, db: Db, me: Me, study_id: Id, position: int) -> Response:
    study = organised_study(db, me, study_id)
    review = phase_at(study, position, PhaseKind.REVIEW)
    own_cases = cases.of_study(study).with_only_columns(StudyCase.case_id)
    on_own_cases = select(LabelSetCase.label_set_id).where(LabelSetCase.case_id.in_(own_cases))
    sets = labelsets.readable_label_sets(me).where(
        LabelSet.state == LabelSetState.FROZEN, LabelSet.id.in_(on_own_cases)
    )
    return render(
        request,
        "reading/outcome.html",
        study=study,
        phase=review,
        outcome=outcome.outcome_of(db, study, review),
        panel=verdicts.Panel.of(db, review),
        are_given_out=candidates.are_given_out(db, review),
        label_sets=db.execute(sets.with_only_columns(LabelSet.id, LabelSet.name).order_by(LabelSet.id.desc())).all(),
        earlier=candidates.earlier_marking(study, review),
        board=board.board_of(db, study),
    )
