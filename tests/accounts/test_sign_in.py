import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from accounts.helpers import bearer, on_both_databases, who
from mitostudy.accounts import people
from mitostudy.accounts.gate import COOKIE
from mitostudy.accounts.tables import Credential, Person
from mitostudy.core.database import transaction
from support.clients import PASSWORD, Client, make_person


@on_both_databases
def test_the_first_administrator_comes_by_a_one_time_link(site):
    with transaction() as db:
        link, of_another_process = people.first_admin_link(db), people.first_admin_link(db)
    client = Client()
    assert client.submit(link, email="it@example.org", name="", password=PASSWORD).status_code == 422
    assert client.submit(link, email="it@example.org", name="IT", password=PASSWORD).status_code == 303
    assert client.ok("GET", "/api/v1/me")["is_admin"]
    assert Client().get(link).status_code == Client().get(of_another_process).status_code == 404
    with transaction() as db:
        assert people.first_admin_link(db) is None


@pytest.mark.parametrize("database_kind", ["postgresql"])
def test_of_two_first_administrators_links_used_at_once_only_one_works(site):
    with transaction() as db:
        links = [people.first_admin_link(db) for _ in range(2)]
    together = threading.Barrier(2)

    def use(link, email):
        client = Client()
        client.event_hooks["request"] = [lambda request: together.wait()]
        return client.submit(link, email=email, name="IT", password=PASSWORD).status_code

    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(use, links, ["a@example.org", "b@example.org"])) == [303, 404]


def test_passwords_are_argon2_and_secrets_are_stored_hashed(site):
    client = Client(make_person("a@example.org", password=True))
    token = client.ok("POST", "/account/tokens")["token"]
    with transaction() as db:
        assert db.scalar(select(Person.password_hash)).startswith("$argon2id$")
        assert not {token, client.cookies[COOKIE]} & set(db.scalars(select(Credential.hash)))
    assert who(Client(), headers=bearer(token)) == "a@example.org"
    assert who(Client(), headers=bearer(client.cookies[COOKIE])) is None


def test_signing_in_and_out(site):
    make_person("a@example.org", password=True)
    client = Client()
    for email, password in (("a@example.org", "wrong"), ("nobody@example.org", PASSWORD)):
        refused = client.submit("/sign-in", email=email, password=password)
        assert "The email address or the password is wrong." in refused.text
        assert f'value="{email}"' in refused.text
    before = client.cookies[COOKIE]
    response = client.submit("/sign-in", email=" A@Example.org", password=PASSWORD, next="/account")
    assert response.headers["location"] == "/account"
    assert {"httponly", "samesite=lax"} <= set(response.headers["set-cookie"].lower().split("; "))
    cookie = client.cookies[COOKIE]
    assert (who(client), cookie != before) == ("a@example.org", True)
    client.post("/sign-out", headers={"X-CSRF-Token": client.ok("GET", "/session")["csrf"]})
    assert who(Client(), headers={"Cookie": f"{COOKIE}={cookie}"}) is None


@pytest.mark.parametrize("destination", ["//example.org", "https://example.org", "/\\example.org", "/\t/example.org"])
def test_signing_in_never_leads_to_another_site(site, destination):
    make_person("a@example.org", password=True)
    response = Client().submit("/sign-in", email="a@example.org", password=PASSWORD, next=destination)
    assert response.headers["location"] == "/"


def test_a_sign_in_expires(site, time):
    client = Client(make_person("a@example.org"))
    time.advance(days=14)
    assert client.get("/account", headers={"Accept": "text/html"}).headers["location"] == "/sign-in?next=%2Faccount"


def test_a_change_needs_the_csrf_token_unless_it_comes_with_an_api_token(organiser):
    token = organiser.ok("POST", "/account/tokens")["token"]
    others = Client(make_person("b@example.org")).headers["X-CSRF-Token"]
    del organiser.headers["X-CSRF-Token"]
    for headers in ({}, {"X-CSRF-Token": others}):
        assert organiser.refused("POST", "/api/v1/studies", {"title": "x"}, headers=headers)["code"] == "csrf"
    assert Client().refused("POST", "/sign-in", data={"email": "b@example.org", "password": "x"})["code"] == "csrf"
    assert Client().ok("POST", "/api/v1/studies", {"title": "x"}, headers=bearer(token))["title"] == "x"


def test_a_new_password_ends_other_sign_ins_and_tokens(site):
    person = make_person("a@example.org", password=True)
    here, elsewhere = Client(), Client(person)
    here.submit("/sign-in", email=person.email, password=PASSWORD)
    here.headers["X-CSRF-Token"] = here.ok("GET", "/session")["csrf"]
    token = here.ok("POST", "/account/tokens")["token"]
    change = {"current": "wrong", "password": "another long password"}
    assert here.refused("PUT", "/account/password", change)["field"] == "current"
    here.ok("PUT", "/account/password", change | {"current": PASSWORD})
    assert [who(here), who(elsewhere), who(Client(), headers=bearer(token))] == [person.email, None, None]


def test_a_token_can_be_revoked(organiser):
    token = organiser.ok("POST", "/account/tokens")["token"]
    organiser.ok("DELETE", re.search(r"/account/tokens/\d+", organiser.html("/account"))[0])
    assert who(Client(), headers=bearer(token)) is None


def test_an_administrator_adds_people_and_allows_them_to_organise(site):
    admin = Client(make_person("admin@example.org", admin=True))
    added = admin.ok("POST", "/api/v1/people", {"email": "new@example.org"})
    new = Client()
    new.submit(added["link"], name="New", password=PASSWORD)
    assert new.get("/studies/new").status_code == 403
    admin.ok("PUT", f"/api/v1/people/{added['id']}/rights", {"can_organise": True})
    assert new.get("/studies/new").status_code == 200
    assert "new@example.org" in admin.html("/people")
    assert admin.refused("POST", "/api/v1/people", {"email": "NEW@example.org"})["field"] == "email"
    assert "only administrator" in admin.refused("PUT", f"/api/v1/people/{admin.person.id}/rights", {})["message"]
