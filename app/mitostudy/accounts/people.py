"""Accounts: making them, passwords, and what an administrator allows or ends."""

import threading
from collections.abc import Sequence
from functools import cache
from zoneinfo import available_timezones

from pwdlib import PasswordHash
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from mitostudy.accounts import credentials, throttle
from mitostudy.accounts.tables import Credential, CredentialKind, Identity, Person
from mitostudy.core import audit, clock, mail
from mitostudy.core.database import lock, transaction
from mitostudy.core.errors import Conflict, Forbidden
from mitostudy.core.inputs import email_address
from mitostudy.errors import InputError

SHORTEST_PASSWORD = 10
PASSWORD_MAIL = "password"

_argon2 = PasswordHash.recommended()
# Each check takes 64 MB.
_checking = threading.Semaphore(4)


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


def record(db: Session, actor_id: int | None, action: str, person: Person, detail: str = "") -> None:
    """The entry refers to the account, and holds no name or address that an erasure would have to find."""
    audit.record(db, actor_id, action, detail, person_id=person.id)


def require_enabled(person: Person) -> None:
    if person.disabled_at:
        raise Forbidden("This account is disabled. An administrator can enable it again.", code="disabled")


def require_organiser(person: Person) -> None:
    if not person.can_organise:
        raise Forbidden("Only people whom an administrator has allowed can upload slides or make studies.")


def require_admin(person: Person) -> None:
    if not person.is_admin:
        raise Forbidden("Only an administrator can do this.")


def _is_right(password: str, person: Person | None) -> bool:
    with _checking:
        if person and person.password_hash:
            return _argon2.verify(password, person.password_hash)
        # As slow as a real check, so that the time taken does not tell who has an account.
        _argon2.hash(password)
        return False


def with_password(email: str, password: str, limits: Sequence[throttle.Limit]) -> Person | None:
    """Call it before the request's own transaction has touched the database.

    The attempt is counted first, so that a burst of them cannot all slip through, and nothing is locked while the hash
    is computed.
    """
    with transaction() as db:
        throttle.spend(db, limits)
        person = by_email(db, email)
    if not _is_right(password, person):
        return None
    with transaction() as db:
        throttle.give_back(db, limits)
    return person


def hold_as_checked(db: Session, checked: Person) -> Person:
    """Whoever knew the old password must not slip in while a new one is being set."""
    person = db.get_one(Person, checked.id)
    lock(db, person)
    if person.password_hash != checked.password_hash:
        raise Conflict("The password has just been changed. Sign in with the new one.")
    return person


def shut_out_holders(db: Session, person: Person) -> None:
    """For when a link hands the account to whoever opened it."""
    lock(db, person)
    credentials.revoke(db, Credential.person_id == person.id, Credential.kind != CredentialKind.DEMO_LINK)
    db.execute(delete(Identity).where(Identity.person_id == person.id))
    throttle.forget(db, person.email)
    person.password_hash = None


def set_password(db: Session, person: Person, password: str) -> None:
    """Whoever held the account before is signed out, and their tokens and links stop working."""
    if len(password) < SHORTEST_PASSWORD:
        raise InputError(f"Choose a password of at least {SHORTEST_PASSWORD} characters.", "password")
    person.password_hash = _argon2.hash(password)
    lock(db, person)
    credentials.revoke(db, Credential.person_id == person.id, Credential.kind != CredentialKind.DEMO_LINK)
    record(db, person.id, "password set", person)


def set_profile(person: Person, name: str, time_zone: str) -> None:
    name = " ".join(name.split())
    if not name or len(name) > 200 or "\0" in name:
        raise InputError("Give your name, in 200 characters at most.", "name")
    if time_zone not in time_zones():
        raise InputError("Choose a time zone from the list.", "time_zone")
    person.name, person.time_zone = name, time_zone


def _admin_ids(db: Session) -> list[int]:
    admins = select(Person.id).where(Person.is_admin, Person.disabled_at.is_(None))
    return list(db.scalars(admins.order_by(Person.id).with_for_update(key_share=True)))


def _keep_an_admin(db: Session, leaving: Person) -> None:
    if _admin_ids(db) == [leaving.id]:
        raise Conflict("This is the only administrator. Make someone else one first.")


def _lock_unless_erased(db: Session, person: Person) -> None:
    lock(db, person)
    if person.erased_at:
        raise Conflict("This person has been erased, which cannot be undone.")


def allow(db: Session, actor_id: int | None, person: Person, *, is_admin: bool, can_organise: bool) -> None:
    if not is_admin:
        _keep_an_admin(db, person)
    _lock_unless_erased(db, person)
    person.is_admin, person.can_organise = is_admin, can_organise
    if is_admin:
        credentials.revoke(db, Credential.kind == CredentialKind.FIRST_ADMIN_LINK)
    else:
        credentials.revoke(db, Credential.kind == CredentialKind.PASSWORD_LINK, Credential.shown_to_id == person.id)
    rights = [right for right, held in (("administrator", is_admin), ("organiser", can_organise)) if held]
    record(db, actor_id, "rights set", person, " and ".join(rights) or "none")


def disable(db: Session, actor_id: int | None, person: Person) -> None:
    """All that they hold ends for good, also the links to other accounts that they were given to pass on."""
    _keep_an_admin(db, person)
    _lock_unless_erased(db, person)
    if person.disabled_at is None:
        person.disabled_at = clock.now()
        credentials.revoke(db, (Credential.person_id == person.id) | (Credential.shown_to_id == person.id))
        record(db, actor_id, "account disabled", person)


def enable(db: Session, actor_id: int | None, person: Person) -> None:
    _lock_unless_erased(db, person)
    if person.disabled_at:
        person.disabled_at = None
        record(db, actor_id, "account enabled", person)


def erased_address(stand_in: str) -> str:
    """No form takes an address that ends in .invalid, and no mail reaches one."""
    return f"{stand_in.lower()}@erased.invalid"


def blank(db: Session, actor_id: int, person: Person) -> None:
    """The account's part of an erasure. The row stays, since marks, slides and the audit log refer to it."""
    db.execute(delete(Credential).where(Credential.person_id == person.id))
    db.execute(delete(Identity).where(Identity.person_id == person.id))
    db.execute(delete(mail.Mail).where(mail.Mail.kind == PASSWORD_MAIL, mail.Mail.subject_id == person.id))
    throttle.forget(db, person.email)
    person.email, person.name, person.time_zone = erased_address(f"person-{person.id}"), "", "UTC"
    person.password_hash, person.is_admin, person.can_organise, person.erased_at = None, False, False, clock.now()
    record(db, actor_id, "name and address erased", person)


def password_link(db: Session, actor_id: int | None, person: Person) -> str:
    require_enabled(person)
    record(db, actor_id, "sign-in link issued", person)
    return credentials.issue_link(db, person, CredentialKind.PASSWORD_LINK, actor_id)


def first_admin_link(db: Session) -> str | None:
    """One for each web process that starts. They all end once there is an administrator."""
    return None if _admin_ids(db) else credentials.issue_link(db, None, CredentialKind.FIRST_ADMIN_LINK)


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
        if person.id == admin.id:
            # Otherwise their unattended browser would be enough to set a password.
            raise Conflict("Change your own password on your account page.")
        return password_link(db, admin.id, person)
    require_enabled(person)
    record(db, admin.id, "sign-in link mailed", person)
    mail_password_link(db, person)
    return None


def password_letter(db: Session, person_id: int) -> mail.Letter | None:
    person = db.get_one(Person, person_id)
    if person.disabled_at:
        return None
    link = credentials.issue_link(db, person, CredentialKind.PASSWORD_LINK)
    days = credentials.LIFETIMES[CredentialKind.PASSWORD_LINK].days
    body = (
        f"Choose your password for Mitostudy here:\n\n{link}\n\n"
        f"The link works once, within {days} days. If you did not expect this mail, you can ignore it.\n"
    )
    return mail.Letter(person.email, "Choose your Mitostudy password", body)
