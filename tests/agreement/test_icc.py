import numpy as np
import pytest

from mitostudy.agreement.icc import FORMS, headline_without_each_case, icc
from mitostudy.exchange.tables import read_table
from support.realdata import DATA, needs_real_data

SHROUT_AND_FLEISS = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7.0]])


def test_the_shrout_and_fleiss_example():
    assert [round(form.value, 2) for form in icc(SHROUT_AND_FLEISS).values()] == [0.17, 0.29, 0.71, 0.44, 0.62, 0.91]


@pytest.mark.parametrize(("cases", "raters"), [(6, 2), (20, 13), (9, 4)])
def test_all_six_forms_and_their_intervals_match_pingouin(cases, raters, monkeypatch):
    import pandas as pd
    import pingouin

    monkeypatch.setattr(pingouin.utils, "options", {"round": None})
    random = np.random.default_rng(cases)
    counts = random.poisson(random.uniform(1, 40, (cases, 1)) * random.uniform(0.6, 1.4, raters)).astype(float)
    long = pd.DataFrame([(*place, count) for place, count in np.ndenumerate(counts)], columns=["c", "r", "n"])
    theirs = pingouin.intraclass_corr(long, targets="c", raters="r", ratings="n")
    expected = np.column_stack([theirs["ICC"], np.vstack(theirs["CI95"])])
    assert np.array([(form.value, *form.ci) for form in icc(counts).values()]) == pytest.approx(expected, abs=1e-6)


def test_dropping_each_case_equals_computing_without_it():
    expected = [icc(np.delete(SHROUT_AND_FLEISS, case, axis=0))["2,1"].value for case in range(6)]
    assert headline_without_each_case(SHROUT_AND_FLEISS) == pytest.approx(expected)


def test_perfect_agreement_is_one():
    assert {(form.value, form.ci) for form in icc(np.array([[1.0] * 3, [4.0] * 3, [0.1] * 3])).values()} == {
        (1, (1, 1))
    }


@pytest.mark.parametrize(
    ("counts", "reason"), [([[3, 3], [3, 3]], "the same"), ([[1], [2]], "two raters"), ([[1, 2]], "two cases")]
)
def test_an_undefined_icc_says_why(counts, reason):
    forms = icc(np.array(counts, float))
    assert list(forms) == list(FORMS)
    assert all(form.value is None and reason in form.reason for form in forms.values())


def test_consistency_is_undefined_when_only_the_raters_differ():
    forms = icc(np.array([[1.0, 3]] * 4))
    assert (forms["2,1"].value, forms["3,1"].value) == (0, None)


@needs_real_data
def test_the_five_pathologists_counts_on_the_microscope():
    observers = [f"observer.{number}" for number in range(1, 6)]
    table = read_table(DATA / "fda_counts" / "counts.csv", dict.fromkeys(["modalityID", *observers], ()))
    counts = np.column_stack([table.numbers(name) for name in observers])
    forms = icc(counts[np.array(table.texts("modalityID")) == "microscope"])
    found = [forms[form].value for form in ("1,1", "2,1", "3,1", "2,k")]
    assert found == pytest.approx([0.7325, 0.7340, 0.7548, 0.9324], abs=1e-4)
