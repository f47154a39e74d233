"""REST: a study's cases, launching it, watching it and stepping in."""

from datetime import datetime

from pydantic import Field

from mitostudy.accounts.gate import Db, Me, api_router
from mitostudy.core.inputs import Id, Output
from mitostudy.core.paging import Page, Paging
from mitostudy.reading import board, interventions, launch, notices, records
from mitostudy.slides.tables import HeState, Phh3State
from mitostudy.studies import cases, members
from mitostudy.studies.access import Change, organised_study
from mitostudy.studies.api import Reasoned, StudyOut
from mitostudy.studies.tables import StudyCase

api = api_router("Running a study")
_STUDY = "/studies/{study_id}"
_RATER = _STUDY + "/members/{member_id}"


class StudyCaseOut(Output):
    id: int
    name: str
    he_state: HeState
    phh3_state: Phh3State
    excluded_at: datetime | None = None

    @classmethod
    def of(cls, entry: StudyCase) -> StudyCaseOut:
        return cls.model_validate(entry.case).model_copy(update={"excluded_at": entry.excluded_at})


class NewCases(Reasoned):
    case_ids: list[Id] = Field(max_length=10_000)


class Reopening(Reasoned):
    read_ids: list[Id] = Field(max_length=10_000)


class Washout(Reasoned):
    days: float = Field(ge=0, description="From the close of the phase before. 0 ends the washout now.")


@api.get(_STUDY + "/cases")
def list_study_cases(db: Db, me: Me, study_id: Id, paging: Paging) -> Page[StudyCaseOut]:
    return paging.page(db, cases.of_study(organised_study(db, me, study_id)), StudyCase.id, StudyCaseOut.of)


@api.post(_STUDY + "/cases", status_code=204)
def add_cases(db: Db, me: Me, study_id: Id, body: NewCases) -> None:
    interventions.add_cases(Change.begin(db, me, study_id, body.reason), body.case_ids)


@api.delete(_STUDY + "/cases/{case_id}", status_code=204)
def remove_case(db: Db, me: Me, study_id: Id, case_id: Id) -> None:
    """Before launch."""
    cases.remove(Change.begin(db, me, study_id), case_id)


@api.post(_STUDY + "/cases/{case_id}/exclude", status_code=204)
def exclude_case(db: Db, me: Me, study_id: Id, case_id: Id, body: Reasoned) -> None:
    """After launch: the case is no longer read or analysed, and its marks are kept."""
    interventions.exclude_case(Change.begin(db, me, study_id, body.reason), case_id)


@api.get(_STUDY + "/checklist")
def get_checklist(db: Db, me: Me, study_id: Id) -> Page[launch.Finding]:
    return Page(items=launch.checklist(db, organised_study(db, me, study_id)))


@api.post(_STUDY + "/launch")
def launch_study(db: Db, me: Me, study_id: Id) -> StudyOut:
    change = Change.begin(db, me, study_id)
    launch.launch(change)
    return StudyOut.model_validate(change.study)


@api.post(_STUDY + "/close")
def close_study(db: Db, me: Me, study_id: Id) -> StudyOut:
    """For good: nothing is read or changed afterwards."""
    change = Change.begin(db, me, study_id)
    interventions.close_study(change)
    return StudyOut.model_validate(change.study)


@api.get(_STUDY + "/board")
def get_board(db: Db, me: Me, study_id: Id) -> board.Board:
    return board.board_of(db, organised_study(db, me, study_id))


@api.get(_RATER + "/reads")
def list_reads(db: Db, me: Me, study_id: Id, member_id: Id, paging: Paging) -> Page[records.ReadRecord]:
    return paging.part_of(records.reads_by(db, members.member_of(db, organised_study(db, me, study_id), member_id)))


@api.get(_RATER + "/late-changes")
def list_late_changes(db: Db, me: Me, study_id: Id, member_id: Id, paging: Paging) -> Page[records.LateChange]:
    """Changes that arrived after their read had closed. They are never counted."""
    return paging.part_of(
        records.late_changes_by(db, members.member_of(db, organised_study(db, me, study_id), member_id))
    )


@api.post(_RATER + "/withdraw", status_code=204)
def withdraw_rater(db: Db, me: Me, study_id: Id, member_id: Id, body: Reasoned) -> None:
    interventions.withdraw(Change.begin(db, me, study_id, body.reason), member_id)


@api.post(_RATER + "/close-phase", status_code=204)
def close_phase(db: Db, me: Me, study_id: Id, member_id: Id, body: Reasoned) -> None:
    """Closes the rater's open phase. Their unfinished reads are missing, and their washout starts."""
    interventions.close_phase(Change.begin(db, me, study_id, body.reason), member_id)


@api.post(_RATER + "/shorten-washout", status_code=204)
def shorten_washout(db: Db, me: Me, study_id: Id, member_id: Id, body: Washout) -> None:
    interventions.shorten_washout(Change.begin(db, me, study_id, body.reason), member_id, body.days)


@api.post(_RATER + "/reopen", status_code=204)
def reopen_reads(db: Db, me: Me, study_id: Id, member_id: Id, body: Reopening) -> None:
    """The washout starts again. It is refused once the rater has opened a case of a later phase."""
    interventions.reopen(Change.begin(db, me, study_id, body.reason), member_id, body.read_ids)


@api.post(_RATER + "/remind", status_code=204)
def remind_rater(db: Db, me: Me, study_id: Id, member_id: Id) -> None:
    notices.remind(Change.begin(db, me, study_id), member_id)
