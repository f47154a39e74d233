"""A case's stains at a model's resolution."""

from collections.abc import Iterable

import cv2
import numpy as np

from mitostudy.detection.cases import Case, Scan
from mitostudy.detection.settings import Architecture
from mitostudy.errors import InputError
from mitostudy.imaging.arrays import Floats, Pixels
from mitostudy.imaging.region import Region

MOST_ENLARGEMENT = 4.5  # lets a 10x scan pass for a model of 40x
PIECE = 2048  # scan pixels a side that are held at once when shrinking
GLASS = 200  # no channel of bare glass is darker, averaged over 4 × 4 px


def check_cases(cases: Iterable[Case], architecture: Architecture, mpp: float) -> None:
    for case in cases:
        if architecture.needs_phh3 and case.phh3 is None:
            raise InputError(f"{architecture.title} reads both stains, but case {case.name} has no PHH3.")
        if max(case.mpp) > MOST_ENLARGEMENT * mpp:
            raise InputError(
                f"Case {case.name} has {max(case.mpp):.3g} µm/px, which is too coarse for a model of {mpp:g} µm/px."
            )


def stains_of(case: Case, architecture: Architecture) -> list[Scan]:
    return [case.he, case.phh3] if architecture.needs_phh3 and case.phh3 else [case.he]


def resample(scan: Scan, to_scan: Floats, width: int, height: int) -> Pixels:
    """An image whose point (x, y) shows the scan's point `to_scan @ (x, y, 1)`."""
    linear, origin = to_scan[:, :2], to_scan[:, 2]
    if np.array_equal(linear, np.eye(2)) and not (origin % 1).any():
        return scan.read(Region(int(origin[0]), int(origin[1]), width, height))

    # Averaged in whole boxes first, so that fine detail does not alias.
    box = max(1, int(np.linalg.norm(linear, axis=1).min() + 0.25))
    corners = (np.array([(0, 0), (width, 0), (0, height), (width, height)]) @ linear.T + origin) / box
    boxed = Region.covering(*corners.min(axis=0), *corners.max(axis=0)).grown(2)
    # OpenCV counts from the centre of the first pixel.
    shift = (linear.sum(axis=1) / 2 + origin) / box - (boxed.x + 0.5, boxed.y + 0.5)
    matrix = np.column_stack([linear / box, shift])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(_read_boxes(scan, boxed, box), matrix, (width, height), None, flags)


def _read_boxes(scan: Scan, boxed: Region, box: int) -> Pixels:
    if box == 1:
        return scan.read(boxed)
    pixels = np.empty((boxed.height, boxed.width, 3), np.uint8)
    for part in boxed.pieces(PIECE // box):
        full = scan.read(Region(part.x * box, part.y * box, part.width * box, part.height * box))
        pixels[part.within(boxed)] = cv2.resize(full, (part.width, part.height), interpolation=cv2.INTER_AREA)
    return pixels


def stacked(stains: list[Pixels]) -> Pixels:
    """One image with the H&E's channels, then the PHH3's."""
    return stains[0] if len(stains) == 1 else cv2.merge([plane for stain in stains for plane in cv2.split(stain)])


def is_glass(pixels: Pixels) -> bool:
    return bool(cv2.resize(pixels, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA).min() >= GLASS)
