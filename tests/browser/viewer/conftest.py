"""Each test reads a case in a study of its own. They share one server, which takes seconds to start."""

from functools import cache, partial
from types import SimpleNamespace

import pytest

from support.clients import Client, make_person
from support.configuration import configured
from support.moved_clock import VARIABLE
from support.one_read import OneRead, spotted_case
from support.processes import Server
from support.studies import make_study


@pytest.fixture(scope="session")
def installation(postgres, tmp_path_factory):
    folder = tmp_path_factory.mktemp("viewer")
    postgres.create_database("viewer", template="migrated")
    environment = partial(configured, folder, postgres.url("viewer"), **{VARIABLE: folder / "clock"})
    with environment():
        running = Server(folder / "server.log").start()
        organiser = Client(make_person("organiser@example.org", organiser=True))
    case_with = cache(partial(spotted_case, organiser.person))
    yield SimpleNamespace(environment=environment, server=running, organiser=organiser, case_with=case_with)
    running.kill()


@pytest.fixture
def server(installation):
    logged = len(installation.server.output())
    with installation.environment():
        yield installation.server
    assert "Traceback" not in installation.server.output()[logged:], installation.server.output()


@pytest.fixture
def start_read(installation, server, page_of):
    """A read with the overlay and three labels. `phase` changes the protocol."""

    def start(*, turns=0, margin=False, mpp=0.25, **phase):
        study = make_study(installation.organiser, [installation.case_with(margin, mpp)], launch=False)
        study.change_protocol(phase, phases=study.protocol()["phases"][1:])
        study.launch()
        return OneRead(study.raters[0], server, page_of, turns)

    return start


@pytest.fixture
def read(start_read):
    return start_read()
