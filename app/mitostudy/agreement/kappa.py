"""Cohen's and Fleiss's kappa for verdicts of yes or no.

The cells of one case are not independent, so the interval is a jackknife that drops each case, as for the scores.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mitostudy.agreement.intervals import half_width
from mitostudy.agreement.matching import Floats


@dataclass(frozen=True)
class Kappa:
    value: float | None
    ci: tuple[float, float] | None
    # Why the value or its 95 % interval is missing.
    reason: str | None
    # The share of pairs of verdicts that agree.
    agreement: float
    items: int
    cases: int


def _kappa(cases: Sequence[ArrayLike], by_chance: Callable[[Floats], Floats]) -> Kappa:
    """`by_chance` gives the agreement to be expected from each rater's share of yes, which is its last axis."""
    sums = []
    for case in cases:
        verdicts = np.asarray(case, float)
        (items, raters), yes = verdicts.shape, verdicts.sum(axis=1)
        agreeing = 1 - 2 * yes * (raters - yes) / (raters * (raters - 1))
        sums.append([items, agreeing.sum(), *verdicts.sum(axis=0)])
    whole = np.sum(sums, axis=0)
    # All cases, then all but each one.
    totals = np.vstack([whole, whole - sums])
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = totals[:, 1:] / totals[:, :1]
        expected = by_chance(shares[:, 1:])
        kappas = (shares[:, 0] - expected) / (1 - expected)
    value, replicates, ci, reason = float(kappas[0]), kappas[1:], None, None
    if np.isnan(value):
        reason = "every verdict is the same"
    elif len(cases) < 2:
        reason = "it takes at least two cases"
    elif np.isnan(replicates).any():
        reason = "the value rests on a single case"
    elif np.ptp(replicates) < 1e-12:
        reason = "the cases do not vary"
    else:
        half = half_width([replicates])
        ci = (max(-1.0, value - half), min(1.0, value + half))
    return Kappa(None if np.isnan(value) else value, ci, reason, float(shares[0, 0]), int(whole[0]), len(cases))


def cohen(cases: Sequence[ArrayLike]) -> Kappa:
    """Each case has a row of two truth values for each of its items, and at least one item."""
    return _kappa(cases, lambda yes: yes.prod(axis=1) + (1 - yes).prod(axis=1))


def fleiss(cases: Sequence[ArrayLike]) -> Kappa:
    """The same with a column for each of any number of raters."""
    return _kappa(cases, lambda yes: yes.mean(axis=1) ** 2 + (1 - yes.mean(axis=1)) ** 2)
