"""Rule 3: the raters' tiles. A bare ASGI route in front of the application, since most requests are these."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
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
TENDED_EVERY = timedelta(seconds=0.2)
SCREENING_WITHIN = timedelta(seconds=5)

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


@dataclass
class _Check:
    asked_at: datetime
    used_at: datetime
    # Shared by the dozen requests that a new field sets off at once.
    answer: asyncio.Future[dict[str, Pyramid]]
    renewal: asyncio.Task[None] | None = None


class _Checks:
    """The latest answers, by cookies and token. No answer is used for longer than it holds."""

    def __init__(self) -> None:
        self._checks: dict[tuple[bytes, str], _Check] = {}
        self._tended_at = clock.now()

    async def pyramids(self, cookies: bytes, token: str) -> dict[str, Pyramid]:
        now, key = clock.now(), (cookies, token)
        check = self._checks.get(key)
        if check is None or not check.asked_at <= now < check.asked_at + ANSWER_HOLDS_FOR:
            check = self._checks[key] = _Check(now, now, asyncio.ensure_future(permitted_pyramids(*key)))
        check.used_at = now
        if abs(now - self._tended_at) >= TENDED_EVERY:
            self._tend(now)
        try:
            return check.answer.result() if check.answer.done() else await asyncio.shield(check.answer)
        except Exception:
            # A refusal is not remembered: the read may be opened a moment later.
            self._checks.pop(key, None)
            raise

    def _tend(self, now: datetime) -> None:
        """Raters who are screening are checked again ahead of time and together, so their tiles need not wait."""
        self._tended_at = now
        self._checks = {key: one for key, one in self._checks.items() if abs(now - one.used_at) < SCREENING_WITHIN}
        for key, check in self._checks.items():
            if not check.renewal and now - check.asked_at >= ANSWER_HOLDS_FOR - 2 * TENDED_EVERY:
                check.renewal = asyncio.create_task(self._renew(key, check, now))

    async def _renew(self, key: tuple[bytes, str], old: _Check, now: datetime) -> None:
        answer = asyncio.ensure_future(permitted_pyramids(*key))
        # The old answer then runs out, and the next request is told why.
        with suppress(Exception):
            await answer
            if self._checks.get(key) is old:
                self._checks[key] = _Check(now, old.used_at, answer)


class RaterTiles:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._checks = _Checks()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        match = scope["type"] == "http" and scope["method"] == "GET" and ROUTE.fullmatch(scope["path"])
        if not match:
            return await self.app(scope, receive, send)
        token, stain, level, column, row = match.groups()
        cookies = b"; ".join([value for name, value in scope["headers"] if name == b"cookie"])
        status, jpeg = 404, None
        try:
            if pyramid := (await self._checks.pyramids(cookies, token)).get(stain):
                jpeg = pyramid.tile(int(level), int(column), int(row))
        except Refusal as refusal:
            status = refusal.status
        except OperationalError:
            status = 503
        headers = [*_TILE, (b"content-length", b"%d" % len(jpeg))] if jpeg else _REFUSAL
        await send({"type": "http.response.start", "status": 200 if jpeg else status, "headers": headers})
        return await send({"type": "http.response.body", "body": jpeg or b""})
