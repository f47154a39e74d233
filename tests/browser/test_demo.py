import re

import pytest
from playwright.sync_api import expect

from support.browsing import follow, press, tab
from support.processes import Server
from support.viewer import ViewerPage


@pytest.fixture
def database_kind():
    return "sqlite"


@pytest.fixture
def server(site, tmp_path):
    demo = Server(tmp_path / "demo.log", "demo").start()
    yield demo
    demo.kill()
    assert "Traceback" not in demo.output(), demo.output()


def test_each_of_the_demos_links_leads_to_its_part(server, page_of):
    organiser, *raters = re.findall(r"http\S+/enter/\w+", server.output())
    page = page_of()
    for link, has_overlay in zip(raters, (False, True), strict=True):
        page.goto(link)
        press(page, "Sign in")
        follow(page, "Read")
        follow(page, "Start reading")
        ViewerPage(page).open()
        expect(page.get_by_text("Synthetic tissue")).to_be_visible()
        assert page.get_by_label("PHH3 opacity").is_visible() == has_overlay

    page.goto(organiser)
    press(page, "Sign in")
    follow(page, "Sample study")
    expect(page.get_by_text("8 of 8")).to_have_count(2 * 13 + 1)
    tab(page, "Results")
    expect(page.get_by_text("ICC(2,1)").first).to_be_visible()
    phases = page.request.get("/api/v1/studies/1/analysis").json()["phases"]
    assert 0.4 < phases["H&E"]["f1"]["mean"] < phases["H&E with PHH3"]["f1"]["mean"] < 0.95
