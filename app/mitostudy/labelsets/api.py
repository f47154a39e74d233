"""REST: label sets. Each is made by the part of the API that knows its origin."""

from datetime import datetime

from pydantic import Field
from sqlalchemy import select

from mitostudy.accounts.gate import Db, Me, api_router
from mitostudy.core.inputs import Id, Output
from mitostudy.core.paging import Page, Paging
from mitostudy.labelsets import labelsets
from mitostudy.labelsets.names import distinct_names
from mitostudy.labelsets.tables import LabelSet, LabelSetCase, LabelSetState, Origin, Point

api = api_router("Label sets")


class LabelSetOut(Output):
    id: int
    name: str
    origin: Origin
    description: str
    state: LabelSetState
    error: str | None
    digest: str | None = Field(description="SHA-256 of its cases and points.")
    n_cases: int
    n_points: int
    min_score: float | None = Field(description="Of scored points: those with a lower score are no mitotic figures.")
    uncounted_labels: list[str] = Field(description="Points with these labels are no mitotic figures.")
    created_at: datetime


class LabelSetCaseOut(Output):
    case_id: int
    name: str
    n_points: int


class PointOut(Output):
    id: int
    case_id: int
    x: float = Field(description="In case pixels.")
    y: float
    label: str
    score: float | None


@api.get("/label-sets")
def list_label_sets(db: Db, me: Me, paging: Paging) -> Page[LabelSetOut]:
    return paging.page(db, labelsets.readable_label_sets(me), LabelSet.id, LabelSetOut.model_validate)


@api.get("/label-sets/{label_set_id}")
def get_label_set(db: Db, me: Me, label_set_id: Id) -> LabelSetOut:
    return LabelSetOut.model_validate(labelsets.get_label_set(db, me, label_set_id))


@api.delete("/label-sets/{label_set_id}", status_code=204)
def delete_label_set(db: Db, me: Me, label_set_id: Id) -> None:
    """Only one that nothing uses."""
    labelsets.delete(db, me, labelsets.get_label_set(db, me, label_set_id))


@api.get("/label-sets/{label_set_id}/cases")
def list_label_set_cases(db: Db, me: Me, label_set_id: Id, paging: Paging) -> Page[LabelSetCaseOut]:
    """One with no points is a negative. The set says nothing of a case that is not listed."""
    label_set = labelsets.get_frozen(db, me, label_set_id)
    names = distinct_names([case for case, _ in labelsets.cases_of(db, label_set)])

    def show(entry: LabelSetCase) -> LabelSetCaseOut:
        return LabelSetCaseOut(case_id=entry.case_id, name=names[entry.case_id], n_points=entry.n_points)

    entries = select(LabelSetCase).where(LabelSetCase.label_set_id == label_set.id)
    return paging.page(db, entries, LabelSetCase.case_id, show)


@api.get("/label-sets/{label_set_id}/points")
def list_points(db: Db, me: Me, label_set_id: Id, paging: Paging, case_id: Id | None = None) -> Page[PointOut]:
    points = select(Point).where(Point.label_set_id == labelsets.get_frozen(db, me, label_set_id).id)
    chosen = points.where(Point.case_id == case_id) if case_id else points
    return paging.page(db, chosen, Point.id, PointOut.model_validate)
