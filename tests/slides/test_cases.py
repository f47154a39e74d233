import numpy as np
import pytest

from mitostudy.core import clock
from mitostudy.core.database import transaction
from mitostudy.demo import tissue
from mitostudy.imaging import pyramid
from mitostudy.imaging.transform import Transform
from mitostudy.slides.tables import Case
from slides.helpers import (
    SIZE,
    add_case,
    add_slide,
    difference,
    he,
    listed,
    on_both_databases,
    phh3,
    settled,
    speck,
    states,
    stored_files,
    tiff,
    tile,
    turned,
)
from support.cases import make_cases, section
from support.studies import make_study

REGION = {"x": 220, "y": 150, "width": 200, "height": 150}
POINTS = np.array([[200, 150], [450, 170], [300, 350]], float)


@pytest.fixture
def pair(organiser):
    return add_slide(organiser, "he.tif", he()), add_slide(organiser, "phh3.tif", phh3())


def miss(client, case, matrix):
    """The furthest that the stored transform lies from the true one, in pixels."""
    transform = Transform.from_data(client.ok("GET", f"/api/v1/cases/{case['id']}/registration")["transform"])
    return np.abs(transform.map(POINTS) - Transform(matrix).map(POINTS)).max()


def freeze(case, *stains):
    with transaction() as db:
        for stain in stains:
            setattr(db.get_one(Case, case["id"]), f"{stain}_frozen_at", clock.now())


def test_a_region_is_cut_with_a_margin_and_both_stains_share_its_grid(organiser):
    moved, matrix = turned(section(*SIZE).phh3, 25, (12, -9))
    slides = add_slide(organiser, "he.tif", he()), add_slide(organiser, "phh3.tif", tiff(moved))
    case = add_case(organiser, *slides, region={"x": 200, "y": 100, "width": 300, "height": 300})
    assert (states(case), case["margin"], case["area_mm2"]) == (("ready", "ready"), 200, pytest.approx(0.005625))
    assert miss(organiser, case, matrix) < 1
    assert case["error_um"] < 0.5
    for stain in ("he", "phh3"):
        shown = tile(organiser, f"/cases/{case['id']}/tiles/{stain}/0/0_0.jpg")[200:500, 200:500]
        assert difference(shown, getattr(section(*SIZE), stain)[100:400, 200:500]) < 5


def test_a_whole_slide_waits_for_its_region_unless_it_is_asked_for_whole(organiser):
    slide = add_slide(organiser, "a.tif", he(mpp=8))
    waiting = add_case(organiser, slide)
    assert waiting["he_state"] == "needs_region"
    assert f"/cases/{waiting['id']}/region" in organiser.html("/cases")
    organiser.ok("PUT", f"/api/v1/cases/{waiting['id']}/region", {"region": REGION})
    placed = settled(organiser, "cases", waiting)
    assert (placed["he_state"], placed["slide_x"], placed["width"]) == ("ready", 220, 200)
    whole = add_case(organiser, slide, name="Whole", region="whole")
    assert (whole["he_state"], whole["width"], whole["margin"]) == ("ready", 640, 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"region": REGION | {"x": 441}}, "reaches outside"),
        ({"region": REGION | {"width": 5}}, "at least 32 pixels"),
        ({"name": "A case"}, "already"),
        ({"mpp": 0.5}, "has 0.25 µm/px"),
        ({"phh3_slide_id": 1}, "same image"),
        ({"phh3_slide_id": 99}, "no such slide"),
    ],
)
def test_a_batch_with_a_bad_case_makes_none(organiser, change, message):
    good = {"name": "A case", "he_slide_id": add_slide(organiser, "he.tif", he())["id"]}
    error = organiser.refused("POST", "/api/v1/cases/batch", {"cases": [good, good | {"name": "Other"} | change]})
    assert message in error["message"]
    assert error["field"].startswith("cases.1")
    assert listed(organiser, "cases") == []


def test_a_copy_of_the_he_is_no_phh3(organiser):
    slides = [add_slide(organiser, name, he(), opened=False) for name in ("he.tif", "copy.tif")]
    assert "same image as the H&E" in add_case(organiser, *slides)["phh3_error"]


def test_unrelated_images_are_held_until_they_are_accepted(organiser):
    unrelated = add_slide(organiser, "phh3.tif", tiff(tissue.generate(*SIZE, seed=7).phh3))
    case = add_case(organiser, add_slide(organiser, "he.tif", he()), unrelated)
    assert states(case) == ("ready", "held")
    assert case["phh3_error"] in organiser.html(f"/cases/{case['id']}")
    organiser.ok("POST", f"/api/v1/cases/{case['id']}/accept")
    assert settled(organiser, "cases", case)["phh3_state"] == "ready"
    assert "PHH3 accepted" in organiser.html("/cases")
    again = organiser.ok("PUT", f"/api/v1/cases/{case['id']}/phh3", {"phh3_slide_id": unrelated["id"]})
    assert (again["phh3_state"], again["accepted_at"]) == ("preparing", None)
    assert organiser.refused("POST", f"/api/v1/cases/{case['id']}/accept")["status"] == 409


def test_a_pair_wrongly_said_to_be_aligned_is_held_and_mended_by_landmarks(organiser):
    moved, matrix = turned(section(*SIZE).phh3, 170)
    slides = add_slide(organiser, "he.tif", he()), add_slide(organiser, "phh3.tif", tiff(moved))
    case = add_case(organiser, *slides, aligned=True)
    assert states(case) == ("ready", "held")
    url, clicked = f"/api/v1/cases/{case['id']}/landmarks", Transform(matrix).map(POINTS) + 3

    organiser.ok("PUT", url, {"pairs": np.hstack([POINTS, clicked + 5000]).tolist()})
    assert "Landmark 1 lies outside the PHH3" in settled(organiser, "cases", case)["phh3_error"]
    organiser.ok("PUT", url, {"pairs": np.hstack([POINTS, clicked]).tolist()})
    assert states(settled(organiser, "cases", case)) == ("ready", "ready")
    assert miss(organiser, case, matrix) < 1


def test_aligned_images_may_differ_in_resolution(organiser):
    coarse = add_slide(organiser, "phh3.tif", tiff(section(*SIZE).phh3[::2, ::2], mpp=None))
    case = add_case(organiser, add_slide(organiser, "he.tif", he()), coarse, aligned=True)
    assert states(case) == ("ready", "ready")
    assert miss(organiser, case, Transform.scaling(0.5, 0.5).matrix) == 0


@on_both_databases
def test_after_launch_the_he_is_fixed_and_the_phh3_can_change_until_a_rater_reaches_it(organiser, pair):
    case = add_case(organiser, pair[0])
    api, attach = f"/api/v1/cases/{case['id']}", {"phh3_slide_id": pair[1]["id"], "aligned": True}
    freeze(case, "he")
    for request in [
        ("PUT", f"{api}/region", {"region": REGION}),
        ("POST", "/api/v1/slides/resolution", {"ids": [pair[0]["id"]], "mpp": 0.5}),
        ("PUT", f"{api}/phh3", {"phh3_slide_id": None}),
        ("DELETE", api),
    ]:
        assert "launched" in organiser.refused(*request)["message"]
    assert organiser.ok("PUT", f"{api}/phh3", attach)["he_state"] == "ready"
    assert states(before := settled(organiser, "cases", case)) == ("ready", "ready")

    freeze(case, "phh3")
    for request in [
        ("PUT", f"{api}/phh3", attach),
        ("PUT", f"{api}/landmarks", {"pairs": [[0, 0, 0, 0], [99, 99, 99, 99]]}),
    ]:
        assert "a rater has reached it" in organiser.refused(*request)["message"]
    organiser.ok("POST", "/api/v1/slides/resolution", {"ids": [pair[1]["id"]], "mpp": 0.5})
    assert organiser.ok("GET", api) == before | {"phh3_frozen_at": organiser.ok("GET", api)["phh3_frozen_at"]}
    assert "Change the" not in organiser.html(f"/cases/{case['id']}")


@on_both_databases
def test_a_job_that_was_overtaken_stores_nothing(organiser, site, monkeypatch):
    case = add_case(organiser, add_slide(organiser, "he.tif", he()), prepared=False)
    cut = pyramid.cut_he

    def cut_while_the_region_changes(*arguments, **options):
        monkeypatch.setattr(pyramid, "cut_he", cut)
        organiser.ok("PUT", f"/api/v1/cases/{case['id']}/region", {"region": REGION | {"width": 64, "height": 64}})
        cut(*arguments, **options)

    monkeypatch.setattr(pyramid, "cut_he", cut_while_the_region_changes)
    assert settled(organiser, "cases", case)["he_state"] == "ready"
    assert tile(organiser, f"/cases/{case['id']}/thumbnail.jpg").shape == (464, 464, 3)
    assert len(list((site / "pyramids").rglob("*he-*"))) == 1


def test_preparing_can_be_cancelled_and_tried_again(organiser):
    slides = add_slide(organiser, "he.tif", he(), opened=False), add_slide(organiser, "p.tif", phh3(), opened=False)
    case = add_case(organiser, *slides, aligned=True, prepared=False)
    organiser.ok("POST", f"/api/v1/cases/{case['id']}/cancel")
    assert states(settled(organiser, "cases", case)) == ("failed", "failed")
    organiser.ok("POST", f"/api/v1/cases/{case['id']}/retry")
    assert states(settled(organiser, "cases", case)) == ("ready", "ready")
    for action in ("cancel", "retry"):
        assert organiser.refused("POST", f"/api/v1/cases/{case['id']}/{action}")["status"] == 409


def test_details_can_be_edited_and_stay_text(organiser):
    slide = add_slide(organiser, "<b>.tif", speck(1))
    case, _ = add_case(organiser, slide), add_case(organiser, slide, name="Taken")
    api, details = f"/api/v1/cases/{case['id']}", {"name": "</script><b>", "patient": "<b>", "columns": {"<b>": "<b>"}}
    assert organiser.refused("PUT", api, {"name": "Taken"})["field"] == "name"
    assert organiser.ok("PUT", api, details).items() >= details.items()
    for page in ("/slides", f"/slides/{slide['id']}", "/cases", "/cases/new", f"/cases/{case['id']}"):
        assert "<b>" not in organiser.html(page)


@on_both_databases
def test_a_case_in_a_study_cannot_be_deleted_and_an_unused_one_frees_its_tiles(organiser, site):
    unused, used = make_cases(organiser.person, 2, phh3=False, size=(64, 64))
    make_study(organiser, [used], raters=0, launch=False)
    before = stored_files(site)
    error = organiser.refused("POST", "/api/v1/cases/delete", {"ids": [unused.id, used.id]})
    assert (error["status"], f"“{used.name}” is in a study" in error["message"]) == (409, True)
    assert stored_files(site) == before
    organiser.ok("DELETE", f"/api/v1/cases/{unused.id}")
    assert set(before) - set(stored_files(site)) == {site / "pyramids" / unused.he_pyramid}
