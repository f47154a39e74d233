import numpy as np
import pytest

from mitostudy.detection.cases import Detections
from mitostudy.detection.scoring import find_hits, precision_recall
from mitostudy.errors import InputError

FAR = (900, 900)


def case(detections, reference, mpp=(1.0, 1.0)):
    rows = np.array(detections, float).reshape(-1, 3)
    return Detections(rows[:, :2], rows[:, 2]), np.array(reference, float).reshape(-1, 2), mpp


# Hit, miss, miss, hit, hit, and a fourth figure that is never found.
WORKED = case(
    [(0, 0, 0.9), (*FAR, 0.8), (800, 0, 0.7), (100, 0, 0.6), (200, 0, 0.5)], [(0, 0), (100, 0), (200, 0), (300, 0)]
)


def test_ap_is_the_area_under_the_interpolated_curve():
    curve = precision_recall([WORKED])
    assert [(point.precision, point.recall) for point in curve.points] == [(1, 0.25), (0.5, 0.5), (0.6, 0.75)]
    assert curve.ap == pytest.approx((1 + 0.6 + 0.6) / 4)


def test_cases_are_ranked_together_and_match_only_their_own_figures():
    negative, positive = case([(0, 0, 0.9)], []), case([(0, 0, 0.8)], [(0, 0)])
    assert precision_recall([negative, positive]).ap == 0.5


def test_a_figure_is_found_once_and_by_the_surer_detection():
    assert find_hits(case([(1, 0, 0.5), (6, 0, 0.9)], [(0, 0)])).tolist() == [False, True]


def test_a_detection_takes_the_nearest_free_figure():
    assert find_hits(case([(6, 0, 0.9), (14, 0, 0.8)], [(0, 0), (10, 0)])).tolist() == [True, False]
    assert find_hits(case([(6, 0, 0.9), (7, 0, 0.8)], [(0, 0), (10, 0)])).tolist() == [True, True]


@pytest.mark.parametrize(("x", "y", "hit"), [(30, 0, True), (30.1, 0, False), (0, 15, True), (0, 15.1, False)])
def test_the_radius_is_in_micrometres_on_each_axis(x, y, hit):
    assert find_hits(case([(x, y, 0.9)], [(0, 0)], (0.25, 0.5))).tolist() == [hit]


def test_the_order_of_equal_scores_does_not_matter():
    rows = [(0, 0, 0.7), (*FAR, 0.7)]
    assert precision_recall([case(rows, [(0, 0)])]).ap == precision_recall([case(rows[::-1], [(0, 0)])]).ap == 0.5


def test_ap_is_undefined_without_figures_and_zero_without_detections():
    assert precision_recall([case([(0, 0, 0.9)], [])]).ap is None
    assert precision_recall([]).ap is None
    assert precision_recall([case([], [(0, 0)])]).ap == 0


def test_the_threshold_gives_the_best_f1():
    curve = precision_recall([WORKED])
    assert curve.best.f1 == pytest.approx(2 / 3)
    assert len(WORKED[0].at_least(curve.threshold)) == 5


def test_a_threshold_can_be_chosen_by_recall():
    curve = precision_recall([WORKED])
    assert curve.at_recall(0.4).threshold == pytest.approx(0.55)
    with pytest.raises(InputError, match="75% at most"):
        curve.at_recall(0.9)
