"""A study's Export tab, and the export page of a label set."""

from fastapi import Request, Response
from sqlalchemy import select

from mitostudy.accounts.gate import Db, Me, page_router
from mitostudy.core.inputs import Id
from mitostudy.core.pages import render
from mitostudy.exchange.formats import WRITABLE
from mitostudy.labelsets import labelsets
from mitostudy.labelsets.names import distinct_names
from mitostudy.labelsets.tables import LabelSet, LabelSetState
from mitostudy.reading.tables import Read
from mitostudy.results.annotations import has_finished_read, marking_phases, of_all_reads
from mitostudy.results.options import label_names
from mitostudy.studies import cases, members
from mitostudy.studies.access import organised_study
from mitostudy.studies.tables import PhaseKind
from mitostudy.transfer.exports import bundle, label_sets

pages = page_router()

_FORMATS = [(format.name, format.title) for format in WRITABLE.values()]


@pages.get("/studies/{study_id}/export")
def study_export_page(request: Request, db: Db, me: Me, study_id: Id) -> Response:
    study = organised_study(db, me, study_id)
    frozen = labelsets.readable_label_sets(me).where(LabelSet.state == LabelSetState.FROZEN)
    made_here = frozen.where(LabelSet.recipe["study_id"].as_integer() == study.id)
    return render(
        request,
        "exports/study.html",
        study=study,
        formats=_FORMATS,
        has_reads=db.scalar(of_all_reads(study, select(Read.id)).limit(1)) is not None,
        has_finished_read=has_finished_read(db, study),
        has_review=any(phase.kind is PhaseKind.REVIEW for phase in study.phases),
        phases=[phase.name for phase in marking_phases(study)],
        raters=[rater.code for rater in members.raters(db, study)],
        labels=list(label_names(study)),
        cases=distinct_names(cases.included(db, study)),
        label_sets=db.scalars(made_here.order_by(LabelSet.name)).all(),
    )


@pages.get("/label-sets/{label_set_id}/export")
def label_set_export_page(request: Request, db: Db, me: Me, label_set_id: Id) -> Response:
    label_set = labelsets.get_label_set(db, me, label_set_id)
    own = [case for case, _ in labelsets.cases_of(db, label_set)]
    return render(
        request,
        "exports/label_set.html",
        label_set=label_set,
        formats=_FORMATS,
        labels=label_sets.labels_in(db, label_set),
        cases=distinct_names(own),
        columns=bundle.columns_in(own),
        may_take_images=bundle.may_take_images(db, me, own),
    )
