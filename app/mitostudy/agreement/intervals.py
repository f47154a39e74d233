"""Scores with the replicates of the two-way jackknife, and the intervals that follow from them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtrit

from mitostudy.agreement.matching import Bools, Floats
from mitostudy.agreement.results import Summary
from mitostudy.agreement.tallies import Tally, ratios

_ZERO_BY_ZERO = ("there are neither marks nor figures", "there are no marks", "there are no figures to find")


def mean_of_defined(values: Floats, axis: int = -1) -> Floats:
    """The mean without NaNs, and NaN where nothing is left."""
    with np.errstate(invalid="ignore"):
        mean: Floats = np.nansum(values, axis) / (~np.isnan(values)).sum(axis)
    return mean


@dataclass(frozen=True, eq=False)
class Replicates:
    """F1, precision and recall (first axis) of each rater (last axis): as they are, and with one thing dropped."""

    whole: Floats
    without_case: Floats
    without_rater: Floats
    scored: Bools
    obstacle: str | None = None
    """Why raters cannot be dropped."""
    lowest: float = 0.0

    @classmethod
    def of(cls, tally: Tally, without_rater: Floats | None = None, obstacle: str | None = None) -> Self:
        """Without `without_rater` the reference is fixed, and dropping a rater changes nobody else's score."""
        counts = (tally.hits, tally.marks, tally.figures)
        whole = ratios(*(count.sum(axis=1) for count in counts))
        without_case = ratios(*(count.sum(axis=1) - count.T for count in counts))
        if without_rater is None:
            without_rater = np.where(np.eye(len(tally.scored), dtype=bool), np.nan, whole[:, None])
        return cls(whole, without_case, without_rater, tally.scored, obstacle)

    def __sub__(self, earlier: "Replicates") -> "Replicates":
        return Replicates(
            self.whole - earlier.whole,
            self.without_case - earlier.without_case,
            self.without_rater - earlier.without_rater,
            self.scored & earlier.scored,
            self.obstacle or earlier.obstacle,
            lowest=-1.0,
        )

    def summaries(self, unscored: str) -> tuple[Summary, Summary, Summary]:
        """Mean, SD and interval over the raters. `unscored` is the reason to give when no read is scored."""
        f1, precision, recall = (self._summary(metric, unscored) for metric in range(3))
        return f1, precision, recall

    def _summary(self, metric: int, unscored: str) -> Summary:
        values = self.whole[metric][~np.isnan(self.whole[metric])]
        if not len(values):
            return Summary(None, None, 0, None, _ZERO_BY_ZERO[metric] if self.scored.any() else unscored)
        mean = float(values.mean())
        if len(values) == 1:
            return Summary(mean, None, 1, None, "it takes at least two raters")
        replicates = [
            mean_of_defined(self.without_case[metric][self.scored.any(axis=0)]),
            mean_of_defined(self.without_rater[metric][self.scored.any(axis=1)]),
        ]
        reason = self.obstacle
        if len(replicates[0]) < 2:
            reason = "it takes at least two cases"
        elif not reason and any(np.isnan(part).any() for part in replicates):
            reason = "the value rests on a single case or rater"
        elif not reason and all(np.ptp(part) < 1e-12 for part in replicates):
            reason = "neither cases nor raters vary"
        interval = None
        if not reason:
            half = half_width(replicates)
            interval = (max(self.lowest, mean - half), min(1.0, mean + half))
        return Summary(mean, float(values.std(ddof=1)), len(values), interval, reason)


def half_width(replicates: list[Floats]) -> float:
    """Add the jackknife variances, and take t at Satterthwaite's degrees of freedom."""
    df = np.array([len(part) - 1 for part in replicates])
    variances = df * np.array([part.var() for part in replicates])
    return float(stdtrit(variances.sum() ** 2 / (variances**2 / df).sum(), 0.975) * np.sqrt(variances.sum()))
