"""Each real file gives what its folder's README says."""

import shutil

import pytest

from mitostudy.imaging.errors import DamagedSlide, SlideError, UnsupportedSlide
from mitostudy.imaging.folders import extract_zip, find_slides
from mitostudy.imaging.pyramid import cut_he
from mitostudy.imaging.region import Region
from mitostudy.imaging.slide import open_slide
from mitostudy.imaging.tiles import Pyramid
from support.realdata import DATA, needs_real_data

pytestmark = needs_real_data
SLIDES = DATA / "slides"
NDPI = "test3-DAPI-2-(387).ndpi"


@pytest.mark.parametrize(
    ("name", "format", "size", "mpp", "kind", "has_profile"),
    [
        ("CMU-1-Small-Region.svs", "Aperio SVS", (2220, 2967), 0.499, "colour", False),
        ("tcga-cr-7395-01a-01-ts1.svs", "Aperio SVS", (4443, 3567), None, "colour", True),
        ("A_BB_563479_1.svs", "TIFF", (4960, 5120), None, "colour", False),
        ("N1_BB_563479_1.ndpi", "TIFF", (4800, 5120), None, "colour", False),
        (NDPI, "Hamamatsu NDPI", (3968, 4864), 0.228, "fluorescence", False),
        ("kather1.tif", "TIFF", (224, 224), None, "colour", False),
        ("sm_image.dcm", "DICOM", (50, 50), 0.499, "colour", True),
        ("boxes.tiff", "TIFF", (300, 250), None, "colour", True),
    ],
)
def test_a_real_slide_is_described_and_cut_under_any_name(tmp_path, name, format, size, mpp, kind, has_profile):
    for path in (SLIDES / name, shutil.copyfile(SLIDES / name, tmp_path / "upload")):
        with open_slide(path) as slide:
            info = slide.info
            cut_he(slide, Region(0, 0, 600, 600), tmp_path / "case")
        assert (info.format, (info.width, info.height), info.kind) == (format, size, kind)
        assert info.mpp == pytest.approx(mpp, abs=0.001)
        assert bool(info.colour_profile) == has_profile
        assert Pyramid(tmp_path / "case").read(Region(0, 0, 600, 600)).std() > 0


def test_an_mrxs_with_parts_missing_reads_at_low_power_but_cannot_be_cut(tmp_path):
    with open_slide(SLIDES / "mrxs-partial") as slide:
        bounds = slide.info.bounds
        assert (bounds.x, bounds.y, slide.info.mpp) == (9153, 102664, pytest.approx(0.3225))
        with pytest.raises(DamagedSlide, match=r"lacks Data0005\.dat, Data0006\.dat\. Add"):
            cut_he(slide, bounds, tmp_path / "case")
        with pytest.raises(DamagedSlide, match="Data0005"):
            slide.verify()
        assert slide.thumbnail(300).std() > 10
    assert not list(tmp_path.iterdir())


def test_an_mrxs_opens_from_a_zip_and_in_capitals(tmp_path):
    shutil.make_archive(tmp_path / "slide", "zip", SLIDES, "mrxs-partial")
    extract_zip(tmp_path / "slide.zip", tmp_path / "files")
    (index,) = find_slides(tmp_path / "files")
    index.rename(index.with_suffix(".MRXS"))
    with open_slide(tmp_path / "files") as slide:
        assert slide.info.width == 72448
        assert slide.thumbnail(100).std() > 10


def test_the_real_files_that_cannot_be_used_say_why():
    with pytest.raises(UnsupportedSlide, match=r"fluorescence.*3 channels"):
        open_slide(SLIDES / "multi-channel-z-series.ome.tif")
    with pytest.raises(UnsupportedSlide, match="compression"):
        open_slide(SLIDES / "unopenable.tiff")
    with open_slide(SLIDES / "unreadable.svs") as slide, pytest.raises(DamagedSlide, match="cannot be read"):
        slide.read(slide.info.whole)


@pytest.mark.parametrize("kept", [0.1, 0.5])
@pytest.mark.parametrize("name", ["CMU-1-Small-Region.svs", "A_BB_563479_1.svs", NDPI, "sm_image.dcm", "kather1.tif"])
def test_a_real_slide_that_is_cut_short_is_refused(tmp_path, name, kept):
    data = (SLIDES / name).read_bytes()
    (tmp_path / name).write_bytes(data[: int(len(data) * kept)])
    with pytest.raises(SlideError, match=r"cut short|damaged") as refusal, open_slide(tmp_path / name) as slide:
        slide.verify()
    assert str(tmp_path) not in refusal.value.message
