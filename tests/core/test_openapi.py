"""The API's description, and its examples, which are replayed in their order."""

import json
import re

import pytest

from mitostudy.agreement.report import drawing
from mitostudy.core import openapi
from support.clients import Client, run_jobs
from support.models import stand_in_model
from support.studies import make_study
from transfer.importing import Draft, slide_with

pytestmark = pytest.mark.parametrize("database_kind", ["sqlite"])
MARKS = """\
phase,rater,case,x,y
H&E,Ann,Case 1,1204.5,880
H&E,Ben,Case 1,1207,884
H&E,Cy,Case 1,1201,879
H&E,Ann,Case 2,310,4410
H&E,Ben,Case 2,312,4406
"""
VARYING = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z|(?<=/join/).*|[0-9a-f]{64}")


def replayed(organiser):
    """Each route, its example, and what the server answers to it."""
    regions = {"Case 1": (20_000, 15_000, 7100, 5300), "Case 2": (40_000, 30_000, 7100, 5300)}
    slide_with(organiser.person, "S1.ndpi", regions, size=(80_000, 60_000))
    stand_in_model(organiser.person)
    Draft(organiser, {"marks.csv": MARKS})
    study_id = 1
    for route, example in json.loads(openapi.EXAMPLES.read_bytes()).items():
        method, path = route.split()
        url = openapi.PREFIX + re.sub(r"{\w+}", "1", path.replace("{study_id}", str(study_id)))
        if path.endswith("/analysis"):
            organiser.get(url, params={"wait": 0})
            run_jobs()
        query = {"format": "csv"} if isinstance(example.get("answer"), str) else None
        response = organiser.request(method, url, json=example.get("body"), params=query)
        assert response.is_success, (route, response.text)
        answer = response.text if query else response.content and response.json()
        yield route, example, answer
        if route == "GET /imports/{import_id}":
            study_id = answer["study_id"]
        if path.endswith(("/accept", "/label-sets")):
            run_jobs()


def as_far_as(example, answer):
    """An example may leave out members, and the end of a list."""
    match example, answer:
        case dict(), dict():
            return {key: as_far_as(example[key], answer[key]) for key in example if key in answer}
        case [_, *_], list():
            return list(map(as_far_as, example, answer, strict=False))
        case str(), str():
            return example if VARYING.sub("", example) == VARYING.sub("", answer) else answer
        case float(), float():
            return pytest.approx(answer, abs=0.001)
    return answer


def test_the_examples_are_what_the_server_takes_and_gives(organiser, monkeypatch):
    monkeypatch.setattr(drawing, "draw", lambda figure, analysis: (b"<svg/>", b"PNG"))
    for route, example, answer in replayed(organiser):
        if "answer" in example:
            assert example["answer"] == as_far_as(example["answer"], answer), route


def test_every_route_is_described_with_the_token_and_the_one_error_shape(organiser):
    document = Client().get("/openapi.json").json()
    operations = [operation for methods in document["paths"].values() for operation in methods.values()]
    for operation in operations:
        assert [status for status in operation["responses"] if status >= "4"] == ["4XX", "5XX"]
    assert document["components"]["securitySchemes"][next(iter(document["security"][0]))]["scheme"] == "bearer"
    referred_to = set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(document)))
    assert referred_to == set(document["components"]["schemas"])
    assert "HTTPValidationError" not in referred_to
    assert document["paths"]["/api/v1/studies"]["post"]["requestBody"]["content"]["application/json"]["example"]

    refused = document["components"]["responses"]["4XX"]["content"]["application/json"]["example"]
    assert organiser.get("/api/v1/studies/9").json() == refused
    for response in (
        Client().get("/api/v1/studies"),
        organiser.get("/api/v1/nothing"),
        organiser.put("/api/v1/studies"),
        organiser.get("/api/v1/studies?limit=0"),
        organiser.get("/api/v1/imports/1?wait=nan"),
        organiser.post("/api/v1/studies", content=b"{\xff", headers={"Content-Type": "application/json"}),
        organiser.post("/api/v1/studies", content=b" " * 2**23),
        organiser.post("/api/v1/uploads"),
        organiser.post("/api/v1/uploads", headers={"Tus-Resumable": "0.1", "Upload-Length": "1"}),
        organiser.patch("/api/v1/uploads/" + "0" * 32),
    ):
        assert response.is_client_error
        assert response.json()["error"].keys() == refused["error"].keys(), response.request


def test_every_list_that_can_grow_is_paged(organiser):
    unpaged = {
        path.rpartition("/")[2]
        for path, methods in Client().get("/openapi.json").json()["paths"].items()
        if "/Page_" in str(get := methods.get("get")) and "'limit'" not in str(get.get("parameters"))
    }
    assert unpaged == {"checklist", "files", "workers", "credentials"}
    [rater] = make_study(organiser).raters
    rater.to_do()
    first = organiser.ok("GET", f"{rater.api}/reads?limit=1")
    second = organiser.ok("GET", first["next"])
    assert (first["items"] + second["items"], second["next"]) == (rater.records(), None)
