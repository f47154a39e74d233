import json

import pytest
from playwright.sync_api import expect

from support.cases import make_cases
from support.clients import run_jobs
from transfer.importing import exported


@pytest.fixture
def database_kind():
    return "sqlite"


def test_an_organiser_maps_an_import_sees_its_points_and_accepts_it(organiser, page_of):
    make_cases(organiser.person, 1, phh3=False, names=["Breast 1"])
    page = page_of(organiser.person)
    page.goto("/imports")
    marks = b"image,x,y,class\nscan.v2,100,120,dividing\nscan.v2,300,200,other\nscan.v2,9000,5,dividing\n"
    page.get_by_label("Files").set_input_files({"name": "marks.csv", "mimeType": "text/csv", "buffer": marks})
    page.get_by_role("button", name="Read the files").click()
    page.wait_for_function("() => document.querySelector('#new[aria-busy]')")
    while not organiser.ok("GET", "/api/v1/imports")["items"]:
        page.wait_for_timeout(50)
    run_jobs()

    expect(page.get_by_role("heading", name="3 questions to answer")).to_be_visible()
    page.get_by_label("A label set").check()
    page.get_by_label("Case or slide for scan.v2").fill("Breast 1")
    page.get_by_label("Case or slide for scan.v2").press("Tab")
    page.get_by_label("Is dividing a mitotic figure?").select_option("true")
    page.get_by_label("Is other a mitotic figure?").select_option("false")
    expect(page.get_by_role("heading", name="Ready to import")).to_be_visible()
    expect(page.locator("aside")).to_contain_text("1 outside the cases")

    page.get_by_role("link", name="See the points on the images").click()
    expect(page.locator("#legend")).to_contain_text("other (not counted)")
    page.get_by_role("button", name="Next point").click()
    expect(page.locator("#place")).to_have_text("Point 1 of 2: dividing")
    assert json.loads(page.locator("#data").text_content())["points"][0]["x"] == 100
    page.get_by_role("link", name="Back to the import").click()
    page.get_by_label("Name", exact=True).fill("Typed last")
    page.get_by_role("button", name="Accept and import").click()
    expect(page.get_by_text("The marks are being imported.")).to_be_visible()
    run_jobs()

    page.get_by_role("link", name="Go to the label set").click()
    expect(page.get_by_role("heading", name="Typed last")).to_be_visible()
    assert exported(organiser, "/api/v1/label-sets/1", "x", "counts") == [(100, "true"), (300, "false")]
