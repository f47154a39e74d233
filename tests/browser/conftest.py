"""Chromium, and the real processes for it to talk to."""

import pytest
from playwright.sync_api import expect

from mitostudy.accounts.gate import COOKIE
from support.chromium import installed_chromium
from support.clients import session_cookie
from support.processes import Command, Server

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def browser_type_launch_args(browser_type_launch_args):
    return browser_type_launch_args | {"executable_path": installed_chromium()}


@pytest.fixture(scope="session")
def browser_context_args(browser_context_args):
    return browser_context_args | {"viewport": {"width": 1366, "height": 768}}


@pytest.fixture
def database_kind():
    return "postgresql"


@pytest.fixture
def server(site, tmp_path):
    """The web server. Jobs wait for `run_jobs()` or for the `worker` fixture."""
    running = Server(tmp_path / "server.log").start()
    yield running
    running.kill()
    assert "Traceback" not in running.output(), running.output()


@pytest.fixture
def worker(site, tmp_path):
    running = Command(tmp_path / "worker.log", "worker").start()
    yield running
    running.kill()
    assert "Traceback" not in running.output(), running.output()


@pytest.fixture
def page_of(new_context, server):
    """Opens a browser of its own for a person, or for a stranger. A script error or a CSP violation fails the test."""
    faults = []

    def open_page(person=None, **context_options):
        context = new_context(base_url=server.url, **context_options)
        context.on("weberror", lambda fault: faults.append(fault.error))
        context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        if person:
            context.add_cookies([{"name": COOKIE, "value": session_cookie(person), "url": server.url}])
        return context.new_page()

    yield open_page
    assert not faults
