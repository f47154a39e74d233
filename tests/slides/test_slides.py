import subprocess
import sys

import pytest
from sqlalchemy import select

from mitostudy.core.database import transaction
from mitostudy.slides.tables import Slide
from slides.helpers import (
    add_case,
    add_slide,
    he,
    listed,
    on_both_databases,
    phh3,
    settled,
    speck,
    states,
    stored_files,
    upload,
    zipped,
)
from support.clients import Client, make_person


def test_copies_of_a_scan_share_a_fingerprint_whatever_their_name_or_wrapping(organiser):
    other = Client(make_person("other@example.org", organiser=True))
    add_slide(organiser, "a.tif", speck(1))
    add_slide(other, "b.zip", zipped({"renamed.png": speck(1, mpp=None)}))
    add_slide(other, "a.tif", speck(2))
    with transaction() as db:
        first, copy, different = db.scalars(select(Slide.fingerprint).order_by(Slide.id))
    assert first == copy != different


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"Not an image", "not an image"),
        (speck(1)[:9000], "cut short"),
        (zipped({"a.txt": "a"}), "no slide"),
    ],
    ids=["empty", "text", "truncated", "zip of no slide"],
)
def test_a_bad_file_fails_with_its_reason_and_the_other_cases_carry_on(organiser, data, reason):
    bad, good = (
        add_slide(organiser, "bad.svs", data, opened=False),
        add_slide(organiser, "good.tif", speck(2), opened=False),
    )
    add_case(organiser, bad, name="Bad H&E", prepared=False)
    add_case(organiser, good, bad, name="Bad PHH3", prepared=False)
    add_case(organiser, good, name="Good", prepared=False)
    cases = listed(organiser, "cases")
    assert [states(case) for case in cases] == [("failed", "none"), ("ready", "failed"), ("ready", "none")]
    assert cases[0]["he_error"].startswith("bad.svs: ")
    assert reason in cases[1]["phh3_error"]
    assert reason in organiser.html("/slides")
    assert reason in organiser.html(f"/slides/{bad['id']}")


def test_a_zip_of_several_slides_gives_each_its_own_row_and_file(organiser, site):
    add_slide(organiser, "scans.zip", zipped({"HE/1.tif": speck(1), "PHH3/1.tif": speck(2), "notes.txt": "Notes"}))
    first, second = listed(organiser, "slides")
    assert [(slide["name"], slide["state"]) for slide in (first, second)] == [
        ("scans/HE/1.tif", "ready"),
        ("scans/PHH3/1.tif", "ready"),
    ]
    organiser.ok("DELETE", f"/api/v1/slides/{first['id']}")
    assert [path.parent.name for path in stored_files(site) if path.suffix in (".tif", ".zip")] == ["PHH3"]
    organiser.ok("DELETE", f"/api/v1/slides/{second['id']}")
    assert stored_files(site) == []


def test_a_case_never_takes_one_of_several_slides_by_chance(organiser):
    archive = add_slide(organiser, "scans.zip", zipped({"1.tif": speck(1), "2.tif": speck(2)}), opened=False)
    assert "There are 2 slides" in add_case(organiser, archive)["he_error"]


def test_loose_files_keep_their_own_names(organiser):
    organiser.ok("POST", "/api/v1/slides", {"uploads": [upload(organiser, f"{n}.tif", speck(n)) for n in (1, 2)]})
    assert [slide["name"] for slide in listed(organiser, "slides")] == ["1.tif", "2.tif"]


@on_both_databases
def test_a_missing_or_implausible_resolution_is_asked_for_and_never_guessed(organiser):
    slides = [add_slide(organiser, "none.tif", he(None)), add_slide(organiser, "72dpi.tif", phh3(352.8))]
    case = add_case(organiser, *slides, aligned=True)
    assert states(case) == ("needs_mpp", "preparing")
    assert "none.tif does not say its" in organiser.html("/cases")
    ids = [slide["id"] for slide in slides]
    for wrong in (0, -1, 1000):
        assert organiser.refused("POST", "/api/v1/slides/resolution", {"ids": ids, "mpp": wrong})["field"] == "mpp"
    organiser.ok("POST", "/api/v1/slides/resolution", {"ids": ids, "mpp": 0.25})
    case = settled(organiser, "cases", case)
    assert (states(case), case["mpp_x"]) == (("ready", "ready"), 0.25)


def test_a_corrected_resolution_reaches_the_cases_and_their_margins(organiser, site):
    slide = add_slide(organiser, "a.tif", he())
    case = add_case(organiser, slide, region={"x": 10, "y": 20, "width": 100, "height": 80})
    organiser.ok("POST", "/api/v1/slides/resolution", {"ids": [slide["id"]], "mpp": 0.5})
    after = settled(organiser, "cases", case)
    assert (case["margin"], after["margin"], after["width"], after["mpp_y"]) == (200, 100, 100, 0.5)
    assert len(list((site / "pyramids").rglob("he-*"))) == 1


def test_opening_can_be_cancelled_and_tried_again(organiser):
    slide = add_slide(organiser, "a.tif", speck(1), opened=False)
    case = add_case(organiser, slide, prepared=False)
    organiser.ok("POST", f"/api/v1/slides/{slide['id']}/cancel")
    assert settled(organiser, "cases", case)["he_error"] == "a.tif: You cancelled this."
    organiser.ok("POST", f"/api/v1/slides/{slide['id']}/retry")
    assert settled(organiser, "cases", case)["he_state"] == "ready"
    for action in ("cancel", "retry"):
        assert organiser.refused("POST", f"/api/v1/slides/{slide['id']}/{action}")["status"] == 409


@on_both_databases
def test_slides_are_deleted_all_or_none_and_only_when_unused(organiser, site):
    unused, used = add_slide(organiser, "unused.tif", speck(1)), add_slide(organiser, "used.tif", speck(2))
    case, before = add_case(organiser, used), stored_files(site)
    ids = {"ids": [unused["id"], used["id"]]}
    assert "used.tif is used by the case “A case”" in organiser.refused("POST", "/api/v1/slides/delete", ids)["message"]
    assert (len(listed(organiser, "slides")), stored_files(site)) == (2, before)
    organiser.ok("DELETE", f"/api/v1/cases/{case['id']}")
    organiser.ok("POST", "/api/v1/slides/delete", ids)
    assert (listed(organiser, "slides"), stored_files(site)) == ([], [])


def test_the_web_server_loads_no_decoder():
    code = "import sys, mitostudy.slides.routes; sys.exit(bool({'cv2', 'openslide', 'scipy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
