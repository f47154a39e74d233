"""People, and clients that act as their browsers do."""

import atexit
import re
from contextlib import ExitStack
from functools import cache

from anyio.from_thread import start_blocking_portal
from fastapi.testclient import TestClient

from mitostudy import server, worker
from mitostudy.accounts import credentials, people
from mitostudy.accounts.gate import COOKIE
from mitostudy.accounts.tables import CredentialKind
from mitostudy.core import jobs
from mitostudy.core.database import transaction

PASSWORD = "a long enough password"


@cache
def _app():
    return server.create_app()


@cache
def _event_loop():
    """One for all clients, which would each start their own for every request."""
    stack = ExitStack()
    portal = stack.enter_context(start_blocking_portal())
    atexit.register(stack.close)
    return portal


def make_person(email, *, organiser=False, admin=False, password=False):
    with transaction() as db:
        person = people.find_or_create(db, email)
        person.name, person.can_organise, person.is_admin = email.split("@")[0].title(), organiser, admin
        if password:
            people.set_password(db, person, PASSWORD)
    return person


def session_cookie(person):
    with transaction() as db:
        return credentials.issue(db, person, CredentialKind.SESSION)


class Client(TestClient):
    """Talks to the application in this process. It follows no redirect."""

    def __init__(self, person=None):
        super().__init__(_app(), base_url="http://localhost:8000", follow_redirects=False)
        self.person, self.portal = person, _event_loop()
        if person:
            self.sign_in()

    def sign_in(self):
        """Also for after the clock has moved past the end of the last sign-in."""
        self.cookies.set(COOKIE, session_cookie(self.person))
        self.headers["X-CSRF-Token"] = self.get("/session").json()["csrf"]

    def ok(self, method, url, json=None, **options):
        """The JSON of a request that must succeed."""
        response = self.request(method, url, json=json, **options)
        assert response.is_success, f"{method} {url}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def refused(self, method, url, json=None, **options):
        """The error of a request that must be refused, with its status."""
        response = self.request(method, url, json=json, **options)
        assert response.is_client_error, f"{method} {url}: {response.status_code} {response.text}"
        return response.json()["error"] | {"status": response.status_code}

    def html(self, url):
        response = self.get(url, headers={"Accept": "text/html"})
        assert response.status_code == 200, f"{url}: {response.status_code} {response.text}"
        return response.text

    def submit(self, url, **fields):
        """Load a page, and send its form as a browser without scripts would."""
        csrf = re.search(r'name="csrf" value="(\w+)"', self.html(url))[1]
        return self.post(url, data=fields | {"csrf": csrf})


def run_jobs():
    """Do in this process what a worker would."""
    jobs.perform_queued(worker.JOB_KINDS)
