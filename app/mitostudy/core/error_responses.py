"""How a refusal reaches its reader: a page for a person, one JSON shape for a program."""

import logging
from typing import Any
from urllib.parse import urlencode

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from sqlalchemy.exc import IntegrityError, InterfaceError, OperationalError, TimeoutError
from starlette.exceptions import HTTPException

from mitostudy.core.errors import Refusal
from mitostudy.core.outages import outage_of
from mitostudy.core.pages import render, see_other
from mitostudy.errors import InputError

_log = logging.getLogger(__name__)


class Error(BaseModel):
    code: str
    message: str
    field: str | None = None


class ErrorBody(BaseModel):
    error: Error


def _respond(request: Request, status: int, error: Error) -> Response:
    if "text/html" not in request.headers.get("accept", "") or request.url.path.startswith("/api/v1/"):
        headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
        return JSONResponse(ErrorBody(error=error).model_dump(), status, headers)
    if status == 401:
        return see_other("/sign-in?" + urlencode({"next": request.url.path if request.method == "GET" else "/"}))
    return render(request, "error.html", status, status=status, message=error.message)


def _plain(problem: dict[str, Any]) -> str:
    if problem["type"] == "missing" or (problem["input"] in ("", None) and problem["type"] != "value_error"):
        return "This is needed."
    return str(problem["msg"]).removeprefix("Value error, ").replace("Input should", "This should").rstrip(".") + "."


async def _handle(request: Request, error: Exception) -> Response:
    match error:
        case Refusal():
            return _respond(request, error.status, Error(code=error.code, message=error.message, field=error.field))
        case InputError():
            return _respond(request, 422, Error(code="invalid", message=error.message, field=error.field))
        case RequestValidationError() if error.errors()[0]["loc"][0] != "path":
            problem = error.errors()[0]
            field = None if problem["type"] == "json_invalid" else ".".join(map(str, problem["loc"][1:])) or None
            return _respond(request, 422, Error(code="invalid", message=_plain(problem), field=field))
        case RequestValidationError() | HTTPException(status_code=404):
            return _respond(request, 404, Error(code="not_found", message="There is nothing at this address."))
        # FastAPI wraps what goes wrong while it stores a form's file, and so does an upload.
        case HTTPException(__cause__=Exception() as cause) if outage_of(cause):
            return await _handle(request, cause)
        case HTTPException():
            response = _respond(request, error.status_code, Error(code="refused", message=f"{error.detail}."))
            response.headers.update(error.headers or {})
            return response
        case IntegrityError():
            _log.warning("A request ran into a constraint of the database: %s", type(error.orig).__name__)
            message = "This clashed with another change made at the same moment. Reload the page and try again."
            return _respond(request, 409, Error(code="conflict", message=message))
        case _ if outage := outage_of(error):
            _log.warning("A request was turned away: %s", str(getattr(error, "orig", error)).partition("\n")[0])
            response = _respond(request, outage.status, Error(code=outage.code, message=outage.message))
            response.headers["Retry-After"] = "5"
            return response
        case OSError():
            _log.error("A request could not read or write a file", exc_info=error)
    return _respond(request, 500, Error(code="fault", message="Something went wrong on the server. Its log has more."))


def install(app: FastAPI) -> None:
    outages = (OperationalError, InterfaceError, TimeoutError, OSError)
    for kind in (InputError, RequestValidationError, HTTPException, IntegrityError, *outages, Exception):
        app.add_exception_handler(kind, _handle)
