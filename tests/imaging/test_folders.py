import stat
import zipfile

import pytest
import tifffile
from PIL import Image

from imaging.synthetic import noise, save
from mitostudy.imaging import limits
from mitostudy.imaging.errors import DamagedSlide, SlideError, SlideTooLarge, UnsupportedSlide
from mitostudy.imaging.folders import check_neighbours, extract_zip, find_slide, find_slides, inside
from mitostudy.imaging.slide import open_slide

RGB = noise(64, 64)
VMS = "[Virtual Microscope Specimen]\nNoLayers=1\nNoJpegColumns=1\nNoJpegRows=1\nImageFile={}\nMapFile=map.jpg\n"


def mirax(folder, part="Data0000.dat"):
    (folder / "slide").mkdir(parents=True)
    (folder / "slide" / "Slidedat.ini").write_text(f"\ufeff[DATAFILE]\r\nFILE_COUNT = 1\r\nFILE_0 = {part}\r\n")
    Image.fromarray(RGB).save(folder / "slide.mrxs", "JPEG")
    return folder / "slide.mrxs"


def dicom(path, series, size):
    path.write_bytes(bytes(128) + b"DICM\x20\x00\x0e\x00UI\x04\x00" + series + bytes(size))


def zip_of(path, members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in members:
            archive.writestr(name, data)
    return path


def test_a_folder_lists_each_slide_once_and_nothing_else(tmp_path):
    root = tmp_path / "root"
    index = mirax(root / "a")
    Image.fromarray(RGB).save(root / "a" / "slide" / "Data0000.dat", "JPEG")
    (root / "b.vms").write_text(VMS.format("b.jpg"))
    Image.fromarray(RGB).save(root / "b.jpg")
    (root / "c").mkdir()
    for name, series, size in (("low", b"1.22", 10), ("high", b"1.22", 99), ("other", b"1.33", 5)):
        dicom(root / "c" / name, series, size)
    (root / "notes.txt").write_text("notes")
    save(root / "._hidden.tif", RGB)
    (root / "c" / "out.tif").symlink_to(save(tmp_path / "outside.tif", RGB))
    (root / "c" / "loop").symlink_to(root)
    assert find_slides(root) == [root / "b.vms", index, root / "c" / "high", root / "c" / "other"]
    with pytest.raises(SlideError, match="4 slides"):
        find_slide(root)


def test_half_an_mrxs_is_never_taken_for_a_slide(tmp_path):
    preview = mirax(tmp_path / "a").rename(tmp_path / "slide.mrxs")
    with pytest.raises(DamagedSlide, match="only a preview"):
        open_slide(preview)
    with pytest.raises(DamagedSlide, match=r"together with the \.mrxs"):
        open_slide(tmp_path / "a")


@pytest.mark.parametrize("part", ["../../other.jpg", "/other.jpg", "..\\other.jpg", "link.jpg", ".."])
@pytest.mark.parametrize("format", ["mrxs", "vms"])
def test_a_part_may_not_lie_outside_the_slides_folder(tmp_path, format, part):
    Image.fromarray(RGB).save(tmp_path / "other.jpg")
    index = mirax(tmp_path / "a", part)
    if part == "link.jpg":
        (tmp_path / "a" / "slide" / part).symlink_to(tmp_path / "other.jpg")
    if format == "vms":
        (tmp_path / "a" / "slide" / "Slidedat.ini").unlink()
        index = tmp_path / "a" / "slide" / "slide.vms"
        index.write_text(VMS.format(part))
    with pytest.raises(SlideError, match="outside its own folder"):
        open_slide(index)


def test_neither_a_data_folder_nor_a_neighbour_may_be_a_link_that_leads_out(tmp_path):
    real = mirax(tmp_path / "a")
    (tmp_path / "b").mkdir()
    (tmp_path / "b" / "slide.mrxs").write_bytes(real.read_bytes())
    (tmp_path / "b" / "slide").symlink_to(tmp_path / "a" / "slide")
    with pytest.raises(SlideError, match="outside"):
        open_slide(tmp_path / "b" / "slide.mrxs")
    (tmp_path / "b" / "level.dcm").symlink_to(real)
    with pytest.raises(SlideError, match="outside"):
        check_neighbours(tmp_path / "b" / "slide.dcm")
    assert inside(tmp_path, "a/../a/slide.mrxs").samefile(real)


def test_an_ome_tiff_never_shows_pixels_from_another_file(tmp_path):
    save(tmp_path / "other.ome.tif", 255 - RGB, ome=True)
    (tmp_path / "a").mkdir()
    path = save(tmp_path / "a" / "slide.ome.tif", RGB, ome=True)
    elsewhere = '<TiffData IFD="0" PlaneCount="1"><UUID FileName="../other.ome.tif">urn:uuid:1</UUID></TiffData>'
    description = tifffile.tiffcomment(path).replace('<TiffData IFD="0" PlaneCount="1"/>', elsewhere)
    assert elsewhere in description
    tifffile.tiffcomment(path, description)
    with open_slide(path) as slide:
        assert (slide.read(slide.info.whole) == RGB).all()


def test_a_zip_unpacks_with_either_kind_of_slash(tmp_path):
    extract_zip(zip_of(tmp_path / "a.zip", [("a/", ""), ("a/one", "1"), ("a\\b\\two", "2")]), tmp_path / "out")
    assert [(tmp_path / "out" / name).read_text() for name in ("a/one", "a/b/two")] == ["1", "2"]


def link_member():
    member = zipfile.ZipInfo("link")
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


@pytest.mark.parametrize(
    "name", ["../up", "a/../../up", "..\\up", "/up", link_member(), "fine/below", "./fine", "n" * 300]
)
def test_a_zip_with_a_bad_name_leaves_nothing_behind(tmp_path, name):
    archive = zip_of(tmp_path / "a.zip", [("fine", "1"), (name, "2")])
    with pytest.raises(SlideError, match="The zip holds"):
        extract_zip(archive, tmp_path / "out")
    assert list(tmp_path.iterdir()) == [archive]


def test_a_zip_past_a_limit_is_refused(tmp_path, monkeypatch):
    small = zip_of(tmp_path / "small.zip", [("a", "1" * 100), ("b", "2")])
    with pytest.raises(SlideTooLarge, match="unpacks to"):
        extract_zip(small, tmp_path / "out", max_bytes=100)
    with pytest.raises(SlideTooLarge, match="times its size"):
        extract_zip(zip_of(tmp_path / "zeros.zip", [("a", bytes(70_000_000))]), tmp_path / "out")
    with pytest.raises(UnsupportedSlide, match="compression"):
        extract_zip(zip_of(tmp_path / "bzip.zip", [("a", "1")], zipfile.ZIP_BZIP2), tmp_path / "out")
    monkeypatch.setattr(limits, "MAX_ZIP_FILES", 1)
    with pytest.raises(SlideTooLarge, match="more than 1 files"):
        extract_zip(small, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("damage", [lambda data: data[:-30], lambda data: data.replace(b"22222", b"33333")])
def test_a_damaged_zip_leaves_nothing_behind(tmp_path, damage):
    archive = zip_of(tmp_path / "a.zip", [("a", "11111"), ("b", "22222")], zipfile.ZIP_STORED)
    archive.write_bytes(damage(archive.read_bytes()))
    with pytest.raises(DamagedSlide):
        extract_zip(archive, tmp_path / "out")
    assert list(tmp_path.iterdir()) == [archive]
