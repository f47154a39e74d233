"""Each test that asks for `site` gets a data folder, a migrated database and a clock of its own."""

import gc
import os
import shutil

import pytest

from mitostudy.core import clock, settings
from support.configuration import configured
from support.moved_clock import VARIABLE, MovedClock
from support.postgres import throwaway_postgres

# Tests run side by side, and threads that spin while they wait would take the other's core.
os.environ |= {"OMP_WAIT_POLICY": "PASSIVE", "OPENBLAS_NUM_THREADS": "1"}
# With torch and the server imported, Python's own thresholds look for garbage among millions of objects too often.
gc.set_threshold(50_000, 20, 20)


def _migrate(data, database_url):
    from mitostudy.core.migrate import migrate

    with configured(data, database_url):
        migrate()


@pytest.fixture(scope="session")
def migrated_sqlite(tmp_path_factory):
    data = tmp_path_factory.mktemp("migrated")
    _migrate(data, "")
    return data


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    with throwaway_postgres() as server:
        server.create_database("migrated")
        _migrate(tmp_path_factory.mktemp("migrated"), server.url("migrated"))
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_kind(request):
    """Both, unless a test or a folder's conftest.py names one."""
    return request.param


@pytest.fixture
def time(tmp_path, monkeypatch):
    moved = MovedClock(tmp_path / "clock")
    monkeypatch.setenv(VARIABLE, str(moved.path))
    with clock.driven_by(moved.now):
        yield moved


@pytest.fixture
def site(request, database_kind, tmp_path_factory, time):
    """The data folder. It and the database keep their names from test to test, so that statements stay compiled."""
    data, name = tmp_path_factory.getbasetemp() / "data", "test"
    shutil.rmtree(data, ignore_errors=True)
    if database_kind == "sqlite":
        shutil.copytree(request.getfixturevalue("migrated_sqlite"), data)
        url = ""
    else:
        data.mkdir()
        postgres = request.getfixturevalue("postgres")
        postgres.create_database(name, template="migrated")
        request.addfinalizer(lambda: postgres.drop_database(name))
        url = postgres.url(name)
    with configured(data, url):
        yield data


@pytest.fixture
def set_setting(site):
    def set_one(name, value):
        os.environ[f"MITOSTUDY_{name}"] = str(value)
        names.append(name)
        settings.settings.cache_clear()

    names = []
    yield set_one
    for name in names:
        os.environ.pop(f"MITOSTUDY_{name}", None)


@pytest.fixture
def organiser(site):
    from support.clients import Client, make_person

    return Client(make_person("organiser@example.org", organiser=True))


@pytest.fixture
def mailbox(set_setting):
    """Ask for it before any fixture that starts a process."""
    from support.smtp import Mailbox

    box = Mailbox()
    box.start()
    set_setting("SMTP_URL", box.url)
    yield box
    box.stop()
