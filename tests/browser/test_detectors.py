import pytest
from playwright.sync_api import expect

from support.browsing import follow, press
from support.clients import run_jobs
from support.models import dotted_cases, label_set


def test_an_organiser_trains_a_model_runs_it_and_slides_the_score(organiser, page_of, set_setting):
    from detection import dots

    set_setting("WEIGHTS_FOLDER", dots.weights_folder())
    label_set(organiser.person, "Dots", dotted_cases(organiser.person, 5)[1])
    page = page_of(organiser.person)
    page.goto("/")
    follow(page, "Models")
    expect(page.get_by_text("No worker serves the gpu queue")).to_be_visible()
    follow(page, "Train a model")
    expect(page.get_by_role("radio", name="The paper's")).to_be_checked()
    page.get_by_label("Name").fill("Tiny")
    page.get_by_role("radio", name="Small, for a CPU").check()
    page.get_by_text("Change the recipe's settings").click()
    for name, value in vars(dots.ENOUGH).items():
        page.locator(f"[name='settings.{name}']").fill(str(value))
    page.get_by_label("Mosaic").fill("5")
    press(page, "Start the training")
    expect(page.get_by_role("alert")).to_contain_text("does not divide into 5 crops")
    page.get_by_label("Mosaic").fill(str(dots.ENOUGH.mosaic))
    press(page, "Start the training")
    expect(page.get_by_text("Waiting for a worker")).to_be_visible()
    run_jobs()

    expect(page.get_by_role("img", name="AP against patches. Best")).to_be_visible()
    follow(page, "Run it on cases")
    page.get_by_label("Tick all").check()
    press(page, "Find the mitotic figures")
    expect(page.get_by_text("Waiting for a worker")).to_be_visible()
    run_jobs()
    expect(page.get_by_text("Trained on this case")).to_have_count(4)
    page.get_by_label("Label set").select_option("Dots")
    press(page, "Score")
    unseen = page.get_by_role("row", name="Unseen cases").get_by_role("cell")
    assert float(unseen.nth(2).inner_text()) == pytest.approx(1, abs=0.5)

    follow(page, "Dots 1")
    found = page.get_by_role("listitem").filter(has_text="Detections on a figure").locator("strong")
    slider = page.get_by_label("Lowest score shown")
    slider.press("End")
    expect(found).to_have_text("0")
    slider.press("Home")
    expect(found).not_to_have_text("0")
    press(page, "Next")
    expect(page.get_by_text("Detection 1 of")).to_be_visible()
