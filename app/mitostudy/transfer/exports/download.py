"""Sending an export: from one snapshot, audited, and never so that a part of a file passes for the whole."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO

import anyio
from fastapi import Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from sqlalchemy.orm import Session
from starlette.types import Message, Receive, Scope, Send

from mitostudy.accounts.tables import Person
from mitostudy.core import audit
from mitostudy.core.database import session, transaction
from mitostudy.core.errors import Refusal
from mitostudy.transfer.exports.choices import Asked

# Each holds a connection to the database for as long as its reader takes, and raters need the others.
MOST_AT_ONCE = 6
WAIT_FOR_TURN_SECONDS = 5
STALLED_SECONDS = 300
# A proxy may hide a broken connection, and any first part of a CSV file is one too. No parser takes an open quote.
BROKEN_OFF = b'\r\n"This export broke off, and is incomplete. Ask for it again.'

_turns = threading.BoundedSemaphore(MOST_AT_ONCE)


class Busy(Refusal):
    status = 429
    code = "busy"


@dataclass(frozen=True)
class Export:
    file_name: str
    """Made of ids and fixed words alone, since it goes into a header."""
    media_type: str
    pieces: Iterator[bytes]
    """Lazy: the work is done as they are taken."""
    action: str
    detail: str
    study_id: int | None


class _Download(StreamingResponse):
    def __init__(self, export: Export, first: bytes, closing: ExitStack) -> None:
        def pieces() -> Iterator[bytes]:
            yield first
            try:
                yield from export.pieces
            except Exception as error:
                yield BROKEN_OFF
                # An OSError would be taken for the reader leaving, and not be logged.
                raise RuntimeError(f"The export {export.file_name} broke off.") from error

        headers = {"Content-Disposition": f'attachment; filename="{export.file_name}"'}
        super().__init__(pieces(), 200, headers, export.media_type)
        self._closing = closing

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_in_time(message: Message) -> None:
            with anyio.fail_after(STALLED_SECONDS):
                await send(message)

        try:
            await super().__call__(scope, receive, send_in_time)
        finally:
            with anyio.CancelScope(shield=True):
                await run_in_threadpool(self._closing.close)


def pieces_of(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return iter(lambda: file.read(2**20), b"")


def send(person: Person, asked: Asked, prepare: Callable[[Session], Export]) -> Response:
    """`prepare` checks who is asking and for what. Its session lasts until the reader has the file, or has gone."""
    with ExitStack() as closing:
        if not _turns.acquire(timeout=WAIT_FOR_TURN_SECONDS):
            raise Busy(f"{MOST_AT_ONCE} exports are running already. Try again in a moment.")
        closing.callback(_turns.release)
        export = prepare(closing.enter_context(session(writes=False)))
        if asked.dry_run:
            return Response(status_code=204)
        # Whatever is refused before the first byte can still be told as an error.
        first = next(export.pieces, b"")
        with transaction() as db:
            audit.record(db, person.id, export.action, export.detail, study_id=export.study_id)
        return _Download(export, first, closing.pop_all())
