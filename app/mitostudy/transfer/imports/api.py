"""REST: importing marks. Send the files, answer the plan's questions, and accept."""

import asyncio
import time
from datetime import datetime
from typing import Annotated

from fastapi import Form, Query, UploadFile
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from mitostudy.accounts.gate import Db, Organiser, api_router
from mitostudy.accounts.tables import Person
from mitostudy.core.database import transaction
from mitostudy.core.inputs import Id, Name
from mitostudy.core.paging import Page, Paging
from mitostudy.errors import InputError
from mitostudy.transfer.imports import imports, preview
from mitostudy.transfer.imports.choices import Choices, Kind
from mitostudy.transfer.imports.contents import MOST_BYTES
from mitostudy.transfer.imports.imports import State
from mitostudy.transfer.imports.plan import Plan
from mitostudy.transfer.imports.tables import Import

api = api_router("Imports")

Wait = Annotated[float, Query(ge=0, le=120, description="Seconds to wait for `reading` or `importing` to end.")]
_ROOM_FOR_THE_FORM = 2**20


class ImportOut(BaseModel):
    id: int
    title: str
    state: State
    error: str | None
    created_at: datetime
    label_set_id: int | None = Field(description="What it made, once it is done: a label set or a study.")
    study_id: int | None


class ImportDetails(ImportOut):
    choices: Choices
    plan: Plan | None = Field(description="Of a draft, what accepting would do; once it is done, what was done.")


def summary_of(db: Session, row: Import) -> ImportOut:
    state, error = imports.standing(db, row)
    return ImportOut(
        id=row.id,
        title=row.title,
        state=state,
        error=error,
        created_at=row.created_at,
        label_set_id=row.label_set_id,
        study_id=row.study_id,
    )


def details_of(db: Session, owner: Person, import_id: int) -> ImportDetails:
    row = imports.get(db, owner, import_id)
    details = ImportDetails(**dict(summary_of(db, row)), choices=Choices.model_validate(row.choices), plan=None)
    try:
        details.plan = imports.plan_of(db, owner, row)
    except InputError as error:
        details.error = error.message
    return details


async def _awaited(owner: Person, import_id: int, wait: float) -> ImportDetails:
    def look() -> ImportDetails:
        with transaction(writes=False) as db:
            return details_of(db, owner, import_id)

    deadline = time.monotonic() + wait
    while True:
        details = await run_in_threadpool(look)
        if details.state not in (State.READING, State.IMPORTING) or time.monotonic() >= deadline:
            return details
        await asyncio.sleep(0.2)


@api.post("/imports", status_code=202, max_body_size=MOST_BYTES + _ROOM_FOR_THE_FORM)
async def begin_import(
    me: Organiser,
    files: list[UploadFile],
    kind: Annotated[Kind | None, Form()] = None,
    name: Annotated[Name | None, Form()] = None,
    wait: Wait = 0,
) -> ImportDetails:
    """Up to 900 files or zips, of 256 MiB and 2,000,000 marks in all. Nothing changes until it is accepted."""
    uploads = [(file.filename or "", file.file) for file in files]
    row = await run_in_threadpool(imports.create, me, uploads, Choices(kind=kind, name=name))
    return await _awaited(me, row.id, wait)


@api.get("/imports")
def list_imports(db: Db, me: Organiser, paging: Paging) -> Page[ImportOut]:
    return paging.page(db, imports.readable_imports(me), Import.id, lambda row: summary_of(db, row))


@api.get("/imports/{import_id}")
async def get_import(me: Organiser, import_id: Id, wait: Wait = 0) -> ImportDetails:
    return await _awaited(me, import_id, wait)


@api.patch("/imports/{import_id}")
async def change_import(me: Organiser, import_id: Id, change: Choices, wait: Wait = 0) -> ImportDetails:
    """Answer the plan's questions, or overrule what it proposes. A change to `files` has them read again."""
    await run_in_threadpool(imports.change, me, import_id, change)
    return await _awaited(me, import_id, wait)


@api.get("/imports/{import_id}/cases/{case_id}")
def preview_import(db: Db, me: Organiser, import_id: Id, case_id: Id) -> preview.CasePreview:
    """The marks that a draft would put on one case."""
    return preview.of_case(preview.draft_of(db, me, import_id), case_id)


@api.post("/imports/{import_id}/accept", status_code=202)
async def accept_import(me: Organiser, import_id: Id, wait: Wait = 0) -> ImportDetails:
    """All or nothing, and refused while the plan has questions. Accepting again changes nothing."""
    await run_in_threadpool(imports.accept, me, import_id)
    return await _awaited(me, import_id, wait)


@api.delete("/imports/{import_id}", status_code=204)
def discard_import(db: Db, me: Organiser, import_id: Id) -> None:
    """Only one that is not done. Its files are removed."""
    imports.discard(db, me, import_id)
