"""Registration from start to end."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mitostudy.errors import InputError
from mitostudy.imaging.arrays import Floats
from mitostudy.imaging.limits import MAX_MPP, MIN_MPP, is_plausible_mpp
from mitostudy.imaging.quality import Quality
from mitostudy.imaging.region import Region
from mitostudy.imaging.registration.blocks import BLOCK, Blocks, measure
from mitostudy.imaging.registration.fit import MAX_ANISOTROPY, fit
from mitostudy.imaging.registration.landmarks import checked_landmarks, landmark_error, landmark_proposals
from mitostudy.imaging.registration.search import proposals
from mitostudy.imaging.registration.verdict import SAME_TISSUE, judge
from mitostudy.imaging.slide import Slide
from mitostudy.imaging.transform import Transform
from mitostudy.imaging.workers import Progress

WORKING_MPP = 0.5  # nuclei are clear at this resolution, and finer detail differs between the stains
MIN_WINDOW = 4 * BLOCK  # pixels a side, at a pass's own downsample
CONTEXT = 10 * BLOCK  # low-power passes look at this much around a small region
BLOCKS_TO_SCREEN, BLOCKS_AT_LOW_POWER, BLOCKS_TO_FIT, BLOCKS_TO_CHECK = 250, 700, 3500, 2000
WORTH_FOLLOWING = 0.12  # shares of matching blocks
SURELY_RIGHT = 0.6
MIN_GAIN = 0.01
MAX_ROUNDS = 4  # at one downsample


@dataclass(frozen=True)
class Registration:
    transform: Transform  # the best that was found, also when it is not ok
    quality: Quality


def register(
    he: Slide,
    phh3: Slide,
    region: Region | None = None,
    *,
    he_mpp: float | None = None,
    phh3_mpp: float | None = None,
    landmarks: ArrayLike | None = None,
    progress: Progress | None = None,
) -> Registration:
    """Register a region of the H&E, by default all of it. A failure is a result that is not ok, and no exception.

    A µm/px that is given takes the place of the file's. `landmarks` are two or more rows of
    (he_x, he_y, phh3_x, phh3_y) in slide pixels, to start from instead of searching.
    """
    pair = _Pair(he, phh3, region, he_mpp, phh3_mpp, progress)
    if landmarks is None:
        result = pair.best_of(proposals(he, phh3, pair.scale))
        result = result or pair.judged(Transform.scaling(pair.scale or 1, pair.scale or 1))
    else:
        result = pair.from_landmarks(checked_landmarks(landmarks, he.info.whole, phh3.info.whole))
    if progress:
        progress(1.0)
    return result


def check(
    he: Slide, phh3: Slide, transform: Transform, region: Region | None = None, *, he_mpp: float | None = None
) -> Quality:
    """The quality of a transform as it stands, such as the identity for a pair that is said to be aligned."""
    return _Pair(he, phh3, region, he_mpp, None, None).judged(transform).quality


class _Pair:
    def __init__(
        self,
        he: Slide,
        phh3: Slide,
        region: Region | None,
        he_mpp: float | None,
        phh3_mpp: float | None,
        progress: Progress | None,
    ) -> None:
        for mpp in (he_mpp, phh3_mpp):
            if mpp is not None and not is_plausible_mpp(mpp):
                raise InputError(f"{mpp:g} µm/px is implausible. It must be between {MIN_MPP:g} and {MAX_MPP:g}.")
        scanned = (region or he.info.bounds).intersection(he.info.bounds)
        if not scanned:
            raise InputError("The region lies outside the scanned part of the slide.")
        self._he, self._phh3, self._region, self._progress = he, phh3, scanned, progress
        self._mpp, phh3_mpp = he_mpp or he.info.mpp, phh3_mpp or phh3.info.mpp
        self.scale = self._mpp / phh3_mpp if self._mpp and phh3_mpp else None
        self._max_anisotropy = MAX_ANISOTROPY * _pixel_aspect(he) * _pixel_aspect(phh3)
        self._done = 0.0

        # Downsamples halve from one that shows the whole slide to the working one.
        bounds = he.info.bounds
        side = math.sqrt(bounds.width * bounds.height)
        finest = 2 ** max(0, round(math.log2(WORKING_MPP / self._mpp))) if self._mpp else 2
        self._downsamples = [finest if side / finest >= MIN_WINDOW else 1]
        while side / (2 * self._downsamples[0]) >= MIN_WINDOW:
            self._downsamples.insert(0, 2 * self._downsamples[0])

    def best_of(self, starts: Iterable[Transform]) -> Registration | None:
        """Follow each promising start until one ends well. None if there was no such start."""
        best = None
        for start in starts:
            share = self._low_power_share(start)
            if share < WORTH_FOLLOWING:
                continue
            result = self.judged(self._refined(start))
            if result.quality.ok:
                return result
            if best is None or result.quality.matched > best.quality.matched:
                best = result
            if share >= SURELY_RIGHT:
                break
        return best

    def from_landmarks(self, landmarks: Floats) -> Registration:
        starts = landmark_proposals(landmarks, self._he.info.bounds, self._max_anisotropy)
        refined = max(
            (self.judged(self._refined(start)) for start in starts), key=lambda result: result.quality.matched
        )
        if refined.quality.ok:
            return refined
        placed = self.judged(starts[0])
        # Only cells that coincide may overrule the organiser.
        allowed = landmark_error(starts[0], landmarks) + 4 * self._downsamples[-1]
        vouched = refined.quality.matched >= SAME_TISSUE or landmark_error(refined.transform, landmarks) <= allowed
        return refined if vouched and refined.quality.matched > placed.quality.matched else placed

    def judged(self, transform: Transform) -> Registration:
        self._advance()
        blocks = measure(self._he, self._phh3, transform, self._region, self._downsamples[-1], BLOCKS_TO_CHECK)
        low_power_share = self._low_power_share(transform) if blocks.share < SAME_TISSUE else blocks.share
        return Registration(transform, judge(blocks, transform, self._region, self._mpp, low_power_share))

    def _low_power_share(self, transform: Transform) -> float:
        share = 0.0
        for downsample in self._downsamples[:3]:
            self._advance()
            blocks = measure(self._he, self._phh3, transform, self._he.info.bounds, downsample, BLOCKS_TO_SCREEN)
            if (share := max(share, blocks.share)) >= SURELY_RIGHT:
                break
        return share

    def _refined(self, transform: Transform) -> Transform:
        finest = self._downsamples[-1]
        low_power = self._downsamples[:-1] or [finest]
        passes = [(downsample, BLOCKS_AT_LOW_POWER) for downsample in low_power] + [(finest, BLOCKS_TO_FIT)]
        for downsample, most in passes:
            margin = max(BLOCK * downsample, (CONTEXT * downsample - min(self._region.width, self._region.height)) // 2)
            window = self._region.grown(margin).intersection(self._he.info.bounds) or self._region
            # Where tissue moved further than a block searches, each round's fit brings some more of it within reach.
            share = WORTH_FOLLOWING
            for _ in range(MAX_ROUNDS):
                self._advance()
                blocks = measure(self._he, self._phh3, transform, window, downsample, most)
                if blocks.share < share:
                    break
                transform = self._corrected(transform, blocks, window)
                share = blocks.share + MIN_GAIN
                if share > 1 - MIN_GAIN:
                    break
        return transform

    def _corrected(self, transform: Transform, blocks: Blocks, window: Region) -> Transform:
        he_points = blocks.he_points[blocks.matched]
        return fit(
            he_points,
            transform.map(he_points + blocks.offsets[blocks.matched]),
            np.minimum(1, 2 * blocks.correlations[blocks.matched]) ** 2,
            prior=transform,
            window=window,
            spacing=blocks.spacing,
            tolerance=blocks.downsample,
            max_anisotropy=self._max_anisotropy,
        )

    def _advance(self) -> None:
        """How many steps a pair will take is not known beforehand, so each takes a share of what remains."""
        self._done += (1 - self._done) * 0.12
        if self._progress:
            self._progress(self._done)


def _pixel_aspect(slide: Slide) -> float:
    sides = slide.info.mpp_x or 1, slide.info.mpp_y or 1
    return max(sides) / min(sides)
