"""The organiser's pages, from files to ready cases."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Annotated, Any

from fastapi import Query, Request, Response
from sqlalchemy.orm import Session

from mitostudy.accounts.gate import Db, Organiser, page_router
from mitostudy.accounts.tables import Person
from mitostudy.core.errors import Conflict
from mitostudy.core.inputs import Id
from mitostudy.core.pages import render
from mitostudy.core.settings import settings
from mitostudy.imaging.transform import Transform
from mitostudy.slides import importing, pairing, preparation, uploads
from mitostudy.slides.access import get_case, get_slide, readable_cases, readable_slides
from mitostudy.slides.browsing import case_image, slide_image
from mitostudy.slides.names import folded, natural
from mitostudy.slides.slide_api import ImportPath
from mitostudy.slides.tables import Case, HeState, Phh3State, Slide, SlideState

pages = page_router()

ROWS_A_PAGE = 100
Search = Annotated[str, Query(max_length=200)]


@dataclass(frozen=True)
class Listing[Row: (Slide, Case)]:
    rows: Sequence[Row]
    matches: int
    search: str
    page: int
    pages: int


def _listing[Row: (Slide, Case)](rows: list[Row], text: Callable[[Row], str], search: str, page: int) -> Listing[Row]:
    matching = [row for row in rows if folded(search.strip()) in folded(text(row))]
    last = max(1, -(-len(matching) // ROWS_A_PAGE))
    page = min(page, last)
    return Listing(matching[(page - 1) * ROWS_A_PAGE : page * ROWS_A_PAGE], len(matching), search, page, last)


def _slides(db: Session, me: Person) -> list[Slide]:
    return sorted(db.scalars(readable_slides(me)), key=lambda slide: (natural(slide.name), slide.id))


def _cases(db: Session, me: Person) -> list[Case]:
    return sorted(db.scalars(readable_cases(me)), key=lambda case: (natural(case.name), case.id))


def _choices(slides: list[Slide], but: int | None = None) -> list[tuple[int, str]]:
    return [(slide.id, slide.name) for slide in slides if slide.state is not SlideState.FAILED and slide.id != but]


def _standing(case: Case) -> str:
    """The one thing that a case waits for most, or "ready"."""
    if case.he_state in (HeState.NEEDS_MPP, HeState.NEEDS_REGION, HeState.FAILED):
        return case.he_state
    if case.phh3_state in (Phh3State.FAILED, Phh3State.HELD, Phh3State.PREPARING):
        return case.phh3_state
    return case.he_state


@pages.get("/slides")
def slides_page(request: Request, db: Db, me: Organiser, q: Search = "", page: Id = 1) -> Response:
    slides, cases = _slides(db, me), _cases(db, me)
    uses = Counter(slide_id for case in cases for slide_id in (case.he_slide_id, case.phh3_slide_id))
    as_phh3 = {case.phh3_slide_id for case in cases} - {case.he_slide_id for case in cases}
    ready = [slide for slide in slides if slide.state is SlideState.READY]
    failed_first = sorted(slides, key=lambda slide: slide.state is not SlideState.FAILED)
    return render(
        request,
        "slides/slides.html",
        total=len(slides),
        listing=_listing(failed_first, lambda slide: slide.name, q, page),
        uses=uses,
        opening=sum(slide.state is SlideState.OPENING for slide in slides),
        unused=sum(not uses[slide.id] for slide in ready),
        lacking=[slide for slide in ready if slide.mpp is None and slide.id not in as_phh3],
        has_cases=bool(cases),
        progress=preparation.progress(db, preparation.INSPECT),
        can_import=settings().import_folder is not None,
        limit_gb=uploads.MAX_BYTES // 10**9,
    )


@pages.get("/slides/import")
def import_page(request: Request, db: Db, me: Organiser, path: ImportPath = "") -> Response:
    return render(request, "slides/import.html", folder=path, entries=importing.entries(db, me, path))


@pages.get("/slides/{slide_id}")
def slide_page(request: Request, db: Db, me: Organiser, slide_id: Id) -> Response:
    return _regions_page(request, db, me, get_slide(db, me, slide_id), None)


@pages.get("/cases/{case_id}/region")
def region_page(request: Request, db: Db, me: Organiser, case_id: Id) -> Response:
    case = get_case(db, me, case_id)
    return _regions_page(request, db, me, get_slide(db, me, case.he_slide_id), case)


def _regions_page(request: Request, db: Session, me: Person, slide: Slide, case: Case | None) -> Response:
    """Browse a slide and place regions on it: for new cases, or first of all for `case`."""
    slides, cases = _slides(db, me), _cases(db, me)
    own = [other for other in cases if slide.id in (other.he_slide_id, other.phh3_slide_id)]
    siblings = [other for other in own if other.he_slide_id == slide.id]
    waiting = [other for other in cases if other.he_state is HeState.NEEDS_REGION and other is not case]
    partners = [other.phh3_slide_id for other in siblings if other.phh3_slide_id]
    partners += [pair.phh3.id for pair in pairing.propose(slides, cases).pairs if pair.he is slide and pair.phh3]
    data = slide.info and {
        "image": slide_image(slide),
        "slide_id": slide.id,
        "stem": case.name if case else pairing.case_names([slide], ())[0],
        "taken": [other.name for other in cases],
        "case": case and _case_data(case),
        "others": [_case_data(other) for other in siblings if other is not case and other.is_whole is False],
        "next": f"/cases/{waiting[0].id}/region" if case and waiting else "/cases",
    }
    return render(
        request,
        "slides/slide.html",
        slide=slide,
        case=case,
        cases=own,
        waiting=len(waiting),
        choices=_choices(slides, but=slide.id),
        partner=partners[0] if partners else None,
        is_large=preparation.needs_region(slide),
        is_fixed=any(other.he_frozen_at for other in siblings),
        data=data,
    )


def _case_data(case: Case) -> dict[str, Any]:
    return {
        "id": case.id,
        "name": case.name,
        "region": asdict(case.region) if case.is_whole is False else None,
        "shared": {
            "phh3_slide_id": case.phh3_slide_id,
            "aligned": case.is_aligned,
            "patient": case.patient,
            "columns": case.columns,
        },
    }


@pages.get("/cases")
def cases_page(request: Request, db: Db, me: Organiser, q: Search = "", page: Id = 1) -> Response:
    cases, slides = _cases(db, me), {slide.id: slide for slide in _slides(db, me)}
    by_standing: dict[str, list[Case]] = {}
    for case in cases:
        by_standing.setdefault(_standing(case), []).append(case)

    def text(case: Case) -> str:
        return "\n".join([case.name, case.patient or "", *map(str, case.columns.values())])

    return render(
        request,
        "slides/cases.html",
        total=len(cases),
        listing=_listing(cases, text, q, page),
        by_standing=by_standing,
        slides=slides,
        lacking=list(
            {case.he_slide_id: slides[case.he_slide_id] for case in by_standing.get("needs_mpp", [])}.values()
        ),
        progress=preparation.progress(db, preparation.CUT_HE, preparation.CUT_PHH3),
    )


@pages.get("/cases/new")
def pairing_page(request: Request, db: Db, me: Organiser) -> Response:
    slides = _slides(db, me)
    return render(
        request,
        "slides/pairing.html",
        proposal=pairing.propose(slides, _cases(db, me)),
        choices=_choices(slides),
        needs_region=preparation.needs_region,
        most=ROWS_A_PAGE,
    )


@pages.get("/cases/{case_id}")
def case_page(request: Request, db: Db, me: Organiser, case_id: Id) -> Response:
    case, cases, slides = get_case(db, me, case_id), _cases(db, me), _slides(db, me)
    place = cases.index(case)
    held = [other for other in cases if other.phh3_state is Phh3State.HELD and other is not case]
    data = case.he_pyramid and {
        "image": case_image(case),
        "origin": {"x": case.slide_x, "y": case.slide_y},
        "map": case.quality and case.quality["map"],
    }
    return render(
        request,
        "slides/case.html",
        case=case,
        standing=_standing(case),
        slides={slide.id: slide for slide in slides},
        choices=_choices(slides, but=case.he_slide_id),
        transform=case.transform and Transform.from_data(case.transform),
        before=cases[place - 1] if place else None,
        after=cases[place + 1] if place + 1 < len(cases) else None,
        next_held=held[0] if held else None,
        progress=preparation.progress(db, preparation.CUT_HE, preparation.CUT_PHH3),
        data=data,
    )


@pages.get("/cases/{case_id}/landmarks")
def landmarks_page(request: Request, db: Db, me: Organiser, case_id: Id) -> Response:
    case = get_case(db, me, case_id)
    he, phh3 = get_slide(db, me, case.he_slide_id), case.phh3_slide_id and get_slide(db, me, case.phh3_slide_id)
    if not (he.info and phh3 and phh3.info):
        raise Conflict("Landmarks need an H&E and a PHH3 slide that have both been opened.")
    data = {
        "case": _case_data(case),
        "images": [slide_image(he), slide_image(phh3)],
        "pairs": case.landmarks["pairs"] if case.landmarks else [],
    }
    return render(request, "slides/landmarks.html", case=case, he=he, phh3=phh3, data=data)
