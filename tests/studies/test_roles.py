"""Rule 5."""

import pytest
from sqlalchemy import select

from mitostudy.accounts.tables import Credential
from mitostudy.core.database import transaction
from mitostudy.errors import InputError
from mitostudy.slides.tables import Slide
from mitostudy.studies.invitations import pasted_addresses
from mitostudy.studies.tables import Invitation
from support.clients import PASSWORD, Client, make_person
from support.studies import REASON, make_study


def invite(study, email, role="rater"):
    return study.organiser.ok("POST", f"{study.api}/members", {"emails": email, "role": role} | REASON)["items"][0]


def co_organiser(study, person):
    client = Client(person)
    assert client.post(invite(study, person.email, "organiser")["link"]).status_code == 303
    return client


def test_a_person_has_one_role_in_a_study(organiser):
    study = make_study(organiser, cases=0, launch=False)
    for email, role in ((organiser.person.email.upper(), "rater"), (study.raters[0].person.email, "organiser")):
        assert (
            "one role" in organiser.refused("POST", f"{study.api}/members", {"emails": email, "role": role})["message"]
        )


def test_a_removed_organiser_loses_the_study_and_cannot_come_back_as_a_rater(organiser):
    study = make_study(organiser, cases=0, raters=0, launch=False)
    other = co_organiser(study, make_person("second@example.org"))
    first, second = other.ok("GET", f"{study.api}/members")["items"]
    assert organiser.refused("DELETE", f"{study.api}/members/{first['id']}")["status"] == 409
    organiser.ok("DELETE", f"{study.api}/members/{second['id']}")
    assert other.refused("GET", study.api)["status"] == 404
    assert organiser.refused("POST", f"{study.api}/members", {"emails": second["email"]})["status"] == 409


def test_being_an_administrator_gives_no_view_of_a_study(organiser):
    study = make_study(organiser, cases=0, launch=False)
    admin = Client(make_person("admin@example.org", admin=True, organiser=True))
    assert admin.ok("GET", "/api/v1/studies")["items"] == []
    assert admin.refused("GET", study.api)["status"] == 404


def test_someone_who_can_open_the_slides_elsewhere_rates_only_with_a_declared_exposure(organiser):
    elsewhere = make_study(organiser, raters=0, launch=False)
    person = make_person("both@example.org")
    co_organiser(elsewhere, person)
    study = make_study(organiser, elsewhere.cases[:1], raters=0, launch=False)
    rater = study.add_rater(person)
    assert "Declare the exposure of both@example.org" in organiser.refused("POST", f"{study.api}/launch")["message"]
    organiser.ok("PUT", f"{rater.api}/exposure", {"statement": "Chose the regions"})
    study.launch()
    assert len(rater.to_do()) == 1


def test_an_exposure_that_arises_later_stops_the_reading_until_it_is_declared(organiser, time):
    study = make_study(organiser)
    [rater] = study.raters
    read = rater.to_do()[0]
    rater.open(read)
    second = make_study(organiser, study.cases, raters=0, launch=False)
    also = second.add_rater(rater.person)
    assert len(rater.to_do()) == 2
    organiser.ok("PUT", f"{also.api}/exposure", {"statement": "Rates the first study"})
    second.launch()
    time.advance(seconds=2)
    assert "Waiting for the organiser" in rater.html(rater.list_url)
    assert rater.get(f"{read}/tiles/he/0/0_0.jpg").status_code == 404
    assert "Exposure undeclared" in organiser.html(study.url)


@pytest.mark.parametrize("way", ["owns a copy", "can import it"])
def test_a_copy_of_a_scan_or_the_import_folder_exposes_a_rater(organiser, way):
    study = make_study(organiser, cases=1)
    [innocent] = study.raters
    colleague = study.add_rater(make_person("colleague@example.org", organiser=True))
    assert len(colleague.to_do()) == 1
    with transaction() as db:
        slide = db.get_one(Slide, study.cases[0].phh3_slide_id)
        if way == "owns a copy":
            db.add(Slide(owner_id=colleague.person.id, name="Mine", path="mine.tif", fingerprint=slide.fingerprint))
        else:
            slide.folder = None
    assert (len(innocent.to_do()), colleague.to_do()) == (1, [])


@pytest.mark.parametrize("ending", ["draft deleted", "case removed", "copy deleted"])
def test_an_exposure_outlasts_the_access(organiser, ending):
    study = make_study(organiser, cases=1, raters=0, launch=False)
    person, [case] = make_person("colleague@example.org", organiser=True), study.cases
    if ending == "copy deleted":
        with transaction() as db:
            fingerprint = db.get_one(Slide, case.he_slide_id).fingerprint
            db.add(copy := Slide(owner_id=person.id, name="Mine", path="mine.tif", fingerprint=fingerprint))
        Client(person).ok("POST", "/api/v1/slides/delete", {"ids": [copy.id]})
    else:
        draft = make_study(organiser, [case], raters=0, launch=False)
        co_organiser(draft, person)
        organiser.ok("DELETE", draft.api if ending == "draft deleted" else f"{draft.api}/cases/{case.id}")
    study.add_rater(person)
    assert "Declare the exposure" in organiser.refused("POST", f"{study.api}/launch")["message"]


def test_a_mistyped_address_is_corrected_without_a_deviation(organiser):
    study = make_study(organiser, cases=1)
    wrong = invite(study, "typo@example.org")
    renewal = f"{study.api}/members/{wrong['id']}/invitation"
    assert organiser.refused("POST", renewal, {"email": study.raters[0].person.email})["field"] == "email"
    assert "right@example.org" in Client().html(organiser.ok("POST", renewal, {"email": "Right@example.org"})["link"])
    assert Client().get(wrong["link"]).status_code == 404
    assert len(organiser.ok("GET", f"{study.api}/audit?deviations_only=true")["items"]) == 1


def test_a_reset_link_from_before_does_not_outlive_joining_a_study(site):
    both, person = Client(make_person("both@example.org", organiser=True, admin=True)), make_person("a@example.org")
    link = both.ok("POST", f"/api/v1/people/{person.id}/password-link")["link"]
    make_study(both, cases=0, raters=0, launch=False).add_rater(person)
    assert Client().get(link).status_code == 404


def test_an_invitation_makes_an_account_once(organiser):
    study = make_study(organiser, cases=0, raters=0, launch=False)
    link = invite(study, "New@Example.org")["link"]
    stranger = Client()
    assert stranger.submit(link, name="New", password="short").status_code == 422
    assert stranger.submit(link, name="New", password=PASSWORD, time_zone="Asia/Tokyo").status_code == 303
    me = stranger.ok("GET", "/api/v1/me")
    assert (me["email"], me["time_zone"], me["can_organise"]) == ("new@example.org", "Asia/Tokyo", False)
    assert Client().get(link).status_code == 404


def test_an_invitation_never_signs_in_an_existing_account(organiser):
    study = make_study(organiser, cases=0, raters=0, launch=False)
    person = make_person("known@example.org")
    link = invite(study, person.email)["link"]
    stranger = Client()
    assert stranger.submit(link, name="Not them", password=PASSWORD).status_code == 401
    assert stranger.get("/api/v1/me").status_code == 401
    assert organiser.refused("POST", link)["status"] == 403
    assert Client(person).post(link).status_code == 303


def test_an_organiser_never_gets_a_link_that_signs_in_their_rater(site):
    both = Client(make_person("both@example.org", organiser=True, admin=True))
    [rater] = make_study(both, cases=0, launch=False).raters
    assert both.refused("POST", f"{rater.api}/invitation")["status"] == 409
    assert invite(rater.study, rater.person.email)["link"] is None
    reset = f"/api/v1/people/{rater.person.id}/password-link"
    assert "may not hold their sign-in link" in both.refused("POST", reset)["message"]
    assert "/enter/" in Client(make_person("admin@example.org", admin=True)).ok("POST", reset)["link"]


def test_invitations_are_stored_hashed_expire_and_can_be_renewed(organiser, time):
    study = make_study(organiser, cases=0, raters=0, launch=False)
    first = invite(study, "new@example.org")
    renewed = organiser.ok("POST", f"{study.api}/members/{first['id']}/invitation")["link"]
    with transaction() as db:
        stored = [*db.scalars(select(Invitation.hash)), *db.scalars(select(Credential.hash))]
    assert renewed.rsplit("/", 1)[1] not in "".join(stored)
    assert [Client().get(link).status_code for link in (first["link"], renewed)] == [404, 200]
    time.advance(days=30)
    assert Client().get(renewed).status_code == 404


@pytest.mark.parametrize(
    "pasted",
    [
        "a@example.org\nb@example.org",
        "Raters\nName\tE-Mail-Adresse\nDr.med. One\ta@example.org\nProf.dr.med. b.two <b@example.org>",
        " A@Example.org ;b@example.org;\r\n\r\n",
        '"One, Rater" <a@example.org>, Rater Two <B@example.org>',
        "Name\tE-mail\nRater One\ta@example.org\n\t\nRater Two\tb@example.org",
        "'a@example.org', [b@example.org](mailto:b@example.org).",
    ],
)
def test_a_list_is_read_as_people_paste_it(pasted):
    assert pasted_addresses(pasted) == ["a@example.org", "b@example.org"]


@pytest.mark.parametrize(
    ("pasted", "cause"),
    [
        ("a@example.org\nRater Two", "Line 2"),
        ("a@example.org, b.example.org", "b.example.org"),
        ("b.gmail.com\na@example.org", "b.gmail.com"),
        ("a@example", "a@example"),
        (" ", "at least one"),
        (" ".join(f"{number}@example.org" for number in range(501)), "at most 500"),
    ],
)
def test_a_faulty_list_is_refused_with_its_cause(pasted, cause):
    with pytest.raises(InputError, match=cause):
        pasted_addresses(pasted)
