"""Intraclass correlation of counts: the six forms of Shrout and Fleiss (1979), with McGraw and Wong's intervals."""

import numpy as np
from scipy.special import fdtri

from mitostudy.agreement.matching import Floats
from mitostudy.agreement.results import Estimate

FORMS = {
    "1,1": "one-way, single rater",
    "2,1": "absolute agreement, single rater",
    "3,1": "consistency, single rater",
    "1,k": "one-way, mean of the raters",
    "2,k": "absolute agreement, mean of the raters",
    "3,k": "consistency, mean of the raters",
}
HEADLINE = "2,1"


def icc(counts: Floats) -> dict[str, Estimate]:
    """All six forms with 95 % intervals, for a full table with a row for each case and a column for each rater."""
    cases, raters = counts.shape
    reason = None
    if raters < 2:
        reason = "it takes at least two raters"
    elif cases < 2:
        reason = "it takes at least two cases that every included rater finished"
    elif np.ptp(counts) == 0:
        reason = "all counts are the same"
    if reason:
        return {form: Estimate(None, None, reason) for form in FORMS}

    centred = counts - counts.mean()
    by_case, by_rater = centred.mean(axis=1, keepdims=True), centred.mean(axis=0, keepdims=True)
    df_cases, df_within, df_error = cases - 1, cases * (raters - 1), (cases - 1) * (raters - 1)
    squares = np.array(
        [
            raters * (by_case**2).sum() / df_cases,
            cases * (by_rater**2).sum() / (raters - 1),
            ((centred - by_case) ** 2).sum() / df_within,
            ((centred - by_case - by_rater) ** 2).sum() / df_error,
        ]
    )
    # What rounding leaves of an exact zero must not be divided by.
    ms_cases, ms_raters, ms_within, ms_error = np.where(squares > 1e-12 * squares.max(), squares, 0)

    def scaled(df: float) -> Floats:
        """The cases' mean square as it stands in the estimate, the lower limit and the upper limit."""
        bounds: Floats = ms_cases * np.array([1, 1 / fdtri(df_cases, df, 0.975), fdtri(df, df_cases, 0.975)])
        return bounds

    with np.errstate(all="ignore"):
        bias = (ms_raters - ms_error) / cases
        agreement = (ms_cases - ms_error) / (ms_cases + (raters - 1) * ms_error + raters * bias)
        from_raters = raters * agreement * ms_raters
        from_error = (cases * (1 + (raters - 1) * agreement) - raters * agreement) * ms_error
        df_mixed = (from_raters + from_error) ** 2 / (from_raters**2 / (raters - 1) + from_error**2 / df_error)
        models = {
            "1": (scaled(df_within), ms_within, 0),
            "2": (scaled(df_mixed if ms_within else df_error), ms_error, bias),
            "3": (scaled(df_error), ms_error, 0),
        }
        forms = {}
        for model, (signal, noise, shift) in models.items():
            forms[f"{model},1"] = _estimate(signal - noise, signal + (raters - 1) * noise + raters * shift)
            forms[f"{model},k"] = _estimate(signal - noise, signal + shift)
    return {form: forms[form] for form in FORMS}


def _estimate(above: Floats, below: Floats) -> Estimate:
    value, low, high = (above / below).tolist()
    if not below[0] > 0:
        return Estimate(None, None, "the counts vary too little between the cases")
    if not (below > 0).all():
        return Estimate(value, None, "the counts vary too little between the cases")
    return Estimate(value, (low, high))


def headline_without_each_case(counts: Floats) -> Floats:
    """ICC(2,1) with each row dropped in turn, by taking the row's share out of the sums of squares."""
    cases, raters = len(counts) - 1, counts.shape[1]
    if cases < 2 or raters < 2:
        return np.full(len(counts), np.nan)
    by_case = counts.mean(axis=1) - counts.mean()
    within = counts - counts.mean(axis=1, keepdims=True)
    ms_cases = raters * ((by_case**2).sum() - by_case**2 * (cases + 1) / cases) / (cases - 1)
    ss_raters = ((within.sum(axis=0) - within) ** 2).sum(axis=1) / cases
    ms_error = ((within**2).sum() - (within**2).sum(axis=1) - ss_raters) / ((cases - 1) * (raters - 1))
    total = ms_cases + (raters - 1) * ms_error + raters * (ss_raters / (raters - 1) - ms_error) / cases
    values: Floats = (ms_cases - ms_error) / np.where(total > 1e-9, total, np.nan)
    return values
