"""The pages of a person's label sets."""

from fastapi import Request, Response

from mitostudy.accounts.gate import Db, Me, page_router
from mitostudy.core.errors import found
from mitostudy.core.inputs import Id
from mitostudy.core.pages import render, see_other
from mitostudy.labelsets import labelsets
from mitostudy.labelsets.tables import LabelSet, Origin
from mitostudy.slides.access import get_case
from mitostudy.slides.browsing import case_image

pages = page_router()


@pages.get("/label-sets")
def label_sets_page(request: Request, db: Db, me: Me) -> Response:
    own = db.scalars(labelsets.readable_label_sets(me).order_by(LabelSet.id.desc())).all()
    return render(request, "labelsets/label_sets.html", label_sets=own)


@pages.get("/label-sets/{label_set_id}")
def label_set_page(request: Request, db: Db, me: Me, label_set_id: Id) -> Response:
    label_set = labelsets.get_label_set(db, me, label_set_id)
    if label_set.origin is Origin.DETECTOR:
        return see_other(f"/detections/{label_set.id}")
    return render(request, "labelsets/label_set.html", label_set=label_set, cases=labelsets.cases_of(db, label_set))


@pages.get("/label-sets/{label_set_id}/cases/{case_id}")
def label_set_case_page(request: Request, db: Db, me: Me, label_set_id: Id, case_id: Id) -> Response:
    """A label set gives its points, and no right to the tissue: that is for the case's owner."""
    label_set, case = labelsets.get_frozen(db, me, label_set_id), get_case(db, me, case_id)
    points = found(labelsets.points_of(db, label_set, case.id).get(case.id), "case")
    marked = [point._asdict() | {"counts": label_set.counts(point.score, point.label)} for point in points]
    data = {"image": case_image(case), "points": marked}
    return render(request, "labelsets/case.html", label_set=label_set, case=case, data=data)
