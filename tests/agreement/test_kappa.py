import numpy as np
import pytest
from scipy.stats import t
from statsmodels.stats.inter_rater import aggregate_raters, cohens_kappa, fleiss_kappa, to_table

from mitostudy.agreement import kappa


def verdicts(seed, items, raters):
    """Synthetic raters with thresholds of their own."""
    random = np.random.default_rng(seed)
    return random.normal(size=(items, 1)) + random.normal(0, 0.7, (items, raters)) > random.normal(0.5, 0.4, raters)


def their_cohen(table):
    return cohens_kappa(to_table(table.astype(int), bins=[-0.5, 0.5, 1.5])[0])


def their_fleiss(table):
    return fleiss_kappa(aggregate_raters(table.astype(int), n_cat=2)[0])


@pytest.mark.parametrize("raters", [2, 3, 7])
def test_kappas_and_their_jackknife_match_statsmodels(raters):
    ours, theirs = (
        (kappa.cohen, lambda table: their_cohen(table).kappa) if raters == 2 else (kappa.fleiss, their_fleiss)
    )
    for seed in range(5):
        cases = np.split(verdicts(seed, 300, raters), [1, 20, 90, 100, 170, 240])
        without = np.array([theirs(np.vstack(cases[:at] + cases[at + 1 :])) for at in range(7)])
        value, half = theirs(np.vstack(cases)), t.ppf(0.975, 6) * np.sqrt(6 * without.var())
        result = ours(cases)
        assert (result.value, *result.ci) == pytest.approx((value, value - half, value + half), abs=1e-12)
        assert (result.items, result.cases) == (300, 7)


def test_with_one_candidate_a_case_the_interval_is_that_of_statsmodels():
    table = verdicts(0, 2000, 2)
    theirs = their_cohen(table)
    assert kappa.cohen(table[:, None]).ci == pytest.approx((theirs.kappa_low, theirs.kappa_upp), abs=2e-4)


def test_what_cannot_be_computed_is_named_and_never_a_number():
    mixed, unanimous = [(1, 1), (0, 0), (1, 0)], [(1, 1), (1, 1)]
    same = kappa.fleiss([unanimous, unanimous])
    assert (same.value, same.ci, same.agreement, same.reason) == (None, None, 1, "every verdict is the same")
    single = kappa.cohen([mixed])
    assert (single.value, single.ci, single.reason) == (pytest.approx(0.4), None, "it takes at least two cases")
    assert kappa.cohen([mixed, unanimous]).reason == "the value rests on a single case"
    assert kappa.cohen([mixed, mixed]).reason == "the cases do not vary"
