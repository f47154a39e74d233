"""Reading a case: screening, coverage, the overlay, labels, the gallery and finishing."""

import io
import re
from itertools import pairwise, product

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from support.one_read import GROUND, SIZE, near
from support.viewer import ViewerPage

A, B = (150, 150), (400, 250)


def picture(viewer, case_x, case_y, half=2, pane=0):
    viewer.wait_until_sharp()
    x, y = viewer.locate(case_x, case_y, pane)
    shot = viewer.page.screenshot(clip={"x": x - half, "y": y - half, "width": 2 * half, "height": 2 * half})
    return np.asarray(Image.open(io.BytesIO(shot)).convert("RGB"), float)


def colour(viewer, pane=0):
    return pytest.approx(list(picture(viewer, 500, 100, pane=pane).mean((0, 1))), abs=4)


def look(viewer, earlier=()):
    """Wait until this field counts as seen: those cells of 32 µm whose centres lie in it. Returns it and the share."""
    viewer.wait_until_sharp()
    field = viewer.settle()
    centres = [[(start + min(size, start + 128)) / 2 for start in range(0, size, 128)] for size in SIZE]

    def shows(frame, point):
        x, y = frame.to_screen(*point)
        return 0 <= x <= frame.width and 0 <= y <= frame.height

    seen = [any(shows(frame, point) for frame in (*earlier, field)) for point in product(*centres)]
    expect(viewer.page.locator("#seen-he")).to_have_text(f"H&E {100 * sum(seen) // len(seen)} %")
    return field, sum(seen) / len(seen)


def screen_every_field(viewer):
    count, fields = int(viewer.page.locator("#field").inner_text().split("/")[-1]), []
    for number in range(1, count + 1):
        expect(viewer.page.locator("#field")).to_have_text(f"Field {number}/{count}")
        fields.append(look(viewer, fields)[0])
        viewer.press("Space")
    return fields


@pytest.mark.parametrize("turns", [0, 1])
def test_guided_screening_covers_the_case_with_overlap_and_stores_it(start_read, turns):
    read = start_read(turns=turns, margin=True)
    viewer = read.open()
    viewer.set_opacity(30)
    viewer.click(*viewer.settle().to_case(300, 300))
    fields = screen_every_field(viewer)

    whole = np.zeros(SIZE[::-1], bool)
    for field in fields:
        assert field.scale == pytest.approx(1)
        # A cell 15 µm across is whole in the field when its centre is 30 px from the edge.
        corners = np.clip([field.to_case(30, 30), field.to_case(field.width - 30, field.height - 30)], 0, None)
        (left, top), (right, bottom) = np.sort(corners, axis=0).round().astype(int)
        whole[top:bottom, left:right] = True
    assert whole.all()
    for one, following in pairwise(fields):
        x, y = one.to_screen(following.x, following.y)
        assert abs(x - one.width / 2) < 1 or abs(y - one.height / 2) < 1, "each step is across or down"
    expect(viewer.page.locator("#message")).to_contain_text("seen the whole case")

    viewer.page.get_by_role("button", name="Finish case").click()
    viewer.page.wait_for_url(lambda url: url != read.url)
    assert read.row().state == "finished"
    assert (read.row().coverage_he, read.row().coverage_phh3) == (1, 1)
    assert read.row().active_seconds >= 1
    assert [(each.screen_width, each.screen_height, each.pixel_ratio) for each in read.visits()] == [(1366, 768, 1)]
    assert [event.opacity for event in read.events()] == [0.3]


def test_the_next_field_is_loaded_ahead_in_both_stains(read):
    viewer = read.open()
    viewer.set_opacity(0)
    loaded = "performance.getEntriesByType('resource').map(each => each.name)"
    last_column = (SIZE[0] - 1) // 512
    wanted = [f"/{stain}/0/{last_column}_{row}.jpg" for stain in ("he", "phh3") for row in (0, 1)]
    viewer.wait_for(lambda: all(any(url.endswith(tile) for url in viewer.page.evaluate(loaded)) for tile in wanted))
    viewer.page.route("**/*.jpg", lambda route: route.abort())
    viewer.press("Space")
    viewer.set_opacity(50)
    viewer.wait_until_sharp()
    expect(viewer.page.locator("#field")).to_contain_text("Field 2/")


def test_coming_back_resumes_at_the_same_field_with_what_was_seen(read):
    viewer = read.open()
    first, _ = look(viewer)
    viewer.press("Space")
    place, share = look(viewer, [first])
    viewer.page.get_by_role("link", name="Cases").click()
    viewer.wait_for(lambda: read.row().coverage_he == share)

    elsewhere = read.open()
    assert elsewhere.settle() == place
    expect(elsewhere.page.locator("#field")).to_contain_text("Field 2/")
    look(elsewhere, [first])
    elsewhere.press("Space")
    expect(elsewhere.page.locator("#field")).to_contain_text("Field 3/")


def test_fields_of_a_new_size_skip_nothing(read):
    viewer = read.open()
    first, _ = look(viewer)
    viewer.press("s")
    viewer.press("Space")
    following = viewer.settle()
    assert following.width == first.width / 2
    left, top = following.to_case(0, 0)
    assert top == pytest.approx(0, abs=1)
    assert left < first.width < left + following.width


def test_a_failing_tile_is_shown_as_missing_retried_and_not_seen(read):
    viewer = read.unopened()
    tile = re.compile("/he/0/0_0.jpg")
    viewer.page.route(tile, lambda route: route.fulfill(status=200, content_type="image/jpeg", body="damaged"))
    viewer.page.goto(read.url)
    expect(viewer.element).to_have_attribute("data-tiles", "missing")
    shot = viewer.page.screenshot(clip={"x": 100, "y": 100, "width": 1, "height": 1})
    assert Image.open(io.BytesIO(shot)).getpixel((0, 0))[:3] == (0x4A, 0x50, 0x5A)
    viewer.wait_for(lambda: read.has_seen_he(700, 200))
    assert not read.has_seen_he(200, 200)

    viewer.page.unroute(tile)
    viewer.wait_until_sharp()
    viewer.wait_for(lambda: read.has_seen_he(200, 200))


def test_low_power_and_a_hidden_stain_do_not_count_as_seen(start_read):
    read = start_read(guided=False, side_by_side=False, gallery=False)
    viewer = read.open()
    for name in ("Next", "Side by side", "Check marks in a gallery"):
        expect(viewer.page.get_by_role("button", name=name)).to_have_count(0)
    whole = viewer.settle()
    for key in ("Space", "s", "g"):
        viewer.press(key)
    assert viewer.settle() == whole
    expect(viewer.page.locator("dialog[open]")).to_have_count(0)

    viewer.set_opacity(0)
    viewer.magnify("40x")
    viewer.wait_for(lambda: read.has_seen_he(whole.x, whole.y))
    assert not read.has_seen_he(10, 10)
    assert read.row().coverage_phh3 == 0


def test_the_overlay_follows_the_slider_the_keys_and_side_by_side(read):
    viewer = read.open()
    he, phh3 = np.array(GROUND["he"]), np.array(GROUND["phh3"])
    assert list((he + phh3) / 2) == colour(viewer)
    viewer.set_opacity(20)
    viewer.press("d")
    assert list(0.7 * he + 0.3 * phh3) == colour(viewer)
    viewer.page.keyboard.down("f")
    assert list(phh3) == colour(viewer)
    viewer.click(*A)
    viewer.page.keyboard.up("f")
    expect(viewer.page.get_by_label("PHH3 opacity")).to_have_value("30")

    viewer.press("s")
    assert (list(he), list(phh3)) == (colour(viewer), colour(viewer, pane=1))
    expect(viewer.page.get_by_label("PHH3 opacity")).to_be_in_viewport(ratio=1)
    viewer.click(*B, pane=1)
    viewer.page.get_by_label("Brightness").fill("0.8")
    assert list(0.8 * he) == colour(viewer)
    viewer.wait_until_saved()
    assert read.marks() == near((*A, 0), (*B, 0))
    assert [event.opacity for event in read.events()] == [1, None]


def test_marks_are_hollow_differ_by_shape_and_can_be_hidden(read):
    viewer = read.open()
    sites = [(200, 120), (400, 120), (600, 120)]
    for key, site in zip("123", sites, strict=True):
        viewer.press(key)
        viewer.click(*site)

    def outline(site):
        shot = picture(viewer, *site, half=44)
        return np.abs(shot - shot[0, 0]).max(2) > 30

    outlines = [outline(site) for site in sites]
    for each in outlines:
        assert each.sum() > 300
        assert not each[32:56, 32:56].any()
    for one, other in [outlines[:2], outlines[1:], outlines[::2]]:
        assert (one & other).sum() < (one | other).sum() / 2
    viewer.press("h")
    assert not outline(sites[0]).any()
    expect(viewer.page.get_by_text("Marks are hidden")).to_be_visible()


def test_labels_undo_and_the_gallery_change_the_marks_on_the_server(read):
    viewer = read.open()
    page = viewer.page
    viewer.click(*A)
    viewer.press("2")
    viewer.click(*B)
    page.keyboard.down("Shift")
    viewer.click(B[0] + 24, B[1])
    page.keyboard.up("Shift")
    viewer.relabel(*A, "3")
    expect(page.locator("#labels .count")).to_have_text(["0", "2", "1"])
    viewer.press("Space")
    viewer.press("Control+z")
    viewer.press("Control+z")
    viewer.wait_until_saved()
    assert read.marks() == near((*A, 0), (*B, 1))
    assert 0 < viewer.settle().to_screen(*B)[0] < viewer.settle().width, "undo shows what it changes"

    viewer.press("g")
    expect(page.locator("#crops canvas[data-tiles=sharp]")).to_have_count(4)
    for key in ("3", "ArrowRight", "Delete"):
        viewer.press(key)
    viewer.wait_until_saved()
    assert read.marks() == near((*A, 2))
    page.get_by_role("button", name="Restore").click()
    page.get_by_role("button", name="Show mark 2").click()
    assert (viewer.settle().x, viewer.settle().y) == pytest.approx(B, abs=1)
    viewer.wait_until_saved()
    assert read.marks() == near((*A, 2), (*B, 1))


def test_the_scale_bar_and_objectives_follow_the_resolution(start_read):
    viewer = start_read(mpp=0.5).open()
    for objective, scale in [("10x", 0.5), ("20x", 1), ("40x", 2)]:
        viewer.magnify(objective)
        assert viewer.settle().scale == pytest.approx(scale)
        bar = viewer.page.locator(".viewer-scale")
        assert bar.bounding_box()["width"] * 0.5 / scale == pytest.approx(float(bar.inner_text().split()[0]), rel=0.01)
    viewer.press("Space")
    # A clicked button does not keep the space bar.
    expect(viewer.page.locator("#field")).to_contain_text("Field 2/")


def test_finishing_asks_about_unseen_fields_and_no_marks(start_read):
    read = start_read(phh3=False)
    viewer = read.open()
    expect(viewer.page.get_by_label("PHH3 opacity")).to_have_count(0)
    look(viewer)
    viewer.page.get_by_role("button", name="Finish case").click()
    expect(viewer.page.locator("#finish-doubts li")).to_contain_text(["of the H&E at 40x", "no marks"])
    viewer.page.get_by_role("button", name="Go to an unseen field").click()
    expect(viewer.page.locator("#field")).to_contain_text("Field 2/")
    assert read.row().state == "open"
    viewer.finish()
    assert read.row().state == "finished"


def test_below_the_minimum_coverage_a_case_can_only_be_flagged(start_read):
    read = start_read(min_coverage=0.9)
    page = read.open().page
    page.get_by_role("button", name="Finish case").click()
    expect(page.locator("#finish-doubts")).to_contain_text("at least 90 %")
    expect(page.locator("#confirm-finish")).to_be_hidden()
    page.get_by_role("button", name="Back to the case").click()
    page.get_by_role("button", name="Comment or flag").click()
    page.keyboard.type("Out of focus")
    page.get_by_role("button", name="Flag as unreadable…").click()
    page.get_by_role("button", name="Flag as unreadable", exact=True).click()
    page.wait_for_url(lambda url: url != read.url)
    assert read.row().state == "unreadable"
    assert read.row().comment == "Out of focus"


def test_the_viewer_blanks_when_its_read_closes(read):
    viewer = read.open()
    viewer.click(*A)
    viewer.press("g")
    viewer.wait_until_saved()
    read.close_phase()
    viewer.wait_until("closed")
    expect(viewer.page.get_by_role("heading", name="This case is closed")).to_be_visible()
    expect(viewer.page.locator("#viewer canvas, #minimap canvas, #crops canvas")).to_have_count(0)
    # The greeting is cleared by a timer, which may fire only now.
    expect(viewer.page.locator("#message")).to_have_text("")


def test_a_preview_sends_and_stores_nothing(read, page_of):
    page = page_of(read.rater.study.organiser.person)
    viewer, requests = ViewerPage(page), []
    page.on("request", lambda request: requests.append(request))
    viewer.open(f"{read.rater.study.url}/preview/0")
    expect(viewer.status).to_contain_text("Preview")
    viewer.click(*A)
    viewer.press("Space")
    viewer.page.get_by_label("Contrast").fill("1.2")
    viewer.expect_marks(1)
    assert page.evaluate("indexedDB.databases().then(all => all.length + localStorage.length)") == 0
    assert {request.url[-4:] for request in requests if request.resource_type == "fetch"} == {".jpg"}
    viewer.finish()
    assert {request.method for request in requests} == {"GET"}


def test_the_viewer_never_asks_for_webgl(read):
    viewer = read.open(
        before="""window.asked = new Set();
        const getContext = HTMLCanvasElement.prototype.getContext;
        HTMLCanvasElement.prototype.getContext = function (kind, ...rest) {
            asked.add(kind);
            return kind === "2d" ? getContext.call(this, kind, ...rest) : null;
        }"""
    )
    viewer.set_opacity(0)
    assert list(GROUND["he"]) == colour(viewer)
    assert viewer.page.evaluate("[...asked]") == ["2d"]
