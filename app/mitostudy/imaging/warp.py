"""The PHH3 slide as it looks in the H&E's frame."""

import cv2
import numpy as np

from mitostudy.imaging.arrays import Floats, Pixels
from mitostudy.imaging.region import Region
from mitostudy.imaging.slide import Slide, paste
from mitostudy.imaging.transform import Transform

PIECE = 1024


def read_warped(phh3: Slide, transform: Transform, he_region: Region, downsample: float = 1) -> Pixels:
    """The PHH3 on the grid of `he.read(he_region, downsample)`, with coverage as in `Slide.read_with_coverage`."""
    if transform.field is None and np.array_equal(transform.matrix, Transform.identity().matrix):
        return phh3.read_with_coverage(he_region, downsample)
    output = he_region.reduced(downsample)
    parts = list(output.pieces(PIECE))
    pixels = np.empty((output.height, output.width, 4), np.uint8)
    for part in parts:
        he_x = he_region.x + (np.arange(part.x, part.right) + 0.5) * downsample
        he_y = he_region.y + (np.arange(part.y, part.bottom) + 0.5) * downsample
        piece = _sample(phh3, transform, he_x, he_y, downsample)
        if len(parts) == 1:
            return piece
        paste(pixels, part.within(output), piece)
    return pixels


def _sample(phh3: Slide, transform: Transform, he_x: Floats, he_y: Floats, downsample: float) -> Pixels:
    # The transform is bilinear between the field's grid lines, so mapping their crossings gives every pixel exactly.
    lines_x, lines_y = transform.field.node_lines() if transform.field else (np.empty(0), np.empty(0))
    knots_x, knots_y = _knots(he_x, lines_x), _knots(he_y, lines_y)
    mapped = transform.map(np.stack(np.meshgrid(knots_x, knots_y), axis=-1))

    # A whole factor, so that the PHH3 is interpolated once only.
    reduction = max(1, int(downsample * transform.scale * 1.25))
    if reduction > 2:
        reduction = 2 ** (reduction.bit_length() - 1)
    low, high = mapped.min(axis=(0, 1)) / reduction - 3, mapped.max(axis=(0, 1)) / reduction + 3
    window = Region.covering(low[0], low[1], high[0], high[1])
    phh3_region = Region(*(value * reduction for value in (window.x, window.y, window.width, window.height)))
    source = phh3.read_with_coverage(phh3_region, reduction)

    # OpenCV counts from the centre of the first pixel.
    in_source = (mapped / reduction - (window.x + 0.5, window.y + 0.5)).astype(np.float32)
    map_x, map_y = (_spread(_spread(in_source[..., axis].T, knots_x, he_x).T, knots_y, he_y) for axis in (0, 1))
    # Full resolution is what raters look at, and bilinear sampling would blur it.
    interpolation = cv2.INTER_CUBIC if downsample <= 1 else cv2.INTER_LINEAR
    return cv2.remap(source, map_x, map_y, interpolation, borderMode=cv2.BORDER_REPLICATE)


def _knots(positions: Floats, lines: Floats) -> Floats:
    """Where the mapping may bend along one axis."""
    first, last = positions[0], positions[-1] + 1
    return np.concatenate([[first], lines[(lines > first) & (lines < last)], [last]])


def _spread(values: Floats, knots: Floats, positions: Floats) -> Floats:
    """Rows of values at the knots, interpolated to one row for each position."""
    before = np.searchsorted(knots, positions, side="right") - 1
    values = np.ascontiguousarray(values)
    rows: Floats = np.diff(values, axis=0)[before]
    rows *= ((positions - knots[before]) / np.diff(knots)[before]).astype(np.float32)[:, None]
    rows += values[before]
    return rows
