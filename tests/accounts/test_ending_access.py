"""Tokens and sign-ins that end, and people who are disabled."""

import re
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from sqlalchemy import event, select
from typer.testing import CliRunner

from accounts.helpers import bearer, on_both_databases, script, who
from mitostudy import worker
from mitostudy.accounts import gate, people
from mitostudy.accounts.tables import Credential
from mitostudy.cli.accounts import commands
from mitostudy.core.database import engine, transaction
from slides.helpers import TUS, begin
from support.clients import PASSWORD, Client, make_person
from support.loops import run_async
from support.studies import make_study


def test_a_token_lasts_as_long_as_was_chosen(organiser, time):
    short, usual = script(organiser, days=2, name="<nightly>"), script(organiser)
    assert "&lt;nightly&gt;" in organiser.html("/account")
    for days in (0, 366):
        assert organiser.refused("POST", "/account/tokens", {"days": days})["field"] == "days"
    time.advance(days=2)
    assert [who(short), who(usual)] == [None, organiser.person.email]
    time.advance(days=88)
    assert who(usual) is None


def test_a_read_only_token_reads_and_exports_but_changes_nothing(organiser):
    study = make_study(organiser)
    reader = script(organiser, read_only=True)
    assert reader.ok("GET", "/api/v1/studies")["items"]
    assert reader.get(f"{study.api}/annotations?format=csv").is_success
    for request in (("PATCH", study.api), ("DELETE", study.api), ("POST", "/api/v1/uploads/")):
        assert reader.refused(*request, headers=TUS)["code"] == "read_only"
    # Opening a case would begin a read, and with it the washout's clock.
    [rater] = study.raters
    assert script(rater, read_only=True).refused("GET", rater.to_do()[0])["code"] == "read_only"


def test_a_token_makes_no_other_way_into_its_account(admin):
    holder = script(admin, days=1)
    assert holder.refused("POST", "/account/tokens")["status"] == 403
    assert holder.refused("PUT", "/account/password", {"password": PASSWORD})["status"] == 403
    for person in (admin.person, make_person("a@example.org")):
        assert holder.refused("POST", f"/api/v1/people/{person.id}/password-link")["status"] == 403
    assert admin.refused("POST", f"/api/v1/people/{admin.person.id}/password-link")["status"] == 409


def test_an_administrators_token_adds_organisers_and_shuts_people_out_but_makes_no_administrator(admin):
    holder, second = script(admin), f"/api/v1/people/{make_person('second@example.org', admin=True).id}"
    added = holder.ok("POST", "/api/v1/people", {"email": "new@example.org", "can_organise": True})
    holder.ok("POST", f"{second}/disable")
    for request in (
        ("POST", "/api/v1/people", {"email": "third@example.org", "is_admin": True}),
        ("PUT", f"/api/v1/people/{added['id']}/rights", {"is_admin": True}),
        ("POST", f"{second}/enable"),
    ):
        assert holder.refused(*request)["code"] == "sign_in_needed"
        admin.ok(*request)


def test_the_operator_makes_tokens_and_disables_people(site):
    make_person("a@example.org")

    def mitostudy(*arguments):
        return CliRunner().invoke(commands, arguments, catch_exceptions=False).stdout.strip()

    token = bearer(mitostudy("token", "a@example.org", "--read-only", "--days", "3"))
    assert Client().refused("PUT", "/api/v1/me", headers=token)["code"] == "read_only"
    with transaction() as db:
        credential = db.scalar(select(Credential))
    assert round((credential.expires_at - credential.created_at).total_seconds() / 86_400) == 3
    mitostudy("disable", "a@example.org")
    for command in ("token", "invite"):
        with pytest.raises(Exception, match="is disabled"):
            mitostudy(command, "a@example.org")
    mitostudy("enable", "a@example.org")
    assert who(Client(), headers=token) is None
    assert who(Client(), headers=bearer(mitostudy("token", "a@example.org"))) == "a@example.org"


def test_sign_ins_are_listed_and_revoked_by_the_person_or_an_administrator(admin, set_setting, time):
    set_setting("SIGN_IN_HOURS", 8)
    person = make_person("a@example.org", password=True)
    lost = Client()
    lost.headers["User-Agent"] = "Mozilla/5.0 (Windows NT 10.0; rv:140.0) Gecko/20100101 Firefox/140.0"
    lost.submit("/sign-in", email=person.email, password=PASSWORD)
    here, third = Client(person), Client(person)
    holder = script(here)
    row = re.search(
        r"Firefox on Windows, from testclient.*?DELETE (/account/sign-ins/\d+)", here.html("/account"), re.S
    )
    assert admin.refused("DELETE", row[1])["status"] == 404
    here.ok("DELETE", row[1])
    assert [who(lost), who(third)] == [None, person.email]
    here.ok("DELETE", "/account/sign-ins")
    assert [who(here), who(third)] == [person.email, None]

    api = f"/api/v1/people/{person.id}"
    admin.ok("DELETE", f"{api}/sign-ins")
    assert [who(here), who(holder)] == [None, person.email]
    [token] = admin.ok("GET", f"{api}/credentials")["items"]
    admin.ok("DELETE", f"{api}/credentials/{token['id']}")
    assert who(holder) is None

    here.sign_in()
    time.advance(hours=8)
    assert who(here) is None
    Client().submit("/sign-in", email=person.email, password=PASSWORD)
    with transaction() as db:
        assert not [label for label in db.scalars(select(Credential.label)) if "Firefox" in label]


def test_being_let_in_costs_one_query_and_no_write(organiser):
    statements = []

    def note(connection, cursor, statement, *_):
        statements.append(statement.split()[0])

    event.listen(engine(), "before_cursor_execute", note)
    try:
        assert who(organiser)
    finally:
        event.remove(engine(), "before_cursor_execute", note)
    assert statements == ["BEGIN", "SELECT"]


def test_disabling_cuts_off_pages_tokens_uploads_links_and_tiles_within_seconds(organiser, admin, time):
    study = make_study(organiser, password=True)
    [rater] = study.raters
    read = rater.to_do()[0]
    rater.open(read)
    upload = begin(organiser, "slide.tiff", 10).headers["location"]
    link = admin.ok("POST", f"/api/v1/people/{rater.person.id}/password-link")["link"]
    ways_in = [
        (rater, "GET", rater.list_url),
        (rater, "GET", f"{read}/tiles/he/0/0_0.jpg"),
        (script(rater), "GET", "/api/v1/me"),
        (organiser, "GET", f"{study.url}/cases/{study.cases[0].id}/tiles/he/0/0_0.jpg"),
        (organiser, "HEAD", upload),
        (Client(), "GET", link),
    ]

    def statuses():
        return [client.request(method, url, headers=TUS).status_code for client, method, url in ways_in]

    assert statuses() == [200] * 6
    for client in (rater, organiser):
        assert admin.ok("POST", f"/api/v1/people/{client.person.id}/disable")["disabled_at"]
    time.advance(seconds=2)
    assert statuses() == [401] * 5 + [404]
    sign_in = {"email": rater.person.email, "password": PASSWORD}
    assert "is disabled" in Client().submit("/sign-in", **sign_in).text
    assert "is disabled" not in Client().submit("/sign-in", **sign_in | {"password": "wrong"}).text
    assert admin.refused("POST", f"/api/v1/people/{rater.person.id}/password-link")["code"] == "disabled"

    for client in (rater, organiser):
        admin.ok("POST", f"/api/v1/people/{client.person.id}/enable")
    assert statuses() == [401] * 5 + [404]
    assert Client().submit("/sign-in", **sign_in).status_code == 303


def test_disabling_ends_an_upload_that_is_under_way(organiser, admin, monkeypatch):
    monkeypatch.setattr(gate, "RECHECK_S", 0)
    upload = begin(organiser, "slide.tiff", 30).headers["location"]
    headers = TUS | dict(script(organiser).headers) | {"Upload-Offset": "0"}

    async def body():
        yield b"x" * 10
        with transaction() as db:
            people.disable(db, None, people.by_email(db, organiser.person.email))
        yield b"x" * 10
        yield b"x" * 10

    async def send():
        async with httpx2.AsyncClient(transport=httpx2.ASGITransport(organiser.app), headers=headers) as client:
            await client.patch(upload, content=body(), headers={"Content-Type": "application/offset+octet-stream"})

    run_async(send())
    admin.ok("POST", f"/api/v1/people/{organiser.person.id}/enable")
    organiser.sign_in()
    assert organiser.head(upload, headers=TUS).headers["upload-offset"] == "10"


@pytest.mark.parametrize(("method", "action"), [("POST", "disable"), ("PUT", "rights")])
def test_a_disabled_or_demoted_administrator_keeps_no_link_to_another_account(admin, method, action):
    second = Client(make_person("second@example.org", admin=True))
    link = second.ok("POST", "/api/v1/people", {"email": "new@example.org", "is_admin": True})["link"]
    admin.ok(method, f"/api/v1/people/{second.person.id}/{action}", {})
    assert Client().get(link).status_code == 404


def test_an_invitation_ends_with_the_access_of_the_organiser_who_was_shown_it_or_of_the_invitee(organiser, admin):
    study, known = make_study(organiser, cases=0, raters=0, launch=False), make_person("known@example.org")

    def invite(client, email, role="rater"):
        return client.ok("POST", f"{study.api}/members", {"emails": [email], "role": role})["items"][0]

    disabled, removed = (Client(make_person(f"{name}@example.org")) for name in ("disabled", "removed"))
    for one in (disabled, removed):
        place = invite(organiser, one.person.email, "organiser")
        one.post(place["link"])
    links = [invite(one, "new@example.org")["link"] for one in (disabled, removed, organiser)]
    links.append(invite(organiser, known.email)["link"])
    assert [Client().get(link).status_code for link in links] == [200] * 4
    organiser.ok("DELETE", f"{study.api}/members/{place['id']}")
    for person, action in ((disabled.person, "disable"), (disabled.person, "enable"), (known, "disable")):
        admin.ok("POST", f"/api/v1/people/{person.id}/{action}")
    assert [Client().get(link).status_code for link in links] == [404, 404, 200, 404]


def test_a_disabled_person_is_mailed_nothing(mailbox, organiser, admin):
    [rater] = make_study(organiser, cases=1).raters
    draft, account = make_study(organiser, cases=0, raters=0, launch=False), f"/api/v1/people/{rater.person.id}"
    Client().submit("/forgotten", email=rater.person.email)
    organiser.ok("POST", f"{draft.api}/members", {"emails": [rater.person.email]})
    organiser.ok("POST", f"{rater.api}/remind")
    admin.ok("POST", f"{account}/disable")
    assert "disabled" in organiser.refused("POST", f"{rater.api}/remind")["message"]
    assert "Account disabled" in organiser.html(rater.study.url)
    worker.send_mail()
    assert not mailbox.messages
    admin.ok("POST", f"{account}/enable")
    worker.send_mail()
    assert [one["Subject"] for one in mailbox.messages] == ["Your next phase is open: A study"]


@on_both_databases
def test_the_last_administrator_cannot_be_disabled_or_erased(admin):
    own = f"/api/v1/people/{admin.person.id}"
    second = Client(make_person("second@example.org", admin=True))
    admin.ok("POST", f"/api/v1/people/{second.person.id}/disable")
    for action in ("disable", "erase"):
        assert (
            "only administrator" in admin.refused("POST", f"{own}/{action}", {"email": "admin@example.org"})["message"]
        )
    admin.ok("POST", f"/api/v1/people/{second.person.id}/enable")
    second.sign_in()
    with ThreadPoolExecutor() as pool:
        urls = [f"/api/v1/people/{other.person.id}/disable" for other in (second, admin)]
        assert sum(answer.is_success for answer in pool.map(Client.post, [admin, second], urls)) == 1


def test_administrators_see_what_happened_to_accounts_and_nothing_of_studies(organiser, admin):
    make_study(organiser, cases=0, raters=0, launch=False)
    script(organiser, read_only=True)
    admin.ok("POST", f"/api/v1/people/{organiser.person.id}/disable")
    events = admin.ok("GET", "/api/v1/account-log")["items"]
    assert [(one["actor_id"], one["action"], one["detail"]) for one in events] == [
        (organiser.person.id, "API token issued", "90 days, read-only"),
        (admin.person.id, "account disabled", ""),
    ]
    for page in ("/account-log", f"/people/{organiser.person.id}"):
        assert "Account disabled" in admin.html(page) and "A study" not in admin.html(page)
