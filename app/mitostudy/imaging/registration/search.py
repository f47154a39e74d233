"""Proposals for where the PHH3 lies as a whole, at any rotation, mirrored or not, and at another resolution."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from mitostudy.imaging.arrays import Floats
from mitostudy.imaging.region import Region
from mitostudy.imaging.registration.fit import similarity
from mitostudy.imaging.registration.texture import texture
from mitostudy.imaging.slide import Slide
from mitostudy.imaging.transform import Transform

KEYPOINT_SIDES = (700, 1800)  # of the overviews: first a quick look, then a close one
KEYPOINT_PIECE = 900  # SIFT needs some 250 bytes a pixel
KEYPOINTS_A_PIECE = 2500
MAX_SCALE = 10
TURN_SIDE = 96  # of the smaller image, in the search through all rotations
TURN_MAX_SIDE = 1400  # of the larger
TURN_STEP = 2


@dataclass(frozen=True)
class _Overview:
    pattern: Floats
    bounds: Region
    downsample: float

    @classmethod
    def of(cls, slide: Slide, downsample: float, scale: float) -> "_Overview":
        bounds = slide.info.bounds
        return cls(texture(slide.read_with_coverage(bounds, downsample), scale).pattern, bounds, downsample)

    def to_slide(self, points: Floats) -> Floats:
        """From OpenCV's positions, which count from the centre of the first pixel."""
        return np.asarray((points + 0.5) * self.downsample + (self.bounds.x, self.bounds.y))


def proposals(he: Slide, phh3: Slide, scale: float | None) -> Iterator[Transform]:
    """The cheapest first. `scale` is PHH3 pixels to one H&E pixel, if the resolutions are known."""
    he_side, phh3_side = _side(he), _side(phh3)
    # Unknown resolutions are most often equal, or else both images show about the same area.
    scales = [scale or 1.0]
    if not 0.8 < phh3_side / he_side / scales[0] < 1.25:
        scales.append(phh3_side / he_side)

    for side in KEYPOINT_SIDES:
        for guess in scales:
            step = max(he_side / side, phh3_side / guess / side, 1, 1 / guess)
            # Whole factors read fastest, and keypoints do not mind the difference.
            yield from _by_keypoints(_Overview.of(he, round(step), 8), _Overview.of(phh3, round(step * guess), 8))
        if max(he_side, phh3_side) <= side:
            break
    for guess in scales:
        sides = he_side, phh3_side / guess
        step = max(min(sides) / TURN_SIDE, max(sides) / TURN_MAX_SIDE)
        yield from _by_turning(_Overview.of(he, step, 4), _Overview.of(phh3, step * guess, 4))


def _side(slide: Slide) -> float:
    bounds = slide.info.bounds
    return math.sqrt(bounds.width * bounds.height)


def _by_keypoints(he: _Overview, phh3: _Overview) -> Iterator[Transform]:
    phh3_points, phh3_descriptors = _keypoints(phh3.pattern)
    for mirrored in (False, True):
        he_points, he_descriptors = _keypoints(he.pattern[:, ::-1] if mirrored else he.pattern)
        if min(len(he_points), len(phh3_points)) < 4:
            return
        nearest = cv2.BFMatcher().knnMatch(he_descriptors, phh3_descriptors, k=2)
        # One match for each PHH3 keypoint, or a fit that shrinks everything onto one of them would win.
        matches = {best.trainIdx: best.queryIdx for best, second in nearest if best.distance < 0.9 * second.distance}
        if len(matches) < 4:
            continue
        source, target = he_points[list(matches.values())], phh3_points[list(matches)]
        _, inliers = cv2.estimateAffinePartial2D(source, target, None, cv2.RANSAC, 5, 20_000, 0.999)
        agreeing = np.flatnonzero(inliers)
        if len(np.unique(source[agreeing], axis=0)) < 4:
            continue
        if mirrored:
            source[:, 0] = he.pattern.shape[1] - 1 - source[:, 0]
        proposal = similarity(he.to_slide(source[agreeing]), phh3.to_slide(target[agreeing]), mirrored=mirrored)
        if 1 / MAX_SCALE < proposal.scale < MAX_SCALE:
            yield proposal


def _keypoints(pattern: Floats) -> tuple[Floats, Floats]:
    grey = np.clip(128 + 50 * pattern, 0, 255).astype(np.uint8)
    whole = Region(0, 0, grey.shape[1], grey.shape[0])
    points, descriptors = [np.empty((0, 2))], [np.empty((0, 128), np.float32)]
    for piece in whole.pieces(KEYPOINT_PIECE):
        if min(piece.width, piece.height) >= 16:
            found, described = cv2.SIFT.create(KEYPOINTS_A_PIECE).detectAndCompute(grey[piece.within(whole)], None)
            if found:
                points.append(np.array([keypoint.pt for keypoint in found]) + np.array([piece.x, piece.y]))
                descriptors.append(np.asarray(described, np.float32))
    return np.vstack(points), np.vstack(descriptors)


def _by_turning(he: _Overview, phh3: _Overview) -> Iterator[Transform]:
    """Slide the smaller image over the larger at every angle. This also finds one field within a whole slide."""
    small, large = sorted((he, phh3), key=lambda overview: overview.pattern.size)
    if min(small.pattern.shape) < 16:
        return
    side = min(max(small.pattern.shape), 2 * TURN_SIDE)
    middle = (np.array(small.pattern.shape[::-1]) - 1) / 2
    padded = np.pad(large.pattern, side // 2)
    # Against glass a normalised score means nothing, so the divisor has a floor.
    energy = cv2.boxFilter(np.square(padded), -1, (side, side), anchor=(0, 0), borderType=cv2.BORDER_CONSTANT)
    spread = np.sqrt(np.maximum(energy, 0.25 * energy.max() + 1e-6))[: 1 - side, : 1 - side]

    found = []
    for mirrored in (False, True):
        for angle in range(0, 360, TURN_STEP):
            linear = cv2.getRotationMatrix2D((0, 0), angle, 1)[:, :2] * (-1 if mirrored else 1, 1)
            turn = np.column_stack([linear, (side - 1) / 2 - linear @ middle])
            template = cv2.warpAffine(small.pattern, turn, (side, side))
            _, score, _, corner = cv2.minMaxLoc(cv2.matchTemplate(padded, template, cv2.TM_CCORR) / spread)
            turn[:, 2] += np.array(corner) - side // 2
            found.append((score / (cv2.norm(template) + 1e-6), mirrored, turn))

    points = np.array([[0.0, 0.0], middle])
    for _, mirrored, turn in sorted(found, key=lambda item: -item[0])[:3]:
        in_small, in_large = small.to_slide(points), large.to_slide(Transform(turn).map(points))
        pair = (in_small, in_large) if small is he else (in_large, in_small)
        yield similarity(*pair, mirrored=mirrored)
