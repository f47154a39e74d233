"""Rule 4."""

from datetime import timedelta

from support.studies import REASON, add, make_study

TILE = "/tiles/he/0/0_0.jpg"


def stages(study, rater=0):
    return [cell["stage"] for cell in study.organiser.ok("GET", f"{study.api}/board")["raters"][rater]["phases"]]


def test_washout_runs_per_rater_from_the_close_of_their_phase(organiser, time):
    study = make_study(organiser, raters=2)
    early, late = study.raters
    early.read_all()
    study.wait(time, days=10)
    late.read_all()
    study.wait(time, days=17, hours=23)
    assert early.to_do() == []
    assert "Your next phase opens" in early.html(early.list_url)
    study.wait(time, hours=1)
    assert len(early.to_do()) == 2
    assert late.to_do() == []
    assert (stages(study, 0), stages(study, 1)) == (["closed", "open"], ["closed", "waiting"])


def test_a_phase_closes_a_set_time_after_its_last_read(organiser, time):
    study = make_study(organiser)
    [rater] = study.raters
    rater.read_all(finish_phase=False)
    study.wait(time, hours=23)
    assert stages(study) == ["open", "later"]
    study.wait(time, days=28)
    assert stages(study) == ["closed", "waiting"]
    study.wait(time, hours=1)
    assert stages(study) == ["closed", "open"]


def test_revising_a_read_holds_the_phase_open(organiser, time):
    study = make_study(organiser)
    [rater] = study.raters
    read, _ = rater.read_all(finish_phase=False)
    rater.ok("POST", f"{read}/revise")
    study.wait(time, days=40)
    assert rater.to_do() == [read]
    assert "1 case left" in rater.refused("POST", f"{rater.list_url}/finish")["message"]


def test_nothing_of_a_closed_phase_is_served(organiser, time):
    study = make_study(organiser)
    [rater] = study.raters
    read, _ = rater.read_all()
    assert rater.get(read).headers["location"] == rater.list_url
    assert rater.get(read + TILE).status_code == 404
    assert rater.ok("GET", f"{read}/state") == {"open": False}
    assert rater.refused("POST", f"{read}/revise")["code"] == "closed"


def test_an_organiser_closes_the_phase_of_an_idle_rater(organiser, time):
    study = make_study(organiser, cases=3)
    [rater] = study.raters
    first, second, _ = rater.to_do()
    rater.open(first)
    rater.finish(first)
    rater.open(second)
    rater.save(second, add(5, 5))
    organiser.ok("POST", f"{rater.api}/close-phase", REASON)
    assert [(one["state"], one["marks"]) for one in rater.records()] == [("finished", 0), ("missed", 1), ("missed", 0)]
    assert rater.get(second + TILE).status_code == 404
    assert stages(study) == ["closed", "waiting"]


def test_reopening_a_read_restarts_the_washout(organiser, time):
    study = make_study(organiser)
    [rater] = study.raters
    first, second = rater.read_all()
    organiser.ok("POST", f"{rater.api}/shorten-washout", {"days": 20} | REASON)
    study.wait(time, days=21)
    unopened = rater.to_do()[0]
    organiser.ok("POST", f"{rater.api}/reopen", {"read_ids": [rater.records()[0]["id"]]} | REASON)

    assert rater.get(unopened).status_code == 303
    assert rater.to_do() == [first]
    assert rater.refused("POST", f"{second}/revise")["code"] == "closed"
    rater.open(first)
    assert len(rater.marks(first)) == 1
    rater.finish(first)
    rater.finish_phase()
    study.wait(time, days=27)
    assert rater.get(unopened).status_code == 303
    study.wait(time, days=1)
    assert rater.get(unopened).status_code == 200


def test_reopening_is_refused_once_the_next_phase_was_served(organiser, time):
    study = make_study(organiser)
    [rater] = study.raters
    rater.read_all()
    study.wait(time, days=28)
    rater.open(rater.to_do()[0])
    refusal = organiser.refused("POST", f"{rater.api}/reopen", {"read_ids": [rater.records()[0]["id"]]} | REASON)
    assert "has seen cases of a later phase" in refusal["message"]


def test_a_washout_can_only_be_shortened_while_it_runs(organiser, time):
    study = make_study(organiser)
    [rater] = study.raters
    assert organiser.refused("POST", f"{rater.api}/shorten-washout", {"days": 0} | REASON)["status"] == 409
    rater.read_all()
    assert organiser.refused("POST", f"{rater.api}/shorten-washout", {"days": 30} | REASON)["field"] == "days"
    organiser.ok("POST", f"{rater.api}/shorten-washout", {"days": 0} | REASON)
    assert len(rater.to_do()) == 2


def test_a_longer_washout_holds_for_those_who_have_not_begun(organiser, time):
    study = make_study(organiser, raters=2)
    begun, waiting = study.raters
    for rater in study.raters:
        rater.read_all()
    study.wait(time, days=29)
    begun.open(begun.to_do()[0])
    study.change_protocol({"washout_days": 40})
    assert (len(begun.to_do()), waiting.to_do()) == (2, [])


def test_a_phase_waits_for_its_opening_date_and_shows_who_is_overdue(organiser, time):
    dates = {name: (time.now() + timedelta(days=days)).isoformat() for name, days in (("opens_at", 2), ("due_at", 5))}
    study = make_study(organiser, template="single_expert", each_phase=dates)
    [rater] = study.raters
    assert rater.to_do() == []
    study.wait(time, days=2)
    assert len(rater.to_do()) == 2
    assert "Overdue" not in organiser.html(study.url)
    study.wait(time, days=3)
    assert "Overdue" in organiser.html(study.url)
    assert len(rater.to_do()) == 2
