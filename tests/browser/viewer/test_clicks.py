"""Where a click lands, and which gestures make a mark."""

import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from support.one_read import SPOTS, near

A, B = (150, 150), (400, 250)
HALF_WINDOW = 40


def spot_on_screen(viewer, spot, pane):
    """The middle of a dark spot, measured in a screenshot. The page's own geometry only picks the window."""
    left, top = (round(each) - HALF_WINDOW for each in viewer.locate(*spot, pane))
    viewer.wait_until_sharp()
    window = {"x": left, "y": top, "width": 2 * HALF_WINDOW, "height": 2 * HALF_WINDOW}
    grey = np.asarray(Image.open(io.BytesIO(viewer.page.screenshot(clip=window))).convert("L"), float)
    darkness = np.clip(np.median(grey) - 5 - grey, 0, None)
    assert darkness.max() > 100
    middles = (np.arange(len(grey)) + 0.5) * 2 * HALF_WINDOW / len(grey)
    return left + np.average(middles, weights=darkness.sum(0)), top + np.average(middles, weights=darkness.sum(1))


def centre_on(viewer, spot):
    viewer.locate(*spot)
    frame = viewer.settle()
    x, y = frame.to_screen(*spot)
    if max(abs(x - frame.width / 2), abs(y - frame.height / 2)) > 100:
        viewer.drag(0.8 * (frame.width / 2 - x), 0.8 * (frame.height / 2 - y))


@pytest.mark.parametrize(
    ("pixel_ratio", "turns", "margin", "side_by_side"),
    [(1, 0, False, False), (2, 0, True, False), (1, 1, True, True), (2, 3, False, True), (1.25, 2, True, False)],
)
def test_a_click_lands_within_one_image_pixel_of_what_was_clicked(start_read, pixel_ratio, turns, margin, side_by_side):
    read = start_read(turns=turns, margin=margin)
    viewer = read.open(device_scale_factor=pixel_ratio)
    assert viewer.settle().turns == turns
    if side_by_side:
        viewer.press("s")
    for index, (spot, zoom) in enumerate(zip(SPOTS, ["40x", "20x", "10x", "+"], strict=True)):
        if zoom == "+":
            viewer.magnify("40x")
            viewer.press("+")
        else:
            viewer.magnify(zoom)
        centre_on(viewer, spot)
        viewer.page.mouse.click(*spot_on_screen(viewer, spot, index % 2 if side_by_side else 0))
    viewer.wait_until_saved()
    assert read.marks() == near(*[(*spot, 0) for spot in SPOTS], within=1)


def test_the_wheel_zooms_about_the_pointer_in_either_pane(read):
    viewer = read.open()
    viewer.press("s")
    x, y = (round(each) for each in viewer.locate(400, 300, pane=1))
    viewer.page.mouse.move(x, y)
    expect(viewer.page.locator(".viewer-cursor.shown")).to_have_count(1)
    cursor = viewer.page.locator(".viewer-cursor.shown").bounding_box()
    assert (cursor["x"] + 20, cursor["y"] + 20) == pytest.approx((x - viewer.settle().width, y), abs=1)
    for _ in range(10):
        viewer.page.mouse.wheel(0, -10)
    # Ten small steps of a trackpad are one notch of a wheel.
    assert viewer.settle().scale == pytest.approx(1.25, abs=0.03)
    assert viewer.locate(400, 300, pane=1) == pytest.approx((x, y), abs=1.5)


def test_a_click_elsewhere_marks_while_a_mark_is_selected(read):
    viewer = read.open()
    viewer.click(*A)
    viewer.select(*A)
    viewer.click(600, 100)
    viewer.expect_marks(2)
    viewer.wait_until_saved()
    assert read.marks() == near((*A, 0), (600, 100, 0))


def test_only_a_click_makes_a_mark_and_nothing_moves_one(read):
    viewer = read.open()
    mouse = viewer.page.mouse
    mouse.dblclick(*viewer.locate(*A))
    expect(viewer.page.locator("#mark-menu")).to_be_hidden()

    x, y = viewer.locate(*B)
    before = viewer.settle()
    mouse.move(x, y)
    mouse.down()
    mouse.move(x + 3, y + 2)
    mouse.up()
    assert viewer.settle() == before, "an unsteady click moves nothing"

    mouse.move(*viewer.locate(*A))
    mouse.down()
    mouse.move(60, 100, steps=3)
    mouse.up()
    assert viewer.settle() != before

    mouse.move(700, 400)
    mouse.down()
    mouse.move(600, 400, steps=2)
    mouse.move(700, 400, steps=2)
    mouse.up()
    mouse.click(700, 400, button="middle")
    mouse.click(700, 400, button="right")
    viewer.wait_until_saved()
    assert read.marks() == near((*A, 0), (*B, 0))
    assert len(read.events()) == 2


def test_the_margin_cannot_be_marked(start_read):
    read = start_read(margin=True)
    viewer = read.open()
    viewer.click(-3, 200)
    expect(viewer.page.locator("#message")).to_contain_text("outside the region")
    viewer.click(2, 200)
    viewer.wait_until_saved()
    assert read.marks() == near((2, 200, 0))


def test_a_finger_taps_pans_and_pinches_and_a_pen_marks(read):
    viewer = read.open(has_touch=True)
    devtools = viewer.page.context.new_cdp_session(viewer.page)

    def touch(*stages):
        for kind, fingers in zip(["touchStart"] + ["touchMove"] * len(stages), stages, strict=False):
            points = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(fingers)]
            devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    viewer.page.touchscreen.tap(*viewer.locate(*A))
    before = viewer.settle()
    touch([(700, 500)], [(650, 470)], [(600, 440)])
    after = viewer.settle()
    assert (after.x - before.x, after.y - before.y) == pytest.approx((100, 60), abs=1)
    touch([(500, 400), (600, 400)], [(480, 400), (620, 400)], [(450, 400), (650, 400)])
    assert viewer.settle().scale == pytest.approx(2, abs=0.05)
    touch([(500, 400), (600, 400)])

    x, y = viewer.locate(*B)
    for kind, slip in [("mousePressed", 0), ("mouseMoved", 6), ("mouseReleased", 6)]:
        pen = {"pointerType": "pen", "button": "left", "buttons": int(kind != "mouseReleased"), "clickCount": 1}
        devtools.send("Input.dispatchMouseEvent", {"type": kind, "x": x + slip, "y": y, **pen})
    viewer.expect_marks(2)
    viewer.wait_until_saved()
    assert read.marks() == near((*A, 0), (*B, 0))

    viewer.page.touchscreen.tap(*viewer.locate(*A))
    viewer.page.locator("#mark-menu").get_by_role("button", name="Remove").tap()
    viewer.expect_marks(1)


def test_a_rater_can_mark_by_keyboard_alone(read):
    viewer = read.open()
    for key in ["Enter", "ArrowRight", "Shift+ArrowDown", "2"]:
        viewer.press(key)
    frame = viewer.settle()
    viewer.press("Enter")
    viewer.wait_until_saved()
    assert read.marks() == near((frame.x, frame.y, 1))
    viewer.press("Enter")
    viewer.press("Delete")
    viewer.wait_until_saved()
    assert read.marks() == []
