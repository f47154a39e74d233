"""API tokens and sign-ins: what a person holds, and ending it."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from mitostudy.accounts import credentials, people
from mitostudy.accounts.tables import Credential, CredentialKind, Person
from mitostudy.core import clock
from mitostudy.core.errors import found
from mitostudy.core.pages import counted
from mitostudy.errors import InputError

USUAL_DAYS = credentials.LIFETIMES[CredentialKind.API_TOKEN].days
MOST_DAYS = 365
_NOUNS = {CredentialKind.SESSION: "sign-in", CredentialKind.API_TOKEN: "API token"}


def make(db: Session, actor_id: int | None, person: Person, name: str, days: int, *, read_only: bool) -> str:
    people.require_enabled(person)
    if not 1 <= days <= MOST_DAYS:
        raise InputError(f"A token lasts from 1 to {MOST_DAYS} days.", "days")
    scope = "read-only" if read_only else "reads and writes"
    people.record(db, actor_id, "API token issued", person, f"{counted(days, 'day')}, {scope}")
    return credentials.issue(db, person, CredentialKind.API_TOKEN, timedelta(days), label=name, read_only=read_only)


def held(db: Session, person: Person, kind: CredentialKind) -> Sequence[Credential]:
    own = select(Credential).where(Credential.person_id == person.id, Credential.kind == kind, credentials.IS_LIVE)
    return db.scalars(own.order_by(Credential.id.desc())).all()


def revoke(db: Session, actor: Person, person: Person, credential_id: int, *kinds: CredentialKind) -> None:
    own = select(Credential).filter_by(id=credential_id, person_id=person.id).where(Credential.kind.in_(kinds))
    credential = found(db.scalar(own), " or ".join(_NOUNS[kind] for kind in kinds))
    credential.revoked_at = clock.now()
    people.record(db, actor.id, f"{_NOUNS[credential.kind]} revoked", person)


def sign_out_everywhere(db: Session, actor: Person, person: Person, but: Credential) -> None:
    own = (Credential.person_id == person.id, Credential.kind == CredentialKind.SESSION)
    credentials.revoke(db, *own, Credential.id != but.id)
    people.record(db, actor.id, "all sign-ins revoked", person)
