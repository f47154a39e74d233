"""Bringing files, changing one's mind about them, and accepting or discarding them. The worker's side is `work`."""

import hashlib
import secrets
import shutil
from collections.abc import Sequence
from enum import StrEnum
from typing import BinaryIO

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from mitostudy.accounts.tables import Person
from mitostudy.core import audit, files, jobs
from mitostudy.core.database import transaction
from mitostudy.core.errors import Conflict, found
from mitostudy.core.jobs import UNFINISHED, Job
from mitostudy.core.pages import counted
from mitostudy.errors import InputError
from mitostudy.slides import store
from mitostudy.slides.names import folded
from mitostudy.transfer.imports.choices import LISTS, Choices
from mitostudy.transfer.imports.contents import MOST_FILES, tidy
from mitostudy.transfer.imports.plan import Plan
from mitostudy.transfer.imports.planning import Draft, contents_of
from mitostudy.transfer.imports.tables import Import

READ, CARRY_OUT = "read_import", "carry_out_import"
MOST_DRAFTS = 20
_LONGEST_FILE_NAME = 250


class State(StrEnum):
    READING = "reading"
    DRAFT = "draft"
    IMPORTING = "importing"
    DONE = "done"
    # The files could not be read at all.
    FAILED = "failed"


def readable_imports(person: Person) -> Select[Import]:
    return select(Import).where(Import.owner_id == person.id)


def get(db: Session, person: Person, import_id: int, *, locked: bool = False) -> Import:
    query = readable_imports(person).where(Import.id == import_id)
    return found(db.scalar(query.with_for_update(key_share=True) if locked else query), "import")


def standing(db: Session, row: Import) -> tuple[State, str | None]:
    """Its state, and why its last job failed. Both follow from that job, which may be cancelled from elsewhere."""
    if row.done_at:
        return State.DONE, None
    own = select(Job).where(Job.kind.in_((READ, CARRY_OUT)), Job.subject_id == row.id)
    job = db.scalar(own.order_by(Job.id.desc()).limit(1))
    if job and job.state in UNFINISHED:
        return State.READING if job.kind == READ else State.IMPORTING, None
    error = job.error if job else None
    if not row.contents:
        return State.FAILED, error or "The reading of the files was cancelled."
    return State.DRAFT, error if row.digest else None


def plan_of(db: Session, owner: Person, row: Import) -> Plan | None:
    """Of a draft, as things stand; of a finished import, as it was carried out."""
    if row.plan:
        return Plan.model_validate(row.plan)
    return Draft.of(db, owner, row).plan() if standing(db, row)[0] is State.DRAFT else None


def _store(row: Import, uploads: Sequence[tuple[str, BinaryIO]]) -> None:
    """A file that is sent twice is kept once. Another of the same name gets a folder in front of it."""
    row.folder.mkdir()
    sent: dict[str, list[str]] = {}
    for given, content in uploads:
        name = tidy(given)[-_LONGEST_FILE_NAME:].strip() or "file"
        digest = hashlib.file_digest(content, "sha256").hexdigest()  # type: ignore[call-overload]
        namesakes = sent.setdefault(folded(name), [])
        if digest in namesakes:
            continue
        namesakes.append(digest)
        while folded(name) in map(folded, row.files):
            name = f"{len(namesakes)}/{name}"
        row.files[name] = digest
        content.seek(0)
        with (row.folder / digest).open("wb") as file:
            shutil.copyfileobj(content, file)
    files.make_durable(row.folder)


def create(owner: Person, uploads: Sequence[tuple[str, BinaryIO]], choices: Choices) -> Import:
    """The files are stored before the transaction begins, so that it holds up nobody."""
    if len(uploads) > MOST_FILES:
        raise InputError(f"An import takes at most {MOST_FILES} files.", "files")
    row = Import(owner_id=owner.id, key=secrets.token_hex(16), files={}, choices=choices.model_dump(mode="json"))
    try:
        _store(row, uploads)
    except BaseException:
        store.remove(row.folder)
        raise
    with transaction() as db:
        store.after_rollback(db, lambda: store.remove(row.folder))
        drafts = select(func.count()).where(Import.owner_id == owner.id, Import.done_at.is_(None))
        if (db.scalar(drafts) or 0) >= MOST_DRAFTS:
            raise Conflict(f"You have {MOST_DRAFTS} imports that are not finished. Accept or discard one first.")
        db.add(row)
        db.flush()
        jobs.enqueue(db, READ, row.id)
        audit.record(db, owner.id, "import begun", f"Import {row.id}, of {counted(len(row.files), 'file')}")
    return row


def _require_open(db: Session, row: Import) -> State:
    state, _ = standing(db, row)
    if state in (State.IMPORTING, State.DONE):
        raise Conflict("This import has been accepted, and can no longer be changed.")
    return state


def _refuse_unknown_names(row: Import, change: Choices) -> None:
    """A mistyped name would otherwise be passed over in silence."""
    if not any(getattr(change, field) for field in LISTS):
        return
    index = contents_of(row).index if row.contents else None
    names = {field: {one.name for one in getattr(index, field, ())} for field in LISTS}
    names["files"].update(row.files)
    for field, known in names.items():
        for place, entry in enumerate(getattr(change, field)):
            if entry.name not in known and index is None:
                raise Conflict("The files have not been read yet. Try again in a moment.")
            if entry.name not in known:
                raise InputError(
                    f"None of this import's {field} is called “{tidy(entry.name)}”.", f"{field}.{place}.name"
                )


def change(owner: Person, import_id: int, change: Choices) -> None:
    with transaction() as db:
        row = get(db, owner, import_id, locked=True)
        state = _require_open(db, row)
        _refuse_unknown_names(row, change)
        before = Choices.model_validate(row.choices)
        after = before.changed_by(change)
        row.choices, row.digest = after.model_dump(mode="json"), None
        if (after.files, after.points_only) != (before.files, before.points_only) or state is State.FAILED:
            if row.contents:
                store.discard(db, row.folder / row.contents)
            row.contents = None
            jobs.enqueue(db, READ, row.id)


def accept(owner: Person, import_id: int) -> None:
    """Accepting again changes nothing. The plan is made before anything is locked, since that can take a second."""
    with transaction(writes=False) as db:
        seen = get(db, owner, import_id)
        state, error = standing(db, seen)
        if state in (State.IMPORTING, State.DONE):
            return
        if state is not State.DRAFT:
            raise Conflict(error or "The files are still being read. Try again in a moment.")
        draft = Draft.of(db, owner, seen)
        if questions := draft.plan().questions:
            raise Conflict(" ".join(one.message for one in questions), questions[0].field, code="open_questions")
    with transaction() as db:
        row = get(db, owner, import_id, locked=True)
        if standing(db, row)[0] in (State.IMPORTING, State.DONE):
            return
        if (row.choices, row.contents) != (seen.choices, seen.contents):
            raise Conflict("The import was changed at the same moment. Look at it again.")
        row.digest = draft.selection.digest
        jobs.enqueue(db, CARRY_OUT, row.id)


def discard(db: Session, owner: Person, import_id: int) -> None:
    row = get(db, owner, import_id, locked=True)
    if row.done_at:
        raise Conflict("This import is finished. To undo it, delete the label set or the study that it made.")
    for kind in (READ, CARRY_OUT):
        jobs.cancel(db, kind, row.id)
    audit.record(db, owner.id, "import discarded", f"Import {row.id}")
    store.discard(db, row.folder)
    db.delete(row)
