"""Average precision, and the precision-recall curve from which thresholds are chosen."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from mitostudy.detection.cases import Detections
from mitostudy.detection.settings import MIN_SCORE, RADIUS_UM
from mitostudy.errors import InputError
from mitostudy.imaging.arrays import Floats, Mask

ROUNDING_UM = 1e-7  # points exactly one radius apart stay within it
_GRID_WIDTH = 2**24
UNINFORMED_THRESHOLD = 0.5  # for a model that found nothing

Judged = tuple[Detections, Floats, tuple[float, float]]
"""One case's detections, its reference points in case pixels, and its µm/px in x and y."""


@dataclass(frozen=True)
class CurvePoint:
    """What cutting the detections at a score gives."""

    threshold: float
    precision: float
    recall: float

    def __post_init__(self) -> None:
        if not (0 <= self.threshold <= 1 and 0 < self.precision <= 1 and 0 < self.recall <= 1):
            raise InputError("A score, a precision and a recall lie between 0 and 1.")

    @property
    def f1(self) -> float:
        return 2 * self.precision * self.recall / (self.precision + self.recall)


@dataclass(frozen=True)
class Curve:
    figures: int
    points: tuple[CurvePoint, ...]  # one for each rise in recall, from the highest threshold down

    @property
    def ap(self) -> float | None:
        """The area under the interpolated curve; None if there was nothing to find."""
        if not self.figures:
            return None
        best_from_here = np.maximum.accumulate([point.precision for point in reversed(self.points)])[::-1]
        return float(np.diff([0, *(point.recall for point in self.points)]) @ best_from_here)

    @property
    def best(self) -> CurvePoint | None:
        """The point with the highest F1."""
        return max(self.points, key=lambda point: point.f1, default=None)

    @property
    def threshold(self) -> float:
        return self.best.threshold if self.best else UNINFORMED_THRESHOLD

    def at_recall(self, recall: float) -> CurvePoint:
        """The highest threshold that finds this share of the figures."""
        for point in self.points:
            if point.recall >= recall:
                return point
        most = self.points[-1].recall if self.points else 0
        raise InputError(f"The model's recall is {most:.0%} at most, so it cannot reach {recall:.0%}.", "recall")


def find_hits(judged: Judged, radius_um: float = RADIUS_UM) -> Mask:
    """In order of score, each detection takes the nearest free reference point within the radius."""
    detections, reference_xy, mpp = judged
    found_um, free_um = detections.case_xy * mpp, np.reshape(reference_xy, (-1, 2)) * mpp
    hits = np.zeros(len(detections), bool)
    # Only a detection in a reference point's square of a grid, or in one next to it, needs a turn.
    found_square, free_square = (xy_um // (1.01 * radius_um) @ (1, _GRID_WIDTH) for xy_um in (found_um, free_um))
    around = np.add.outer((-1, 0, 1), (-_GRID_WIDTH, 0, _GRID_WIDTH))
    order = np.argsort(-detections.scores, kind="stable")
    for index in order[np.isin(found_square[order], np.add.outer(free_square, around))]:
        distances = np.hypot(*(free_um - found_um[index]).T)
        if distances.min() <= radius_um + ROUNDING_UM:
            hits[index], free_um[distances.argmin()] = True, np.inf
    return hits


def precision_recall(cases: Iterable[Judged], radius_um: float = RADIUS_UM) -> Curve:
    """One curve over all cases' detections."""
    judged = list(cases)
    figures = sum(len(reference_xy) for _, reference_xy, _ in judged)
    return curve_of([(case[0].scores, find_hits(case, radius_um)) for case in judged], figures)


def curve_of(matched: Sequence[tuple[Floats, Mask]], figures: int) -> Curve:
    """From each case's scores and hits. Detections of equal score enter together, so their order does not matter."""
    if not figures:
        return Curve(0, ())
    all_scores, hits = map(np.concatenate, zip(*matched, strict=True))
    negated, rank = np.unique(-all_scores, return_inverse=True)
    scores, new_hits = -negated, np.bincount(rank, hits)
    found, kept = np.cumsum(new_hits), np.cumsum(np.bincount(rank))
    # Halfway to the next lower score gives the same detections here, and leaves room on other cases.
    lowest = np.minimum(scores[-1:], MIN_SCORE)
    thresholds = (scores + np.append(scores[1:], lowest)) / 2
    points = np.column_stack([thresholds, found / kept, found / figures])[new_hits > 0]
    return Curve(figures, tuple(CurvePoint(*point) for point in points.tolist()))
