"""Resumable uploads by the tus protocol, and the making of slides from those that are complete.

An upload's id begins with its owner's key. What has arrived is what lies on the disk: no other record of it counts.
"""

import asyncio
import json
import secrets
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, HTTPException, Request
from pydantic import BaseModel
from sqlalchemy.orm import Session
from starlette.types import Message
from tuspyserver import create_tus_router
from tuspyserver.storage.local import LocalFileStorage

from mitostudy.accounts.gate import admit
from mitostudy.accounts.people import require_organiser
from mitostudy.accounts.tables import Person
from mitostudy.core import files
from mitostudy.core.errors import Conflict, Refusal, found
from mitostudy.core.outages import outage_of
from mitostudy.core.settings import settings
from mitostudy.errors import InputError
from mitostudy.slides import preparation, slides, store
from mitostudy.slides.tables import Slide

MAX_BYTES = 50 * 10**9
# Left free for the database, and so for the raters' marks.
SPARE_BYTES = 10**9
KEEP_DAYS = 7
SILENCE_S = 30
_BUFFER_BYTES = 4 * 2**20


class TooLarge(Refusal):
    status = 413
    code = "too_large"


class Upload(BaseModel):
    id: str
    name: str
    size: int
    received: int
    # The sender's own mark for this version of the file, so that it takes no other for the rest of it.
    version: str


def _folder() -> Path:
    return settings().folder("uploads")


class _Storage(LocalFileStorage):
    """It writes as the bytes come. The library's own would keep a whole request in memory, which may be a slide."""

    def __init__(self) -> None:
        self._waiting = defaultdict[str, bytearray](bytearray)

    @property
    def files_dir(self) -> str:  # type: ignore[override]
        return str(_folder())

    async def append(self, uid: str, chunk: bytes) -> None:
        self._waiting[uid] += chunk
        if len(self._waiting[uid]) >= _BUFFER_BYTES:
            await self.flush(uid)

    async def flush(self, uid: str) -> None:
        data = self._waiting.pop(uid, bytearray())
        try:
            await asyncio.to_thread(store.append, _folder() / uid, data)
        except OSError as error:
            # The library answers 503 to any other kind of error.
            if outage := outage_of(error):
                raise HTTPException(outage.status) from error
            raise

    async def commit(self, uid: str, offset: int) -> None:
        await self.flush(uid)

    async def discard(self, uid: str) -> None:
        self._waiting.pop(uid, None)

    async def delete(self, uid: str) -> None:
        await asyncio.to_thread(_remove, uid)

    async def read_info(self, uid: str) -> dict[str, Any] | None:
        """The library notes the offset after a request, so its note falls behind the file if the server is killed."""
        info: dict[str, Any] | None = await super().read_info(uid)
        if info:
            info["offset"] = await self.size(uid)
            info["metadata"] = {"filetype": "application/octet-stream"} | info["metadata"]
        return info


def _remove(upload_id: str) -> None:
    for name in (upload_id, f"{upload_id}.info"):
        files.erase(_folder() / name)


def _is_own(person: Person, upload_id: str) -> bool:
    return upload_id.isalnum() and len(upload_id) == len(person.key) + 16 and upload_id.startswith(person.key)


async def _guard(request: Request) -> None:
    """Runs before the library reads a byte."""
    await admit(request)
    require_organiser(request.state.person)
    if upload_id := request.path_params.get("uuid"):
        found(_is_own(request.state.person, upload_id) or None, "upload")
        _end_on_silence(request)
        return
    headers = request.headers
    has_body = headers.get("content-length", "0") != "0" or "transfer-encoding" in headers
    if has_body or "upload-concat" in headers or "upload-defer-length" in headers or "upload-length" not in headers:
        raise InputError("Begin an upload with its Upload-Length and no body, and send its bytes by PATCH.")


def _end_on_silence(request: Request) -> None:
    """A connection that died unnoticed would hold the upload's lock, and its sender could never resume."""
    receive = request.receive

    async def receive_in_time() -> Message:
        try:
            return await asyncio.wait_for(receive(), SILENCE_S)
        except TimeoutError:
            return {"type": "http.disconnect"}

    request._receive = receive_in_time


def _check_new(metadata: dict[str, str], upload: dict[str, Any]) -> None:
    name, size = slides.file_name(metadata.get("filename", "")), upload["size"]
    if size < 0:
        raise InputError("The Upload-Length cannot be negative.")
    if size > MAX_BYTES:
        raise TooLarge(f"{name} has {size / 1e9:,.1f} GB, and the limit is {MAX_BYTES // 10**9} GB a file.")
    if size > shutil.disk_usage(_folder()).free - SPARE_BYTES:
        raise TooLarge(f"The server has no room for {name}. Delete slides that you do not need, or tell its operator.")


def _naming(request: Request) -> Callable[[object], Any]:
    return lambda _: {"uid": request.state.person.key + secrets.token_hex(8)}


def _tus_router() -> APIRouter:
    protocol = create_tus_router(
        prefix="uploads",
        max_size=MAX_BYTES,
        days_to_keep=KEEP_DAYS,
        pre_create_hook=_check_new,
        file_dep=_naming,
        storage=_Storage(),
        tags=["Uploads"],
    )
    # The library's answer to OPTIONS offers extensions that the guard refuses.
    protocol.routes[:] = [route for route in protocol.routes if "OPTIONS" not in route.methods]
    guarded = APIRouter(prefix="/api/v1", max_body_size=MAX_BYTES)
    guarded.include_router(protocol, dependencies=[Depends(_guard)])
    return guarded


tus = _tus_router()


def _read(upload_id: str) -> Upload | None:
    try:
        info = json.loads((_folder() / f"{upload_id}.info").read_bytes())
        received = (_folder() / upload_id).stat().st_size
    except FileNotFoundError:
        return None
    name, version = slides.file_name(info["metadata"]["filename"]), info["metadata"].get("version", "")
    return Upload(id=upload_id, name=name, size=info["size"], received=received, version=version)


def waiting(owner: Person) -> list[Upload]:
    """Those that are not slides yet. Anyone's that were abandoned go on this occasion."""
    for note in _folder().glob("*.info"):
        with suppress(FileNotFoundError):
            # The machine's own time, by which the library lets an upload expire.
            if note.stat().st_mtime < time.time() - KEEP_DAYS * 86_400:
                _remove(note.stem)
    uploads = [_read(note.stem) for note in _folder().glob(f"{owner.key}*.info")]
    return sorted(filter(None, uploads), key=lambda upload: upload.name)


def make_slide(db: Session, owner: Person, upload_ids: Sequence[str], mpp: float | None) -> Slide:
    preparation.lock_owner(db, owner.id)
    sources = {}
    for upload_id in upload_ids:
        upload = found(_read(upload_id) if _is_own(owner, upload_id) else None, "upload")
        if upload.received != upload.size:
            raise Conflict(f"Only {upload.received:,} of the {upload.size:,} bytes of {upload.name} have arrived.")
        if upload.name in sources:
            raise InputError(f"There are two files called {upload.name}.", "uploads")
        sources[upload.name] = _folder() / upload_id
        store.discard(db, _folder() / f"{upload_id}.info")
    return slides.add_files(db, owner, sources, mpp=mpp)
