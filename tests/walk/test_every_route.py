"""Every route is closed unless it says otherwise, and a new one fails here until it has an expectation."""

import importlib
import re
from pathlib import Path

import pytest
from fastapi.routing import iter_route_contexts

from mitostudy import server
from mitostudy.core.csp import POLICY
from support.clients import Client, make_person
from support.studies import add, make_study
from walk.expect_reading import TILE
from walk.expectations import VISITORS, World

# The names of cases, files and patients in support.cases, and the place of the reader's mark.
SECRET = re.compile(r"secret(case|file|patient|tumour)|123\.456", re.IGNORECASE)


def routes():
    declared = {
        f"{method} {route.path}"
        for route in iter_route_contexts(server.create_routes().routes)
        for method in route.methods or ["GET"]
        if method != "HEAD" or "GET" not in route.methods
    }
    # The raters' tiles are served in front of the application.
    return declared | {f"GET {TILE}"}


@pytest.fixture
def scene(organiser):
    study = make_study(organiser, raters=3)
    reader, other, resting = study.raters
    read = reader.to_do()[0]
    reader.open(read)
    reader.save(read, add(123.456, 100))
    other.open(other.to_do()[0])
    own_last = resting.read_all()[0]
    outsider = Client(make_person("outsider@example.org", organiser=True))
    make_study(outsider, cases=0, raters=0, launch=False)

    parameters = {"study_id": study.id, "case_id": study.cases[0].id, "member_id": reader.api.split("/")[-1]}
    parameters |= {"token": read.split("/")[-1], "stain": "he", "level": 0, "column": 0, "row": 0}
    world = World(study, reader, Client(make_person("admin@example.org", admin=True)), parameters)
    expected = {}
    for module in sorted(Path(__file__).parent.glob("expect_*.py")):
        expected |= importlib.import_module(f"walk.{module.stem}").expected(world)
    visitors = [(Client(), {}), (other, {}), (resting, {"token": own_last.split("/")[-1]}), (outsider, {})]
    return world, expected, visitors


def ask(client, route, expect, parameters):
    method, path = route.split()
    path = re.sub(r":\w+}", "}", path).format(**parameters | expect.parameters)
    response = client.request(method, path, **expect.request)
    if not client.person or "set-cookie" in response.headers or (method != "GET" and response.status_code < 400):
        client.cookies.clear()
        if client.person:
            client.sign_in()
    return response


def test_every_route_answers_each_visitor_as_expected(scene):
    world, expected, visitors = scene
    faults = [f"{route} has no entry in an expect_*.py" for route in sorted(routes() - set(expected))]
    faults += [f"{route} is expected, but there is no such route" for route in sorted(set(expected) - routes())]
    for route, expect in expected.items():
        for name, (client, own), status in zip(VISITORS, visitors, expect.statuses, strict=True):
            response = ask(client, route, expect, world.parameters | own)
            if response.status_code != status:
                faults.append(f"{route} gave {name} {response.status_code}, not {status}: {response.text[:200]}")
            if leak := SECRET.search(f"{response.headers} {response.text}"):
                faults.append(f"{route} told {name} of {leak[0]}")
            if route != f"GET {TILE}" and response.headers["content-security-policy"] != POLICY:
                faults.append(f"{route} has another content security policy")

    # The refusals above mean something only if the same requests reach those whom they are for.
    entitled = {"organiser": world.study.organiser, "reader": world.reader, "admin": world.admin}
    for route in sorted(expected, key=lambda route: (route.startswith("DELETE"), not route.startswith("GET"))):
        if expected[route].reaches:
            response = ask(entitled[expected[route].reaches], route, expected[route], world.parameters)
            if response.status_code >= 400 and response.status_code != 409:
                faults.append(f"{route} did not reach the {expected[route].reaches}: {response.text[:200]}")
    assert not faults, "\n".join(faults)
