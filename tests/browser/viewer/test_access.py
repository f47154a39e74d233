"""The rater's pages are usable with assistive technology, and on small and large screens."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

AXE = Path(__file__).parents[3] / "frontend/node_modules/axe-core/axe.min.js"


def serious_findings(page):
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text() + ";null")
    findings = page.evaluate("axe.run({resultTypes: ['violations'], preload: false}).then(found => found.violations)")
    return [
        (finding["id"], [node["html"] for node in finding["nodes"]])
        for finding in findings
        if finding["impact"] in ("serious", "critical")
    ]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_axe_finds_nothing_serious_on_the_raters_pages(read, scheme):
    viewer = read.open(color_scheme=scheme)
    page = viewer.page
    viewer.click(150, 150)
    viewer.select(150, 150)
    assert serious_findings(page) == []
    for opener in ("Check marks in a gallery", "Comment or flag", "Instructions", "Keys", "Finish case"):
        page.get_by_role("button", name=opener).click()
        expect(page.locator("dialog[open]")).to_be_visible()
        assert serious_findings(page) == [], opener
        viewer.press("Escape")

    other_tab = page.context.new_page()
    for url in (read.home_url, read.list_url):
        other_tab.goto(url)
        assert serious_findings(other_tab) == [], url
    viewer.wait_until_saved()
    read.close_phase()
    viewer.wait_until("closed")
    assert serious_findings(page) == []
    for url in (read.home_url, read.list_url, read.url, read.home_url + "account", read.home_url + "sign-in"):
        other_tab.goto(url)
        assert serious_findings(other_tab) == [], url


def test_every_control_is_in_view_from_a_small_laptop_to_4k(read):
    viewer = read.open()
    # The first is what a browser's own bars leave of 1366 x 768.
    for width, height in [(1366, 640), (3840, 2160)]:
        viewer.page.set_viewport_size({"width": width, "height": height})
        frame = viewer.settle()
        assert frame.scale == pytest.approx(1)
        assert frame.width * frame.height > 0.75 * width * height
        outside = viewer.page.evaluate("""[...document.querySelectorAll("button, input, a, #save-status")]
            .filter(each => each.checkVisibility())
            .filter(each => {
                const box = each.getBoundingClientRect();
                return box.right > innerWidth || box.bottom > innerHeight;
            })
            .map(each => each.outerHTML)""")
        assert outside == []
