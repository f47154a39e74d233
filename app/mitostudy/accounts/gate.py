"""What every route passes through: who is asking, the CSRF check, and one transaction a request.

Routes are declared on `page_router()` or `api_router()`, and are closed to strangers unless marked `@public`.
"""

import functools
import hmac
import inspect
from collections.abc import Callable, Coroutine
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from sqlalchemy.orm import Session

from mitostudy.accounts import credentials, people
from mitostudy.accounts.tables import CredentialKind, Person
from mitostudy.core import database
from mitostudy.core.error_responses import ErrorBody
from mitostudy.core.errors import Forbidden, SignedOut
from mitostudy.core.settings import settings

COOKIE = "mitostudy_session"
_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])


def public(endpoint: Endpoint) -> Endpoint:
    """Opens a route to those who are not signed in. It stands below the route's own decorator."""
    vars(endpoint)["is_public"] = True
    return endpoint


def _csrf_token(cookie: str) -> str:
    return credentials.hashed(f"csrf {cookie}")


def set_cookie(response: Response, secret: str) -> None:
    lifetime = int(credentials.LIFETIMES[CredentialKind.SESSION].total_seconds())
    secure = settings().link("").startswith("https:")
    response.set_cookie(COOKIE, secret, max_age=lifetime, httponly=True, samesite="lax", secure=secure)


def _holder(secret: str, kind: CredentialKind) -> Person | None:
    with database.transaction(writes=False) as db:
        return credentials.holder(db, secret, kind)


async def _check_csrf(request: Request) -> None:
    given = request.headers.get("x-csrf-token")
    if given is None and request.headers.get("content-type", "").startswith("application/x-www-form-urlencoded"):
        given = str((await request.form()).get("csrf"))
    if not hmac.compare_digest((given or "").encode(), request.state.csrf.encode()):
        raise Forbidden("This page is out of date. Reload it and try again.", code="csrf")


async def admit(request: Request, *, is_public: bool = False) -> str | None:
    """Set `request.state.person` and `.csrf`, or refuse. Returns the cookie to set, if the visitor has none."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    by_token = scheme.lower() == "bearer"
    cookie = request.cookies.get(COOKIE)
    # A stranger gets a cookie too, one that stands for nobody, for the sign-in form's token to hang on.
    fresh = None if cookie or by_token else credentials.new_secret()
    request.state.csrf = _csrf_token(cookie or fresh or credentials.new_secret())
    request.state.person = None
    if by_token:
        request.state.person = await run_in_threadpool(_holder, token.strip(), CredentialKind.API_TOKEN)
    elif cookie:
        request.state.person = await run_in_threadpool(_holder, cookie, CredentialKind.SESSION)
    if request.state.person is None and not is_public:
        raise SignedOut("The API token is wrong or has expired." if by_token else "Sign in first.")
    if request.method not in _SAFE_METHODS and not (by_token and request.state.person):
        await _check_csrf(request)
    return fresh


def _in_one_transaction(endpoint: Callable[..., Any]) -> Callable[..., Any]:
    """Begin, run and commit in one thread: no lock waits for a free thread, and no answer precedes its commit."""
    if "db" not in inspect.signature(endpoint).parameters:
        return endpoint

    @functools.wraps(endpoint)
    def run(**arguments: Any) -> Any:
        with arguments["db"] as db, db.begin():
            return endpoint(**arguments)

    return run


class GatedRoute(APIRoute):
    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        self.is_public = getattr(endpoint, "is_public", False)
        super().__init__(path, _in_one_transaction(endpoint), **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def gated(request: Request) -> Response:
            fresh = await admit(request, is_public=self.is_public)
            response = await handle(request)
            if fresh and response.media_type == "text/html":
                set_cookie(response, fresh)
            return response

        return gated


def page_router() -> APIRouter:
    return APIRouter(route_class=GatedRoute, include_in_schema=False)


def api_router(tag: str) -> APIRouter:
    return APIRouter(
        prefix="/api/v1",
        tags=[tag],
        route_class=GatedRoute,
        dependencies=[Depends(HTTPBearer(auto_error=False))],
        responses={"4XX": {"model": ErrorBody, "description": "Refused"}},
    )


async def _session(request: Request) -> Session:
    return database.session(writes=request.method not in _SAFE_METHODS)


async def _writing_session() -> Session:
    return database.session(writes=True)


async def _person(request: Request) -> Person:
    person: Person = request.state.person
    return person


async def _organiser(person: Annotated[Person, Depends(_person)]) -> Person:
    people.require_organiser(person)
    return person


async def _admin(person: Annotated[Person, Depends(_person)]) -> Person:
    people.require_admin(person)
    return person


# The parameter must be named `db`. A GET only reads, unless it asks for WritingDb.
Db = Annotated[Session, Depends(_session)]
WritingDb = Annotated[Session, Depends(_writing_session)]
Me = Annotated[Person, Depends(_person)]
Organiser = Annotated[Person, Depends(_organiser)]
Admin = Annotated[Person, Depends(_admin)]
