"""REST: an analysis cell by cell, label sets from a study, and raters' own results."""

from fastapi import Response

from mitostudy.accounts.gate import Db, Me, api_router
from mitostudy.core.inputs import Id, Input
from mitostudy.core.paging import Page, Paging
from mitostudy.labelsets.api import LabelSetOut
from mitostudy.results import analyses, gallery, references, sharing
from mitostudy.results.api import Underway, ask_again
from mitostudy.results.tables import Cluster
from mitostudy.studies import cases
from mitostudy.studies.access import organised_study

api = api_router("Results")


class Sharing(Input):
    shared: bool


@api.get("/studies/{study_id}/analyses/{analysis_id}/clusters")
def list_clusters(
    db: Db,
    me: Me,
    study_id: Id,
    analysis_id: Id,
    paging: Paging,
    phases: gallery.Phases | None = None,
    show: gallery.Kind = "all",
    case_id: Id | None = None,
) -> Page[gallery.ClusterOut]:
    """The places that raters marked: in each phase alone, and in each with the next on the reads that both have."""
    study = organised_study(db, me, study_id)
    chosen = gallery.clusters_of(analyses.get(db, study, analysis_id), phases, show, case_id)
    return paging.page(db, chosen, Cluster.id, lambda cluster: gallery.shown(study, cluster))


@api.get("/studies/{study_id}/analyses/{analysis_id}/cases/{case_id}")
def get_case_in_analysis(db: Db, me: Me, study_id: Id, analysis_id: Id, case_id: Id) -> gallery.CaseOut:
    """Every rater's marks and the consensus, in case pixels."""
    study = organised_study(db, me, study_id)
    return gallery.case_in(db, study, analyses.get(db, study, analysis_id), cases.entry(db, study, case_id).case_id)


@api.post("/studies/{study_id}/label-sets", status_code=202)
def make_label_set(db: Db, me: Me, study_id: Id, new: references.NewLabelSet) -> LabelSetOut:
    """From a phase's consensus or one rater's marks. Its `state` is `frozen` once the worker has made it."""
    return LabelSetOut.model_validate(references.request(db, organised_study(db, me, study_id), me, new))


@api.get("/studies/{study_id}/sharing")
def get_sharing(db: Db, me: Me, study_id: Id) -> Sharing:
    return Sharing(shared=organised_study(db, me, study_id).results_shared_at is not None)


@api.put("/studies/{study_id}/sharing")
def set_sharing(db: Db, me: Me, study_id: Id, body: Sharing) -> Sharing:
    """Whether each rater of a closed study may see their own results."""
    sharing.set_shared(db, organised_study(db, me, study_id), me, shared=body.shared)
    return body


@api.get("/studies/{study_id}/my-results", response_model=sharing.OwnResults, responses={202: {"model": Underway}})
def get_own_results(me: Me, study_id: Id) -> sharing.OwnResults | Response:
    """For a rater, once the organiser of the closed study allows it."""
    return sharing.own_results(me, study_id)[1] or ask_again()
