"""Rules 1, 2 and 3."""

import random

import pytest

from mitostudy.core.database import transaction
from mitostudy.core.errors import Conflict
from mitostudy.reading.drawing import new_order
from mitostudy.slides.cases import set_phh3
from mitostudy.slides.tables import Case
from support.cases import attach_phh3, make_cases
from support.clients import Client, make_person
from support.studies import REASON, add, make_study


def tile(read, stain="he"):
    return f"{read}/tiles/{stain}/0/0_0.jpg"


def test_a_rater_gets_only_their_own_marks_of_their_current_phase(organiser, time):
    study = make_study(organiser, cases=1, raters=2)
    first, second = study.raters
    [earlier] = first.read_all(lambda case: [(11, 12), (13, 14)])
    [others] = second.to_do()
    second.open(others)
    assert second.marks(others) == []
    assert second.get(f"{earlier}/state").status_code == 404

    study.wait(time, days=28)
    [now] = first.to_do()
    first.open(now)
    assert first.marks(now) == []
    assert first.ok("GET", f"{earlier}/state", params={"since": 2}) == {"open": False}
    assert first.save(earlier, add(1, 1))["seq"] is None
    for guess in ([], first.marks(now)):
        assert first.refused("POST", f"{earlier}/finish", {"marks": guess})["code"] == "closed"


def test_each_read_has_its_own_alias_and_address_drawn_once(organiser, time):
    study = make_study(organiser, cases=4, raters=2)
    first, second = study.raters
    assert first.to_do() == first.to_do()
    addresses = first.read_all() + second.to_do()
    study.wait(time, days=28)
    addresses += first.to_do()
    assert len(set(addresses)) == 12
    assert len({record["alias"] for record in first.records()}) == 8


def test_a_raters_order_never_repeats_their_last(organiser, time):
    study = make_study(organiser, cases=2, raters=4, each_phase={"washout_days": 0})
    for rater in study.raters:
        rater.read_all()
        rater.to_do()
        order = [record["case"] for record in rater.records()]
        assert order[2:] == order[1::-1]


def test_a_new_order_differs_on_the_cases_that_both_orders_have():
    rng = random.Random(1)
    for _ in range(200):
        last = rng.sample(range(4), 3)
        order = new_order([0, 1, 2, 9], last)
        shared = [case for case in last if case in order]
        assert sorted(order) == [0, 1, 2, 9]
        assert [case for case in order if case in shared] != shared
    assert new_order([5], [5]) == [5]


def test_quarter_turns_are_drawn_only_where_the_protocol_asks(organiser):
    cases = make_cases(organiser.person, 12, phh3=False, size=(64, 64))
    for asked in (False, True):
        [rater] = make_study(organiser, cases, quarter_turns=asked).raters
        turns = [rater.open(read)["quarter_turns"] for read in rater.to_do()]
        assert any(turns) == asked
        assert turns == [rater.open(read)["quarter_turns"] for read in rater.to_do()]


def test_a_url_alone_grants_nothing(organiser):
    rater, other = make_study(organiser, raters=2).raters
    read, unopened = rater.to_do()
    rater.open(read)
    assert rater.get(tile(read)).content.startswith(b"\xff\xd8")
    assert Client().get(tile(read)).status_code == 401
    assert [client.get(tile(read)).status_code for client in (other, organiser)] == [404, 404]
    assert rater.get(tile(unopened)).status_code == 404
    assert rater.get(f"{read}/tiles/he/0/9_9.jpg").status_code == 404


def test_no_phh3_pixel_in_a_phase_without_phh3(organiser, time):
    study = make_study(organiser, cases=1)
    [rater] = study.raters
    [read] = rater.to_do()
    assert rater.open(read)["image"]["stains"] == ["he"]
    assert rater.get(tile(read, "phh3")).status_code == 404
    rater.read_all()
    study.wait(time, days=28)
    [read] = rater.to_do()
    assert rater.open(read)["image"]["stains"] == ["he", "phh3"]
    assert rater.get(tile(read, "phh3")).content not in (b"", rater.get(tile(read)).content)


@pytest.mark.parametrize("ending", ["finish", "sign out", "withdraw", "exclude", "close"])
def test_tiles_stop_within_two_seconds(organiser, time, ending):
    study = make_study(organiser)
    [rater] = study.raters
    read = rater.to_do()[0]
    rater.open(read)
    cookies = dict(rater.cookies)
    assert rater.get(tile(read)).status_code == 200
    match ending:
        case "finish":
            rater.finish(read)
        case "sign out":
            rater.post("/sign-out")
            rater.cookies.update(cookies)
        case "withdraw":
            organiser.ok("POST", f"{rater.api}/withdraw", REASON)
        case "exclude":
            organiser.ok("POST", f"{study.api}/cases/{rater.records()[0]['case_id']}/exclude", REASON)
        case "close":
            organiser.ok("POST", f"{study.api}/close")
    time.advance(seconds=2)
    assert rater.get(tile(read)).status_code in (401, 404)


def test_checking_ahead_of_time_never_prolongs_a_closed_reads_tiles(organiser, time):
    [rater] = make_study(organiser).raters
    rater.open(read := rater.to_do()[0])

    def screen(tenths):
        for _ in range(tenths):
            time.advance(seconds=0.1)
            yield rater.get(tile(read)).status_code

    assert set(screen(35)) == {200}
    rater.finish(read)
    assert set(list(screen(40))[20:]) == {404}


def test_pages_are_not_stored_and_tiles_are_private_and_carry_no_identity(organiser):
    [rater] = make_study(organiser).raters
    read = rater.to_do()[0]
    for url in ("/", rater.list_url, read, f"{read}/state"):
        assert rater.get(url).headers["cache-control"] == "no-store"
    response = rater.get(tile(read))
    assert response.headers["cache-control"] == "private, max-age=3600"
    assert response.headers["vary"] == "cookie"
    assert not {"etag", "last-modified", "content-disposition"} & set(response.headers)


def test_phh3_can_follow_until_the_first_rater_reaches_it(organiser, time):
    [case] = make_cases(organiser.person, 1, phh3=False)
    study = make_study(organiser, [case])
    [rater] = study.raters
    rater.read_all()
    study.wait(time, days=28)
    assert "Waiting for its PHH3" in rater.html(rater.list_url)
    assert case.name in organiser.html(study.url)
    attach_phh3(case)
    attach_phh3(case)
    rater.open(rater.to_do()[0])
    with pytest.raises(Conflict, match="a rater has reached it"), transaction() as db:
        set_phh3(db, organiser.person, db.get_one(Case, case.id), None)


def test_no_case_is_served_before_consent(organiser):
    study = make_study(organiser, raters=1)
    rater = study.add_rater(make_person("late@example.org"), consent=False)
    assert rater.to_do() == []
    answers = {"experience": "In training", "agrees": False}
    assert rater.refused("POST", f"{rater.list_url}/consent", answers)["field"] == "agrees"
    rater.ok("POST", f"{rater.list_url}/consent", answers | {"agrees": True})
    assert len(rater.to_do()) == 2
