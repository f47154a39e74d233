from collections import Counter

import pytest

from mitostudy.exchange import formats
from mitostudy.exchange.geometry import Geometry, Plane
from support.realdata import DATA, needs_real_data

pytestmark = needs_real_data


def real(name, **answers):
    return formats.read(DATA / "formats" / name, answers=answers)


def test_midog(rows):
    table = real("MIDOGpp_subset.json")
    assert Counter(table.labels[label].counts for label in table.points.label) == {True: 15, False: 26}
    assert rows(table)[0] == ("001.tiff", "", "not mitotic figure", 4361, 371)
    assert [table.images[image].name for image in table.unlabelled] == ["151.tiff"]


def test_exact(rows):
    table = real("round1_participant_12.txt")
    assert (len(table), table.left_out["deleted marks"], table.raters) == (336, 2, ["Participant_12"])
    assert rows(table)[0][3:] == (6005, 4707)


def test_sliderunner(rows):
    table = real("MITOS2014.sqlite")
    assert (len(table), len(set(table.points.columns["spot"])), len(table.raters)) == (7807, 3633, 3)
    assert rows(table)[0][3:] == (1094, 1223)
    assert len(real("MITOS2014.sqlite", votes="agreed")) == 3633


def test_qupath(rows):
    assert len(real("xopat_qupath.all.json")) == 10
    points = real("xopat_qupath.all.json", shapes="skip").points
    assert points.xy.tolist() == [[31646.45, 50155.23], [35399.03, 48815.83]]
    named = real("qupath05.geojson")
    assert (named.points.columns["name"], [row[2] for row in rows(named)]) == (["UT", "I", "I"], [""] * 3)
    assert [row[2] for row in rows(real("legacy_colorRGB_cells.geojson"))] == ["Other"]


def test_asap_and_aperio(rows):
    assert len(real("CMU-1_detection.xml")) == 24
    (dot,) = rows(real("CMU-1_detection.xml", shapes="skip"))
    assert dot[3:] == pytest.approx((8690.93, 19907.07), abs=0.01)
    assert len(real("TCGA-EJ-5518-01Z-00-DX1.xml")) == 4


def test_ndpa(rows):
    ndpi = Geometry((0.5, 1.0), slide_size=(2000, 1000), glass_offset_nm=(100_000, -200_000))
    table = real("annotations_mixed.ndpa").with_geometry([ndpi]).to_plane(Plane.SLIDE)
    assert rows(table)[2][2:] == ("Review here", 900, 100)
