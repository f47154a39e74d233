from collections import Counter
from itertools import combinations
from math import dist

import cv2
import numpy as np
import pytest

from mitostudy.demo.tissue import LOOKS, MPP, Kind, generate
from mitostudy.errors import InputError


@pytest.fixture(scope="module", params=LOOKS)
def tissue(request):
    return generate(1200, 900, seed=5, figures_per_mm2=350, look=request.param)


def around(image, cell, reach=14):
    return image[int(cell.y) - reach : int(cell.y) + reach, int(cell.x) - reach : int(cell.x) + reach]


def brown(phh3):
    return phh3[..., 0] > 1.35 * phh3[..., 2] + 8


@pytest.mark.parametrize(("width", "height"), [(64, 64), (333, 71), (65, 1001)])
def test_both_stains_have_the_size_asked_for(width, height):
    for seed in range(8):
        tissue = generate(width, height, seed)
        assert tissue.he.shape == tissue.phh3.shape == (height, width, 3)
        assert tissue.he.dtype == tissue.phh3.dtype == np.uint8


def test_the_seed_decides_every_pixel_and_cell():
    first, again, other = (generate(400, 300, seed, figures_per_mm2=400, look="carcinoma") for seed in (1, 1, 2))
    assert np.array_equal(first.he, again.he)
    assert np.array_equal(first.phh3, again.phh3)
    assert first.cells == again.cells != other.cells
    assert not np.array_equal(first.he, other.he)


def test_successive_seeds_take_every_look():
    assert {generate(64, 64, seed).look for seed in range(len(LOOKS))} == set(LOOKS)


def test_he_is_pink_and_purple_and_phh3_is_pale_blue(tissue):
    red, green, blue = tissue.he.mean(axis=(0, 1))
    assert green + 25 < min(red, blue)
    red, green, blue = tissue.phh3.mean(axis=(0, 1))
    assert 130 < red < blue - 10


def test_a_cell_is_brown_exactly_when_its_kind_says_so(tissue):
    assert {cell.kind for cell in tissue.cells} == set(Kind)
    for cell in tissue.cells:
        assert (brown(around(tissue.phh3, cell)).sum() > 20) == (cell.kind in (Kind.BOTH, Kind.PHH3_ONLY)), cell


def test_nothing_is_brown_away_from_the_planted_cells(tissue):
    stained = brown(tissue.phh3)
    for cell in tissue.cells:
        around(stained, cell, 32)[:] = False
    assert not stained.any()


def test_clear_figures_are_darker_in_he_than_cells_that_only_phh3_reveals(tissue):
    def darkness(cells):
        return np.median([np.quantile(around(tissue.he, cell)[..., 0], 0.1) for cell in cells])

    clear = [cell for cell in tissue.cells if cell.visibility > 0.6]
    hidden = [cell for cell in tissue.cells if cell.kind is Kind.PHH3_ONLY]
    assert darkness(clear) < darkness(hidden) - 10


def test_the_density_counts_the_figures_that_show_in_he(tissue):
    kinds = Counter(cell.kind for cell in tissue.cells)
    assert kinds[Kind.BOTH] + kinds[Kind.HE_ONLY] == pytest.approx(350 * 1200 * 900 * (MPP / 1000) ** 2, abs=2)
    assert generate(400, 300, 0, figures_per_mm2=0).cells == ()


def test_no_mark_can_match_two_planted_cells_however_crowded():
    cells = generate(600, 400, 0, figures_per_mm2=100_000).cells
    assert min(dist((a.x, a.y), (b.x, b.y)) for a, b in combinations(cells, 2)) * MPP > 2 * 7.5
    assert all(0 < cell.x < 600 and 0 < cell.y < 400 for cell in cells)


def test_a_patch_of_he_matches_the_phh3_at_its_own_place_alone(tissue):
    scores = cv2.matchTemplate(tissue.phh3[..., 0], tissue.he[400:560, 500:660, 0], cv2.TM_CCOEFF_NORMED)
    assert np.unravel_index(scores.argmax(), scores.shape) == (400, 500)
    best = scores.max()
    scores[370:430, 470:530] = 0
    assert scores.max() < 0.6 * best


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"look": "melanoma"}, "carcinoma"), ({"width": 10}, "64 px"), ({"figures_per_mm2": -1}, "negative")],
)
def test_bad_arguments_are_refused_with_their_cause(arguments, cause):
    with pytest.raises(InputError, match=cause):
        generate(**{"width": 100, "height": 100, "seed": 0} | arguments)
