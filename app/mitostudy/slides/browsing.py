"""The tiles of an organiser's own slides and cases. Raters' tiles go another way."""

from dataclasses import asdict, replace
from typing import Annotated, Any

from fastapi import Path, Response

from mitostudy.accounts.gate import Db, Organiser, page_router
from mitostudy.core.database import transaction
from mitostudy.core.errors import found
from mitostudy.core.inputs import Id
from mitostudy.imaging.tiles import Layout
from mitostudy.slides import store
from mitostudy.slides.access import get_case, get_slide
from mitostudy.slides.decoders import decode_tile
from mitostudy.slides.pyramids import Stain, grid_info, image_info, open_pyramid
from mitostudy.slides.tables import Case, Slide

tiles = page_router()

Index = Annotated[int, Path(ge=0, le=10_000)]


def slide_image(slide: Slide) -> dict[str, Any]:
    """The viewer's `ImageInfo` for the scanned part, and its `origin` in the slide. Any stain passes for "he"."""
    bounds = slide.bounds
    return grid_info(bounds.width, bounds.height) | {
        "mpp_x": slide.mpp_x,
        "mpp_y": slide.mpp_y,
        "region": asdict(replace(bounds, x=0, y=0)),
        "origin": {"x": bounds.x, "y": bounds.y},
        "tiles_url": f"/slides/{slide.id}/tiles",
        "stains": ["he"],
    }


def case_image(case: Case) -> dict[str, Any]:
    return image_info(case, f"/cases/{case.id}/tiles", with_phh3=case.phh3_pyramid is not None)


def _jpeg(data: bytes | None, *, lasting: bool = False) -> Response:
    """A page that shows a lasting picture names its version in the query."""
    headers = {"Cache-Control": "private, max-age=3600"} if lasting else None
    return Response(found(data, "tile"), media_type="image/jpeg", headers=headers)


def _slide_tile(slide: Slide, level: int, column: int, row: int) -> bytes | None:
    if Layout(slide.bounds.width, slide.bounds.height).position(level, column, row) is None:
        return None
    if (preview := store.preview_tile(slide, level, column, row)).exists():
        return preview.read_bytes()
    return decode_tile(store.unchanged_path(slide), slide.key, level, column, row)


def _opened_slide(me: Organiser, slide_id: int) -> Slide:
    """In a transaction of its own, so that no connection waits for a decoder."""
    with transaction(writes=False) as db:
        slide = get_slide(db, me, slide_id)
    found(slide.info, "tile")
    return slide


@tiles.get("/slides/{slide_id}/tiles/he/{level}/{column}_{row}.jpg")
def slide_tile(me: Organiser, slide_id: Id, level: Index, column: Index, row: Index) -> Response:
    return _jpeg(_slide_tile(_opened_slide(me, slide_id), level, column, row))


@tiles.get("/slides/{slide_id}/thumbnail.jpg")
def slide_thumbnail(me: Organiser, slide_id: Id) -> Response:
    slide = _opened_slide(me, slide_id)
    return _jpeg(_slide_tile(slide, slide_image(slide)["levels"] - 1, 0, 0), lasting=True)


@tiles.get("/cases/{case_id}/tiles/{stain}/{level}/{column}_{row}.jpg")
def case_tile(db: Db, me: Organiser, case_id: Id, stain: Stain, level: Index, column: Index, row: Index) -> Response:
    case = get_case(db, me, case_id)
    name = found(case.he_pyramid if stain == "he" else case.phh3_pyramid, "tile")
    return _jpeg(open_pyramid(name).tile(level, column, row))


@tiles.get("/cases/{case_id}/thumbnail.jpg")
def case_thumbnail(db: Db, me: Organiser, case_id: Id) -> Response:
    pyramid = open_pyramid(found(get_case(db, me, case_id).he_pyramid, "tile"))
    return _jpeg(pyramid.tile(pyramid.levels - 1, 0, 0), lasting=True)
