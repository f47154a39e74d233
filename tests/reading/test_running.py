"""Rule 6: launching, and what an organiser can change afterwards."""

import re
from collections import Counter

import pytest
from sqlalchemy import event

from mitostudy.core.database import engine, transaction
from mitostudy.slides.cases import make_case
from mitostudy.slides.tables import Slide
from support.cases import make_cases, prepared
from support.clients import make_person
from support.studies import REASON, make_study


def findings(study, blocking):
    items = study.organiser.ok("GET", f"{study.api}/checklist")["items"]
    return " ".join(item["message"] for item in items if item["blocks_launch"] == blocking)


def deviations(study):
    return study.organiser.ok("GET", f"{study.api}/audit", params={"deviations_only": True})["items"]


def test_the_checklist_names_what_is_missing(organiser):
    study = make_study(organiser, cases=0, raters=0, launch=False)
    assert findings(study, True) == "Add the cases to be read. Invite the raters."
    assert "Invite the raters" in organiser.refused("POST", f"{study.api}/launch")["message"]
    assert "Launch the study" not in organiser.html(study.url)


def test_phh3_may_be_missing_at_launch_only_if_no_rater_starts_with_it(organiser):
    cases = make_cases(organiser.person, 2, phh3=False)
    assert cases[0].name in findings(make_study(organiser, cases), False)
    assert cases[0].name in findings(make_study(organiser, cases, template="crossover", launch=False), True)


def test_the_checklist_warns_of_a_case_whose_size_gives_it_away(organiser):
    sizes = {"Twin 1": (200, 100), "Twin 2": (204, 102), "Odd one": (100, 200)}
    cases = [make_cases(organiser.person, 1, phh3=False, size=size, names=[name])[0] for name, size in sizes.items()]
    assert "no other case shares: Odd one." in findings(make_study(organiser, cases, launch=False), False)


def test_a_crossover_puts_raters_evenly_into_both_orders(organiser):
    study = make_study(organiser, cases=1, raters=5, template="crossover")
    study.add_rater(make_person("late@example.org"))
    first_stains = Counter(len(rater.open(rater.to_do()[0])["image"]["stains"]) for rater in study.raters)
    assert first_stains == {1: 3, 2: 3}


def test_every_change_after_launch_needs_a_reason_and_is_a_deviation(organiser):
    study = make_study(organiser, cases=3, raters=2)
    finished, idle = study.raters
    finished.read_all()
    [extra] = make_cases(organiser.person, 1)
    changes = {
        "protocol changed": ("PUT", f"{study.api}/protocol", study.protocol() | {"radius_um": 5}),
        "cases added": ("POST", f"{study.api}/cases", {"case_ids": [extra.id]}),
        "raters added late": ("POST", f"{study.api}/members", {"emails": "late@example.org"}),
        "washout shortened": ("POST", f"{finished.api}/shorten-washout", {"days": 14}),
        "reads reopened": ("POST", f"{finished.api}/reopen", {"read_ids": [finished.records()[0]["id"]]}),
        "case excluded": ("POST", f"{study.api}/cases/{study.cases[0].id}/exclude", {}),
        "phase closed by the organiser": ("POST", f"{idle.api}/close-phase", {}),
        "rater withdrawn": ("POST", f"{finished.api}/withdraw", {}),
    }
    for method, url, body in changes.values():
        assert organiser.refused(method, url, body | {"reason": " "})["field"] == "reason"
        organiser.ok(method, url, body | REASON)
    listed = deviations(study)
    assert [entry["action"] for entry in listed] == list(changes)
    assert {(entry["reason"], entry["actor"]) for entry in listed} == {(REASON["reason"], organiser.person.email)}
    assert listed[0]["detail"] == "radius um from 7.5 to 5"
    assert sorted(record["marks"] for record in finished.records()) == [0, 1, 1, 1]
    assert organiser.html(f"{study.url}/audit").count(">Deviation<") == len(changes)


def test_nothing_before_launch_is_a_deviation(organiser):
    study = make_study(organiser, radius_um=5)
    study.change_protocol()
    assert deviations(study) == []


@pytest.mark.parametrize(
    "falsify",
    [
        lambda protocol: protocol["phases"].pop(),
        lambda protocol: protocol["phases"].reverse(),
        lambda protocol: protocol["phases"][1]["labels"].pop(),
        lambda protocol: protocol["phases"][1]["labels"].reverse(),
        lambda protocol: protocol.update(crossover=True),
    ],
)
def test_no_reason_allows_a_change_that_would_falsify_marks(organiser, falsify):
    study = make_study(organiser, cases=1)
    protocol = study.protocol()
    falsify(protocol)
    assert organiser.refused("PUT", f"{study.api}/protocol", protocol | REASON)["status"] == 409


def test_like_phases_cannot_change_places_after_launch(organiser):
    study = make_study(organiser, cases=1, launch=False)
    first, _ = study.protocol()["phases"]
    protocol = study.change_protocol(phases=[first, first | {"name": "Again"}])
    study.launch()
    protocol["phases"].reverse()
    assert organiser.refused("PUT", f"{study.api}/protocol", protocol | REASON)["field"] == "phases.0.name"


def test_reworded_consent_is_asked_for_again(organiser):
    study = make_study(organiser, cases=1)
    [rater] = study.raters
    study.change_protocol(radius_um=5)
    assert len(rater.to_do()) == 1
    study.change_protocol(consent="Your name will be published.")
    assert (rater.to_do(), "Your name will be published." in rater.html(rater.list_url)) == ([], True)


def test_an_old_editor_cannot_undo_a_newer_change(organiser):
    study = make_study(organiser, cases=0, launch=False)
    old = study.protocol() | {
        "replaces": re.search(r'"replaces" value="(\w+)', organiser.html(f"{study.url}/protocol"))[1]
    }
    organiser.ok("PUT", f"{study.api}/protocol", old | {"radius_um": 5})
    assert "changed elsewhere" in organiser.refused("PUT", f"{study.api}/protocol", old)["message"]


def test_the_checklist_warns_of_the_same_tissue_twice(organiser):
    [case] = make_cases(organiser.person, 1, phh3=False)
    with transaction() as db:
        again = make_case(db, organiser.person, "Again", db.get_one(Slide, case.he_slide_id))
    study = make_study(organiser, [case, *prepared(organiser.person, [again.id])], launch=False)
    assert f"the same tissue: Again, {case.name}." in findings(study, False)


def test_a_cases_description_is_audited_and_freezes_with_the_study(organiser):
    study = make_study(organiser, cases=1)
    url, description = f"/api/v1/cases/{study.cases[0].id}", {"name": "Renamed", "columns": {"Grade": "2"}}
    organiser.ok("PUT", url, description)
    assert organiser.ok("GET", f"{study.api}/audit")["items"][-1]["detail"].endswith("now Renamed, Grade 2")
    organiser.ok("POST", f"{study.api}/close")
    assert organiser.refused("PUT", url, description | {"columns": {"Grade": "3"}})["status"] == 409


def test_a_phase_can_be_added_after_launch(organiser, time):
    study = make_study(organiser, cases=1, template="single_expert")
    [rater] = study.raters
    rater.read_all()
    [first] = study.protocol()["phases"]
    study.change_protocol(phases=[first, first | {"name": "Again", "washout_days": 7}])
    assert rater.to_do() == []
    study.wait(time, days=7)
    assert rater.open(rater.to_do()[0])["phase"] == "Again"


def test_late_and_excluded_cases_move_the_end_of_an_open_phase(organiser, time):
    study = make_study(organiser, cases=1)
    [rater] = study.raters
    rater.read_all(finish_phase=False)
    [extra] = make_cases(organiser.person, 1)
    organiser.ok("POST", f"{study.api}/cases", {"case_ids": [extra.id]} | REASON)
    study.wait(time, days=3)
    assert len(rater.to_do()) == 1
    organiser.ok("POST", f"{study.api}/cases/{extra.id}/exclude", REASON)
    study.wait(time, days=1)
    board = organiser.ok("GET", f"{study.api}/board")
    assert (board["cases"], board["raters"][0]["phases"][0]["stage"]) == (1, "closed")


def test_after_launch_nothing_that_holds_marks_can_be_removed(organiser):
    study = make_study(organiser)
    for url in (study.api, f"{study.api}/cases/{study.cases[0].id}", study.raters[0].api):
        assert organiser.refused("DELETE", url)["status"] == 409


def test_closing_a_study_freezes_it(organiser):
    study = make_study(organiser)
    [rater] = study.raters
    read = rater.to_do()[0]
    rater.open(read)
    organiser.ok("POST", f"{study.api}/close")
    assert rater.ok("GET", f"{read}/state") == {"open": False}
    assert "The study is closed" in rater.html(rater.list_url)
    assert "closed" in organiser.refused("PUT", f"{study.api}/protocol", study.protocol() | REASON)["message"]
    reopening = {"read_ids": [rater.records()[0]["id"]]} | REASON
    assert organiser.refused("POST", f"{rater.api}/reopen", reopening)["status"] == 409
    for page in ("", "/cases", "/members", "/protocol", "/audit"):
        assert study.url in organiser.html(study.url + page)


def statements_for(request):
    statements = []

    def note(connection, cursor, statement, *_):
        statements.append(statement)

    event.listen(engine(), "before_cursor_execute", note)
    request()
    event.remove(engine(), "before_cursor_execute", note)
    return statements


def test_a_preview_stores_nothing(organiser):
    study = make_study(organiser, launch=False)
    statements = statements_for(lambda: organiser.html(f"{study.url}/preview/1"))
    assert {statement.split()[0] for statement in statements} <= {"SELECT", "BEGIN"}
    tiles = f"{study.url}/cases/{study.cases[0].id}/tiles"
    assert tiles in organiser.html(f"{study.url}/preview/1")
    assert organiser.get(f"{tiles}/phh3/0/0_0.jpg").headers["content-type"] == "image/jpeg"


def test_the_board_takes_the_same_queries_at_any_size(organiser):
    counts = []
    for cases, raters in ((1, 1), (3, 4)):
        study = make_study(organiser, cases, raters)
        for rater in study.raters:
            rater.read_all()
        counts.append(len(statements_for(lambda study=study: organiser.html(study.url))))
    assert counts[0] == counts[1] > 0
