import json

import numpy as np
import pytest

from agreement.plain import synthetic, table
from mitostudy.agreement import Analysis, Settings, StudyContext, analyze, clusters, consensus
from mitostudy.agreement.results import FigureChanges
from mitostudy.errors import InputError
from mitostudy.exchange.marks import CaseInfo, LabelSet


def clicks(phase, raters, case, *xs, label=None):
    return [(phase, rater, case, *point) for rater in raters for point in [(), *((x, 0, label) for x in xs)]]


def counted(phase, **by_case):
    """Raters a, b, c … with so many marks in each case."""
    return [
        row
        for case, counts in by_case.items()
        for rater, count in zip("abcdef", counts, strict=False)
        if count is not None
        for row in clicks(phase, rater, case, *range(0, 100 * count, 100))
    ]


def test_an_empty_read_is_a_zero_and_a_missing_read_is_not():
    analysis = analyze(table(counted("1", x=(2, 2, 2, 0), y=(1, 1, 1, None))))
    phase = analysis.phases["1"]
    assert (phase.raters["d"].cases, phase.raters["d"].recall, phase.raters["d"].precision) == (1, 0, None)
    assert (phase.precision.n, phase.precision.mean, phase.recall.n, phase.recall.mean) == (3, 1, 4, 0.75)
    assert (phase.missing_reads, phase.cases["y"].counts) == ({"d": ["y"]}, {"a": 1, "b": 1, "c": 1})
    assert "count as missing and not as zero: d (y)" in analysis.notes[0]


def test_a_rater_who_dropped_out_leaves_the_icc_and_is_named():
    phase = analyze(table(counted("1", x=(1, 2, 9), y=(4, 4), z=(8, 7), w=(3,)))).phases["1"]
    basis = phase.icc_basis
    assert (basis.raters, basis.raters_left_out, basis.cases_left_out) == (["a", "b"], ["c"], ["w"])
    assert phase.icc == analyze(table(counted("1", x=(1, 2), y=(4, 4), z=(8, 7)))).phases["1"].icc


def test_an_explicit_k_leaves_out_and_lists_cases_with_too_few_raters():
    phase = analyze(table(counted("1", x=(1, 1, 1, 1), y=(5, 5))), Settings(min_raters=3)).phases["1"]
    assert (phase.f1.mean, phase.n_cases, phase.cases_left_out, phase.consensus_count) == (1, 1, ["y"], 1)


def test_k_above_the_raters_is_not_defined():
    phase = analyze(table(counted("1", x=(1, 1, 1))), Settings(min_raters=6)).phases["1"]
    assert (phase.f1.mean, phase.f1.n, phase.consensus_count) == (None, 0, None)
    assert "k = 6 takes 7 raters" in phase.f1.reason


def test_one_rater_has_no_scores_but_is_their_own_consensus():
    phase = analyze(table(counted("1", x=(2,), y=(3,)))).phases["1"]
    assert (phase.f1.mean, phase.f1.reason, phase.consensus_count) == (None, "no case was finished by two raters", 5)


def test_two_raters_are_scored_against_each_other_and_need_both_for_a_figure():
    phase = analyze(table(counted("1", x=(1, 3), y=(1, 1)))).phases["1"]
    assert (phase.raters["a"].precision, phase.raters["a"].recall, phase.consensus_count) == (1, 0.5, 2)
    assert phase.f1.ci is None and "fewer than k" in phase.f1.reason


def test_nothing_against_nothing_is_not_defined():
    phase = analyze(table(counted("1", x=(0, 0, 0), y=(0, 0, 0)))).phases["1"]
    assert (phase.f1.mean, phase.consensus_count, phase.icc["2,1"].value) == (None, 0, None)
    assert phase.f1.reason == "there are neither marks nor figures"


def test_phh3_only_does_not_count_unless_chosen_and_its_read_stays():
    marks = table(clicks("2", "abc", "x", 0, label="H&E only") + clicks("2", "abcd", "x", 50, label="PHH3 only"))
    analysis = analyze(marks)
    assert analysis.phases["2"].cases["x"].counts == {"a": 1, "b": 1, "c": 1, "d": 0}
    assert (analysis.labels_not_counted, analysis.phases["2"].n_marks_not_counted) == (["PHH3 only"], 4)
    assert consensus(marks, "2", Settings(labels=("PHH3 only",))).points["x"].tolist() == [[50, 0]]


def test_phases_are_compared_on_the_reads_that_both_have():
    rows = synthetic(1, cases=4)
    gappy = [row for row in rows if row[:2] != ("2", "r0") and row[:3] != ("1", "r1", "c0")]
    shared = [row for row in rows if row[1] != "r0" and row[1:3] != ("r1", "c0")]
    comparison = analyze(table(gappy)).comparisons[0]
    assert comparison == analyze(table(shared)).comparisons[0]
    assert comparison.n_reads == 19
    assert comparison.change.f1.mean == pytest.approx(comparison.after.f1.mean - comparison.before.f1.mean)


def test_every_two_phases_are_compared_and_an_unread_phase_is_no_error():
    analysis = analyze(table(synthetic(2), phases="123"))
    assert [(pair.earlier + pair.later, pair.n_reads) for pair in analysis.comparisons] == [
        ("12", 18),
        ("13", 0),
        ("23", 0),
    ]
    assert analysis.comparisons[1].change.f1.reason == "no read is in both phases"
    assert Analysis.from_json(json.loads(json.dumps(analysis.to_json(), allow_nan=False))) == analysis


def test_a_case_outside_the_reference_is_no_negative_but_an_empty_one_is():
    reference = LabelSet("truth", {"x": np.array([[0, 0], [900, 0]]), "y": np.zeros((0, 2))})
    scoring = analyze(table(counted("1", x=(1,), y=(3,), z=(9,))), references=[reference]).phases["1"].references[0]
    assert (scoring.precision.mean, scoring.recall.mean, scoring.cases_outside) == (0.25, 0.5, ["z"])


def test_counts_of_different_areas_are_compared_per_standard_area():
    areas = {"x": CaseInfo(1, 1, 2.37), "y": CaseInfo(1, 1, 4.74), "z": CaseInfo(1, 1, 1.185)}
    rows = counted("1", x=(3, 5, 4), y=(6, 6, 2), z=(2, 3, 4)) + counted("2", x=(4, 6, 5), y=(8, 8, 4), z=(2, 3, 4))
    analysis = analyze(table(rows, **areas), Settings(cutoff=4))
    phase = analysis.phases["1"]
    same = analyze(table(counted("1", x=(3, 5, 4), y=(3, 3, 1), z=(4, 6, 8)))).phases["1"]
    assert phase.icc["2,1"].value == pytest.approx(same.icc["2,1"].value)
    assert phase.icc_basis.unscaled == analyze(table(rows)).phases["1"].icc["2,1"]
    assert (phase.grading.split_cases, phase.grading.discordant_pairs, phase.grading.pairs) == (["x"], 2, 9)
    limits = analysis.comparisons[0].bland_altman
    assert (limits.bias, *limits.limits) == pytest.approx((2 / 3, 2 / 3 - 0.98, 2 / 3 + 0.98))


def test_a_standard_region_cut_in_whole_pixels_keeps_its_count_at_the_cut_off():
    areas = {"x": CaseInfo(0.25, 0.25, 7111 * 5333 / 16e6), "y": CaseInfo(0.5, 0.5, 3555 * 2666 / 4e6)}
    assert areas["x"].area_mm2 > 2.37 > areas["y"].area_mm2
    phase = analyze(table(counted("1", x=(7, 8), y=(7, 8)), **areas), Settings(cutoff=7)).phases["1"]
    assert (phase.grading.split_cases, phase.icc_basis.unscaled) == ([], None)
    assert analyze(table(counted("1", x=(7, 7), y=(7, 7)), **areas)).phases["1"].icc["2,1"].value is None


def test_results_by_case_column_experience_and_arm():
    rows = counted("1", x=(2, 2, 2, 2), y=(2, 2, 2, 0), z=(1, 1, 1, 1)) + counted("2", x=(2,) * 4, y=(2,) * 4)
    kinds = {
        case: {"tumour": kind, "number": case} for case, kind in zip("xyz", ("mast", "breast", "mast"), strict=True)
    }
    study = StudyContext(case_columns=kinds, experience={"d": "resident"}, arms=dict(zip("abcd", "AABB", strict=True)))
    analysis = analyze(table(rows), study=study)
    phase = analysis.phases["1"]
    assert [(g.value, g.n_cases, g.f1.mean) for g in phase.by_case_column] == [("breast", 1, 0.75), ("mast", 2, 1)]
    assert [(g.value, g.f1.n, g.recall.mean) for g in phase.by_experience] == [
        ("not given", 3, 1),
        ("resident", 1, 0.6),
    ]
    assert {arm: own.recall.mean for arm, own in analysis.comparisons[0].change_by_arm.items()} == {"A": 0, "B": 0.25}


def test_figures_gained_and_lost_and_what_became_of_own_marks():
    rows = clicks("1", "abcdef", "x", 0, 300) + clicks("1", "ab", "x", 100) + clicks("1", "a", "x", 500)
    rows += clicks("2", "abcdef", "x", 2, 102, 200, label="both") + clicks("2", "a", "x", 300, label="PHH3 only")
    marks = table(rows, x=CaseInfo(2, 2))
    comparison = analyze(marks).comparisons[0]
    assert comparison.figures == FigureChanges(1, 2, 1, 1, 1, 1)
    own = {(c.earlier_label, c.later_label): c.marks for c in comparison.own_marks if c.rater == "a"}
    assert own == {("", "both"): 2, ("", "PHH3 only"): 1, ("", None): 1, (None, "both"): 1}
    assert [(c.case_x, c.votes, c.disputed, c.gained, c.lost) for c in clusters(marks)] == [
        (1, (6, 6), False, False, False),
        (101.5, (2, 6), True, True, False),
        (200, (0, 6), False, True, False),
        (300, (6, 0), False, False, True),
        (500, (1, 0), False, False, False),
    ]


def test_a_stray_click_does_not_part_a_figure_from_itself_in_the_other_phase():
    rows = clicks("1", "abc", "x", 0) + clicks("1", "a", "x", 5) + clicks("2", "abc", "x", 5)
    assert [cluster.votes for cluster in clusters(table(rows))] == [(3, 3), (1, 0)]


def test_only_the_protocols_own_settings_are_primary():
    marks, study = table(counted("1", x=(1, 1))), StudyContext(primary=Settings(min_raters=1))
    assert analyze(marks, Settings(min_raters=1, cutoff=7), study).role == "primary"
    assert analyze(marks, Settings(radius_um=5, min_raters=1), study).role == "exploratory"
    assert analyze(marks).role is None


@pytest.mark.parametrize("wrong", [{"radius_um": 0}, {"radius_um": float("nan")}, {"min_raters": 0}, {"cutoff": -1}])
def test_impossible_settings_are_refused(wrong):
    with pytest.raises(InputError) as refusal:
        Settings(**wrong)
    assert refusal.value.field in wrong
