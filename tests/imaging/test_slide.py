import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from imaging.synthetic import difference, noise, save
from mitostudy.imaging.errors import DamagedSlide, SlideError, SlideTooLarge, UnsupportedSlide
from mitostudy.imaging.limits import is_plausible_mpp
from mitostudy.imaging.region import Region
from mitostudy.imaging.slide import open_slide
from mitostudy.imaging.sources import samples
from mitostudy.imaging.sources.base import levels_of

RGB = noise(300, 200)
GREY = RGB[..., 0].copy()
GREY_AS_RGB = np.dstack([GREY] * 3)
APERIO = {"description": "Aperio Image Library\nsynthetic|MPP = 0.5", "metadata": None}

WRITERS = {
    "png": lambda path: Image.fromarray(RGB).save(path, "PNG"),
    "png 16-bit": lambda path: path.write_bytes(imagecodecs.png_encode(RGB.astype(np.uint16) * 257)),
    "png 12 of 16 bits": lambda path: path.write_bytes(imagecodecs.png_encode(RGB.astype(np.uint16) * 16)),
    "jpeg": lambda path: Image.fromarray(RGB).save(path, "JPEG", quality=98, subsampling=0),
    "jpeg progressive": lambda path: Image.fromarray(RGB).save(
        path, "JPEG", quality=98, subsampling=0, progressive=True
    ),
    "raw": lambda path: save(path, RGB),
    "raw big-endian 16-bit": lambda path: save(path, RGB.astype(np.uint16) * 257, byteorder=">"),
    "raw planar": lambda path: save(path, RGB.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"),
    "strips": lambda path: save(path, RGB, compression="lzw", predictor=True, rowsperstrip=7),
    "strips jpeg": lambda path: save(path, RGB, compression="jpeg", subsampling=(1, 1), rowsperstrip=48),
    "strips 12 of 16 bits": lambda path: save(path, RGB.astype(np.uint16) * 16, compression="zlib"),
    "tiles": lambda path: save(path, RGB, tile=(64, 48), compression="zlib", bigtiff=True),
    "tiles planar": lambda path: save(path, RGB.transpose(2, 0, 1), photometric="rgb", planarconfig=2, tile=(64, 64)),
    "ome": lambda path: save(path, RGB, ome=True, tile=(64, 64)),
    "aperio": lambda path: save(path, RGB, tile=(64, 64), compression="zlib", **APERIO),
}


def read_all(path):
    with open_slide(path) as slide:
        return slide.read(slide.info.whole)


def info_of(path):
    with open_slide(path) as slide:
        return slide.info


@pytest.mark.parametrize("name", ["slide", "slide.ndpi", "slide.png"])
@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_gives_the_same_pixels_whatever_its_name(tmp_path, kind, name):
    WRITERS[kind](tmp_path / "written")
    with open_slide((tmp_path / "written").rename(tmp_path / name)) as slide:
        slide.verify()
        assert (slide.info.width, slide.info.height) == (300, 200)
        assert difference(slide.read(Region(71, 33, 229, 167)), RGB[33:, 71:]) <= (2 if "jpeg" in kind else 0.7)


@pytest.mark.parametrize("kept", [0, 0.0001, 0.01, 0.5, 0.98])
@pytest.mark.parametrize("kind", WRITERS)
def test_a_truncated_file_is_refused_without_its_path(tmp_path, kind, kept):
    path = tmp_path / "slide"
    WRITERS[kind](path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    if kind == "ome" and kept > 0.9:
        path.write_bytes(path.read_bytes()[:-2000])  # into the pixels, which come before the metadata
    with pytest.raises(SlideError) as refusal:
        open_slide(path)
    assert str(tmp_path) not in refusal.value.message


@pytest.mark.parametrize("kind", ["png", "strips", "tiles", "aperio"])
def test_corrupt_pixels_fail_on_reading(tmp_path, kind):
    path = tmp_path / "slide"
    WRITERS[kind](path)
    data = bytearray(path.read_bytes())
    data[len(data) // 3 : len(data) // 2] = b"\xff" * (len(data) // 2 - len(data) // 3)
    path.write_bytes(data)
    with pytest.raises(DamagedSlide, match="damaged"):
        read_all(path)


@pytest.mark.parametrize(("tag", "value"), [("ImageWidth", 0), ("SamplesPerPixel", 1), ("SamplesPerPixel", 0)])
def test_a_tiff_whose_header_contradicts_itself_is_damaged(tmp_path, tag, value):
    with tifffile.TiffFile(save(tmp_path / "a.tif", RGB, metadata=None), mode="r+") as tiff:
        tiff.pages.first.tags[tag].overwrite(value)
    with pytest.raises(DamagedSlide):
        open_slide(tmp_path / "a.tif")


def test_a_scanner_slide_still_reads_elsewhere_after_an_error(tmp_path):
    path = tmp_path / "slide.svs"
    WRITERS["aperio"](path)
    with tifffile.TiffFile(path) as tiff, path.open("r+b") as file:
        file.seek(tiff.pages.first.dataoffsets[-1])
        file.write(b"\xff" * 20)
    with open_slide(path) as slide:
        with pytest.raises(DamagedSlide):
            slide.read(slide.info.whole)
        assert np.array_equal(slide.read(Region(0, 0, 64, 64)), RGB[:64, :64])


@pytest.mark.parametrize(
    "write",
    [
        lambda path: Image.fromarray(GREY).save(path, "PNG"),
        lambda path: Image.fromarray(GREY).convert("LA").save(path, "PNG"),
        lambda path: Image.fromarray(GREY).save(path, "JPEG", quality=99),
        lambda path: Image.fromarray(GREY.astype(np.uint16) * 257).save(path, "PNG"),
        lambda path: save(path, GREY.astype(np.uint16) * 257),
        lambda path: save(path, 255 - GREY, photometric="miniswhite"),
    ],
)
def test_grey_images_read_as_grey_and_say_so(tmp_path, write):
    write(tmp_path / "grey")
    assert difference(read_all(tmp_path / "grey"), GREY_AS_RGB) < 0.5
    assert info_of(tmp_path / "grey").kind == "grey"


@pytest.mark.parametrize(("format", "mode"), [("PNG", "P"), ("PNG", "1"), ("TIFF", "P")])
def test_palette_and_one_bit_images_read_in_their_colours(tmp_path, format, mode):
    image = Image.fromarray(RGB).convert(mode)
    image.save(tmp_path / "image", format)
    assert np.array_equal(read_all(tmp_path / "image"), image.convert("RGB"))


@pytest.mark.parametrize("kind", ["png", "unassalpha", "assocalpha"])
def test_transparency_becomes_background(tmp_path, kind):
    rgba = np.array([[[200, 100, 0, 255], [200, 100, 0, 128], [0, 0, 0, 0]]], np.uint8)
    if kind == "assocalpha":
        rgba[0, 1, :3] = 100, 50, 0
    if kind == "png":
        Image.fromarray(rgba).save(tmp_path / "image", "PNG")
    else:
        save(tmp_path / "image", rgba, photometric="rgb", extrasamples=[kind])
    assert difference(read_all(tmp_path / "image"), np.array([[[200, 100, 0], [227, 177, 127], [255, 255, 255]]])) < 0.5


def test_tiles_that_a_sparse_tiff_lacks_are_background_and_not_covered(tmp_path):
    tiles = iter([RGB[:64, :64], None])
    with open_slide(save(tmp_path / "a.tif", tiles, shape=(64, 128, 3), dtype="uint8", tile=(64, 64))) as slide:
        pixels = slide.read_with_coverage(slide.info.whole)
    assert np.array_equal(pixels[:, :64, :3], RGB[:64, :64])
    assert (pixels[:, 64:] == (255, 255, 255, 0)).all()


@pytest.mark.parametrize("format", ["PNG", "JPEG", "TIFF"])
def test_a_colour_profile_is_turned_into_srgb(tmp_path, format):
    primaries = [0.64, 0.33, 1, 0.3, 0.6, 1, 0.15, 0.06, 1]
    linear = imagecodecs.cms_profile("rgb", whitepoint=[0.3127, 0.329, 1], primaries=primaries, gamma=1.0)
    Image.new("RGB", (16, 16), (128, 128, 128)).save(tmp_path / "image", format, icc_profile=linear)
    assert np.abs(read_all(tmp_path / "image").astype(int) - 188).max() <= 1


@pytest.mark.parametrize(
    ("pixels", "options", "words"),
    [
        (np.stack([GREY] * 3), {"ome": True, "photometric": "minisblack", "metadata": {"axes": "CYX"}}, "fluorescence"),
        (np.stack([RGB] * 2), {"ome": True, "tile": (64, 64), "metadata": {"axes": "ZYXS"}}, "2 focal planes"),
        (np.stack([RGB] * 2), {"metadata": None}, "2 pages"),
        (RGB, {"photometric": "minisblack", "planarconfig": "contig"}, "3 channels"),
        (RGB.astype(np.float32), {"photometric": "rgb"}, "floating-point"),
        (GREY.astype(np.int16), {}, "signed"),
        (GREY > 99, {}, "1-bit"),
        (np.dstack([RGB, GREY]), {"photometric": "separated"}, "CMYK"),
    ],
)
def test_what_is_not_one_picture_is_refused_by_name(tmp_path, pixels, options, words):
    with pytest.raises(UnsupportedSlide, match=words):
        open_slide(save(tmp_path / "a.tif", pixels, **options))


def test_the_scan_is_chosen_over_its_label_but_not_over_another_scan(tmp_path):
    for name, other in (("label.tif", RGB[:50, :50]), ("two.tif", RGB[:190])):
        with tifffile.TiffWriter(tmp_path / name) as tiff:
            tiff.write(other)
            tiff.write(RGB)
    assert np.array_equal(read_all(tmp_path / "label.tif"), RGB)
    with pytest.raises(UnsupportedSlide, match="2 images"):
        open_slide(tmp_path / "two.tif")


def test_other_files_are_refused_plainly(tmp_path):
    (tmp_path / "notes.svs").write_text("not an image")
    with pytest.raises(UnsupportedSlide, match="not an image"):
        open_slide(tmp_path / "notes.svs")
    with pytest.raises(SlideError, match="no such file"):
        open_slide(tmp_path / "absent.svs")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, (None, None)),
        ({"resolution": (72, 72), "resolutionunit": "inch"}, (None, None)),
        ({"resolution": (40_000, 10), "resolutionunit": "centimeter"}, (None, None)),
        ({"resolution": (40_000, 20_000), "resolutionunit": "centimeter"}, (0.25, 0.5)),
        ({"resolution": (101_600, 101_600), "resolutionunit": "inch"}, (0.25, 0.25)),
        ({"resolution": (4, 4), "imagej": True, "metadata": {"unit": "micron"}}, (0.25, 0.25)),
        (
            {"ome": True, "metadata": {"PhysicalSizeX": 0.25, "PhysicalSizeY": 500, "PhysicalSizeYUnit": "nm"}},
            (0.25, 0.5),
        ),
        ({"tile": (64, 64), **APERIO}, (0.5, 0.5)),
        (APERIO, (0.5, 0.5)),
    ],
)
def test_resolution_is_read_or_unknown_and_never_guessed(tmp_path, options, expected):
    info = info_of(save(tmp_path / "a.tif", RGB, **options))
    assert (info.mpp_x, info.mpp_y) == pytest.approx(expected)
    assert bool(info.warnings) == (expected[0] is None)


def test_the_resolutions_that_files_hold_by_default_are_implausible():
    assert not any(map(is_plausible_mpp, [None, 0, -0.25, 352.8, 1000, 10.6, float("nan"), float("inf")]))
    assert all(map(is_plausible_mpp, [0.1, 0.25, 0.5, 4]))


def test_a_png_past_the_limit_is_refused_from_its_header(tmp_path):
    data = bytearray(imagecodecs.png_encode(RGB))
    data[16:24] = struct.pack(">II", 30_000, 30_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(SlideTooLarge, match="400 MB"):
        open_slide(tmp_path / "a.png")


@pytest.mark.parametrize("side", [30_000, 2_000_000])
def test_a_tiff_past_the_limits_is_refused_from_its_header(tmp_path, side):
    path = save(tmp_path / "a.tif", RGB, compression="zlib", rowsperstrip=200, metadata=None)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            tiff.pages.first.tags[tag].overwrite(side, dtype="I")
    with pytest.raises(SlideTooLarge, match="limit"):
        open_slide(path)


@pytest.mark.parametrize("downsample", [0.5, 1, 2, 2.7, 4, 5.5, 16])
@pytest.mark.parametrize("options", [{}, APERIO])
def test_any_downsample_keeps_a_spot_in_its_place(tmp_path, downsample, options):
    y, x = np.indices((1203, 2503)) + 0.5
    spot = 255 - 250 * np.exp(-((x - 2101.3) ** 2 + (y - 700.8) ** 2) / 1200)
    pixels = np.dstack([spot.round().astype(np.uint8)] * 3)
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(pixels, tile=(256, 256), **{"metadata": None} | options)
        reduced = cv2.resize(pixels[:1200, :2500], (625, 300), interpolation=cv2.INTER_AREA)
        tiff.write(reduced, tile=(256, 256), metadata=None)
    with open_slide(tmp_path / "a.tif") as slide:
        assert slide.info.downsamples == (1, 4)
        read = slide.read(Region(37, 501, 2400, 400), downsample)
    assert read.shape == (np.ceil(400 / downsample), np.ceil(2400 / downsample), 3)
    moments = cv2.moments(255 - read[..., 0])
    centre = (np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5) * downsample + (37, 501)
    assert centre == pytest.approx((2101.3, 700.8), abs=0.6)


def test_a_rounded_level_has_its_whole_downsample():
    sizes = [(72_448, 152_080), (24_149, 50_693), (141, 297), (28_979, 60_832)]
    assert [level.downsample for level in levels_of(sizes)] == pytest.approx([1, 3, 512, 2.5], rel=1e-5)


def test_beyond_the_slide_is_background_at_any_downsample(slide_of):
    slide = slide_of(RGB)
    pixels = slide.read(Region(-10, 190, 30, 30))
    assert np.array_equal(pixels[:10, 10:], RGB[190:, :20])
    assert (pixels[10:] == 255).all()
    assert (pixels[:, :10] == 255).all()
    assert slide.read(slide.info.whole, 1e7).shape == (1, 1, 3)


@pytest.mark.parametrize("kind", ["png", "strips"])
def test_a_large_untiled_image_reads_the_same_from_disk_and_from_threads(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(samples, "IN_MEMORY_BYTES", 0)
    WRITERS[kind](tmp_path / "slide")
    with open_slide(tmp_path / "slide") as slide, ThreadPoolExecutor(4) as pool:
        pieces = list(slide.info.whole.pieces(64))
        for piece, pixels in zip(pieces, pool.map(slide.read, pieces), strict=True):
            assert np.array_equal(pixels, RGB[piece.within(slide.info.whole)])


def test_a_jpeg_is_whole_whatever_follows_its_end_and_a_thumbnail_does_not_end_it(tmp_path):
    path = tmp_path / "photo.jpg"
    Image.fromarray(RGB).save(path, comment=b"a thumbnail: \xff\xda \xff\xd9")
    whole = path.read_bytes()
    path.write_bytes(whole + b"a camera's own data: \xff\xda")
    with open_slide(path) as slide:
        assert slide.read(slide.info.whole).shape == RGB.shape
    path.write_bytes(whole[:-500])
    with pytest.raises(DamagedSlide, match="cut short"):
        open_slide(path)
