"""The Results tab."""

from fastapi import Request, Response
from sqlalchemy.orm import Session

from mitostudy.accounts.gate import Db, Me, page_router
from mitostudy.core.database import transaction
from mitostudy.core.inputs import Id
from mitostudy.core.pages import render
from mitostudy.results import analyses, annotations
from mitostudy.results.freshness import changed_since, stamp_of
from mitostudy.results.tables import Analysis
from mitostudy.studies.access import organised_study
from mitostudy.studies.tables import Study

pages = page_router()


def _report(request: Request, db: Session, study: Study, analysis: Analysis) -> Response:
    return render(
        request,
        "results/report.html",
        study=study,
        analysis=analysis,
        name=analyses.name_of(analysis),
        changed=changed_since(analysis, stamp_of(db, study)),
        files=analyses.files_url(analysis),
    )


@pages.get("/studies/{study_id}/results")
def results_page(request: Request, me: Me, study_id: Id) -> Response:
    """The first visit starts the primary analysis. No later one takes a lock that a rater could wait for."""
    with transaction(writes=False) as db:
        study = organised_study(db, me, study_id)
        if analysis := analyses.primary(db, study):
            return _report(request, db, study, analysis)
        if not annotations.has_finished_read(db, study):
            return render(request, "results/empty.html", study=study)
    with transaction() as db:
        study = organised_study(db, me, study_id)
        return _report(request, db, study, analyses.request(db, study, me))


@pages.get("/studies/{study_id}/results/{analysis_id}")
def analysis_page(request: Request, db: Db, me: Me, study_id: Id, analysis_id: Id) -> Response:
    study = organised_study(db, me, study_id)
    return _report(request, db, study, analyses.get(db, study, analysis_id))
