"""The API's description at /openapi.json. It is put together when it is first asked for, not at start-up."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response

PREFIX = "/api/v1"
EXAMPLES = Path(__file__).with_name("openapi_examples.json")
"""By method and path: a `body` that is sent, and the `answer`, which is text where it is CSV. A test replays them."""

_INTRODUCTION = """\
Make a token on your account page, and send it as `Authorization: Bearer TOKEN`.

A list is `{"items": [...], "next": URL or null}`: follow `next` until it is null.
Every error is `{"error": {"code", "message", "field"}}`. Times are UTC."""
_TOKEN = {"type": "http", "scheme": "bearer", "description": "An API token. A read-only one allows only GET and HEAD."}
_ERRORS = {
    "4XX": (
        "Refused. 401: no valid token. 403: not allowed. 404: not there, or not yours. 409: not possible as things "
        "stand. 413: too large. 422: wrong input. 429: too much at once.",
        {"code": "not_found", "message": "There is no such study, or it is not yours to see.", "field": None},
    ),
    "5XX": (
        "Failed. 500: a fault. 503: the database is not answering. 507: the disk is full.",
        {"code": "unavailable", "message": "The database is not answering. Try again in a moment.", "field": None},
    ),
}


def _error_responses() -> dict[str, Any]:
    schema = {"$ref": "#/components/schemas/ErrorBody"}
    return {
        status: {"description": words, "content": {"application/json": {"schema": schema, "example": {"error": error}}}}
        for status, (words, error) in _ERRORS.items()
    }


def _add_example(operation: dict[str, Any], example: dict[str, Any]) -> None:
    if "body" in example:
        operation["requestBody"]["content"]["application/json"]["example"] = example["body"]
    if answer := example.get("answer"):
        content = operation["responses"][min(operation["responses"])]["content"]
        content["text/csv" if isinstance(answer, str) else "application/json"]["example"] = answer


def describe(app: FastAPI) -> dict[str, Any]:
    document = app.openapi()
    document["info"]["description"] = _INTRODUCTION
    document["security"] = [{"token": []}]
    components, paths = document["components"], document["paths"]
    components |= {"securitySchemes": {"token": _TOKEN}, "responses": _error_responses()}
    # FastAPI's own shape for a 422 is never sent.
    for name in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(name, None)
    # The tus library declares this both with and without the slash.
    paths.pop(f"{PREFIX}/uploads/", None)
    for operation in (operation for methods in paths.values() for operation in methods.values()):
        operation.pop("security", None)
        operation["responses"].pop("422", None)
        operation["responses"] |= {status: {"$ref": f"#/components/responses/{status}"} for status in _ERRORS}
    for route, example in json.loads(EXAMPLES.read_bytes()).items():
        method, path = route.split()
        _add_example(paths[PREFIX + path][method.lower()], example)
    return document


def install(app: FastAPI) -> None:
    """In place of FastAPI's own route, which would hold up every other request while it works."""
    content = cache(lambda: json.dumps(describe(app)))

    def openapi(_: Request) -> Response:
        return Response(content(), media_type="application/json")

    app.add_route("/openapi.json", openapi, include_in_schema=False)
