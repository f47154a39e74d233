"""What every route passes through: who is asking, the CSRF check, and one transaction a request.

Routes are declared on `page_router()` or `api_router()`, and are closed to strangers unless marked `@public`.
"""

import functools
import hmac
import inspect
import time
from collections.abc import Callable, Coroutine, Sequence
from datetime import timedelta
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from sqlalchemy.orm import Session
from starlette.types import Message

from mitostudy.accounts import credentials, people
from mitostudy.accounts.tables import Credential, CredentialKind, Person
from mitostudy.core import database
from mitostudy.core.batches import Batches
from mitostudy.core.error_responses import ErrorBody
from mitostudy.core.errors import Forbidden, SignedOut
from mitostudy.core.settings import settings

COOKIE = "mitostudy_session"
RECHECK_S = 2
_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")


def public[Endpoint: Callable[..., Any]](endpoint: Endpoint) -> Endpoint:
    """Opens a route to those who are not signed in. It stands below the route's own decorator."""
    vars(endpoint)["is_public"] = True
    return endpoint


def _csrf_token(cookie: str) -> str:
    return credentials.hashed(f"csrf {cookie}")


def keep_in_browser(response: Response, name: str, value: str, lifetime: timedelta, path: str = "/") -> None:
    seconds, secure = int(lifetime.total_seconds()), settings().is_https
    response.set_cookie(name, value, max_age=seconds, path=path, httponly=True, samesite="lax", secure=secure)


def set_cookie(response: Response, secret: str) -> None:
    keep_in_browser(response, COOKIE, secret, credentials.lifetime_of(CredentialKind.SESSION))


def _with_holders(shown: Sequence[tuple[str, CredentialKind]]) -> list[credentials.Held]:
    with database.glance() as db:
        return credentials.with_holders(db, shown)


# Requests of one person may get the same objects, so they only read them.
with_holder = Batches(_with_holders)


def _cut_off_once_revoked(request: Request, secret: str, kind: CredentialKind) -> None:
    """One request can send a file for an hour. It ends as if the connection had dropped."""
    receive, checked_at = request.receive, time.monotonic()

    async def receive_while_valid() -> Message:
        nonlocal checked_at
        message = await receive()
        if time.monotonic() - checked_at >= RECHECK_S:
            if (await with_holder((secret, kind)))[1] is None:
                return {"type": "http.disconnect"}
            checked_at = time.monotonic()
        return message

    request._receive = receive_while_valid


def _refuse_read_only(request: Request) -> None:
    if request.state.credential and request.state.credential.read_only:
        raise Forbidden("This API token is read-only.", code="read_only")


async def _check_csrf(request: Request) -> None:
    given = request.headers.get("x-csrf-token")
    if given is None and request.headers.get("content-type", "").startswith("application/x-www-form-urlencoded"):
        given = str((await request.form()).get("csrf"))
    if not hmac.compare_digest((given or "").encode(), request.state.csrf.encode()):
        raise Forbidden("This page is out of date. Reload it and try again.", code="csrf")


async def admit(request: Request, *, is_public: bool = False) -> str | None:
    """Set `request.state.person`, `.credential` and `.csrf`, or refuse. Returns a cookie for a visitor with none."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    by_token = scheme.lower() == "bearer"
    cookie = request.cookies.get(COOKIE)
    # A stranger gets a cookie too, one that stands for nobody, for the sign-in form's token to hang on.
    fresh = None if cookie or by_token else credentials.new_secret()
    request.state.csrf = _csrf_token(cookie or fresh or credentials.new_secret())
    secret, kind = (token.strip(), CredentialKind.API_TOKEN) if by_token else (cookie or "", CredentialKind.SESSION)
    credential, person = await with_holder((secret, kind)) if secret else (None, None)
    request.state.credential, request.state.person = credential, person
    if person is None and not is_public:
        raise SignedOut("The API token is wrong, revoked or expired." if by_token else "Sign in first.")
    if request.method not in _SAFE_METHODS:
        _refuse_read_only(request)
        if person:
            _cut_off_once_revoked(request, secret, kind)
        if not (by_token and person):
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


async def _writing_session(request: Request) -> Session:
    # A GET of the API writes only its audit entry. That of a rater's page begins a read.
    if not request.url.path.startswith("/api/v1/"):
        _refuse_read_only(request)
    return database.session(writes=True)


async def _person(request: Request) -> Person:
    person: Person = request.state.person
    return person


def require_sign_in(request: Request) -> Credential:
    """A token must not lead to a way into its own account, or to an administrator's, that outlasts it."""
    credential: Credential = request.state.credential
    if credential.kind is not CredentialKind.SESSION:
        raise Forbidden("An API token cannot do this. Sign in, and do it in the browser.", code="sign_in_needed")
    return credential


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
SignIn = Annotated[Credential, Depends(require_sign_in)]
Organiser = Annotated[Person, Depends(_organiser)]
Admin = Annotated[Person, Depends(_admin)]
