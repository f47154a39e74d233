from collections import Counter, defaultdict
from itertools import combinations
from math import dist

import numpy as np
import pytest

from mitostudy.demo.raters import HE_AND_PHH3, HE_ONLY, PHH3_ONLY, simulate_marks
from mitostudy.demo.tissue import MPP, Kind, generate

RATERS = range(13)
WIDTH, HEIGHT = 1600, 1200


@pytest.fixture(scope="module")
def cells():
    return generate(WIDTH, HEIGHT, seed=0, figures_per_mm2=300).cells


def target(mark, cells):
    """The planted cell within 7.5 µm of a mark; a stray mark stands for itself."""
    return next((cell for cell in cells if dist((cell.x, cell.y), (mark.x, mark.y)) * MPP <= 7.5), mark)


def mean_pairwise_f1(cells, with_phh3):
    found = [
        {target(mark, cells) for mark in simulate_marks(cells, rater, with_phh3=with_phh3) if mark.label != PHH3_ONLY}
        for rater in RATERS
    ]
    return np.mean([2 * len(a & b) / (len(a) + len(b)) for a, b in combinations(found, 2)])


def test_a_raters_marks_depend_on_the_arguments_alone(cells):
    first, again, other = (simulate_marks(cells, rater, with_phh3=False) for rater in (1, 1, 2))
    assert first == again != other


def test_raters_agree_moderately_on_he_and_better_with_phh3(cells):
    alone, assisted = mean_pairwise_f1(cells, False), mean_pairwise_f1(cells, True)
    assert 0.4 < alone < 0.65
    assert alone + 0.12 < assisted < 0.92


def test_he_alone_has_one_label(cells):
    assert {mark.label for rater in RATERS for mark in simulate_marks(cells, rater, with_phh3=False)} == {0}


def test_labels_with_phh3_follow_what_the_stains_show(cells):
    labels = defaultdict(Counter)
    for rater in RATERS:
        for mark in simulate_marks(cells, rater, with_phh3=True):
            labels[getattr(target(mark, cells), "kind", None)][mark.label] += 1
    assert {kind: counts.most_common(1)[0][0] for kind, counts in labels.items()} == {
        Kind.BOTH: HE_AND_PHH3,
        Kind.HE_ONLY: HE_ONLY,
        Kind.PHH3_ONLY: PHH3_ONLY,
        Kind.LOOKALIKE: HE_ONLY,
        None: HE_ONLY,
    }


def test_a_rater_who_marks_much_in_one_case_does_so_in_another(cells):
    halves = cells[::2], cells[1::2]
    counts = [[len(simulate_marks(half, rater, with_phh3=False)) for rater in range(40)] for half in halves]
    assert np.corrcoef(counts)[0, 1] > 0.4


@pytest.mark.parametrize("with_phh3", [False, True])
def test_marks_lie_inside_the_image(cells, with_phh3):
    marks = [mark for rater in RATERS for mark in simulate_marks(cells, rater, with_phh3=with_phh3)]
    assert all(0 <= mark.x < WIDTH and 0 <= mark.y < HEIGHT for mark in marks)


def test_a_case_without_cells_of_interest_gets_no_marks():
    assert simulate_marks((), 0, with_phh3=True) == []
