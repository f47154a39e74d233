"""Secrets that stand for a person: sign-ins, API tokens and links. Only their hashes are stored."""

import hashlib
import secrets
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, and_, bindparam, delete, select, update
from sqlalchemy.orm import Session

from mitostudy.accounts.tables import Credential, CredentialKind, Person
from mitostudy.core import clock
from mitostudy.core.settings import settings

LIFETIMES = {
    CredentialKind.API_TOKEN: timedelta(days=90),
    CredentialKind.PASSWORD_LINK: timedelta(days=3),
    CredentialKind.FIRST_ADMIN_LINK: timedelta(days=3),
    CredentialKind.DEMO_LINK: timedelta(days=90),
    CredentialKind.INVITATION: timedelta(days=30),
    CredentialKind.KNOWN_BROWSER: timedelta(days=180),
}
LINKS = (CredentialKind.PASSWORD_LINK, CredentialKind.FIRST_ADMIN_LINK, CredentialKind.DEMO_LINK)

IS_LIVE = and_(Credential.revoked_at.is_(None), Credential.expires_at > bindparam("now", callable_=clock.now))
# Built once, since that takes as long as running it, and every request does.
_WITH_HOLDERS = (
    select(Credential, Person)
    .join(Person)
    .where(Credential.hash.in_(bindparam("hashes")), IS_LIVE, Person.disabled_at.is_(None))
)

Held = tuple[Credential, Person] | tuple[None, None]


def new_secret() -> str:
    return secrets.token_hex(24)


def hashed(secret: str) -> str:
    """A fast hash is enough: a secret of 192 random bits cannot be guessed."""
    return hashlib.sha256(secret.encode()).hexdigest()


def lifetime_of(kind: CredentialKind) -> timedelta:
    return timedelta(hours=settings().sign_in_hours) if kind is CredentialKind.SESSION else LIFETIMES[kind]


def issue(
    db: Session, person: Person | None, kind: CredentialKind, lifetime: timedelta | None = None, **columns: Any
) -> str:
    secret = new_secret()
    expires_at = clock.now() + (lifetime or lifetime_of(kind))
    db.add(Credential(person_id=person and person.id, kind=kind, hash=hashed(secret), expires_at=expires_at, **columns))
    return secret


def issue_link(db: Session, person: Person | None, kind: CredentialKind, shown_to_id: int | None = None) -> str:
    return settings().link(f"/enter/{issue(db, person, kind, shown_to_id=shown_to_id)}")


def is_valid(secret: str, *kinds: CredentialKind) -> ColumnElement[bool]:
    return and_(Credential.hash == hashed(secret), Credential.kind.in_(kinds), IS_LIVE)


def with_holders(db: Session, shown: Sequence[tuple[str, CredentialKind]]) -> list[Held]:
    """Disabling revokes a person's credentials, but one may have been issued at the same moment."""
    wanted = [(hashed(secret), kind) for secret, kind in shown]
    rows = db.execute(_WITH_HOLDERS, {"hashes": [digest for digest, _ in wanted]})
    live: dict[tuple[str, CredentialKind], Held] = {(one.hash, one.kind): (one, person) for one, person in rows}
    return [live.get(key, (None, None)) for key in wanted]


def holder(db: Session, secret: str, kind: CredentialKind) -> Person | None:
    return with_holders(db, [(secret, kind)])[0][1]


def revoke(db: Session, *which: ColumnElement[bool]) -> None:
    db.execute(update(Credential).where(Credential.revoked_at.is_(None), *which).values(revoked_at=clock.now()))


def forget_ended(db: Session) -> None:
    """A sign-in's row says where a person was, which nobody needs once it has ended."""
    ended = select(Credential.id).where(~IS_LIVE).with_for_update(skip_locked=True)
    db.execute(delete(Credential).where(Credential.id.in_(ended)), execution_options={"synchronize_session": False})
