"""Rule 3: the raters' tiles. A bare ASGI route in front of the application, since most requests are these."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session
from starlette.requests import cookie_parser
from starlette.types import ASGIApp, Receive, Scope, Send

from mitostudy.accounts.gate import COOKIE, with_holder
from mitostudy.accounts.tables import CredentialKind
from mitostudy.core import clock
from mitostudy.core.errors import NotFound, Refusal, SignedOut
from mitostudy.imaging.tiles import Pyramid
from mitostudy.reading import phases, reads
from mitostudy.reading.desk import Desk
from mitostudy.reading.tables import Read
from mitostudy.slides.pyramids import open_pyramid

ROUTE = re.compile(r"/read/([0-9a-f]{32})/tiles/(he|phh3)/([0-9]{1,2})/([0-9]{1,4})_([0-9]{1,4})\.jpg")
ANSWER_HOLDS_FOR = timedelta(seconds=2)

_ALWAYS = [(b"x-content-type-options", b"nosniff"), (b"cross-origin-resource-policy", b"same-origin")]
# No ETag and no date of the file: either would be the same in both phases.
_TILE = [*_ALWAYS, (b"content-type", b"image/jpeg"), (b"cache-control", b"private, max-age=3600"), (b"vary", b"cookie")]
_REFUSAL = [*_ALWAYS, (b"cache-control", b"no-store"), (b"content-length", b"0")]


def _permitted(db: Session, asked: Sequence[tuple[Read, None]]) -> list[dict[str, Pyramid] | Refusal]:
    cleared = phases.cleared_among(db, [read.assignment.member for read, _ in asked])

    def pyramids_of(read: Read) -> dict[str, Pyramid] | Refusal:
        may_look = reads.is_open(db, read) or reads.shows_reference(db, read)
        if not may_look or read.assignment.member not in cleared:
            return NotFound("This case is closed.")
        case = read.study_case.case
        files = {"he": case.he_pyramid, "phh3": case.phh3_pyramid if read.assignment.phase.phh3 else None}
        return {stain: open_pyramid(name) for stain, name in files.items() if name}

    return [pyramids_of(read) for read, _ in asked]


_desk = Desk(_permitted, writes=False)


async def permitted_pyramids(cookies: bytes, token: str) -> dict[str, Pyramid]:
    """The stains that whoever sent these cookies may see of this read, right now."""
    secret = cookie_parser(cookies.decode("latin-1")).get(COOKIE, "")
    _, person = await with_holder((secret, CredentialKind.SESSION))
    if person is None:
        raise SignedOut("Sign in first.")
    return await _desk(person, token, None)


@dataclass(frozen=True)
class _Check:
    asked_at: datetime
    expires_at: datetime
    # Shared by the dozen requests that a new field sets off at once.
    answer: asyncio.Future[dict[str, Pyramid]]


class RaterTiles:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._checks: dict[tuple[bytes, str], _Check] = {}

    async def _pyramids(self, cookies: bytes, token: str) -> dict[str, Pyramid]:
        now, key = clock.now(), (cookies, token)
        check = self._checks.get(key)
        if check is None or not check.asked_at <= now < check.expires_at:
            self._checks = {other: kept for other, kept in self._checks.items() if now < kept.expires_at}
            answer = asyncio.ensure_future(permitted_pyramids(cookies, token))
            check = self._checks[key] = _Check(now, now + ANSWER_HOLDS_FOR, answer)
        try:
            return check.answer.result() if check.answer.done() else await asyncio.shield(check.answer)
        except Exception:
            # A refusal is not remembered: the read may be opened a moment later.
            self._checks.pop(key, None)
            raise

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        match = scope["type"] == "http" and scope["method"] == "GET" and ROUTE.fullmatch(scope["path"])
        if not match:
            return await self.app(scope, receive, send)
        token, stain, level, column, row = match.groups()
        cookies = b"; ".join([value for name, value in scope["headers"] if name == b"cookie"])
        status, jpeg = 404, None
        try:
            if pyramid := (await self._pyramids(cookies, token)).get(stain):
                jpeg = pyramid.tile(int(level), int(column), int(row))
        except Refusal as refusal:
            status = refusal.status
        except OperationalError:
            status = 503
        headers = [*_TILE, (b"content-length", b"%d" % len(jpeg))] if jpeg else _REFUSAL
        await send({"type": "http.response.start", "status": 200 if jpeg else status, "headers": headers})
        return await send({"type": "http.response.body", "body": jpeg or b""})
