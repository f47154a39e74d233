import io
import sys
import zipfile
from types import SimpleNamespace

from sqlalchemy import MetaData, select

from accounts.helpers import on_both_databases, script, who
from mitostudy import worker
from mitostudy.accounts import people
from mitostudy.accounts.tables import Identity, Person
from mitostudy.core.database import engine, transaction
from mitostudy.detectors.tables import Experiment
from mitostudy.studies import members
from mitostudy.studies.tables import Role, Study
from support.cases import make_cases
from support.clients import PASSWORD, Client, make_person, run_jobs
from support.models import BRIEF, label_set
from support.studies import REASON, make_study
from transfer.importing import Draft

NAME, ADDRESS = "Zoë Quillfeather", "z.quillfeather@example.org"


def tables_holding(word):
    """Of all that the database has, whether or not this program declares them. Workbooks are unpacked."""
    everything, holding = MetaData(), set()
    everything.reflect(engine())
    with engine().connect() as connection:
        for table in everything.tables.values():
            for value in (value for row in connection.execute(select(table)) for value in row):
                if isinstance(value, bytes) and zipfile.is_zipfile(io.BytesIO(value)):
                    archive = zipfile.ZipFile(io.BytesIO(value))
                    value = [archive.read(name) for name in archive.namelist()]
                if word in str(value).lower():
                    holding.add(table.name)
    return holding


def named(email, name, **options):
    person = make_person(email, **options)
    with transaction() as db:
        db.get_one(Person, person.id).name = name
    return person


def erase(admin, person):
    return admin.ok("POST", f"/api/v1/people/{person.id}/erase", {"email": person.email})


@on_both_databases
def test_erasure_leaves_the_name_and_address_in_no_table_and_the_marks_under_the_code(organiser, admin, monkeypatch):
    # The figures are dear to draw, and hold no names.
    monkeypatch.setitem(sys.modules, "mitostudy.agreement.report.drawing", SimpleNamespace(draw=lambda *_: (b"", b"")))
    study = make_study(organiser, raters=1, launch=False, consent=f"Questions go to {ADDRESS.upper()}.")
    person = named(ADDRESS, NAME, password=True)
    rater = study.add_rater(person)
    organiser.ok("PUT", f"{rater.api}/exposure", {"statement": "ZOË  QUILLFEATHER cut these sections"})
    study.launch()
    for one in study.raters:
        one.read_all()
    organiser.ok("POST", f"{rater.api}/shorten-washout", {"days": 20, "reason": f"{NAME} goes on leave"})
    phase = study.protocol()["phases"][0]["name"]
    organiser.ok("POST", f"{study.api}/label-sets", {"name": f"{NAME}'s marks", "phase": phase, "rater": rater.code})
    organiser.ok("POST", f"{study.api}/analyses", {})
    run_jobs()
    draft = make_study(organiser, cases=0, raters=0, launch=False)
    link = organiser.ok("POST", f"{draft.api}/members", {"emails": [ADDRESS]})["items"][0]["link"]
    imported = make_study(organiser, cases=0, raters=0, launch=False)
    holder = script(rater, name=f"Laptop of {NAME}")
    with transaction() as db:
        db.add(Identity(issuer="https://login.example.org", subject=ADDRESS, person_id=person.id))
        people.mail_password_link(db, person)
        members.add(db, db.get_one(Study, imported.id), f"{NAME} (imported)", Role.RATER)
    marks, figures = (organiser.ok("GET", f"{study.api}/{part}") for part in ("annotations", "analysis"))
    expected = {"person", "member", "credential", "identity", "audit", "study", "label_set", "analysis", "report_file"}
    assert tables_holding("quillfeather") >= expected

    api = f"/api/v1/people/{person.id}"
    assert admin.refused("POST", f"{api}/erase", {"email": organiser.person.email})["field"] == "email"
    assert erase(admin, person)["erased_at"]
    assert tables_holding("quillfeather") == set()
    organiser.html(f"{study.url}/results")
    run_jobs()
    assert tables_holding("quillfeather") == set()
    assert organiser.ok("GET", f"{study.api}/annotations") == marks
    assert organiser.ok("GET", f"{study.api}/analysis")["phases"] == figures["phases"]
    [member] = [one for one in organiser.ok("GET", f"{study.api}/members")["items"] if one["code"] == rater.code]
    assert member["withdrawn_at"] and member["exposure"] == f"[erased name {person.id}] cut these sections"

    assert [who(rater), who(holder), Client().get(link).status_code] == [None, None, 404]
    assert Client().submit("/sign-in", email=ADDRESS, password=PASSWORD).status_code == 422
    assert admin.refused("POST", f"{api}/enable")["status"] == 409
    for client, page in ((admin, "/people"), (admin, f"/people/{person.id}"), (organiser, f"{study.url}/audit")):
        assert "rased" in client.html(page)


def test_erasure_spares_namesakes_elsewhere_and_words_that_only_look_like_the_name(organiser, admin):
    text = "Ann Lee, Joann Leeds and joann@example.org rate in phase 1."
    own = make_study(organiser, cases=0, raters=0, launch=False, consent=text)
    other = make_study(Client(make_person("o@example.org", organiser=True)), 0, 0, launch=False, consent=text)
    ann, joker = named("ann@example.org", "Ann Lee"), named("joker@example.org", "Phase 1")
    for person in (ann, joker):
        own.add_rater(person, consent=False)
        erase(admin, person)
    assert own.protocol()["consent"] == text.replace("Ann Lee,", f"[erased name {ann.id}],")
    assert other.protocol()["consent"] == text


def test_erasure_discards_the_draft_imports_that_name_the_person_and_no_others(organiser, admin, site):
    person = named(ADDRESS, NAME, organiser=True)
    make_study(organiser, cases=0, raters=0, launch=False).add_rater(person, consent=False)
    marks = "rater,case,x,y\n{},A,1,1\n".format
    kept = Draft(organiser, {"marks.csv": marks("Ann")})
    Draft(organiser, {"marks.csv": marks(NAME)})
    Draft(Client(person), {"own.csv": marks("Ann")})
    organiser.ok("POST", "/api/v1/imports", files={"files": (f"{ADDRESS}.csv", marks("Ann").encode())})
    erase(admin, person)
    assert tables_holding("quillfeather") == set()
    assert [one["id"] for one in organiser.ok("GET", "/api/v1/imports")["items"]] == [kept.id]
    assert len(list((site / "imports").iterdir())) == 1
    assert not admin.ok("GET", "/api/v1/jobs?state=queued")["items"]


def test_an_experiment_still_knows_a_label_set_whose_name_an_erasure_changed(organiser, admin):
    person = named(ADDRESS, NAME)
    make_study(organiser, cases=0, raters=0, launch=False).add_rater(person, consent=False)
    cases = make_cases(organiser.person, 3, phh3=False, size=(64, 64))
    labels = label_set(organiser.person, f"By {NAME}", {case.id: [(20, 20)] for case in cases})
    new = {"name": "Small", "label_set_ids": [labels], "architectures": ["fcos"], "repeats": 1, "settings": BRIEF}
    organiser.ok("POST", "/api/v1/experiments", new)
    erase(admin, person)
    assert tables_holding("quillfeather") == set()
    with transaction() as db:
        experiment = db.scalar(select(Experiment))
        assert experiment.plan["label_sets"] == [experiment.runs[0].label_set] == [experiment.label_sets[0].name]


def test_an_invitee_without_an_account_is_erased_by_address_and_mailed_no_more(mailbox, organiser, admin):
    study = make_study(organiser)
    organiser.ok("POST", f"{study.api}/members", {"emails": [ADDRESS]} | REASON)
    assert admin.refused("POST", "/api/v1/invitees/erase", {"email": organiser.person.email})["status"] == 409
    admin.ok("POST", "/api/v1/invitees/erase", {"email": ADDRESS.upper()})
    worker.send_mail()
    assert tables_holding("quillfeather") == set()
    assert {message["To"] for message in mailbox.messages} == {study.raters[0].person.email}


def test_the_only_organiser_of_a_running_study_is_not_erased(organiser, admin):
    study = make_study(organiser)
    refusal = admin.refused("POST", f"/api/v1/people/{organiser.person.id}/erase", {"email": organiser.person.email})
    assert "only organiser" in refusal["message"] and "A study" not in refusal["message"]
    second = Client(make_person("second@example.org"))
    invited = {"emails": [second.person.email], "role": "organiser"}
    second.post(organiser.ok("POST", f"{study.api}/members", invited)["items"][0]["link"])
    erase(admin, organiser.person)
    assert tables_holding("organiser@example.org") == set()
    assert second.ok("POST", f"{study.api}/close")["state"] == "closed"
