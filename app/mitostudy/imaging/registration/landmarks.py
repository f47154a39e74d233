"""Transforms from pairs of points that an organiser has placed."""

import math

import numpy as np
from numpy.typing import ArrayLike

from mitostudy.errors import InputError
from mitostudy.imaging.arrays import Floats
from mitostudy.imaging.region import Region
from mitostudy.imaging.registration.fit import fit, similarity
from mitostudy.imaging.registration.search import MAX_SCALE
from mitostudy.imaging.transform import Transform

MIN_SPREAD = 20  # pixels
MAX_DISAGREEMENT = 0.15  # of the landmarks' spread
FIELD_CELLS = 16  # along the longer side of the landmarks' surroundings


def checked_landmarks(landmarks: ArrayLike, he: Region, phh3: Region) -> Floats:
    try:
        pairs = np.array(landmarks, dtype=float)
        pairs = pairs.reshape(len(pairs), 4)
    except (TypeError, ValueError) as error:
        raise InputError("Each landmark needs an x and a y in the H&E and in the PHH3.") from error
    if len(pairs) < 2:
        raise InputError("Place at least two landmarks, and better three that are not in a line.")
    for stain, points, slide in (("H&E", pairs[:, :2], he), ("PHH3", pairs[:, 2:], phh3)):
        within = ((points >= 0) & (points <= (slide.width, slide.height))).all(axis=1)
        if not within.all():
            raise InputError(f"Landmark {within.argmin() + 1} lies outside the {stain} slide.")
        if _spread(points) < MIN_SPREAD:
            raise InputError(f"The landmarks lie too close together in the {stain}. Spread them over the tissue.")
    return pairs


def landmark_proposals(pairs: Floats, bounds: Region, max_anisotropy: float) -> list[Transform]:
    """The transform that the landmarks give. Landmarks in a line cannot tell a mirror, so then there are two."""
    he_points, phh3_points = pairs[:, :2], pairs[:, 2:]
    spread = _spread(he_points)
    plain, mirrored = (similarity(he_points, phh3_points, mirrored=mirror) for mirror in (False, True))
    starts = [start for start in (plain, mirrored) if 1 / MAX_SCALE < start.scale < MAX_SCALE]
    starts = [start for start in starts if landmark_error(start, pairs) < MAX_DISAGREEMENT * spread]
    if not starts:
        raise InputError(
            "The landmarks contradict each other. Check that each pair marks the same spot in both stains."
        )
    if len(starts) == 2 and landmark_error(mirrored, pairs) + 0.01 * spread < landmark_error(plain, pairs):
        starts.reverse()
    if len(pairs) < 4:
        return starts

    (left, top), (right, bottom) = he_points.min(axis=0), he_points.max(axis=0)
    window = Region.covering(left, top, right, bottom).grown(round(spread)).intersection(bounds) or bounds
    spacing = max(window.width, window.height) / FIELD_CELLS
    return [
        fit(
            he_points,
            phh3_points,
            np.ones(len(pairs)),
            prior=start,
            window=window,
            spacing=spacing,
            tolerance=0.02 * spread,
            max_anisotropy=max_anisotropy,
        )
        for start in starts
    ]


def landmark_error(transform: Transform, pairs: Floats) -> float:
    """The root mean square miss, in H&E pixels."""
    return math.sqrt(np.square(transform.map(pairs[:, :2]) - pairs[:, 2:]).sum(axis=1).mean()) / transform.scale


def _spread(points: Floats) -> float:
    return math.sqrt(points.var(axis=0).sum())
