"""Accounts: making them, passwords, and what an administrator allows."""

from functools import cache
from zoneinfo import available_timezones

from pwdlib import PasswordHash
from sqlalchemy import select
from sqlalchemy.orm import Session

from mitostudy.accounts import credentials
from mitostudy.accounts.tables import Credential, CredentialKind, Person
from mitostudy.core import audit, clock, mail
from mitostudy.core.database import transaction
from mitostudy.core.errors import Conflict, Forbidden
from mitostudy.core.inputs import email_address
from mitostudy.errors import InputError

SHORTEST_PASSWORD = 10
PASSWORD_MAIL = "password"

_argon2 = PasswordHash.recommended()


@cache
def time_zones() -> list[str]:
    return sorted(available_timezones())


def by_email(db: Session, email: str) -> Person | None:
    return db.scalar(select(Person).where(Person.email == email_address(email)))


def find_or_create(db: Session, email: str) -> Person:
    person = by_email(db, email)
    if person is None:
        person = Person(email=email_address(email))
        db.add(person)
        db.flush()
    return person


def require_organiser(person: Person) -> None:
    if not person.can_organise:
        raise Forbidden("Only people whom an administrator has allowed can upload slides or make studies.")


def require_admin(person: Person) -> None:
    if not person.is_admin:
        raise Forbidden("Only an administrator can do this.")


def with_password(email: str, password: str) -> Person:
    # Not in the request's transaction, which on SQLite would hold up raters' saves while the hash is computed.
    with transaction(writes=False) as db:
        person = by_email(db, email)
    if person is None or person.password_hash is None:
        # As slow as a real check, so that the time taken does not tell who has an account.
        _argon2.hash(password)
    elif _argon2.verify(password, person.password_hash):
        return person
    raise InputError("The email address or the password is wrong.", "password")


def set_password(db: Session, person: Person, password: str) -> None:
    """Whoever held the account before is signed out, and their tokens and links stop working."""
    if len(password) < SHORTEST_PASSWORD:
        raise InputError(f"Choose a password of at least {SHORTEST_PASSWORD} characters.", "password")
    person.password_hash = _argon2.hash(password)
    credentials.revoke(db, Credential.person_id == person.id, Credential.kind != CredentialKind.DEMO_LINK)
    audit.record(db, person.id, "password set", person.email)


def set_profile(person: Person, name: str, time_zone: str) -> None:
    name = " ".join(name.split())
    if not name or len(name) > 200 or "\0" in name:
        raise InputError("Give your name, in 200 characters at most.", "name")
    if time_zone not in time_zones():
        raise InputError("Choose a time zone from the list.", "time_zone")
    person.name, person.time_zone = name, time_zone


def _admin_ids(db: Session) -> list[int]:
    return list(db.scalars(select(Person.id).where(Person.is_admin).order_by(Person.id).with_for_update()))


def allow(db: Session, actor_id: int | None, person: Person, *, is_admin: bool, can_organise: bool) -> None:
    if not is_admin and _admin_ids(db) == [person.id]:
        raise Conflict("This is the only administrator. Make someone else one first.")
    person.is_admin, person.can_organise = is_admin, can_organise
    rights = [right for right, held in (("administrator", is_admin), ("organiser", can_organise)) if held]
    audit.record(db, actor_id, "rights set", f"{person.email}: {' and '.join(rights) or 'none'}")


def password_link(db: Session, actor_id: int | None, person: Person) -> str:
    audit.record(db, actor_id, "sign-in link issued", person.email)
    return credentials.issue_link(db, person, CredentialKind.PASSWORD_LINK)


def api_token(db: Session, actor_id: int | None, person: Person) -> str:
    audit.record(db, actor_id, "API token issued", person.email)
    return credentials.issue(db, person, CredentialKind.API_TOKEN)


def first_admin_link(db: Session) -> str | None:
    """A one-time link while there is no administrator. Each call voids the link before."""
    if _admin_ids(db):
        return None
    credentials.revoke(db, Credential.kind == CredentialKind.FIRST_ADMIN_LINK)
    return credentials.issue_link(db, None, CredentialKind.FIRST_ADMIN_LINK)


def become_first_admin(db: Session, email: str) -> Person:
    if _admin_ids(db):
        raise Conflict("There is an administrator already. Ask them for an account.")
    person = find_or_create(db, email)
    allow(db, person.id, person, is_admin=True, can_organise=True)
    return person


def mail_password_link(db: Session, person: Person) -> None:
    """At most one mail in a quarter of an hour, so that the form cannot flood a mailbox."""
    mail.queue(db, PASSWORD_MAIL, person.id, str(int(clock.now().timestamp() // 900)))


def send_link(db: Session, admin: Person, person: Person) -> str | None:
    """Mail a link for choosing a password. Only where mail is not set up does the administrator get to see it."""
    if not mail.is_set_up():
        return password_link(db, admin.id, person)
    audit.record(db, admin.id, "sign-in link mailed", person.email)
    mail_password_link(db, person)
    return None


def password_letter(db: Session, person_id: int) -> mail.Letter:
    person = db.get_one(Person, person_id)
    link = credentials.issue_link(db, person, CredentialKind.PASSWORD_LINK)
    days = credentials.LIFETIMES[CredentialKind.PASSWORD_LINK].days
    body = (
        f"Choose your password for Mitostudy here:\n\n{link}\n\n"
        f"The link works once, within {days} days. If you did not expect this mail, you can ignore it.\n"
    )
    return mail.Letter(person.email, "Choose your Mitostudy password", body)
