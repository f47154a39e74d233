"""The organiser's overview of a study, and their page for one rater."""

from fastapi import Request, Response

from mitostudy.accounts.gate import Db, Me, page_router
from mitostudy.core import clock, mail
from mitostudy.core.errors import NotFound
from mitostudy.core.inputs import Id
from mitostudy.core.pages import render
from mitostudy.reading import board, launch, notices, records, schedule
from mitostudy.studies import cases, members
from mitostudy.studies.access import organised_study
from mitostudy.studies.tables import Role, StudyState

pages = page_router()


@pages.get("/studies/{study_id:int}")
def overview_page(request: Request, db: Db, me: Me, study_id: Id) -> Response:
    study = organised_study(db, me, study_id)
    progress = board.board_of(db, study)
    if study.state is StudyState.DRAFT:
        return render(request, "reading/draft.html", study=study, board=progress, findings=launch.checklist(db, study))
    wanting = launch.of_phases(db, study, cases.included(db, study)) if study.state is StudyState.RUNNING else ()
    findings = [finding for finding in wanting if finding.page != "members"]
    lacking = launch.lacking_phh3(db, study)
    return render(
        request, "reading/board.html", study=study, board=progress, lacking=lacking, findings=findings, now=clock.now()
    )


@pages.get("/studies/{study_id}/members/{member_id}")
def rater_page(request: Request, db: Db, me: Me, study_id: Id, member_id: Id) -> Response:
    study = organised_study(db, me, study_id)
    rater = members.member_of(db, study, member_id)
    if rater.role is not Role.RATER:
        raise NotFound("There is no such rater.")
    standings = schedule.standings_of(db, rater)
    return render(
        request,
        "reading/rater.html",
        study=study,
        rater=rater,
        standings=standings,
        standing=schedule.current(standings),
        reads=records.reads_by(db, rater),
        late=records.late_changes_by(db, rater),
        can_remind=mail.is_set_up() and notices.has_work(rater, schedule.current(standings)),
        now=clock.now(),
    )
