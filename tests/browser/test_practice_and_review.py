import re

import pytest
from playwright.sync_api import expect

from support.browsing import follow, launch, press, start_study, tab
from support.cases import make_cases
from support.clients import make_person, run_jobs
from support.models import BRIEF, dotted_cases
from support.studies import Study, make_review, make_study
from support.viewer import ReviewPage, ViewerPage


@pytest.fixture
def database_kind():
    return "sqlite"


def test_a_rater_practises_in_the_washout_and_passes_the_gate(organiser, page_of, time):
    own, extra = make_cases(organiser.person, 2)
    study = make_study(organiser, [own], launch=False)
    [rater] = study.raters
    page = page_of(organiser.person)
    page.on("dialog", lambda question: question.accept())
    page.goto(study.url)
    follow(page, "Go to practice")
    page.get_by_label(extra.name).check()
    press(page, "Add the ticked cases")
    follow(page, "Mark the reference")
    viewer = ViewerPage(page).open()
    for point in ((100, 100), (300, 200)):
        viewer.click(*point)
    viewer.finish()
    expect(page.get_by_text("2 marks")).to_be_visible()
    launch(page)

    rater.read_all()
    page = page_of(rater.person)
    page.goto(rater.list_url)
    expect(page.get_by_role("heading", name=re.compile("opens on .*, once you have finished"))).to_be_visible()
    follow(page, "Start the practice")
    viewer = ViewerPage(page).open()
    for point in ((104, 98), (500, 400)):
        viewer.click(*point)
    viewer.wait_until_saved()

    study.wait(time, days=28)
    page = page_of(rater.person)
    page.goto(rater.list_url)
    expect(page.get_by_role("heading", name="opens once you have finished its practice")).to_be_visible()
    follow(page, "Go on practising")
    ViewerPage(page).open().finish()
    ViewerPage(page).open()
    for result in ("hit", "miss", "extra"):
        expect(page.locator(f"#count-{result}")).to_have_text("1")
    page.keyboard.press("Space")
    expect(page.locator("#place")).to_contain_text("A miss. You: no mark. The reference: H&E and PHH3.")
    follow(page, "Back to the study")
    expect(page.get_by_role("link", name="Start reading")).to_be_visible()


def test_the_papers_loop_detects_reviews_with_three_raters_and_trains(organiser, page_of, set_setting):
    from detection import dots

    set_setting("WEIGHTS_FOLDER", dots.weights_folder())
    dotted_cases(organiser.person, 4, phh3=True)
    with dots.trained_file().open("rb") as file:
        organiser.ok("POST", "/api/v1/models/from-file", data={"name": "Scout"}, files={"file": file})

    page = page_of(organiser.person)
    page.goto("/studies/new")
    start_study(page, "Training labels", "Candidate review")
    study = Study(organiser, int(page.url.split("/")[-1]), [])
    raters = [study.add_rater(make_person(f"rater{number}@example.org")) for number in range(3)]
    tab(page, "Protocol")
    page.get_by_label("The third rater sees only").check()
    press(page, "Save the protocol")
    expect(page.get_by_text("The protocol is saved.")).to_be_visible()
    tab(page, "Overview")
    follow(page, "Go to candidates")
    follow(page, "run a detector")
    page.get_by_label("Recall wanted").fill("100")
    page.get_by_label("Name").fill("Found")
    press(page, "Find the mitotic figures")
    expect(page.get_by_text("Waiting for a worker")).to_be_visible()
    run_jobs()
    page.goto(f"{study.url}/phases/0/review")
    page.get_by_label("From a label set").select_option("Found")
    press(page, "Draw the candidates")
    expect(page.get_by_text("from the label set “Found”")).to_be_visible()
    launch(page)

    # The first accepts all and the second every other candidate, and the third sides with the second.
    counts = []
    for rater, keys in zip(raters, ("1", "12", "2"), strict=True):
        own = page_of(rater.person)
        own.goto(rater.list_url)
        follow(own, "Start judging")
        review = ReviewPage(own)
        counts.append(review.total)
        for number in range(counts[-1]):
            review.judge(keys[number % len(keys)])
        review.finish()
        expect(own.get_by_text("You have finished the study")).to_be_visible()
    total, disputed = counts[0], counts[0] // 2
    assert total >= 10 and counts == [total, total, disputed]

    follow(page, "Candidates and outcome")
    expect(page.locator("#decisions")).to_have_text(f"{total - disputed} accepted, {disputed} rejected, 0 undecided.")
    expect(page.get_by_role("row", name="Cohen's kappa")).to_contain_text("R01, R02")
    press(page, "Make a label set")
    press(page, "Make it")
    page.wait_for_url("**/label-sets/*")
    accepted = int(page.url.split("/")[-1])
    assert organiser.ok("GET", f"/api/v1/label-sets/{accepted}")["n_points"] == total - disputed
    model = organiser.ok("POST", "/api/v1/models", {"name": "Trained", "label_set_id": accepted, "settings": BRIEF})
    run_jobs()
    page.goto(f"/models/{model['id']}")
    expect(page.get_by_role("link", name="Run it on cases")).to_be_visible()


def test_no_verdict_is_lost_to_undoing_a_dead_network_or_a_reload(organiser, page_of):
    cases = make_cases(organiser.person, 2, phh3=False)
    study = make_review(organiser, cases, [[(100, 100), (200, 100)], [(100, 200), (200, 200)]], raters=2)
    rater = study.raters[0]
    page = page_of(rater.person)
    page.goto(rater.list_url)
    follow(page, "Start judging")
    review, viewer = ReviewPage(page), ViewerPage(page)
    review.wait_for_crop()
    page.keyboard.type("c1 or 2?\n")
    page.wait_for_timeout(600)
    review.judge("1")
    at_the_border = review.judge("1")
    review.wait_for_crop()
    page.keyboard.press("Backspace")
    expect(review.crop).to_have_attribute("data-candidate", at_the_border)
    page.keyboard.press("Space")
    viewer.wait_until_sharp()
    viewer.wait_until_saved()

    page.route("**/events", lambda route: route.abort())
    page.keyboard.press("2")
    expect(viewer.element).to_be_hidden()
    review.judge("2")
    viewer.wait_until("offline", waiting=2)
    page.reload()
    expect(page.locator("#progress")).to_have_text("3 of 4 judged")
    page.unroute("**/events")
    viewer.wait_until_saved()
    review.judge("1")
    review.finish()
    [commented] = [record for record in rater.records() if record["comment"]]
    assert re.fullmatch(r"At [12]00, [12]00: 1 or 2\?", commented["comment"]) and commented["active_seconds"] >= 1
    listed = organiser.ok("GET", f"{study.review_api()}/candidates")["items"]
    for case in cases:
        labels = [one["verdicts"]["R01"] for one in listed if one["case_id"] == case.id]
        assert sorted(labels) == ["Mitotic figure", "Not a mitotic figure"]
