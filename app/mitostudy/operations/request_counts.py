"""Logs and counts the requests. The counts are added up in the database, so any web process can report them all."""

import logging
import threading
import time
from bisect import bisect_left

from sqlalchemy import BigInteger
from sqlalchemy.orm import Mapped, mapped_column
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mitostudy.core.database import Table, transaction, upsert
from mitostudy.core.settings import settings

# The upper bounds of the histogram's buckets, in seconds. One more bucket holds the rest.
BOUNDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)
# Asked for all day by machines, or by the dozen for one view. They are logged only when they fail.
_ROUTINE = ("/healthz", "/readyz", "/metrics", "/static", ".jpg")
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}

log = logging.getLogger("mitostudy.requests")


class RequestCount(Table):
    __tablename__ = "request_count"

    method: Mapped[str] = mapped_column(primary_key=True)
    route: Mapped[str] = mapped_column(primary_key=True)
    status: Mapped[int] = mapped_column(primary_key=True)
    # A place in BOUNDS.
    bucket: Mapped[int] = mapped_column(primary_key=True)
    requests: Mapped[int] = mapped_column(BigInteger)
    seconds: Mapped[float]


_unsaved: dict[tuple[str, str, int, int], tuple[int, float]] = {}
_unsaved_lock = threading.Lock()


def _count(key: tuple[str, str, int, int], requests: int, seconds: float) -> None:
    with _unsaved_lock:
        before = _unsaved.get(key, (0, 0.0))
        _unsaved[key] = (before[0] + requests, before[1] + seconds)


def save() -> None:
    """Add this process's counts to the site's. They are kept for the next time if the database is away."""
    with _unsaved_lock:
        # Sorted, so that all processes lock the rows in one order.
        counts = sorted(_unsaved.items())
        _unsaved.clear()
    if not counts:
        return
    try:
        with transaction() as db:
            insert = upsert(db, RequestCount)
            sums = {name: getattr(RequestCount, name) + insert.excluded[name] for name in ("requests", "seconds")}
            db.execute(
                insert.values([(*key, *added) for key, added in counts]).on_conflict_do_update(
                    index_elements=["method", "route", "status", "bucket"], set_=sums
                )
            )
    except Exception:
        for key, added in counts:
            _count(key, *added)
        raise


def _note(scope: Scope, status: int, seconds: float) -> None:
    # The route's pattern and never the address, whose path and query may hold a secret.
    route = getattr(scope.get("route"), "path", "unknown")
    method = scope["method"] if scope["method"] in _METHODS else "other"
    if settings().metrics_token:
        _count((method, route, status, bisect_left(BOUNDS, seconds)), 1, seconds)
    level = logging.WARNING if status >= 500 else logging.INFO
    if log.isEnabledFor(level) and (status >= 400 or not route.endswith(_ROUTINE)):
        person, client = scope["state"].get("person"), scope.get("client")
        fields = {"method": method, "route": route, "status": status, "ms": round(seconds * 1000, 1)}
        who = {"person": person and person.id, "client": client and client[0]}
        log.log(level, "A request was answered", extra={"fields": fields | who})


class NotedRequests:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        began, status = time.perf_counter(), 500
        scope.setdefault("state", {})

        async def send_and_see(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
            await send(message)

        try:
            return await self.app(scope, receive, send_and_see)
        finally:
            _note(scope, status, time.perf_counter() - began)
