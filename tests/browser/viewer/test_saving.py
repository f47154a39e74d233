"""No fault loses or doubles a click. Each test compares the marks on the server with the clicks that were made."""

import re

import pytest
from playwright.sync_api import expect

from support.one_read import near
from support.viewer import ViewerPage

A, B, C = (150, 150, 0), (400, 250, 0), (650, 400, 0)
EVENTS = "**/events"


def mark(viewer, *marks):
    for x, y, _ in marks:
        viewer.click(x, y)


def mark_unsent(viewer, *marks):
    """Make marks that stay in the outbox, because this tab's events never reach the server."""
    viewer.page.route(EVENTS, lambda route: route.abort())
    mark(viewer, *marks)
    viewer.wait_until("offline", len(marks))


def test_saved_shows_only_after_the_servers_answer(read):
    viewer, held = read.open(), []
    viewer.page.route(EVENTS, lambda route: held.append(route))
    with viewer.page.expect_request(EVENTS):
        mark(viewer, A)
    viewer.wait_until("saving", 1)
    expect(viewer.status).to_have_text("Saving, 1 waiting")
    assert read.marks() == []
    held[0].continue_()
    viewer.wait_until_saved()
    assert read.marks() == near(A)


def test_a_dropped_network_loses_nothing_and_keeps_the_order(read):
    viewer = read.open()
    viewer.page.context.set_offline(True)
    mark(viewer, A, B, C)
    viewer.relabel(*A[:2], "2")
    viewer.remove(*B[:2])
    viewer.wait_until("offline", 5)
    expect(viewer.status).to_have_text("Offline, 5 waiting")
    viewer.page.context.set_offline(False)
    viewer.wait_until_saved()
    assert read.marks() == near((*A[:2], 1), C)
    assert [event.op for event in read.events()] == ["add", "add", "add", "relabel", "remove"]


def test_a_reload_shows_and_sends_what_was_waiting(read):
    viewer = read.open()
    mark_unsent(viewer, A, B)
    viewer.reload()
    viewer.wait_until("offline", 2)
    viewer.expect_marks(2)
    viewer.page.unroute(EVENTS)
    viewer.wait_until_saved()
    viewer.expect_marks(2)
    assert read.marks() == near(A, B)


def test_a_lost_answer_doubles_nothing(read):
    viewer = read.open()

    def lose_the_answer(route):
        route.fetch()
        route.abort()

    viewer.page.route(EVENTS, lose_the_answer)
    mark(viewer, A)
    viewer.wait_until("offline", 1)
    assert read.marks() == near(A)
    viewer.page.unroute_all(behavior="wait")
    viewer.wait_until_saved()
    assert read.marks() == near(A)
    assert len(read.events()) == 1


def test_a_page_from_a_proxy_is_not_taken_for_an_answer(read):
    viewer = read.open()
    viewer.page.route(EVENTS, lambda route: route.fulfill(status=200, content_type="text/html", body="<h1>Guest Wi-Fi"))
    mark(viewer, A)
    viewer.wait_until("offline", 1)
    viewer.page.unroute(EVENTS)
    viewer.wait_until_saved()
    assert read.marks() == near(A)


@pytest.mark.parametrize("next_page", ["list", "home"])
def test_what_a_closed_tab_held_is_sent_from_the_raters_other_pages(read, next_page):
    viewer = read.open()
    context = viewer.page.context
    mark_unsent(viewer, A)
    mark(viewer, B)
    viewer.page.close()
    page = context.new_page()
    page.goto(read.list_url if next_page == "list" else read.home_url)
    expect(page.locator("#outbox-status")).to_have_text("Nothing is waiting to be sent any more.")
    assert read.marks() == near(A, B)


def test_more_changes_than_fit_one_request_all_arrive(read):
    viewer = read.open()
    mark_unsent(viewer, A)
    viewer.page.evaluate(
        "for (let i = 0; i < 260; i++) for (const id of ['undo', 'redo']) document.getElementById(id).click()"
    )
    viewer.wait_until("offline", 521)
    viewer.page.unroute(EVENTS)
    viewer.wait_until_saved()
    assert read.marks() == near(A)
    assert [event.op for event in read.events()] == ["add"] + ["remove", "add"] * 260


def test_a_server_restart_loses_nothing(read):
    viewer = read.open()
    mark(viewer, A)
    viewer.wait_until_saved()
    with read.server_down():
        mark(viewer, B, C)
        viewer.wait_until("offline", 2)
    viewer.wait_until_saved()
    assert read.marks() == near(A, B, C)


def test_an_expired_sign_in_hides_the_case_and_loses_nothing(read):
    viewer = read.open()
    mark_unsent(viewer, A, B)
    read.end_sign_ins()
    viewer.page.unroute(EVENTS)
    viewer.wait_until("signed-out", 2)
    expect(viewer.element).to_be_hidden()
    viewer.page.get_by_role("link", name="Sign in").click()
    read.fill_in_sign_in(viewer.page)
    viewer.open().wait_until_saved()
    assert read.marks() == near(A, B)


def test_a_new_sign_in_in_another_tab_lets_this_one_carry_on(read):
    viewer = read.open()
    read.end_sign_ins()
    read.sign_in(viewer.page.context)
    viewer.wait_until_saved()
    mark(viewer, A)
    viewer.wait_until_saved()
    assert read.marks() == near(A)


def test_another_person_neither_sees_nor_sends_the_outbox(read):
    viewer = read.open()
    context = viewer.page.context
    mark_unsent(viewer, A, B)
    other = read.of_another_rater()
    other.sign_in(context)
    viewer.page.unroute(EVENTS)
    viewer.wait_until("other-person", 2)
    expect(viewer.element).to_be_hidden()
    viewer.page.close()

    requests = []
    context.on("request", lambda request: requests.append(request.url))
    theirs = ViewerPage(context.new_page())
    theirs.page.goto(other.list_url)
    expect(theirs.page.locator("#outbox-status")).to_have_attribute("data-waiting", "0")
    theirs.open(other.url).expect_marks(0)
    mark(theirs, C)
    theirs.wait_until_saved()
    assert not [url for url in requests if url.startswith(read.url)]
    assert (read.marks(), other.marks()) == ([], near(C))

    read.sign_in(context)
    theirs.open(read.url).wait_until_saved()
    assert read.marks() == near(A, B)


def test_two_tabs_share_their_changes_even_offline(read):
    first = read.open()
    second = ViewerPage(first.page.context.new_page()).open(read.url)
    first.page.context.set_offline(True)
    mark(first, A)
    mark(second, B)
    first.expect_marks(2)
    second.expect_marks(2)
    second.remove(*A[:2])
    mark(first, C)
    first.page.context.set_offline(False)
    for viewer in (first, second):
        viewer.wait_until_saved()
        viewer.expect_marks(2)
    assert read.marks() == near(B, C)
    assert len(read.events()) == 4


def test_two_computers_end_with_the_same_marks(read):
    first, second = read.open(), read.open()
    mark(first, A)
    second.expect_marks(1)
    second.page.context.set_offline(True)
    second.relabel(*A[:2], "3")
    mark(second, B)
    mark(first, C)
    second.page.context.set_offline(False)
    for viewer in (first, second):
        viewer.expect_marks(3)
        viewer.wait_until_saved()
        expect(viewer.page.locator("#labels .count")).to_have_text(["2", "0", "1"])
    assert read.marks() == near((*A[:2], 2), B, C)


def test_a_read_is_not_finished_with_marks_that_the_rater_has_not_seen(read):
    first, second = read.open(), read.open()
    mark(first, A)
    first.wait_until_saved()
    second.expect_marks(1)
    first.page.route("**/state*", lambda route: route.abort())
    mark(second, B)
    second.wait_until_saved()
    first.page.get_by_role("button", name="Finish case").click()
    # The first computer hears the server again only once the rater has agreed to what they saw.
    first.page.evaluate("""() => {
        const fetchNow = fetch, agreed = new Promise(done => addEventListener("click", done));
        window.fetch = async (...request) => (await agreed, fetchNow(...request));
    }""")
    first.page.unroute("**/state*")
    first.page.get_by_role("button", name="Finish with 1 mark").click()
    expect(first.page.locator("#finish-problem")).to_contain_text("another computer")
    assert read.row().state == "open"
    first.page.get_by_role("button", name="Finish with 2 marks").click()
    first.page.wait_for_url(lambda url: url != read.url)
    assert read.row().state == "finished"
    assert read.marks() == near(A, B)


def test_a_read_is_not_finished_while_changes_wait(read):
    viewer = read.open()
    mark_unsent(viewer, A)
    viewer.page.get_by_role("button", name="Finish case").click()
    viewer.page.get_by_role("button", name="Finish with 1 mark").click()
    expect(viewer.page.locator("#finish-problem")).to_contain_text("cannot be reached")
    assert read.row().state == "open"
    viewer.page.unroute(EVENTS)
    viewer.page.get_by_role("button", name="Finish with 1 mark").click()
    viewer.page.wait_for_url(lambda url: url != read.url)
    assert read.row().state == "finished"
    assert read.marks() == near(A)


def test_late_changes_are_kept_aside_and_never_shown_as_saved(read):
    late, other = read.open(), read.open()
    mark(other, A)
    late.expect_marks(1)
    mark_unsent(late, B, C)
    other.finish()
    late.status.evaluate("""status => {
        window.states = [];
        new MutationObserver(() => states.push(status.dataset.state)).observe(status, {attributes: true});
    }""")
    late.page.unroute(EVENTS)
    late.wait_until("closed")
    expect(late.page.locator("#curtain")).to_contain_text("kept aside for the organiser: 2 changes")
    assert "saved" not in late.page.evaluate("states")
    assert read.marks() == near(A)
    assert sorted((event.x, event.y, event.label) for event in read.late_events()) == near(B, C)

    late.page.goto(read.list_url)
    expect(late.page.locator("#outbox-status")).to_contain_text("kept aside for the organiser: 2 changes")
    late.page.get_by_role("button", name="Dismiss").click()
    expect(late.page.locator("#outbox-status")).to_be_hidden()


def test_a_phase_cannot_be_finished_while_changes_wait(read):
    viewer, other = read.open(), read.open()
    mark_unsent(viewer, A)
    other.finish()
    viewer.page.goto(read.list_url)
    expect(viewer.page.locator("#outbox-status")).to_contain_text("Offline: 1 change waiting")
    button = viewer.page.locator("#finish-phase").get_by_role("button", name=re.compile("Finish"))
    expect(button).to_be_disabled()
    viewer.page.unroute(EVENTS)
    expect(button).to_be_enabled()


def test_a_comment_and_the_place_outlive_a_reload_while_offline(read):
    viewer = read.open()
    viewer.page.route(re.compile("/(comment|progress)$"), lambda route: route.abort())
    viewer.press("Space")
    place = viewer.settle()
    viewer.press("c")
    viewer.page.keyboard.type("Folds <b>here</b>")
    viewer.wait_until("offline", 1)
    viewer.reload()
    viewer.wait_until("offline", 1)
    viewer.page.unroute_all()
    viewer.wait_until_saved()
    assert viewer.settle() == place
    expect(viewer.page.locator("#comment")).to_have_value("Folds <b>here</b>")
    assert read.row().comment == "Folds <b>here</b>"


def test_a_browser_without_storage_or_https_still_saves_and_says_to_keep_the_tab(read):
    viewer = read.open(
        before="indexedDB.open = () => { throw new DOMException('', 'SecurityError') };"
        "delete Navigator.prototype.locks; delete Crypto.prototype.randomUUID"
    )
    mark_unsent(viewer, A, B)
    expect(viewer.status).to_have_text("Offline, 2 waiting: keep this tab open")
    viewer.page.unroute(EVENTS)
    viewer.wait_until_saved()
    assert read.marks() == near(A, B)
