"""Measuring, block by block, how far the warped PHH3 still lies from the H&E."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree

from mitostudy.imaging.arrays import Floats, Mask
from mitostudy.imaging.region import Region
from mitostudy.imaging.registration.texture import NOISE, REACH, Texture, texture
from mitostudy.imaging.slide import Slide
from mitostudy.imaging.transform import Transform
from mitostudy.imaging.warp import read_warped
from mitostudy.imaging.workers import in_parallel

# Sizes are in pixels of the downsample at which the blocks are compared.
BLOCK = 48
RADIUS = 14  # of the search around each block
PATCH = 900  # the blocks within a square of this side share one read of the slides
MIN_CORRELATION = 0.25
NEIGHBOURS = 8
NEIGHBOUR_TOLERANCE = 2.5


@dataclass(frozen=True)
class Blocks:
    """One entry for each block of a grid, row by row."""

    shape: tuple[int, int]
    downsample: int
    spacing: float  # in H&E pixels, as are the points and offsets
    he_points: Floats
    offsets: Floats  # from each point to its match in the warped PHH3
    correlations: Floats
    tissue: Mask  # the H&E has something to match
    compared: Mask  # and so has the PHH3
    matched: Mask  # and the two match, at an offset that the neighbours confirm

    @property
    def share(self) -> float:
        """Of the compared blocks that matched. A handful of blocks cannot earn a high share."""
        return float(self.matched.sum() / max(int(self.compared.sum()), 2 * NEIGHBOURS))


def measure(he: Slide, phh3: Slide, transform: Transform, window: Region, downsample: int, most: int) -> Blocks:
    """Compare up to about `most` blocks, spread evenly over a window of the H&E."""
    size = window.reduced(downsample)
    stride = max(BLOCK / 2, math.sqrt(size.width * size.height / most))
    columns, rows = (max(1, round(length / stride)) for length in (size.width, size.height))
    lefts = np.round((np.arange(columns) + 0.5) * size.width / columns - BLOCK / 2).astype(int)
    tops = np.round((np.arange(rows) + 0.5) * size.height / rows - BLOCK / 2).astype(int)
    margin = RADIUS + REACH
    # Blocks that lie far apart are read one by one, so that the work does not grow with the slide.
    per_patch = 1 if stride > 2 * (BLOCK + 2 * margin) else int(PATCH / stride)

    def compare_patch(part: Region) -> Floats:
        xs, ys = lefts[part.x : part.right], tops[part.y : part.bottom]
        patch = Region.covering(xs[0], ys[0], xs[-1] + BLOCK, ys[-1] + BLOCK).grown(margin)
        x, y, width, height = (value * downsample for value in (patch.x, patch.y, patch.width, patch.height))
        he_region = Region(window.x + x, window.y + y, width, height)
        fixed = texture(he.read_with_coverage(he_region, downsample))
        if fixed.contrast.max() < NOISE:
            return np.zeros((len(ys), len(xs), 7))
        moving = texture(read_warped(phh3, transform, he_region, downsample))
        return np.array([[_compare(fixed, moving, left - patch.x, top - patch.y) for left in xs] for top in ys])

    grid = Region(0, 0, columns, rows)
    parts = list(grid.pieces(per_patch))
    results: Floats = np.empty((rows, columns, 7))
    for part, result in zip(parts, in_parallel(compare_patch, parts), strict=True):
        results[part.within(grid)] = result

    results = results.reshape(-1, 7)
    tissue, compared, correlations = results[:, 0] > 0, results[:, 1] > 0, results[:, 2]
    points = np.stack(np.meshgrid(lefts, tops), axis=-1).reshape(-1, 2) + results[:, 3:5]
    offsets = results[:, 5:]
    return Blocks(
        shape=(rows, columns),
        downsample=downsample,
        spacing=stride * downsample,
        he_points=points * downsample + (window.x, window.y),
        offsets=offsets * downsample,
        correlations=correlations,
        tissue=tissue,
        compared=compared,
        matched=_confirmed(points, offsets, correlations >= MIN_CORRELATION),
    )


def _compare(fixed: Texture, moving: Texture, left: int, top: int) -> tuple[float, ...]:
    """Whether the H&E has tissue, whether the PHH3 has, their correlation, where in the block, and at what offset."""
    block = np.s_[top : top + BLOCK, left : left + BLOCK]
    if cv2.mean(fixed.contrast[block])[0] < 1.5 * NOISE or cv2.mean(fixed.scanned[block])[0] < 0.5:
        return 0, 0, 0, 0, 0, 0, 0
    if cv2.mean(moving.contrast[block])[0] < 0.5 * NOISE or cv2.mean(moving.scanned[block])[0] < 0.7:
        return 1, 0, 0, 0, 0, 0, 0
    around = moving.pattern[top - RADIUS : top + BLOCK + RADIUS, left - RADIUS : left + BLOCK + RADIUS]
    scores = cv2.matchTemplate(around, fixed.pattern[block], cv2.TM_CCORR_NORMED)
    _, best, _, (x, y) = cv2.minMaxLoc(scores)
    if not (0 < x < 2 * RADIUS and 0 < y < 2 * RADIUS):
        return 1, 1, 0, 0, 0, 0, 0
    # The offset holds where the detail is, which at the edge of the tissue is not the block's middle.
    weight = cv2.moments(np.square(fixed.pattern[block]))
    centre = weight["m10"] / weight["m00"] + 0.5, weight["m01"] / weight["m00"] + 0.5
    across, down = _peak(*scores[y, x - 1 : x + 2].tolist()), _peak(*scores[y - 1 : y + 2, x].tolist())
    return 1, 1, best, *centre, x - RADIUS + across, y - RADIUS + down


def _peak(before: float, at: float, after: float) -> float:
    """Where a parabola through three scores is highest, from the middle one."""
    return 0.5 * (before - after) / min(before - 2 * at + after, -1e-9)


def _confirmed(points: Floats, offsets: Floats, found: Mask) -> Mask:
    """Chance matches scatter over the whole search area, while true ones agree with those around them."""
    confirmed = np.zeros_like(found)
    if found.sum() > NEIGHBOURS:
        _, nearest = KDTree(points[found]).query(points[found], NEIGHBOURS + 1)
        own = offsets[found]
        agreeing = np.linalg.norm(own[nearest][:, 1:] - own[:, None], axis=-1) < NEIGHBOUR_TOLERANCE
        confirmed[found] = agreeing.sum(axis=1) >= NEIGHBOURS // 2
    return confirmed
