"""Secrets that stand for a person: sign-ins, API tokens and links. Only their hashes are stored."""

import hashlib
import secrets
from datetime import timedelta

from sqlalchemy import ColumnElement, and_, select, update
from sqlalchemy.orm import Session

from mitostudy.accounts.tables import Credential, CredentialKind, Person
from mitostudy.core import clock
from mitostudy.core.settings import settings

LIFETIMES = {
    CredentialKind.SESSION: timedelta(days=14),
    CredentialKind.API_TOKEN: timedelta(days=365),
    CredentialKind.PASSWORD_LINK: timedelta(days=3),
    CredentialKind.FIRST_ADMIN_LINK: timedelta(days=3),
    CredentialKind.DEMO_LINK: timedelta(days=90),
}
LINKS = (CredentialKind.PASSWORD_LINK, CredentialKind.FIRST_ADMIN_LINK, CredentialKind.DEMO_LINK)


def new_secret() -> str:
    return secrets.token_hex(24)


def hashed(secret: str) -> str:
    """A fast hash is enough: a secret of 192 random bits cannot be guessed."""
    return hashlib.sha256(secret.encode()).hexdigest()


def issue(db: Session, person: Person | None, kind: CredentialKind) -> str:
    secret = new_secret()
    expires_at = clock.now() + LIFETIMES[kind]
    db.add(Credential(person_id=person and person.id, kind=kind, hash=hashed(secret), expires_at=expires_at))
    return secret


def issue_link(db: Session, person: Person | None, kind: CredentialKind) -> str:
    return settings().link(f"/enter/{issue(db, person, kind)}")


def is_valid(secret: str, *kinds: CredentialKind) -> ColumnElement[bool]:
    return and_(
        Credential.hash == hashed(secret),
        Credential.kind.in_(kinds),
        Credential.revoked_at.is_(None),
        Credential.expires_at > clock.now(),
    )


def holder(db: Session, secret: str, kind: CredentialKind) -> Person | None:
    return db.scalar(select(Person).join(Credential).where(is_valid(secret, kind)))


def revoke(db: Session, *which: ColumnElement[bool]) -> None:
    db.execute(update(Credential).where(Credential.revoked_at.is_(None), *which).values(revoked_at=clock.now()))
