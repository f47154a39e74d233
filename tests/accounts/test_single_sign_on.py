import html
import http.client
import re
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from sqlalchemy import func, select

from accounts.helpers import on_both_databases, ready_to_change, who
from accounts.provider import CLIENT_ID, CLIENT_SECRET, Provider, new_key
from mitostudy.accounts import people
from mitostudy.accounts.tables import Person
from mitostudy.core.database import transaction
from mitostudy.core.settings import settings
from mitostudy.errors import InputError
from mitostudy.operations import doctor
from support.clients import PASSWORD, Client, make_person
from support.studies import make_study

ANN = {"sub": "ann-1", "email": "Ann@hospital.example.org", "email_verified": True, "name": "Ann <b>Lee</b>"}
ADDRESS = "ann@hospital.example.org"


@pytest.fixture
def provider(set_setting):
    running = Provider()
    for name, value in {"ISSUER": running.issuer, "CLIENT_ID": CLIENT_ID, "CLIENT_SECRET": CLIENT_SECRET}.items():
        set_setting(f"OIDC_{name}", value)
    running.claims = ANN
    yield running
    running.stop()


def way_back(client, page="/sign-in"):
    return way_back_from(client, html.unescape(re.search(r'href="(/sso/start[^"]*)"', client.html(page))[1]))


def way_back_from(client, link):
    """Follow a link to the provider, which sends the browser back to this address."""
    there = urlsplit(client.get(link).headers["location"])
    connection = http.client.HTTPConnection(there.netloc)
    connection.request("GET", f"{there.path}?{there.query}")
    with connection.getresponse() as answer:
        return answer.headers["location"]


def sign_on(page="/sign-in", client=None):
    client = client or Client()
    return client, client.get(way_back(client, page))


def send_form(client, page, **fields):
    form = re.search(r'action="([^"]+)" class="card stack">(.*)', page.text, re.S)
    hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', form[2]))
    return client.post(form[1], data=hidden | fields)


def invitation(organiser, email=ADDRESS):
    study = make_study(organiser, cases=0, raters=0, launch=False)
    return study, organiser.ok("POST", f"{study.api}/members", {"emails": [email]})["items"][0]["link"]


def accounts():
    with transaction() as db:
        return db.scalar(select(func.count(Person.id)))


@on_both_databases
def test_an_invited_rater_joins_by_single_sign_on_and_is_known_by_subject(provider, organiser):
    study, link = invitation(organiser, "ann@university.example.org")
    client, welcome = sign_on(link)
    assert provider.asked["prompt"] == "login"
    assert link.split("/")[-1] not in str(provider.asked)
    assert "Ann &lt;b&gt;Lee" in welcome.text and 'type="password"' not in welcome.text
    assert send_form(client, welcome, name="").status_code == 422
    assert send_form(client, welcome, name="Ann Lee").headers["location"] == f"{study.url}/reading"
    assert who(client) == "ann@university.example.org"
    assert Client().get(link).status_code == 404

    provider.claims = ANN | {"email": organiser.person.email}
    client, answer = sign_on("/sign-in?next=/account")
    assert (who(client), answer.headers["location"]) == ("ann@university.example.org", "/account")
    assert "prompt" not in provider.asked
    assert ready_to_change(client).refused("DELETE", "/account/single-sign-on")["status"] == 409


def test_nobody_gets_an_account_without_an_invitation(provider):
    client, answer = sign_on()
    assert "Connect your account" in answer.text
    assert send_form(client, answer, email=ADDRESS, password=PASSWORD).status_code == 422
    client = Client()
    welcome = client.get(way_back_from(client, "/sso/start?opening=true&next=/join/made-up"))
    assert send_form(client, welcome, name="Ann").status_code == 404
    assert (who(client), accounts()) == (None, 0)


def test_an_invitation_never_signs_in_an_existing_account(provider, organiser):
    make_person(ADDRESS, password=True)
    _, link = invitation(organiser)
    provider.claims = {"sub": "the-organiser"}
    client = Client()
    welcome = client.get(way_back_from(client, f"/sso/start?opening=true&next={urlsplit(link).path}"))
    assert send_form(client, welcome, name="Not Ann").status_code == 401
    assert who(client) is None and who(sign_on()[0]) is None


@pytest.mark.parametrize(
    ("claims", "domains", "is_trusted"),
    [
        ({"email_verified": True}, "", True),
        ({"email_verified": "false"}, "", False),
        ({}, "example.org", False),
        ({}, "other.example.org, Hospital.example.org", True),
        ({"email_verified": False}, "hospital.example.org", False),
    ],
)
def test_an_address_leads_to_a_new_account_only_if_it_is_vouched_for(
    provider, admin, set_setting, claims, domains, is_trusted
):
    set_setting("OIDC_TRUSTED_DOMAINS", domains)
    link = admin.ok("POST", "/api/v1/people", {"email": ADDRESS})["link"]
    provider.claims, provider.userinfo = {"sub": "ann-1"}, {"email": ADDRESS} | claims
    assert (who(sign_on()[0]) == ADDRESS) is is_trusted
    # Rule 5: the administrator's copy of the link is of no more use.
    assert (Client().get(link).status_code == 404) is is_trusted
    provider.claims = ANN | {"sub": "the-next-holder-of-the-address"}
    assert (who(sign_on()[0]) is None) is is_trusted


def test_an_account_with_a_password_is_connected_by_that_password(provider, admin, time):
    person = make_person(ADDRESS, password=True)
    client, answer = sign_on()
    assert who(client) is None
    assert send_form(client, answer, email=ADDRESS, password="wrong").status_code == 422
    time.advance(minutes=16)
    assert send_form(client, answer, email=ADDRESS, password=PASSWORD).status_code == 409
    client, answer = sign_on("/account", Client(person))
    assert send_form(client, answer, email=ADDRESS, password=PASSWORD).headers["location"] == "/account"
    client, _ = sign_on()
    assert who(client) == ADDRESS

    admin.ok("POST", f"/api/v1/people/{person.id}/disable")
    refused, answer = sign_on()
    assert (answer.status_code, who(refused), who(client)) == (403, None, None)
    admin.ok("POST", f"/api/v1/people/{person.id}/enable")
    ready_to_change(sign_on()[0]).ok("DELETE", "/account/single-sign-on")
    assert who(sign_on()[0]) is None


def test_a_password_link_shuts_out_whoever_took_the_invitation(provider, organiser):
    provider.claims = {"sub": "a-stranger"}
    stranger, welcome = sign_on(invitation(organiser)[1])
    send_form(stranger, welcome, name="Not Ann")
    assert who(stranger) == ADDRESS
    with transaction() as db:
        link = people.password_link(db, None, people.by_email(db, ADDRESS))
    provider.claims = ANN
    ann, welcome = sign_on(link)
    send_form(ann, welcome, name="Ann Lee")
    provider.claims = {"sub": "a-stranger"}
    assert [who(ann), who(stranger), who(sign_on()[0])] == [ADDRESS, None, None]


def test_only_a_token_that_is_right_in_every_part_signs_in(provider, caplog):
    make_person(ADDRESS)
    provider.secret_goes_by = "client_secret_post"
    assert who(sign_on()[0]) == ADDRESS
    right_key = provider.signing_key
    wrong_claims = [{"iss": "https://example.org"}, {"aud": "another"}, {"exp": 1}, {"nonce": "old"}, {"sub": ""}]
    for claims, key in [*((claims, right_key) for claims in wrong_claims), ({}, new_key()), ({}, None)]:
        provider.claims, provider.signing_key = ANN | claims, key
        client, answer = sign_on()
        assert (answer.status_code, who(client)) == (502, None), (claims, key)
    provider.claims, provider.signing_key = {"sub": "ann-1"}, right_key
    provider.userinfo = {"sub": "someone-else"}
    assert sign_on()[1].status_code == 502
    assert "Single sign-on failed" in caplog.text and CLIENT_SECRET not in caplog.text

    provider.claims = ANN
    provider.published_key = provider.signing_key = new_key("second")
    assert who(sign_on()[0]) == ADDRESS


def test_the_way_back_works_once_and_only_in_the_browser_that_set_out(provider):
    make_person(ADDRESS)
    client, other = Client(), Client()
    back, others_back = way_back(client), way_back(other)
    assert [Client().get(back).status_code, other.get(back).status_code] == [409, 409]
    # Under the other browser's own state, PKCE still ties the code to the first.
    code = re.compile(r"code=\w+")
    assert other.get(code.sub(code.search(way_back(Client()))[0], others_back)).status_code == 502
    assert other.get(code.sub("error=access_denied", others_back)).status_code == 403
    assert [client.get(back).status_code, client.get(back).status_code] == [303, 409]
    assert [who(client), who(other)] == [ADDRESS, None]


def test_passwords_work_while_the_provider_is_down_or_another_issuer(provider, set_setting):
    make_person(ADDRESS, password=True)
    assert doctor._single_sign_on()[0] == "ok"
    set_setting("OIDC_ISSUER", provider.issuer + "/")
    assert "did not work" in Client().get("/sso/start").text
    assert doctor._single_sign_on()[0] == "failed"
    provider.stop()
    set_setting("OIDC_ISSUER", provider.issuer)
    assert Client().get("/sso/start").status_code == 502
    assert Client().submit("/sign-in", email=ADDRESS, password=PASSWORD).status_code == 303


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"OIDC_ISSUER": "http://login.example.org", "OIDC_CLIENT_ID": "x"}, "must begin with https"),
        ({"OIDC_ISSUER": "https://login.example.org"}, "needs both"),
        ({"PUBLIC_URL": "https://example.org/mitostudy"}, "no path"),
    ],
)
def test_a_setting_that_cannot_work_is_named(monkeypatch, variables, cause):
    for name, value in variables.items():
        monkeypatch.setenv(f"MITOSTUDY_{name}", value)
    with pytest.raises(InputError, match=cause):
        settings.__wrapped__()


def test_the_libraries_are_not_loaded_before_they_are_used():
    code = "import sys, mitostudy.accounts.routes; print({'authlib', 'joserfc', 'httpx2'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
