import json
import re

import pytest

from mitostudy.core.database import transaction
from mitostudy.imaging.region import Region
from mitostudy.slides import cases
from mitostudy.slides.tables import Slide
from mitostudy.worker import send_mail
from support.cases import MARGIN, add_image, make_cases, prepared, section
from support.models import label_set
from support.studies import REASON, add, make_study

BOTH, PHH3_ONLY = "H&E and PHH3", "PHH3 only"
REFERENCE = [(100.125, 100, BOTH), (200, 200, BOTH), (300, 100, BOTH), (400, 300, PHH3_ONLY)]
TILE = "/tiles/phh3/0/0_0.jpg"


@pytest.fixture
def database_kind():
    return "sqlite"


def with_practice(organiser, practice="required", raters=1):
    own, extra = make_cases(organiser.person, 2)
    study = make_study(organiser, [own], raters, launch=False)
    first, second = study.protocol()["phases"]
    study.change_protocol(phases=[first, second | {"practice": practice}])
    study.add_practice(extra, REFERENCE)
    study.launch()
    return study, extra


def practise(rater, *marks):
    [read] = rater.to_practise()
    rater.open(read)
    rater.save(read, *(add(*mark) for mark in marks))
    assert rater.finish(read) == {"next": f"{read}/feedback"}
    return read


def cell(study):
    return study.organiser.ok("GET", f"{study.api}/board")["raters"][0]["phases"][1]


@pytest.mark.parametrize("database_kind", ["sqlite", "postgresql"])
def test_practice_is_open_in_the_washout_and_its_reference_only_after_the_read(organiser, time):
    study, extra = with_practice(organiser)
    [rater] = study.raters
    assert not rater.to_practise(), "PHH3 must not be shown while phase 1 runs"
    rater.read_all()
    [read] = rater.to_practise()
    assert not re.search("100.125|Secret", rater.html(read) + rater.get(f"{read}/state").text)
    assert rater.get(f"{read}/feedback").status_code == 303
    assert rater.refused("POST", f"{read}/finish", {"marks": [], "unreadable": True})["status"] == 409
    reference = f"{study.api}/practice-cases/{extra.id}/reference"
    assert "final" in organiser.refused("PUT", reference, {"marks": []})["message"]

    # 30 px are 7.5 µm. Of two marks on one figure the nearer is the hit.
    practise(rater, (120, 100), (102, 100), (231, 200), (300, 100, 2), (400, 301, 1))
    page = rater.html(f"{read}/feedback")
    findings = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])["findings"]
    assert "Secret" not in page
    assert [(one["result"], one["x"], one["own"], one["reference"]) for one in findings] == [
        ("miss", 200, None, BOTH),
        ("miss", 300, PHH3_ONLY, BOTH),
        ("extra", 120, BOTH, None),
        ("extra", 231, BOTH, None),
        ("extra", 400, "H&E only", PHH3_ONLY),
        ("hit", 100.125, BOTH, BOTH),
    ]
    [score] = organiser.ok("GET", f"{study.api}/phases/1/practice/scores")["items"]
    assert (score["hits"], score["misses"], score["extras"]) == (1, 2, 3)
    assert rater.get(read + TILE).status_code == 200
    assert (cell(study)["stage"], cell(study)["gate"]) == ("waiting", None), "practice does not end the washout"

    # The read is final, for the rater and for the organiser.
    assert rater.refused("POST", f"{read}/revise")["status"] == 409
    assert set(rater.save(read, add(200, 200))["outcomes"].values()) == {"late"}
    [record] = [record for record in rater.records() if record["kind"] == "practice"]
    assert organiser.refused("POST", f"{rater.api}/reopen", {"read_ids": [record["id"]]} | REASON)["status"] == 409

    study.wait(time, days=28)
    assert len(rater.read_all()) == 1
    time.advance(seconds=3)
    assert (rater.get(f"{read}/feedback").status_code, rater.get(read + TILE).status_code) == (303, 404)
    assert extra.name not in organiser.get(f"{study.api}/annotations?format=csv").text
    assert [case["id"] for case in organiser.ok("GET", f"{study.api}/cases")["items"]] == [study.cases[0].id]


def test_required_practice_holds_the_phase_and_the_rater_is_told(organiser, time, mailbox):
    study, _ = with_practice(organiser)
    [rater] = study.raters

    def new_subjects():
        before = len(mailbox.messages)
        send_mail()
        return [message["Subject"] for message in mailbox.messages[before:]]

    rater.read_all()
    assert "Your practice is open: A study" in new_subjects()
    study.wait(time, days=29)
    assert (rater.to_do(), cell(study)["gate"]) == ([], "practice")
    assert "once you have finished its practice" in rater.html(rater.list_url)
    assert new_subjects() == ["Reminder: A study"]
    assert "Send a reminder" in organiser.html(rater.api.removeprefix("/api/v1"))
    practise(rater)
    assert len(rater.to_do()) == 1
    assert new_subjects() == ["Your next phase is open: A study"]


def test_attendance_holds_the_phase_whatever_the_practice_until_it_is_begun(organiser, time):
    study, _ = with_practice(organiser, "attendance")
    [rater] = study.raters
    attendance = f"{study.api}/phases/1/practice/attendance/{rater.api.split('/')[-1]}"
    rater.read_all()
    practise(rater)
    study.wait(time, days=28)
    assert (rater.to_do(), cell(study)["gate"]) == ([], "attendance")
    organiser.ok("PUT", attendance, {"attended": True})
    [read] = rater.to_do()
    organiser.ok("PUT", attendance, {"attended": False})
    assert rater.get(read).status_code == 303
    organiser.ok("PUT", attendance, {"attended": True})
    rater.open(read)
    organiser.ok("PUT", attendance, {"attended": False})
    assert rater.to_do() == [read]
    for page in ("", "/phases/1/practice", f"/members/{rater.api.split('/')[-1]}"):
        assert "Practice" in organiser.html(study.url + page)


def test_practice_shuts_while_an_earlier_phase_is_reopened_and_its_gate_follows_the_cases(organiser, time):
    study, extra = with_practice(organiser)
    [rater] = study.raters
    rater.read_all()
    [read] = rater.to_practise()
    rater.open(read)
    organiser.ok("POST", f"{rater.api}/reopen", {"read_ids": [rater.records()[0]["id"]]} | REASON)
    assert "after training" in organiser.ok("GET", f"{study.api}/audit")["items"][-1]["detail"]
    assert (rater.get(read).status_code, rater.get(read + TILE).status_code) == (303, 404)
    rater.read_all()
    study.wait(time, days=28)
    assert not rater.to_do()
    organiser.ok("POST", f"{study.api}/cases/{extra.id}/exclude", REASON)
    assert rater.to_do()
    [replacement] = make_cases(organiser.person, 1)
    study.add_practice(replacement, [])
    assert (rater.to_do(), cell(study)["gate"]) == ([], "practice"), "a case that was only opened is no practice"


def test_a_practice_case_shows_none_of_the_studys_own_tissue(organiser):
    with transaction() as db:
        pixels = section(1400, 600).he
        slide, copy = (add_image(db, organiser.person, name, pixels) for name in ("slide.tif", "copy.tif"))
        places = {"Own": (slide, 0), "In its margin": (copy, 300 + MARGIN - 1), "Apart": (slide, 300 + MARGIN)}
        made = [
            cases.make_case(db, organiser.person, name, db.get_one(Slide, on.id), region=Region(x, 0, 300, 300)).id
            for name, (on, x) in places.items()
        ]
    own, near, apart = prepared(organiser.person, made)
    study = make_study(organiser, [own], launch=False)
    practice = f"{study.api}/phases/1/practice/cases"
    assert "either the study's own" in organiser.refused("POST", practice, {"case_ids": [own.id]})["message"]
    assert (
        "shows tissue of the study's own Own" in organiser.refused("POST", practice, {"case_ids": [near.id]})["message"]
    )

    source = label_set(organiser.person, "Expert", {own.id: []})
    assert (
        "nothing of Apart"
        in organiser.refused("POST", practice, {"case_ids": [apart.id], "label_set_id": source})["message"]
    )
    organiser.ok("POST", practice, {"case_ids": [apart.id]})
    assert "Mark the reference" in organiser.refused("POST", f"{study.api}/launch")["message"]
    for case in (apart, near):
        assert organiser.refused("POST", f"{study.api}/cases", {"case_ids": [case.id]})["status"] == 409
    first, second = study.protocol()["phases"]
    for phases in ([first], [second, first | {"practice": "optional"}], [first, second | {"practice": "none"}]):
        assert "has practice cases" in organiser.refused("PUT", f"{study.api}/protocol", {"phases": phases})["message"]

    # A reference follows its labels, so that what was no figure does not become one.
    reference = {"marks": [{"x": 1, "y": 1, "label": label} for label in (BOTH, PHH3_ONLY)]}
    organiser.ok("PUT", f"{study.api}/practice-cases/{apart.id}/reference", reference)
    renamed = [*second["labels"][:2], second["labels"][2] | {"name": "Brown"}]
    for labels, names in ((renamed, [BOTH, "Brown"]), (renamed[:2], [BOTH])):
        study.change_protocol(phases=[first, second | {"labels": labels}])
        assert [mark["label"] for mark in organiser.ok("GET", practice)["items"][0]["reference"]] == names

    organiser.ok("DELETE", f"{study.api}/cases/{apart.id}")
    source = label_set(organiser.person, "Reference", {apart.id: [(5, 6)]})
    organiser.ok("POST", practice, {"case_ids": [apart.id], "label_set_id": source})
    assert organiser.ok("GET", practice)["items"][0]["reference"] == [{"x": 5, "y": 6, "label": "Figure"}]
    organiser.ok("DELETE", study.api)

    study = make_study(organiser, [own], launch=False)
    assert "Adding them after launch is a deviation" in organiser.html(study.url)
    study.add_practice(apart, [])
    study.launch()
    organiser.ok("POST", f"{study.api}/cases/{apart.id}/exclude", REASON)
    assert (
        "shows tissue" in organiser.refused("POST", f"{study.api}/cases", {"case_ids": [near.id]} | REASON)["message"]
    )


def test_the_launch_is_recorded_without_its_practice_cases(organiser):
    study, _ = with_practice(organiser)
    assert "1 case, 1 rater" in organiser.html(f"{study.url}/audit")
