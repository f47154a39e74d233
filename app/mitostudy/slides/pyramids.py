"""A case's stored tiles, and how the viewer is told of them."""

from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from sqlalchemy.orm import Session

from mitostudy.core.settings import settings
from mitostudy.imaging.tiles import TILE, Layout, Pyramid
from mitostudy.slides import store
from mitostudy.slides.tables import Case

Stain = Literal["he", "phh3"]


def pyramid_path(name: str) -> Path:
    return settings().folder("pyramids") / name


@lru_cache(maxsize=256)
def open_pyramid(name: str) -> Pyramid:
    return Pyramid(pyramid_path(name))


def discard_pyramids(db: Session, case: Case, stain: Stain, keep: str | None = None) -> None:
    """Free a stain's files after the commit, also the unfinished ones of jobs that were stopped."""
    for path in pyramid_path(case.key).glob(f"*{stain}-*"):
        if keep is None or path != pyramid_path(keep):
            store.discard(db, path)
            # An open file keeps its room on the disk.
            store.after_commit(db, open_pyramid.cache_clear)


def grid_info(width: int, height: int) -> dict[str, Any]:
    return {"width": width, "height": height, "tile_size": TILE, "levels": len(Layout(width, height).sizes)}


def image_info(case: Case, tiles_url: str, *, with_phh3: bool) -> dict[str, Any]:
    """The viewer's `ImageInfo`. Three digits of the resolution draw a scale bar; more could single a case out."""
    return grid_info(case.width + 2 * case.margin, case.height + 2 * case.margin) | {
        "mpp_x": float(f"{case.mpp_x:.3g}"),
        "mpp_y": float(f"{case.mpp_y:.3g}"),
        "region": {"x": case.margin, "y": case.margin, "width": case.width, "height": case.height},
        "tiles_url": tiles_url,
        "stains": ["he", "phh3"] if with_phh3 else ["he"],
    }
