"""What organisers and raters do in their browsers, by the words on the pages."""

import re

from playwright.sync_api import expect

from support.clients import PASSWORD
from support.viewer import ViewerPage


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def tab(page, name):
    link = page.get_by_role("navigation", name="Study").get_by_role("link", name=name)
    link.click()
    expect(link).to_have_attribute("aria-current", "page")


def choose_password(page, name, button):
    page.get_by_label("Your name").fill(name)
    page.get_by_label("Choose a password").fill(PASSWORD)
    # As some people do, although the link works once.
    page.get_by_role("button", name=button, exact=True).dblclick()


def sign_in(page, email):
    """On the sign-in page."""
    page.get_by_label("Email address").fill(email)
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Sign in")


def start_study(page, title, template):
    """From the page for a new study to one that has all the organiser's cases."""
    page.on("dialog", lambda question: question.accept())
    page.get_by_label("Title", exact=False).first.fill(title)
    page.get_by_role("radio", name=re.compile(f"^{template}")).check()
    press(page, "Make the study")
    follow(page, "Go to cases")
    page.get_by_label("Tick all").check()
    press(page, "Add the ticked cases")
    expect(page.get_by_text("Invite the raters.")).to_be_visible()


def invite(page, emails):
    tab(page, "Raters")
    page.get_by_label("Email addresses").fill("\n".join(emails))
    press(page, "Invite")


def launch(page):
    tab(page, "Overview")
    press(page, "Launch the study")
    expect(page.get_by_text("Running", exact=True)).to_be_visible()


def join(page, link):
    page.goto(link)
    choose_password(page, "A rater", "Accept the invitation")
    page.get_by_label("Your experience").select_option("5 to 15 years")
    page.get_by_label("I agree").check()
    press(page, "Continue")
    expect(page.get_by_role("heading", name="Before you begin")).to_be_hidden()


def read_phase(page, mark):
    """From the list of cases to the end of the phase. `mark` is given the viewer of each case."""
    follow(page, "Start reading")
    page.wait_for_url("**/read/*")
    while "/read/" in page.url:
        viewer = ViewerPage(page).open()
        mark(viewer)
        viewer.wait_until_saved()
        viewer.finish()
    press(page, "Finish phase")
    expect(page.get_by_text("Thank you")).to_be_visible()
