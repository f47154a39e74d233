"""What has happened to accounts, for administrators. It holds nothing of any study."""

from datetime import datetime
from typing import Any

from fastapi import Request, Response
from pydantic import Field
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from mitostudy.accounts.gate import Admin, Db, api_router, page_router
from mitostudy.accounts.tables import Person
from mitostudy.core.audit import AuditEntry
from mitostudy.core.inputs import Id, Output
from mitostudy.core.pages import render
from mitostudy.core.paging import Page, Paging

PAGE_LENGTH = 100

pages = page_router()
api = api_router("People")


class AccountEvent(Output):
    id: int
    at: datetime
    actor_id: int | None = Field(description="Null for the operator, at the command line.")
    person_id: int
    action: str
    detail: str


def _events(person_id: int | None) -> Select[AuditEntry]:
    return select(AuditEntry).where(AuditEntry.person_id == person_id if person_id else AuditEntry.person_id > 0)


def latest(db: Session, person_id: int | None, length: int, before: int | None = None) -> dict[str, Any]:
    """What the table in parts.html shows."""
    events = _events(person_id).where(AuditEntry.id < before) if before else _events(person_id)
    entries = db.scalars(events.order_by(AuditEntry.id.desc()).limit(length + 1)).all()
    named = {one for entry in entries for one in (entry.actor_id, entry.person_id)}
    people = {person.id: person for person in db.scalars(select(Person).where(Person.id.in_(named)))}
    return {"entries": entries[:length], "people": people, "has_older": len(entries) > length, "about": person_id}


@pages.get("/account-log")
def log_page(request: Request, db: Db, me: Admin, person_id: Id | None = None, before: Id | None = None) -> Response:
    return render(request, "accounts/log.html", log=latest(db, person_id, PAGE_LENGTH, before))


@api.get("/account-log")
def list_account_events(db: Db, me: Admin, paging: Paging, person_id: Id | None = None) -> Page[AccountEvent]:
    """Sign-ins, and changes to accounts, oldest first."""
    return paging.page(db, _events(person_id), AuditEntry.id, AccountEvent.model_validate)
