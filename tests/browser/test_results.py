import json
import re

import pytest
from playwright.sync_api import expect

from mitostudy.agreement.report import drawing
from results.hand_worked import HE, PHH3, analysed, both_phases
from support.clients import run_jobs


@pytest.fixture
def database_kind():
    return "sqlite"


@pytest.fixture
def blank_figures(monkeypatch):
    monkeypatch.setattr(drawing, "draw", lambda figure, analysis: (b"<svg/>", b"PNG"))


def test_the_report_comes_by_itself_and_a_cell_of_the_gallery_opens_in_its_case(organiser, time, page_of):
    study = both_phases(organiser, time, margin=True)
    page = page_of(organiser.person)
    page.goto(f"{study.url}/results")
    expect(page.get_by_text("Waiting for a worker")).to_be_visible()
    run_jobs()

    expect(page.locator(".headlines section").first).to_contain_text("0.58")
    expect(page.get_by_role("img", name="Precision against recall")).not_to_have_js_property("naturalWidth", 0)
    with page.expect_download() as saving:
        page.get_by_role("link", name="Report (HTML)").click()
    assert "data:image/svg+xml" in saving.value.path().read_text("utf-8")

    page.get_by_role("link", name="Gallery").click()
    page.get_by_role("link", name="Gained 1").click()
    expect(page.locator(".crops canvas[data-tiles=sharp]")).to_have_count(2)
    page.locator(".crops a").click()
    viewer = page.locator(".viewer[data-tiles=sharp]")
    frame = json.loads(viewer.get_attribute("data-frame"))
    assert (frame["x"], frame["y"]) == pytest.approx((500, 300), abs=1)
    rows = page.locator(".who tbody tr")
    expect(rows.first.locator("td")).to_have_text(["No figure", "Figure, 3 of 3"])

    # The lost cell lies 200 px to the left and up.
    viewer.click(position={"x": frame["width"] / 2 - 200, "y": frame["height"] / 2 - 200})
    expect(rows.first.locator("td")).to_have_text(["Figure, 2 of 3", "No figure"])
    expect(rows.last.locator("td")).to_have_text(["–", "–"])
    page.get_by_label("Phase").select_option(label=HE)
    expect(page.locator("#legend li")).to_have_text(["Consensus figure2", "Mitotic figure6"])
    page.get_by_role("link", name="Gallery").click()
    expect(page.get_by_role("link", name="Gained 1")).to_have_attribute("aria-current", "page")


@pytest.mark.usefixtures("blank_figures")
def test_an_organiser_scores_against_a_label_set_and_shows_raters_their_results(organiser, time, page_of):
    study = both_phases(organiser, time)
    organiser.ok("POST", f"{study.api}/close")
    analysed(study)
    page = page_of(organiser.person)
    page.goto(f"{study.url}/results")

    page.get_by_role("button", name="Make a label set").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Name").fill("With PHH3")
    dialog.get_by_label("Phase").select_option(PHH3)
    dialog.get_by_label("Raters for a consensus").select_option("3")
    dialog.get_by_role("button", name="Make it").click()
    expect(page.get_by_text("The label set is being made")).to_be_visible()
    run_jobs()
    expect(page.get_by_text("2 points on 2 cases")).to_be_visible()
    page.get_by_role("link", name="Alpha").click()
    page.get_by_role("button", name="Previous point").click()
    expect(page.get_by_text("Point 2 of 2")).to_be_visible()

    page.goto(f"{study.url}/results")
    page.get_by_role("button", name="Try other settings").click()
    dialog.get_by_label("Also score the raters against").select_option(label="With PHH3")
    dialog.get_by_label("Grading cut-off").fill("0")
    dialog.get_by_role("button", name="Analyse").click()
    expect(dialog.get_by_role("alert")).to_contain_text("greater than 0")
    dialog.get_by_label("Grading cut-off").fill("7")
    dialog.get_by_role("button", name="Analyse").click()
    page.wait_for_url(re.compile(r"/results/\d+$"))
    run_jobs()
    expect(page.locator(".report")).to_contain_text("Exploratory analysis")
    expect(page.get_by_role("link", name="Exploratory: cut-off 7; against “With PHH3”")).to_be_visible()

    page.get_by_role("button", name="Show them their results").click()
    expect(page.get_by_role("button", name="Hide their results")).to_be_visible()
    own = page_of(study.raters[2].person)
    own.goto(f"{study.url}/reading")
    own.get_by_role("link", name="See your results").click()
    expect(own.get_by_role("row", name="F1").first.get_by_role("cell")).to_have_text(["0.40", "0.58"])
