"""What holds for every request and every mail."""

import httpx2
import pytest

from accounts.helpers import script
from mitostudy import server, worker
from mitostudy.core import mail
from mitostudy.core.csp import POLICY
from mitostudy.core.database import transaction
from slides.helpers import begin
from support.clients import PASSWORD, Client
from support.loops import run_async
from support.smtp import link_in, text_of
from support.studies import make_study

PUBLIC = "https://mitostudy.example.org"


def test_single_use_links_survive_a_mail_scanner(mailbox, organiser, admin):
    study = make_study(organiser, cases=0, raters=0, launch=False)
    organiser.ok("POST", f"{study.api}/members", {"emails": ["rater@example.org"]})
    admin.ok("POST", "/api/v1/people", {"email": "new@example.org"})
    worker.send_mail()
    assert len(mailbox.messages) == 2
    for link in map(link_in, mailbox.messages):
        scanner = Client()
        assert [scanner.get(link).status_code, scanner.get(link).status_code] == [200, 200]
        scanner.head(link)
        assert scanner.get("/api/v1/me").status_code == 401
        assert Client().submit(link, name="Name", password=PASSWORD).status_code == 303
        assert scanner.get(link).status_code == 404


def test_the_policy_allows_nothing_inline_and_nothing_from_elsewhere(site):
    sources = {source for directive in POLICY.split("; ") for source in directive.split()[1:]}
    assert {source for source in sources if "sha256" not in source} == {"'self'", "'none'", "data:"}
    for url in ("/sign-in", "/nothing-here", "/static/icon.svg"):
        headers = Client().get(url).headers
        assert (headers["content-security-policy"], headers["referrer-policy"]) == (POLICY, "no-referrer")
        assert "strict-transport-security" not in headers


def test_behind_an_https_proxy_cookies_are_secure_and_no_link_comes_from_the_request(organiser, admin, set_setting):
    set_setting("PUBLIC_URL", PUBLIC)
    for client in (organiser, admin):
        client.headers.update({"Host": "web:8000", "X-Forwarded-Host": "other.example.org"})
    link = admin.ok("POST", "/api/v1/people", {"email": "new@example.org"})["link"]
    links = [
        link,
        admin.ok("GET", "/api/v1/people?limit=1")["next"],
        begin(organiser, "slide.tiff", 10).headers["location"],
        organiser.get("/account/").headers["location"],
    ]
    assert [link for link in links if not link.startswith(f"{PUBLIC}/")] == []
    answer = Client().submit(link, name="New", password=PASSWORD)
    cookies = [set(cookie.lower().split("; ")) for cookie in answer.headers.get_list("set-cookie")]
    assert len(cookies) == 2 and all({"secure", "httponly", "samesite=lax"} <= cookie for cookie in cookies)
    assert answer.headers["strict-transport-security"] == "max-age=31536000"


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_body_past_the_limit_is_refused_without_being_read_to_its_end(organiser, is_chunked):
    sent = []

    async def body():
        for _ in range(64):
            sent.append(2**20)
            yield b"x" * 2**20

    async def send(url, headers):
        length = {} if is_chunked else {"Content-Length": str(64 * 2**20)}
        async with httpx2.AsyncClient(transport=httpx2.ASGITransport(organiser.app)) as client:
            return await client.post(f"http://localhost:8000{url}", content=body(), headers=headers | length)

    as_json = dict(script(organiser).headers) | {"Content-Type": "application/json"}
    for url, headers in (
        ("/sign-in", {"Content-Type": "application/x-www-form-urlencoded"}),
        ("/api/v1/studies", as_json),
    ):
        sent.clear()
        answer = run_async(send(url, headers))
        assert answer.status_code in ((400, 413) if url == "/sign-in" else (413,))
        assert sum(sent) <= server.LARGEST_BODY + 2**20
    assert answer.json()["error"]["message"]


@pytest.mark.parametrize(
    ("to", "title"),
    [
        ("a@example.org", "Größe\r\nBcc: spy@example.org"),
        ("a@example.org", "=?utf-8?q?x=0D=0ABcc:_spy@example.org?= " + "long " * 30 + "<b>ü</b>"),
        ("=?utf-8?q?spy?=@example.org", "A study"),
    ],
)
def test_users_text_stays_text_in_mail(mailbox, monkeypatch, to, title):
    envelopes, keep = [], mailbox.handle_DATA

    async def note(server, session, envelope):
        envelopes.append(envelope.rcpt_tos)
        return await keep(server, session, envelope)

    monkeypatch.setattr(mailbox, "handle_DATA", note)
    with transaction() as db:
        mail.queue(db, "test", 1, "once")
    mail.deliver({"test": lambda *_: mail.Letter(to, title, title)})
    [message] = mailbox.messages
    assert (message["Subject"], message["Bcc"]) == (" ".join(title.split()), None)
    assert (message.get_content_type(), text_of(message).strip()) == ("text/plain", title)
    assert len(envelopes[0]) == 1
