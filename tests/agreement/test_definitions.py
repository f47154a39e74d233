import random

import numpy as np
import pytest

from agreement import plain
from agreement.plain import synthetic, table
from mitostudy.agreement import Settings, analyze, clustering, consensus, tallies
from mitostudy.agreement.matching import count_matches
from mitostudy.exchange.marks import CaseInfo, read_marks
from support.realdata import DATA, needs_real_data


def figures(clicks, k=2):
    rows = [("1", rater, "c", x, y) for rater, x, y in clicks]
    return consensus(table(rows), "1", Settings(min_raters=k)).points["c"].tolist()


def test_marks_exactly_a_radius_apart_are_one_figure():
    assert figures([("a", 0.1, 0), ("b", 7.6, 0)]) == [[pytest.approx(3.85), 0]]
    assert figures([("a", 0.1, 0), ("b", 7.61, 0)]) == []


def test_a_rater_votes_once_in_a_cluster():
    assert figures([("a", 0, 0), ("a", 1, 0), ("b", 3, 0), ("c", 50, 0)]) == [[2, 0]]


def test_a_tie_goes_to_the_leftmost_pair():
    assert figures([("c", 12, 0), ("b", 6, 0), ("a", 0, 0)]) == [[3, 0]]


def test_a_mark_joins_a_centre_that_is_nearer_than_any_of_its_marks():
    assert figures([("a", -3.5, 0), ("b", 3.5, 0), ("c", 0, 7.2)], k=3) == [[0, pytest.approx(2.4)]]


def test_matching_is_the_largest_pairing_and_not_the_nearest():
    assert count_matches(np.array([[0.0, 0], [6, 0]]), np.array([[5.0, 0], [12, 0]])) == 2


def test_default_k_is_half_of_the_others_and_two_from_three_raters():
    assert tallies.default_k(np.array([1, 2, 3, 4, 5, 6, 10, 13])).tolist() == [1, 1, 2, 2, 2, 3, 5, 6]


def test_distances_are_in_micrometres_with_x_and_y_apart():
    rows = [("1", "a", case, 0, 0) for case in "xy"] + [("1", "b", "x", 20, 0), ("1", "b", "y", 0, 20)]
    points = consensus(table(rows, x=CaseInfo(0.25, 0.5), y=CaseInfo(0.25, 0.5)), "1").points
    assert (points["x"].tolist(), points["y"].tolist()) == ([[10, 0]], [])


@pytest.mark.parametrize(
    "study",
    [
        {"seed": 1},
        {"seed": 2, "whole": True, "field": 30, "cells": 5},
        {"seed": 3, "field": 400, "noise": 1.5},
        {"seed": 4, "raters": 16, "cells": 3, "cases": 2, "field": 400, "noise": 2.2},
    ],
)
def test_scores_sweep_and_pairs_equal_the_plain_definition(study):
    rows = [row for row in synthetic(**study, phases="1") if row[1:3] != ("r0", "c1")]
    cases = plain.reads(rows, "1")
    result = analyze(table(rows), Settings(sweep=(1, 2, 5))).phases["1"]
    scorings = [(result, {case: len(raters) // 2 for case, raters in cases.items()})]
    for scoring, k in scorings + [(step, dict.fromkeys(cases, step.k)) for step in result.sweep]:
        expected = {rater: tuple(np.sum([*own.values()], axis=0)) for rater, own in plain.counts(cases, k).items()}
        assert {rater: (own.hits, own.marks, own.figures) for rater, own in scoring.raters.items()} == expected
    both = [raters for raters in cases.values() if "r0" in raters]
    hits = sum(plain.matches(raters["r0"], raters["r1"]) for raters in both)
    marks = sum(len(raters["r0"]) + len(raters["r1"]) for raters in both)
    assert result.pairwise_f1["r0"]["r1"] == result.pairwise_f1["r1"]["r0"] == pytest.approx(2 * hits / marks)


@pytest.mark.parametrize("study", [{"seed": 5, "whole": True, "field": 45}, {"seed": 6, "field": 500, "noise": 1.8}])
def test_intervals_and_the_paired_change_equal_the_plain_jackknife(study):
    rows = [row for row in synthetic(**study, cells=5, cases=4) if row[1:3] != ("r2", "c0")]
    k = {"c0": 2, "c1": 3, "c2": 3, "c3": 3}
    first, second = (plain.jackknife(plain.reads(rows, phase), k) for phase in "12")
    analysis = analyze(table(rows))
    assert analysis.phases["1"].f1.ci == pytest.approx(np.clip(plain.interval(*first), 0, 1))
    assert [case.f1_without for case in analysis.phases["1"].cases.values()] == pytest.approx(first[1])
    change = plain.interval(*(after - before for before, after in zip(first, second, strict=True)))
    assert analysis.comparisons[0].change.f1.ci == pytest.approx(change)


def test_a_study_too_large_to_cluster_again_says_so_and_keeps_its_scores(monkeypatch):
    marks = table(synthetic(7, raters=8, cases=10, field=300, phases="1"))
    exact = analyze(marks)
    monkeypatch.setattr(tallies, "RECLUSTERING_BUDGET", 0)
    large = analyze(marks)
    assert (exact.reclustered, large.reclustered) == (True, False)
    assert large.phases["1"].raters == exact.phases["1"].raters
    assert large.phases["1"].f1.ci == pytest.approx(exact.phases["1"].f1.ci, abs=0.02)


def test_very_crowded_sites_are_clustered_like_any_other(monkeypatch):
    marks = table(synthetic(8, whole=True, field=40, phases="1"))
    expected = analyze(marks).phases
    monkeypatch.setattr(clustering, "LARGEST_DENSE", 0)
    assert analyze(marks).phases == expected


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_marks_the_raters_names_and_a_shift_change_nothing(seed):
    rows = synthetic(seed, whole=True, field=40)
    chance = random.Random(seed)
    names = dict(zip((f"r{n}" for n in range(6)), chance.sample("uvwxyz", 6), strict=True))
    dx, dy = chance.uniform(-1e4, 1e5), chance.uniform(-1e4, 1e5)
    shuffled = chance.sample(rows, len(rows))
    moved = [(p, names[r], c, *([xy[0] + dx, xy[1] + dy] if xy else [])) for p, r, c, *xy in shuffled]
    original, changed = analyze(table(rows)), analyze(table(moved))
    assert analyze(table(shuffled)) == original
    assert changed.input_digest != original.input_digest
    for phase in "12":
        before, after = original.phases[phase], changed.phases[phase]
        assert {names[rater]: own for rater, own in before.raters.items()} == after.raters
        assert [step.consensus_count for step in before.sweep] == [step.consensus_count for step in after.sweep]
        assert before.f1.ci == pytest.approx(after.f1.ci)
    assert original.comparisons[0].figures == changed.comparisons[0].figures


@needs_real_data
def test_the_ten_raters_give_the_independently_computed_values():
    phases = analyze(read_marks(DATA / "ten_raters" / "marks.csv", 0.25)).phases
    expected = {
        "unaided": ((0.6326, 0.0437, 0.6069, 0.7010, 0.5996), (567, 457), (0.794433, 0.794905, 0.813598, 0.974848)),
        "assisted": ((0.9193, 0.0329, 0.9164, 0.9260, 0.9159), (758, 733), (0.976024, 0.976029, 0.978145, 0.997550)),
    }
    assert list(phases) == list(expected)
    for name, (scores, counts, iccs) in expected.items():
        phase, six = phases[name], phases[name].sweep[4]
        found = (phase.f1.mean, phase.f1.sd, phase.precision.mean, phase.recall.mean, six.f1.mean)
        assert found == pytest.approx(scores, abs=1e-4)
        assert (phase.consensus_count, six.consensus_count) == counts
        assert [phase.icc[form].value for form in ("1,1", "2,1", "3,1", "2,k")] == pytest.approx(iccs, abs=1e-6)
    assert phases["unaided"].icc["2,1"].ci == pytest.approx((0.6759, 0.8958), abs=1e-4)
    assert phases["unaided"].mean_over_cases.f1.mean == pytest.approx(0.41, abs=0.005)
