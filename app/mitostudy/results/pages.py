"""The Results tab with its gallery, and a rater's own results."""

import math
from typing import Annotated, Any

from fastapi import Query, Request, Response
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from mitostudy.accounts.gate import Db, Me, page_router
from mitostudy.accounts.tables import Person
from mitostudy.core.database import transaction
from mitostudy.core.inputs import Id
from mitostudy.core.pages import render
from mitostudy.labelsets.tables import LabelSet
from mitostudy.results import analyses, annotations, gallery, references, sharing
from mitostudy.results.freshness import changed_since, stamp_of
from mitostudy.results.options import label_names
from mitostudy.results.tables import Analysis, Cluster
from mitostudy.slides.pyramids import image_info
from mitostudy.slides.tables import Case, Phh3State
from mitostudy.studies import cases, members
from mitostudy.studies.access import organised_study
from mitostudy.studies.tables import Study, StudyCase

pages = page_router()

CROPS_ON_A_PAGE = 24


def _about(db: Session, study: Study, analysis: Analysis) -> dict[str, Any]:
    """What every page of an analysis shows."""
    return {
        "study": study,
        "analysis": analysis,
        "name_of": analyses.name_of,
        "changed": changed_since(analysis, stamp_of(db, study)),
    }


def _image(study: Study, case: Case) -> dict[str, Any]:
    return image_info(case, f"/studies/{study.id}/cases/{case.id}/tiles", with_phh3=case.phh3_state is Phh3State.READY)


def _report(request: Request, db: Session, me: Person, study: Study, analysis: Analysis) -> Response:
    return render(
        request,
        "results/report.html",
        **_about(db, study, analysis),
        options=analyses.options_of(analysis),
        files=analyses.files_url(analysis),
        analyses=db.scalars(analyses.of_study(study).order_by(Analysis.id)).all(),
        label_sets=db.scalars(references.usable_in(study, me).order_by(LabelSet.name)).all(),
        labels=label_names(study),
        phase_names=[phase.name for phase in annotations.marking_phases(study)],
        codes=[rater.code for rater in members.raters(db, study)],
    )


@pages.get("/studies/{study_id}/results")
def results_page(request: Request, me: Me, study_id: Id) -> Response:
    """The first visit starts the primary analysis. No later one takes a lock that a rater could wait for."""
    with transaction(writes=False) as db:
        study = organised_study(db, me, study_id)
        if not annotations.has_finished_read(db, study):
            return render(request, "results/empty.html", study=study)
        if analysis := db.scalar(analyses.primary_of(study)):
            return _report(request, db, me, study, analysis)
    with transaction() as db:
        study = organised_study(db, me, study_id)
        return _report(request, db, me, study, analyses.request(db, study, me))


@pages.get("/studies/{study_id}/results/{analysis_id}")
def analysis_page(request: Request, db: Db, me: Me, study_id: Id, analysis_id: Id) -> Response:
    study = organised_study(db, me, study_id)
    return _report(request, db, me, study, analyses.get(db, study, analysis_id))


@pages.get("/studies/{study_id}/results/{analysis_id}/gallery")
def gallery_page(
    request: Request,
    db: Db,
    me: Me,
    study_id: Id,
    analysis_id: Id,
    phases: gallery.Phases | None = None,
    show: gallery.Kind = "disputed",
    case_id: Annotated[int, Query(ge=0, lt=2**31)] = 0,
    page: Id = 1,
) -> Response:
    study = organised_study(db, me, study_id)
    analysis = analyses.get(db, study, analysis_id)
    scopes = gallery.scopes(db, study, analysis, case_id)
    scope = next((scope for scope in scopes if scope.key == phases), scopes[0] if scopes else None)
    if scope and len(scope.names) == 1 and show in ("gained", "lost"):
        show = "disputed"
    last_page = max(1, math.ceil(scope.counts[show] / CROPS_ON_A_PAGE)) if scope else 1
    page = min(page, last_page)
    chosen = gallery.clusters_of(analysis, scope.key if scope else None, show, case_id).order_by(Cluster.id)
    on_page = db.scalars(chosen.limit(CROPS_ON_A_PAGE).offset((page - 1) * CROPS_ON_A_PAGE)).all()
    entries = select(Case).join(StudyCase).where(StudyCase.study_id == study.id, StudyCase.practice_id.is_(None))
    study_cases = {case.id: case for case in db.scalars(entries.order_by(func.lower(Case.name), Case.id))}
    return render(
        request,
        "results/gallery.html",
        **_about(db, study, analysis),
        scopes=scopes,
        scope=scope,
        show=show,
        case_id=case_id,
        cases=study_cases,
        page=page,
        last_page=last_page,
        clusters=[gallery.shown(study, cluster) for cluster in on_page],
        images={cluster.case_id: _image(study, study_cases[cluster.case_id]) for cluster in on_page},
    )


@pages.get("/studies/{study_id}/results/{analysis_id}/cases/{case_id}")
def case_page(request: Request, db: Db, me: Me, study_id: Id, analysis_id: Id, case_id: Id) -> Response:
    study = organised_study(db, me, study_id)
    analysis, entry = analyses.get(db, study, analysis_id), cases.entry(db, study, case_id)
    data = gallery.case_in(db, study, analysis, case_id).model_dump() | {"image": _image(study, entry.case)}
    return render(request, "results/case.html", **_about(db, study, analysis), study_case=entry, data=data)


@pages.get("/studies/{study_id}/my-results")
def own_results_page(request: Request, me: Me, study_id: Id) -> Response:
    study, results = sharing.own_results(me, study_id)
    return render(request, "results/own.html", study=study, results=results)
