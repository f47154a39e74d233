import json

import numpy as np
import pytest

from imaging.synthetic import GLASS, errors, moved, noise, tissue
from mitostudy.errors import InputError
from mitostudy.imaging.quality import Quality
from mitostudy.imaging.region import Region
from mitostudy.imaging.registration import check, pipeline, register, search
from mitostudy.imaging.registration.fit import MAX_ANISOTROPY, MAX_STRETCH, fit
from mitostudy.imaging.slide import open_slide
from mitostudy.imaging.transform import Transform
from support.realdata import DATA, needs_real_data

REAL = DATA / "registration"


def shift(x):
    return Transform(np.array([[1, 0, x], [0, 1, 0]], float))


def state_at(quality, x, y):
    grid = quality.map
    return grid.states[int((y - grid.y) // grid.cell_height)][int((x - grid.x) // grid.cell_width)]


@pytest.mark.parametrize(("angle", "scale", "mirrored"), [(2, 1, False), (187, 0.5, False), (305, 1.6, True)])
def test_any_turn_mirror_and_resolution_is_found_with_the_local_movement(slide_of, angle, scale, mirrored):
    phh3, pairs = moved(tissue().phh3, angle=angle, scale=scale, mirrored=mirrored, wave=8)
    shares = []
    result = register(slide_of(tissue().he), slide_of(phh3), he_mpp=0.25, progress=shares.append)
    assert result.quality.ok, result.quality.reason
    assert result.quality.median_um < 0.25
    assert (errors(result.transform, pairs) / scale < (0.5, 1.5)).all()
    assert result.transform.mirrored == mirrored
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_the_search_through_all_turns_finds_a_field_without_keypoints(slide_of, monkeypatch):
    monkeypatch.setattr(search, "KEYPOINT_SIDES", ())
    phh3, pairs = moved(tissue().phh3, angle=131, mirrored=True)
    result = register(slide_of(tissue().he[150:550, 250:700]), slide_of(phh3), he_mpp=0.25, phh3_mpp=0.25)
    pairs[:, :2] -= (250, 150)
    assert result.quality.ok, result.quality.reason
    assert errors(result.transform, pairs[((pairs[:, :2] > 0) & (pairs[:, :2] < 400)).all(axis=1)])[1] < 1


def test_one_region_is_registered_and_judged_alone(slide_of):
    phh3, pairs = moved(tissue().phh3, angle=180, wave=8)
    phh3[:, :250] = tissue(2).phh3[:, :250]
    region = Region(60, 100, 500, 450)
    result = register(slide_of(tissue().he), slide_of(phh3), region, he_mpp=0.25)
    assert result.quality.ok, result.quality.reason
    assert (result.quality.map.x, result.quality.map.y) == (60, 100)
    assert errors(result.transform, pairs[((pairs[:, :2] > 100) & (pairs[:, :2] < 550)).all(axis=1)])[1] < 1


def test_unrelated_images_never_pass(slide_of):
    result = register(slide_of(tissue().he), slide_of(tissue(5).phh3), he_mpp=0.25)
    assert not result.quality.ok
    assert "No match" in result.quality.reason
    assert result.quality.median_um is None


def test_landmarks_cannot_make_unrelated_images_pass_and_are_kept(slide_of):
    landmarks = np.array([[100, 100, 120, 90], [800, 150, 825, 140], [400, 600, 420, 595], [750, 620, 770, 612]])
    result = register(slide_of(tissue().he), slide_of(tissue(5).phh3), he_mpp=0.25, landmarks=landmarks)
    assert not result.quality.ok
    assert errors(result.transform, landmarks)[1] < 1


@pytest.mark.parametrize("pixels", [np.full((300, 300, 3), 240, np.uint8), noise(20, 20), noise(300, 1)])
def test_blank_or_tiny_images_fail_with_a_reason(slide_of, pixels):
    quality = register(slide_of(pixels), slide_of(pixels)).quality
    assert not quality.ok
    assert "too little tissue" in quality.reason


@pytest.mark.parametrize("count", [2, 3, 6])
def test_rough_landmarks_are_refined_without_a_search(slide_of, monkeypatch, count):
    monkeypatch.delattr(pipeline, "proposals")
    phh3, pairs = moved(tissue().phh3, angle=70, mirrored=True, wave=6)
    rng = np.random.default_rng(count)
    landmarks = pairs[np.linspace(3, len(pairs) - 5, count).astype(int)] + rng.uniform(-4, 4, (count, 4))
    result = register(slide_of(tissue().he), slide_of(phh3), he_mpp=0.25, landmarks=landmarks)
    assert result.quality.ok, result.quality.reason
    assert errors(result.transform, pairs)[1] < 1.5


@pytest.mark.parametrize(
    ("landmarks", "words"),
    [
        ([], "at least two"),
        ([[1, 1, 1, 1]], "at least two"),
        ([[1, 2, 3], [4, 5, 6]], "needs an x and a y"),
        ([[10, 10, 10, 10], [12, 12, 200, 200]], "too close together in the H&E"),
        ([[10, 10, 10, 10], [200, 200, 900, 200]], "Landmark 2 lies outside the PHH3"),
        ([[10, 10, 10, 10], [200, float("nan"), 200, 200]], "Landmark 2 lies outside the H&E"),
        ([[10, 10, 10, 10], [290, 10, 290, 290], [290, 290, 290, 10], [10, 290, 10, 290]], "contradict"),
    ],
)
def test_landmarks_that_cannot_serve_are_refused(slide_of, landmarks, words):
    slide = slide_of(noise(300, 300))
    with pytest.raises(InputError, match=words):
        register(slide, slide, landmarks=landmarks)


@pytest.mark.parametrize(("offset", "ok"), [(0, True), (6, True), (16, False)])
def test_the_check_measures_a_known_offset_in_micrometres(slide_of, offset, ok):
    quality = check(slide_of(tissue().he), slide_of(tissue().phh3), shift(offset), he_mpp=0.25)
    assert quality.ok == ok
    assert quality.median_um == pytest.approx(offset * 0.25, abs=0.1)
    assert state_at(quality, 450, 350) == ("good" if ok else "off")
    assert Quality.from_data(json.loads(json.dumps(quality.to_data(), allow_nan=False))) == quality


def test_without_a_resolution_the_quality_is_in_pixels_alone(slide_of):
    quality = check(slide_of(tissue().he), slide_of(tissue().phh3), shift(3))
    assert quality.median_um is None
    assert quality.median_px == pytest.approx(3, abs=0.4)


def test_a_resolution_too_low_to_show_cells_never_passes(slide_of):
    assert "single cells" in check(slide_of(tissue().he), slide_of(tissue().phh3), shift(0), he_mpp=4).reason


def test_the_map_shows_where_it_is_poor_and_one_large_patch_holds_the_pair_back(slide_of):
    he, phh3 = tissue().he.copy(), tissue().phh3.copy()
    phh3[:240, :280] = tissue(5).phh3[:240, :280]
    phh3[500:, :200] = he[500:, 700:] = GLASS
    quality = check(slide_of(he), slide_of(phh3), shift(0), he_mpp=0.25)
    assert "one patch" in quality.reason
    places = [(100, 100), (60, 640), (840, 640), (500, 300)]
    assert [state_at(quality, *place) for place in places] == ["unmatched", "absent", "blank", "good"]


def test_a_scan_that_misses_most_of_the_tissue_does_not_pass(slide_of):
    quality = check(slide_of(tissue().he), slide_of(tissue().phh3[:, :300]), shift(0), he_mpp=0.25)
    assert "shows only" in quality.reason
    assert quality.covered == pytest.approx(1 / 3, abs=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_no_points_can_make_the_fit_fold_or_overstretch(seed):
    rng = np.random.default_rng(seed)
    he_points = rng.uniform(0, 1000, (600, 2))
    torn = he_points * (1, 1.5) + np.where(he_points[:, :1] > 500, -200, 0) + rng.normal(0, 30 * seed, (600, 2))
    window = Region(0, 0, 1000, 1000)
    transform = fit(
        he_points,
        torn,
        np.ones(600),
        prior=shift(0),
        window=window,
        spacing=50,
        tolerance=50,
        max_anisotropy=MAX_ANISOTROPY,
    )
    assert np.linalg.cond(transform.matrix[:, :2]) <= MAX_ANISOTROPY
    points, steps = rng.uniform(0, 1000, (5000, 2)), rng.normal(0, 1, (5000, 2))
    change = np.linalg.norm(transform.field.at(points + steps) - transform.field.at(points), axis=1)
    assert (change <= MAX_STRETCH * np.linalg.norm(steps, axis=1)).all()


@needs_real_data
@pytest.mark.parametrize("name", ["shifted", "mirrored"])
def test_the_real_restained_pairs_meet_the_target(name):
    with open_slide(REAL / name / "he.png") as he, open_slide(REAL / name / "phh3.png") as phh3:
        result = register(he, phh3, he_mpp=0.25)
    assert result.quality.ok, result.quality.reason
    assert (
        errors(result.transform, np.loadtxt(REAL / name / "points.csv", delimiter=",", skiprows=1)) <= (1.5, 4)
    ).all()


@needs_real_data
def test_the_real_aligned_pair_passes_as_it_is():
    with open_slide(REAL / "aligned" / "he.png") as he, open_slide(REAL / "aligned" / "phh3.png") as phh3:
        assert check(he, phh3, Transform.identity(), he_mpp=0.25).ok


@needs_real_data
def test_real_serial_sections_are_laid_together_and_say_what_they_are():
    stems = [REAL / "serial_sections" / f"Izd2-29-041-w35_{stain}" for stain in ("HE", "proSPC")]
    with open_slide(f"{stems[0]}.jpg") as he, open_slide(f"{stems[1]}.jpg") as other:
        result = register(he, other)
    assert not result.quality.ok
    assert "serial sections" in result.quality.reason
    pairs = np.hstack([np.loadtxt(f"{stem}.csv", delimiter=",", skiprows=1)[:, 1:] for stem in stems])
    assert errors(result.transform, pairs)[0] < 10


@needs_real_data
def test_one_real_slide_from_two_scanners_registers():
    slides = DATA / "slides"
    with open_slide(slides / "A_BB_563479_1.svs") as first, open_slide(slides / "N1_BB_563479_1.ndpi") as second:
        assert register(first, second).quality.ok
