from dataclasses import replace

import numpy as np
import pytest

from detection.dots import MPP, paint, scattered
from mitostudy.detection import patches
from mitostudy.detection.cases import ArrayScan, Case
from mitostudy.detection.patches import HardPlaces, Place, Sampler
from mitostudy.detection.pixels import resample
from mitostudy.detection.settings import ARCHITECTURES, TrainingSettings
from mitostudy.imaging.region import Region

SETTINGS = TrainingSettings(mpp=MPP, patch_size=96, batch_size=8)
POINTS = scattered(600, 400, 0, spacing=200)


def draw(case, points, settings=SETTINGS, step=0):
    sampler = Sampler([case], {case.name: points}, ARCHITECTURES["di-fcos"], settings)
    return sampler.batch(step, sampler.choose_places(step, HardPlaces()))


def dot_centre(stain, xy):
    """The middle of what is dark near a point."""
    rows, columns = np.nonzero(stain.mean(axis=2) < 130)
    dark = np.column_stack([columns, rows]) + 0.5
    return dark[np.hypot(*(dark - xy).T) < 16].mean(axis=0)


@pytest.fixture
def plain_colours(monkeypatch):
    monkeypatch.setattr(patches, "vary_colour", lambda _, pixels: pixels)


@pytest.mark.parametrize(("mpp", "mosaic"), [((0.5, 0.5), 1), ((0.25, 0.4), 1), ((0.2, 0.2), 2)])
def test_labels_follow_the_pixels_and_the_phh3_is_off_by_a_few_pixels(plain_colours, mpp, mosaic):
    he, phh3 = map(ArrayScan, paint(700, 500, POINTS + np.array([60, 40])))
    batch = draw(Case("a", he, phh3, Region(60, 40, 600, 400), *mpp), POINTS, replace(SETTINGS, mosaic=mosaic))
    size = SETTINGS.patch_size // mosaic
    whole = [
        (pixels, xy)
        for pixels, figures in zip(batch.pixels, batch.figures, strict=True)
        for xy in figures
        if (abs(xy % size - size / 2) < size / 2 - 12).all()
    ]
    he_errors, phh3_errors = (
        [np.hypot(*(dot_centre(pixels[..., stain], xy) - xy)) for pixels, xy in whole]
        for stain in (slice(0, 3), slice(3, 6))
    )
    assert len(whole) >= len(batch.crops) / 4
    assert max(he_errors) < 0.5
    assert 1 < max(phh3_errors) < 4


@pytest.mark.parametrize("batch_size", [1, 3, 8])
def test_at_least_half_of_the_patches_have_a_figure(batch_size):
    case = Case.from_arrays("a", *paint(600, 400, []), mpp=MPP)
    batches = [draw(case, POINTS[:1], replace(SETTINGS, batch_size=batch_size), step) for step in range(5)]
    assert np.mean([len(figures) > 0 for batch in batches for figures in batch.figures]) >= 0.5


def test_colour_is_varied_for_each_stain_on_its_own():
    flat = np.full((600, 600, 3), (180, 100, 160), np.uint8)
    middles = draw(Case.from_arrays("a", flat, flat, mpp=MPP), np.array([[300, 300]])).pixels[:, 48, 48]
    assert len({tuple(colour) for colour in middles.reshape(-1, 3)}) == 2 * len(middles)


def test_training_never_sees_the_unmarked_context_around_a_case(plain_colours):
    pixels = np.zeros((200, 200, 3), np.uint8)
    pixels[60:140, 60:140] = 150
    case = Case("a", ArrayScan(pixels), ArrayScan(pixels), Region(60, 60, 80, 80), MPP, MPP)
    assert draw(case, np.array([[2, 2]])).pixels.min() == 150


def test_hard_places_are_drawn_by_how_sure_the_model_was_and_then_fade():
    hard = HardPlaces()
    hard.note(0, np.array([100.0, 50.0]), 0.9)
    hard.note(1, np.array([10.0, 10.0]), 0.001)
    assert hard.draw(np.random.default_rng(0), 1) == [Place(0, 96, 48)]
    assert HardPlaces(hard.rows()).rows() == [(0, 96, 48, 0.9 / 2), (1, 16, 16, 0.001)]


@pytest.mark.parametrize("scale", [0.5, 1, 1.3, 2, 3.1])
def test_resampling_keeps_positions(scale):
    ramps = np.dstack([*np.meshgrid(np.arange(256), np.arange(256)), np.zeros((256, 256))]).astype(np.uint8)
    pixels = resample(ArrayScan(ramps), np.array([[scale, 0, 21], [0, scale, 33]]), 60, 60)
    centres = (np.arange(60) + 0.5) * scale - 0.5
    assert np.mean(pixels[0, :, 0] - centres) == pytest.approx(21, abs=0.55)
    assert np.mean(pixels[:, 0, 1] - centres) == pytest.approx(33, abs=0.55)
