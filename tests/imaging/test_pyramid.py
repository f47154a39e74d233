import io
import os
import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image, JpegImagePlugin

from imaging.synthetic import GLASS, difference, noise, tissue
from mitostudy.errors import InputError
from mitostudy.imaging.absence import HATCH_GROUND, HATCH_STRIPE
from mitostudy.imaging.errors import DamagedSlide, SlideTooLarge
from mitostudy.imaging.pyramid import cut_he, cut_phh3
from mitostudy.imaging.region import Region
from mitostudy.imaging.tiles import Pyramid
from mitostudy.imaging.transform import Field, Transform


@pytest.fixture
def path(tmp_path):
    (tmp_path / "cases").mkdir()
    return tmp_path / "cases" / "case.tiles"


def hatching(pixels):
    """Where pixels are green, as neither a stain nor glass is."""
    red, green, blue = cv2.split(cv2.blur(pixels.astype(np.float32), (3, 3)))
    return (green > red + 7) & (green > blue + 3)


@pytest.mark.parametrize(("width", "height", "levels"), [(1, 1, 1), (512, 512, 1), (513, 3, 2), (4099, 1027, 5)])
def test_levels_halve_rounding_up_until_one_tile_holds_them(slide_of, path, width, height, levels):
    cut_he(slide_of(noise(width, height), photometric="rgb"), Region(0, 0, width, height), path)
    pyramid = Pyramid(path)
    assert (pyramid.width, pyramid.height, pyramid.levels) == (width, height, levels)
    for level in range(levels):
        tiles = list(Region(0, 0, width, height).reduced(2**level).pieces(512))
        for tile in tiles:
            jpeg = pyramid.tile(level, tile.x // 512, tile.y // 512)
            assert Image.open(io.BytesIO(jpeg)).size == (tile.width, tile.height)
        assert pyramid.tile(level, tiles[-1].x // 512 + 1, 0) is None
        assert pyramid.tile(level, 0, tiles[-1].y // 512 + 1) is None
    assert [pyramid.tile(*place) for place in ((levels, 0, 0), (-1, 0, 0), (0, -1, 0), (0, 0, -1))] == [None] * 4


def test_every_level_shows_the_frame(slide_of, path):
    pixels = noise(2500, 1300)
    cut_he(slide_of(pixels), Region(101, 53, 2304, 1200), path)
    for level in range(4):
        expected = cv2.resize(pixels[53:1253, 101:2405], None, fx=2**-level, fy=2**-level, interpolation=cv2.INTER_AREA)
        shown = Pyramid(path).read(Region(0, 0, 2304 >> level, 1200 >> level), level)
        assert difference(shown, expected) < (2, 3, 5, 9)[level]


def test_tiles_have_full_colour_resolution_and_no_metadata(slide_of, path):
    slide = slide_of(noise(64, 64), description="Patient 7")
    cut_he(slide, slide.info.whole, path)
    tile = Image.open(io.BytesIO(Pyramid(path).tile(0, 0, 0)))
    assert JpegImagePlugin.get_sampling(tile) == 0
    assert [marker for marker, _ in tile.applist] == ["APP0"]
    assert b"Patient" not in path.read_bytes()


def test_a_crop_is_centred_on_its_point_and_white_beyond_the_image(slide_of, path):
    pixels = noise(1100, 600)
    cut_he(slide_of(pixels), Region(0, 0, 1100, 600), path)
    pyramid = Pyramid(path)
    assert difference(pyramid.crop(512.2, 511.8, 64), pixels[480:544, 480:544]) < 2
    assert difference(pyramid.crop(512, 512, 32, level=1), cv2.resize(pixels[480:544, 480:544], (32, 32))) < 3
    assert (pyramid.crop(1100, 0, 64)[:32] == 255).all()
    assert Image.open(io.BytesIO(pyramid.crop_jpeg(5, 5, 48))).size == (48, 48)


def test_a_cancelled_cut_leaves_the_old_pyramid_and_nothing_else(slide_of, path):
    slide = slide_of(noise(2100, 600))
    shares = []
    cut_he(slide, slide.info.whole, path, progress=shares.append)
    assert shares == sorted(shares)
    assert shares[-1] == 1
    before = path.read_bytes()

    def cancel(share):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cut_he(slide, Region(5, 5, 2000, 500), path, progress=cancel)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_frame_that_is_too_large_or_off_the_slide_is_refused(slide_of, path):
    slide = slide_of(noise(64, 64))
    with pytest.raises(SlideTooLarge):
        cut_he(slide, Region(0, 0, 200_000, 200_000), path)
    with pytest.raises(InputError, match="outside"):
        cut_he(slide, Region(64, 0, 10, 10), path)


@pytest.mark.parametrize("kept", [0, 10, 20, -1])
def test_a_truncated_pyramid_is_refused(slide_of, path, kept):
    cut_he(slide_of(noise(64, 64)), Region(0, 0, 64, 64), path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(DamagedSlide):
        Pyramid(path)


def test_a_dropped_pyramid_closes_its_file(slide_of, path):
    cut_he(slide_of(noise(64, 64)), Region(0, 0, 64, 64), path)
    descriptor = Pyramid(path)._descriptor
    with pytest.raises(OSError, match="Bad file descriptor"):
        os.fstat(descriptor)


def test_what_the_web_process_imports_loads_no_slide_decoder():
    modules = ", ".join(f"mitostudy.imaging.{name}" for name in ("tiles", "transform", "quality", "folders", "limits"))
    program = f"import sys, {modules}; print(sorted({{'cv2', 'openslide', 'tifffile', 'scipy'}} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


@pytest.mark.parametrize("scale", [0.5, 1, 2])
def test_each_phh3_pixel_comes_from_where_the_transform_says(slide_of, path, scale):
    phh3 = noise(int(1400 * scale), int(1400 * scale))
    field = Field(0, 0, 200, np.random.default_rng(0).uniform(-15, 15, (5, 6, 2)))
    transform = Transform(np.array([[0.1, 0.99, 30], [0.99, -0.1, 120]]) * scale, field)
    frame = Region(20, 30, 1100, 600)
    cut_phh3(slide_of(noise(1200, 700)), slide_of(phh3), transform, frame, path, mpp=0.25)
    sources = transform.map(np.stack(np.meshgrid(np.arange(20, 1120), np.arange(30, 630)), axis=-1) + 0.5)
    shown = Pyramid(path).read(Region(0, 0, 1100, 600))
    misses = {
        shift: difference(shown, cv2.remap(phh3, (sources - 0.5 + shift).astype(np.float32), None, cv2.INTER_LINEAR))
        for shift in (-0.25, 0, 0.25)
    }
    assert min(misses, key=misses.get) == 0
    assert misses[0] < 3


def test_where_the_scan_does_not_reach_is_striped_at_every_zoom(slide_of, path):
    section = tissue()
    cut_phh3(
        slide_of(section.he),
        slide_of(section.phh3[:, :600]),
        Transform.identity(),
        Region(0, 0, 900, 700),
        path,
        mpp=0.25,
    )
    for level in (0, 1):
        pixels = Pyramid(path).read(Region(0, 0, 900 >> level, 700 >> level), level)
        beyond = pixels[:, 610 >> level :]
        assert hatching(beyond).mean() > 0.98
        assert np.ptp(beyond[..., 0]) > 0.8 * (HATCH_GROUND[0] - HATCH_STRIPE[0])
        assert not hatching(pixels[:, : 590 >> level]).any()


def test_lost_tissue_is_striped_but_not_glass_and_not_a_cell_that_remains(slide_of, path):
    he, phh3 = np.tile(tissue().he, (1, 2, 1)), np.tile(tissue().phh3, (1, 2, 1))
    he[:, :300] = phh3[:, :300] = phh3[:, 700:1400] = GLASS
    cv2.circle(phh3, (1200, 350), 8, (200, 175, 150), -1)
    cut_phh3(slide_of(he), slide_of(phh3), Transform.identity(), Region(0, 0, 1800, 700), path, mpp=0.25)
    shown = Pyramid(path).read(Region(0, 0, 1800, 700))
    assert hatching(shown[:, 750:1100]).mean() > 0.95
    assert not hatching(shown[:, :690]).any()
    assert difference(shown[335:365, 1185:1215], phh3[335:365, 1185:1215]) < 2
