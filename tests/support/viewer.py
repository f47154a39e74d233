"""Drives the rater's viewer as a rater does: with the mouse and the keyboard."""

import json
import math
from dataclasses import dataclass

from playwright.sync_api import Page, expect

from support.processes import wait_until

PATIENCE_MS = 30_000

_TWO_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


@dataclass(frozen=True)
class Frame:
    """What a pane shows: the case pixel in its middle, screen pixels for a case pixel, its size and quarter turns."""

    x: float
    y: float
    scale: float
    width: float
    height: float
    turns: int

    def to_screen(self, case_x, case_y):
        offset = complex(case_x - self.x, case_y - self.y) * 1j**self.turns * self.scale
        return self.width / 2 + offset.real, self.height / 2 + offset.imag

    def to_case(self, screen_x, screen_y):
        offset = complex(screen_x - self.width / 2, screen_y - self.height / 2) / 1j**self.turns / self.scale
        return self.x + offset.real, self.y + offset.imag


class ViewerPage:
    def __init__(self, page: Page):
        self.page = page
        self.element = page.locator("#viewer")
        self.status = page.locator("#save-status")

    def open(self, url=None):
        """Go to a read, or with no URL wait for the one that is loading, until its tissue is sharp."""
        if url:
            self.page.goto(url)
        self.wait_until_sharp()
        return self

    def reload(self):
        self.page.reload()
        return self.open()

    def settle(self):
        """Wait until the view stands still and is painted."""
        before = None
        while True:
            now = self.element.evaluate(f"element => {_TWO_FRAMES}.then(() => element.dataset.frame)")
            if now and now == before:
                return Frame(**json.loads(now))
            before = now

    def wait_until_sharp(self):
        expect(self.element).to_have_attribute("data-tiles", "sharp", timeout=PATIENCE_MS)
        self.settle()
        expect(self.element).to_have_attribute("data-tiles", "sharp", timeout=PATIENCE_MS)

    def wait_until(self, state, waiting=0):
        expect(self.status).to_have_attribute("data-state", state, timeout=PATIENCE_MS)
        expect(self.status).to_have_attribute("data-waiting", str(waiting), timeout=PATIENCE_MS)

    def wait_for(self, condition):
        """For a condition outside the page. Playwright answers routed requests only while it is being called."""
        wait_until(lambda: self.page.evaluate("true") and condition())

    def wait_until_saved(self):
        self.wait_until("saved")

    def expect_marks(self, count):
        expect(self.page.locator("#mark-count")).to_have_text(str(count), timeout=PATIENCE_MS)

    def magnify(self, button):
        """Press "Fit", "10x", "20x" or "40x"."""
        self.page.get_by_role("button", name=button, exact=True).click()
        self.settle()

    def drag(self, right, down):
        """Drag the tissue by this many screen pixels, through the middle of the first pane."""
        frame, box = self.settle(), self.element.bounding_box()
        x, y = box["x"] + (frame.width - right) / 2, box["y"] + (frame.height - down) / 2
        self.page.mouse.move(x, y)
        self.page.mouse.down()
        self.page.mouse.move(x + right, y + down, steps=2)
        self.page.mouse.up()

    def locate(self, case_x, case_y, pane=0):
        """Where a case pixel is on the page, after dragging it into view if need be."""
        for _ in range(100):
            frame, box = self.settle(), self.element.bounding_box()
            x, y = frame.to_screen(case_x, case_y)
            if 2 <= x <= frame.width - 2 and 2 <= y <= frame.height - 2:
                ratio = self.page.evaluate("devicePixelRatio")
                left, top = (math.floor(box[side] * ratio + 0.5) / ratio for side in "xy")
                return left + pane * frame.width + x, top + y
            reach_x, reach_y = 0.9 * frame.width, 0.9 * frame.height
            self.drag(
                max(-reach_x, min(reach_x, frame.width / 2 - x)), max(-reach_y, min(reach_y, frame.height / 2 - y))
            )
        raise AssertionError(f"({case_x}, {case_y}) cannot be brought into view")

    def click(self, case_x, case_y, pane=0, button="left"):
        """Mark a case pixel, or select the mark there. A click just after a new mark, and on it, is a double click."""
        self.page.mouse.click(*self.locate(case_x, case_y, pane), button=button)

    def select(self, case_x, case_y):
        menu = self.page.locator("#mark-menu")
        for _ in range(100):
            self.click(case_x, case_y)
            if menu.is_visible():
                return
        raise AssertionError(f"no mark to select at ({case_x}, {case_y})")

    def relabel(self, case_x, case_y, key):
        self.select(case_x, case_y)
        self.press(key)

    def remove(self, case_x, case_y):
        self.click(case_x, case_y, button="right")

    def press(self, key):
        self.page.keyboard.press(key)

    def set_opacity(self, percent):
        self.page.get_by_label("PHH3 opacity").fill(str(percent))
        self.element.focus()

    def finish(self):
        """Finish the case, agreeing to any question, and wait for the page that follows."""
        url = self.page.url
        # In one step, because a case that raises no question leaves the page at once.
        asked = self.page.evaluate(
            "() => { document.querySelector('#finish').click(); return document.querySelector('#finish-dialog').open }"
        )
        if asked:
            self.page.locator("#confirm-finish").click()
        self.page.wait_for_url(lambda now: now != url, timeout=PATIENCE_MS)


class ReviewPage:
    def __init__(self, page: Page):
        self.page = page
        self.crop = page.locator("#crop")

    def wait_for_crop(self):
        """Gives what the page knows the candidate by."""
        sharp = "#workspace:not([inert]) #crop:has(canvas):not(:has([data-tiles=loading]))"
        return self.page.locator(sharp).get_attribute("data-candidate", timeout=PATIENCE_MS)

    @property
    def total(self):
        self.wait_for_crop()
        return int(self.page.locator("#progress").inner_text().split()[2].replace(",", ""))

    def judge(self, key):
        candidate = self.wait_for_crop()
        self.page.keyboard.press(key)
        return candidate

    def finish(self):
        self.page.get_by_role("button", name="Finish the review").click()
        self.page.wait_for_url("**/reading", timeout=PATIENCE_MS)
