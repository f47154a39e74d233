"""Each template played through on a moved clock, with mail sent by the real worker."""

import io

import pytest
from PIL import Image
from playwright.sync_api import expect

from support import browsing
from support.browsing import follow, press, tab
from support.cases import make_cases
from support.processes import wait_until
from support.smtp import link_in
from support.studies import make_study

OPENING = "Your next phase is open"


@pytest.mark.parametrize(
    ("template", "overlays"),
    [
        ("H&E, then", [[False, True]]),
        ("Crossover", [[False, True], [True, False]]),
        ("Single expert", [[True]]),
    ],
)
def test_a_template_from_invitation_to_closing(mailbox, organiser, worker, page_of, time, template, overlays):
    make_cases(organiser.person, 1)
    page = page_of(organiser.person)
    page.goto("/studies/new")
    browsing.start_study(page, "By mail", template)
    emails = [f"rater{number}@example.org" for number in range(len(overlays))]
    browsing.invite(page, emails)
    expect(page.get_by_text("The invitations are on their way")).to_be_visible()
    raters = {email: page_of(timezone_id="Asia/Tokyo") for email in emails}
    for email, rater in raters.items():
        browsing.join(rater, link_in(*wait_until(lambda email=email: mailbox.to(email, "Invitation"))))
        expect(rater.get_by_text("The study has not begun")).to_be_visible()
    browsing.launch(page)

    seen = {email: [] for email in emails}
    for place in range(len(overlays[0])):
        if place:
            expect(raters[emails[0]].get_by_role("heading", name="Your next phase opens")).to_contain_text("JST")
            worker.kill()
            time.advance(days=28)
            worker.start()
        for email, rater in raters.items():
            [message] = wait_until(lambda email=email, place=place: mailbox.to(email, OPENING)[place:])
            assert [part.get_filename() for part in message.iter_attachments()] == ["phase.ics"]
            rater.goto(link_in(message))
            if place:
                browsing.sign_in(rater, email)

            def mark(viewer, email=email):
                seen[email].append(viewer.page.get_by_label("PHH3 opacity").is_visible())
                viewer.click(200, 200)

            browsing.read_phase(rater, mark)
    assert sorted(seen.values()) == overlays
    assert len(mailbox.messages) == len(emails) * (1 + len(overlays[0]))

    page = page_of(organiser.person)
    page.on("dialog", lambda question: question.accept())
    page.goto("/studies/1")
    expect(page.get_by_text("1 of 1")).to_have_count(sum(map(len, overlays)))
    press(page, "Close the study")
    expect(page.get_by_text("and closed on")).to_be_visible()
    tab(page, "Audit")
    expect(page.get_by_role("row", name="Study closed")).to_contain_text("organiser@example.org")


def test_the_protocol_editor(organiser, page_of, tmp_path):
    study = make_study(organiser, cases=1, launch=False)
    page = page_of(organiser.person)
    page.goto(f"{study.url}/protocol")
    press(page, "Add a phase")
    added = page.locator("[data-phase]").last
    added.get_by_label("Name").fill("H&E")
    added.get_by_label("Due").fill("2100-03-04T12:30")
    added.get_by_role("button", name="Add a label").click()
    added.get_by_label("Label", exact=True).last.fill("Atypical")
    added.get_by_text("Coverage and the viewer's aids").click()
    added.get_by_label("Minimum coverage").fill("90")
    added.get_by_label("Gallery").uncheck()
    picture = io.BytesIO()
    Image.new("RGB", (40, 30), "purple").save(picture, "PNG")
    added.locator("[type=file]").set_input_files(
        {"name": "a.png", "mimeType": "image/png", "buffer": picture.getvalue()}
    )
    expect(added.get_by_role("img")).to_have_js_property("naturalWidth", 40)
    added.get_by_role("button", name="Move up").click()

    press(page, "Save the protocol")
    moved = page.locator("[data-phase]").nth(1)
    expect(moved.get_by_role("alert")).to_contain_text("Two phases are called “H&E”")
    page.keyboard.press("End")
    page.keyboard.type(" again")
    press(page, "Save the protocol")
    expect(page.get_by_text("The protocol is saved")).to_be_visible()
    _, second, third = study.protocol()["phases"]
    assert (second["name"], second["min_coverage"], second["gallery"]) == ("H&E again", 0.9, False)
    assert [(label["name"], label["key"]) for label in second["labels"]] == [("Mitotic figure", "1"), ("Atypical", "2")]
    assert (third["phh3"], third["due_at"]) == (True, "2100-03-04T12:30:00Z")

    with page.expect_download() as download:
        follow(page, "Save as a file")
    download.value.save_as(tmp_path / "protocol.json")
    page.goto("/studies/new")
    press(page, "Start from a protocol file")
    page.get_by_label("Title of the study").fill("A copy")
    page.get_by_role("dialog").locator("[type=file]").set_input_files(tmp_path / "protocol.json")
    press(page, "Load the protocol")
    expect(page.get_by_role("row", name="H&E again")).to_contain_text("Mitotic figure, Atypical")


def test_an_organiser_steps_in_from_the_board(organiser, page_of):
    study = make_study(organiser, cases=2)
    [rater] = study.raters
    page = page_of(organiser.person)
    page.goto(study.url)
    follow(page, "R01")

    def step_in(opener, button, **fields):
        press(page, opener)
        for label, value in (fields | {"Reason": "Asked for it"}).items():
            page.get_by_role("dialog").get_by_label(label).fill(value)
        with page.expect_navigation():
            press(page, button)

    step_in("Close their phase", "Close the phase")
    step_in("Shorten their washout", "Shorten it", Days="7")
    page.get_by_label(f"Reopen {study.cases[1].name}").check()
    page.get_by_text("Reopen the ticked reads").click()
    page.locator("details").get_by_label("Reason").fill("Was ill")
    with page.expect_navigation():
        press(page, "Reopen")
    assert len(rater.to_do()) == 1
    step_in("Withdraw", "Withdraw the rater")
    assert "You have left this study" in rater.html(rater.list_url)
    tab(page, "Audit")
    follow(page, "Show deviations only")
    expect(page.locator("tbody tr")).to_have_count(4)
