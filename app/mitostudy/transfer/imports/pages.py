"""The pages of a person's imports."""

from typing import Annotated

from fastapi import Query, Request, Response

from mitostudy.accounts.gate import Db, Organiser, page_router
from mitostudy.core.inputs import Id
from mitostudy.core.pages import render, see_other
from mitostudy.errors import InputError
from mitostudy.exchange import formats
from mitostudy.exchange.geometry import Plane
from mitostudy.slides.browsing import case_image
from mitostudy.transfer.imports import imports, outside_study, preview
from mitostudy.transfer.imports.api import details_of, summary_of
from mitostudy.transfer.imports.contents import MOST_BYTES, MOST_FILES, MOST_MARKS
from mitostudy.transfer.imports.imports import State
from mitostudy.transfer.imports.planning import KINDS, UNMARKED, Draft
from mitostudy.transfer.imports.tables import Import

pages = page_router()

IMAGES_A_PAGE = 100
PLANES = {plane.value: plane.meaning for plane in Plane if plane is not Plane.GLASS}


@pages.get("/imports")
def imports_page(request: Request, db: Db, me: Organiser) -> Response:
    rows = db.scalars(imports.readable_imports(me).order_by(Import.id.desc()))
    return render(
        request,
        "imports/imports.html",
        imports=[summary_of(db, row) for row in rows],
        formats=[one.title for one in formats.READABLE.values()],
        limits={"files": MOST_FILES, "bytes": MOST_BYTES, "marks": MOST_MARKS},
    )


def _targets(draft: Draft) -> dict[str, dict[str, int]]:
    """What an image can be mapped to, by the words that the page offers it with."""
    targets = {target.cases[0].name: {"case_id": key} for key, target in draft.library.cases.items()}
    return targets | {f"Slide {key}: {one.slide.name}": {"slide_id": key} for key, one in draft.library.slides.items()}


@pages.get("/imports/{import_id}")
def import_page(
    request: Request, db: Db, me: Organiser, import_id: Id, page: Annotated[int, Query(ge=1)] = 1
) -> Response:
    row = imports.get(db, me, import_id)
    summary = summary_of(db, row)
    try:
        draft = Draft.of(db, me, row) if summary.state is State.DRAFT else None
    except InputError:
        draft = None
    if draft is None:
        return render(request, "imports/outcome.html", details=details_of(db, me, import_id))
    plan, targets = draft.plan(), _targets(draft)
    words = {next(iter(target.items())): text for text, target in targets.items()}
    images = [
        (image, target, words.get(("case_id", image.case_id or 0)) or words.get(("slide_id", image.slide_id or 0)))
        for image, target in zip(plan.images, draft.placing.targets, strict=True)
    ]
    last_page = max(1, -(-len(images) // IMAGES_A_PAGE))
    page = min(page, last_page)
    return render(
        request,
        "imports/draft.html",
        details=summary,
        draft=draft,
        choices=draft.choices,
        plan=plan,
        answers={one.name: one.answers for one in draft.choices.files},
        images=images[(page - 1) * IMAGES_A_PAGE : page * IMAGES_A_PAGE],
        page=page,
        undecided_by_page=[
            sum(bool(image.problem) for image in plan.images[start : start + IMAGES_A_PAGE])
            for start in range(0, len(images), IMAGES_A_PAGE)
        ],
        targets=targets,
        studies=[(study.id, study.title) for study in db.scalars(outside_study.imported_studies(me))],
        kinds=KINDS,
        planes=PLANES,
        unmarked=UNMARKED,
    )


@pages.get("/imports/{import_id}/cases/{case_id}")
def preview_page(request: Request, db: Db, me: Organiser, import_id: Id, case_id: Id) -> Response:
    if not imports.get(db, me, import_id).contents:
        return see_other(f"/imports/{import_id}")
    draft = preview.draft_of(db, me, import_id)
    marks = preview.of_case(draft, case_id).marks
    case, order = draft.library.cases[case_id].cases[0], [one.id for one in draft.cases]
    place = order.index(case_id) if case_id in order else -1
    counts = {one.to: one.counts for one in draft.selection.classes}
    labels = [
        {"name": name, "colour": outside_study.COLOURS[at % len(outside_study.COLOURS)], "counts": counts[name]}
        for at, name in enumerate(counts)
    ]
    return render(
        request,
        "imports/case.html",
        draft=draft,
        case=case,
        data={"image": case_image(case), "points": [dict(mark) for mark in marks], "labels": labels},
        previous=order[place - 1] if place > 0 else None,
        following=order[place + 1] if place + 1 < len(order) else None,
        plane_question=next(draft.placing.questions(), None),
        planes=PLANES,
    )
