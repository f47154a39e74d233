import pytest
from sqlalchemy import func, select

from mitostudy.core import mail
from mitostudy.core.audit import AuditEntry
from mitostudy.core.database import Table, transaction
from mitostudy.core.jobs import UNFINISHED, Job
from mitostudy.operations import dependents
from mitostudy.reading import notices
from mitostudy.studies.exposure import exposed_people
from mitostudy.studies.tables import Study
from slides.helpers import stored_files
from support.cases import make_cases
from support.models import label_set
from support.studies import make_review, make_study
from transfer.importing import Draft, whole_cases

SMALL = (128, 128)


def filled_tables():
    with transaction(writes=False) as db:
        tables = Table.metadata.tables.items()
        return {name for name, table in tables if db.scalar(select(func.count()).select_from(table))}


def delete(study, **more):
    study.organiser.ok("POST", f"{study.api}/deletion", {"title": "A study"} | more)


def test_a_closed_study_is_deleted_whole_by_its_title_and_its_files_are_freed(organiser, site):
    own, practice = make_cases(organiser.person, 2, size=SMALL)
    study = make_study(organiser, [own], raters=2)
    study.add_practice(practice, [])
    rater = study.raters[0]
    [read] = rater.read_all()
    organiser.ok("POST", f"{study.api}/analyses", {})
    phase = study.protocol()["phases"][0]["name"]
    unmade = organiser.ok("POST", f"{study.api}/label-sets", {"name": "Set", "phase": phase})
    assert "Close it first" in organiser.refused("POST", f"{study.api}/deletion", {"title": "A study"})["message"]
    organiser.ok("POST", f"{study.api}/close")
    with transaction() as db:
        mail.queue(db, notices.REMINDER_MAIL, int(rater.api.split("/")[-1]), "once")
    assert organiser.refused("POST", f"{study.api}/deletion", {"title": "a stud"})["field"] == "title"
    assert organiser.refused("DELETE", study.api)["status"] == 409
    assert f'href="{study.url}/delete"' in organiser.html(study.url)
    assert "2 raters with their 1 mark" in organiser.html(f"{study.url}/delete")

    delete(study, with_cases=True)
    stay = {"person", "credential", "audit", "job", "past_access", "label_set"}
    assert (filled_tables(), stored_files(site)) == (stay, [])
    assert organiser.get(study.api).status_code == rater.get(read).status_code == 404
    assert organiser.ok("GET", f"/api/v1/label-sets/{unmade['id']}")["state"] == "failed"
    with transaction() as db:
        assert not db.scalars(select(Job).where(Job.state.in_(UNFINISHED))).all()
        entry = db.scalars(select(AuditEntry).where(AuditEntry.action == "study deleted")).one()
    assert (entry.actor_id, entry.detail) == (organiser.person.id, "A study, with 2 raters, 1 mark, 2 cases, 4 slides")


def test_what_others_use_stays_and_raters_stay_exposed(organiser):
    shared, labelled, alone = cases = make_cases(organiser.person, 3, size=SMALL)
    label_set(organiser.person, "Set", {labelled.id: []})
    doomed, other = make_study(organiser, cases), make_study(organiser, [shared])
    doomed.raters[0].read_all()
    other.raters[0].read_all(finish_phase=False)
    organiser.ok("POST", f"{doomed.api}/close")
    extent = organiser.ok("GET", f"{doomed.api}/deletion")
    assert (extent["cases"], extent["unused_cases"], extent["unused_slides"]) == (3, 1, 2)

    delete(doomed)
    assert organiser.ok("GET", f"{other.api}/deletion")["marks"] == 1
    assert len(organiser.ok("GET", "/api/v1/cases")["items"]) == 3
    assert "launched" in organiser.refused("DELETE", f"/api/v1/cases/{shared.id}")["message"]
    draft = make_study(organiser, cases, raters=0, launch=False)
    draft.add_rater(doomed.raters[0].person, consent=False)
    with transaction() as db:
        assert exposed_people(db, draft.id) == {doomed.raters[0].person.id}

    assert f'href="{draft.url}/delete"' in organiser.html(draft.url)
    delete(draft, with_cases=True)
    assert [case["id"] for case in organiser.ok("GET", "/api/v1/cases")["items"]] == [shared.id, labelled.id]
    assert organiser.get(f"/api/v1/slides/{alone.he_slide_id}").status_code == 404


def test_a_review_goes_with_its_candidates_and_verdicts(organiser):
    study = make_review(organiser, make_cases(organiser.person, 1, phh3=False, size=SMALL), [[(50, 50)]], raters=2)
    study.raters[0].judge_all(lambda point: True)
    organiser.ok("POST", f"{study.api}/close")
    assert {"candidate", "offer", "mark"} <= filled_tables()
    delete(study)
    assert not {"study", "review_case", "candidate", "offer", "mark"} & filled_tables()


def test_an_imported_study_goes_with_its_imports_and_a_draft_for_it_says_so(organiser):
    whole_cases(organiser.person, "A")
    marks = "phase,rater,case,x,y\n{},Ann,A,1,1\n".format
    first = Draft(organiser, {"marks.csv": marks("First")}, kind="study").choose(name="A study")
    made = first.accept()
    later = Draft(organiser, {"marks.csv": marks("Second")}, kind="study").choose(study_id=first.details["study_id"])
    organiser.ok("POST", f"{later.api}/accept")
    organiser.ok("POST", f"{made}/deletion", {"title": "A study"})
    assert organiser.get(first.api).status_code == 404
    assert (later.settled().details["state"], later.asked) == ("draft", ["study_id"])
    assert not {"study", "member", "read", "mark"} & filled_tables()


@pytest.mark.parametrize("table", ["person", "slide", "slide_case", "label_set", "model", "experiment", "job", "audit"])
def test_no_foreign_key_makes_these_part_of_a_study(table):
    assert table not in {part.name for part, _ in dependents.belonging(Study.__table__, Study.id == 1)}
