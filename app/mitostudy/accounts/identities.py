"""Which account someone from the single sign-on provider has. It goes by issuer and subject, which never change."""

from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from mitostudy.accounts import credentials, people
from mitostudy.accounts.tables import Credential, Identity, Person
from mitostudy.core import clock
from mitostudy.core.errors import Conflict
from mitostudy.core.settings import settings

TICKET_LIFETIME = timedelta(minutes=15)


@dataclass(frozen=True)
class Vouched:
    """What the provider says of someone who has just signed in there."""

    subject: str
    name: str
    # Empty if it gives none.
    email: str
    is_email_trusted: bool


def of_person(db: Session, person: Person) -> Identity | None:
    return db.scalar(select(Identity).where(Identity.person_id == person.id, Identity.issuer == settings().oidc_issuer))


def find_or_create(db: Session, vouched: Vouched) -> Identity:
    db.execute(delete(Identity).where(Identity.ticket_expires_at <= clock.now()))
    known = select(Identity).filter_by(issuer=settings().oidc_issuer, subject=vouched.subject)
    identity = db.scalar(known.with_for_update()) or Identity(issuer=settings().oidc_issuer, subject=vouched.subject)
    db.add(identity)
    return identity


def _bind(db: Session, identity: Identity, person: Person) -> None:
    db.execute(delete(Identity).where(Identity.person_id == person.id))
    identity.person_id, identity.ticket_hash, identity.ticket_expires_at = person.id, None, None
    people.record(db, person.id, "single sign-on connected", person)


def owner(db: Session, identity: Identity, vouched: Vouched) -> Person | None:
    """An address leads only to an account that has no way in yet.

    Any other may have been made by a stranger who held its invitation, or by the address's previous holder.
    """
    if identity.person_id:
        return db.get_one(Person, identity.person_id)
    person = people.by_email(db, vouched.email) if vouched.is_email_trusted else None
    if person is None or person.password_hash or of_person(db, person):
        return None
    # Rule 5: an administrator may hold a link to this account.
    credentials.revoke(db, Credential.person_id == person.id)
    person.name = person.name or vouched.name
    _bind(db, identity, person)
    return person


def issue_ticket(identity: Identity) -> str:
    ticket = credentials.new_secret()
    identity.ticket_hash, identity.ticket_expires_at = credentials.hashed(ticket), clock.now() + TICKET_LIFETIME
    return ticket


def redeem(db: Session, ticket: str, person: Person) -> None:
    """For a person who has shown the account's password, or a link to it."""
    valid = (Identity.ticket_hash == credentials.hashed(ticket), Identity.ticket_expires_at > clock.now())
    identity = db.scalar(select(Identity).where(*valid).with_for_update())
    if identity is None:
        raise Conflict(f"Too much time has passed since you signed in with {settings().oidc_name}.")
    _bind(db, identity, person)


def disconnect(db: Session, person: Person) -> None:
    if person.password_hash is None:
        raise Conflict("Set a password first: without one you could not sign in again.")
    db.execute(delete(Identity).where(Identity.person_id == person.id))
    people.record(db, person.id, "single sign-on disconnected", person)
