"""Showing where the PHH3 says nothing, so that a rater does not take it for negative.

That is where the scan does not reach, and where tissue that the H&E has was lost in re-staining. Both are hatched.
"""

from functools import cache, reduce

import cv2
import numpy as np

from mitostudy.imaging.arrays import Mask, Pixels
from mitostudy.imaging.region import Region
from mitostudy.imaging.slide import Slide, with_coverage, without_coverage
from mitostudy.imaging.tiles import TILE
from mitostudy.imaging.transform import Transform
from mitostudy.imaging.warp import read_warped

STEP_UM = 2.0  # the size of a pixel at which loss is judged
DETAIL_UM = 10.0  # a nucleus and some of its surroundings
GAP_UM = 40.0  # the narrowest loss that is marked
GLASS_BRIGHTNESS = 185
GLASS_CONTRAST = 12
TISSUE_CONTRAST = 35

HATCH_PERIOD = 16  # divides the tile, so that stripes run on across tiles
HATCH_GROUND = (205, 218, 210)  # grey-green, which no stain here is
HATCH_STRIPE = (96, 128, 112)


def read_with_absence(he: Slide, phh3: Slide, transform: Transform, he_region: Region, mpp: float) -> Pixels:
    """The warped PHH3. If it says nothing somewhere, it has a fourth channel, which is 0 there."""
    pixels = read_warped(phh3, transform, he_region)
    step = max(1, round(STEP_UM / mpp))
    detail, gap = (max(3, int(size_um / (step * mpp)) | 1) for size_um in (DETAIL_UM, GAP_UM))
    small = he_region.reduced(step)
    if not _is_glass(_darkest(_shrink(pixels, step)), detail).any():
        return pixels

    # Judged with a margin, on a grid common to all regions, so that neighbours agree along their border.
    margin = (gap * 2 + detail) * step
    x, y = (he_region.x - margin) // step * step, (he_region.y - margin) // step * step
    around = Region(x, y, (small.width + 1) * step + 2 * margin, (small.height + 1) * step + 2 * margin)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (gap, gap))
    glass = _is_glass(_darkest(read_warped(phh3, transform, around, step)), detail).astype(np.uint8)
    wide_glass = cv2.morphologyEx(glass, cv2.MORPH_OPEN, disc)
    if not wide_glass.any():
        return pixels
    # Red is dark in nuclei and bright in eosin, so stroma without cells, which PHH3 leaves pale too, does not count.
    nuclei = (_contrast(np.ascontiguousarray(he.read(around, step)[..., 0]), detail) > TISSUE_CONTRAST) & (
        wide_glass > 0
    )
    lost = (cv2.blur(nuclei.astype(np.float32), (gap, gap)) > 0.25) & (wide_glass > 0)
    if not lost.any():
        return pixels

    lost_here = cv2.resize(lost * np.uint8(255), None, fx=step, fy=step)[he_region.within(around)] > 127
    # Whatever the reduced image missed, no pixel with stain in it is covered.
    lost_here &= _darkest(pixels) >= GLASS_BRIGHTNESS - 3 * GLASS_CONTRAST
    pixels = with_coverage(pixels)
    pixels[..., 3][lost_here] = 0
    return pixels


def hatched(tile: Pixels) -> Pixels:
    """RGB, with stripes where the fourth channel is low. Each level draws its own, so they show at every zoom."""
    if tile.shape[2] == 3:
        return tile
    # Only where nothing at all is left: a reduced pixel that holds one stained cell among glass keeps its colour.
    absent = (cv2.extractChannel(tile, 3) < 8).astype(np.uint8)
    return cv2.copyTo(_stripes()[: tile.shape[0], : tile.shape[1]], absent, without_coverage(tile))


@cache
def _stripes() -> Pixels:
    rows, columns = np.indices((TILE, TILE))
    on_stripe = (rows + columns) % HATCH_PERIOD < 4
    return np.where(on_stripe[..., None], HATCH_STRIPE, HATCH_GROUND).astype(np.uint8)


def _shrink(pixels: Pixels, step: int) -> Pixels:
    size = (max(1, pixels.shape[1] // step), max(1, pixels.shape[0] // step))
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def _darkest(pixels: Pixels) -> Pixels:
    darkest: Pixels = reduce(np.minimum, np.moveaxis(pixels, -1, 0)[:3])
    return darkest


def _contrast(grey: Pixels, side: int) -> Pixels:
    return cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((side, side), np.uint8))


def _is_glass(darkest: Pixels, side: int) -> Mask:
    return np.asarray((darkest >= GLASS_BRIGHTNESS) & (_contrast(darkest, side) <= GLASS_CONTRAST))
