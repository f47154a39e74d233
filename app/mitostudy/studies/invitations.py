"""Inviting people to a study, and their accepting."""

import re
from dataclasses import dataclass

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from mitostudy.accounts import credentials, people
from mitostudy.accounts.tables import Credential, CredentialKind, Person
from mitostudy.core import audit, clock, mail
from mitostudy.core.database import lock
from mitostudy.core.errors import Conflict, Forbidden, NotFound
from mitostudy.core.inputs import email_address
from mitostudy.core.settings import settings
from mitostudy.errors import InputError
from mitostudy.studies import members
from mitostudy.studies.access import Change
from mitostudy.studies.tables import Invitation, Member, Role, StudyState

LIFETIME = credentials.LIFETIMES[CredentialKind.INVITATION]
MOST_AT_ONCE = 500
INVITATION_MAIL = "invitation"


@dataclass(frozen=True)
class Invited:
    member: Member
    # None where it goes by mail, or the person has joined already.
    link: str | None


def pasted_addresses(text: str) -> list[str]:
    """The addresses in a list copied from a mail's header, a spreadsheet or a document. Names are passed over."""
    found: list[str] = []
    for number, line in enumerate(text.splitlines(), 1):
        # In "Name <address>", whatever stands before the bracket is a name.
        bare = re.sub(r"(^|>)[^<>@]*<", " ", line)
        words = [word.strip("'.") for word in re.split(r'[\s,;:<>"()\[\]]+', bare)]
        # A word such as "b.example.org" is an address that has lost its @.
        addresses = [word for word in words if "@" in word or re.search(r"\.\w+\.[a-z]{2,}$", word)]
        # Above the first address, such a line is a title or a heading.
        if found and any(words) and not addresses:
            raise InputError(f"Line {number}, “{line.strip()[:100]}”, has no email address.", "emails")
        found += [email_address(word, "emails") for word in addresses]
        if len(found) > MOST_AT_ONCE:
            raise InputError(f"Invite at most {MOST_AT_ONCE} people at a time.", "emails")
    if not found:
        raise InputError("Give at least one email address.", "emails")
    return list(dict.fromkeys(found))


def _issue_link(db: Session, member: Member, shown_to_id: int | None = None) -> str:
    """An organiser who is shown a link could use it themselves, so it ends when their own access does."""
    secret = credentials.issue(db, None, CredentialKind.INVITATION, shown_to_id=shown_to_id)
    db.flush()
    db.add(Invitation(hash=credentials.hashed(secret), member_id=member.id))
    return settings().link(f"/join/{secret}")


def invite(change: Change, emails: list[str], role: Role) -> list[Invited]:
    """Asking again for someone who is in the study adds nobody and mails nobody twice."""
    db, study = change.db, change.study
    present = {member.email: member for member in db.scalars(members.of_study(study))}
    for member in filter(None, map(present.get, emails)):
        if member.role is not role:
            raise Conflict(f"{member.email} is this study's {member.role}, and a person has one role in it.", "emails")
        if member.withdrawn_at:
            raise Conflict(f"{member.email} has left this study, and cannot be invited again.", "emails")
    new = [members.add(db, study, email, role) for email in emails if email not in present]
    codes = ", ".join(member.code for member in new)
    if new and role is Role.RATER:
        change.record_against_protocol("raters added late" if change.is_launched else "raters invited", codes)
        if change.is_launched:
            members.randomise_to_arms(db, study, new)
    elif new:
        change.record("organisers invited", codes)

    present |= {member.email: member for member in new}
    invited = []
    for member in (present[email] for email in emails):
        if mail.is_set_up() and not member.joined_at:
            mail.queue(db, INVITATION_MAIL, member.id, "first")
        link = None if mail.is_set_up() or member.joined_at else _issue_link(db, member, change.actor.id)
        invited.append(Invited(member, link))
    return invited


def renew(change: Change, member_id: int, *, email: str | None, by_mail: bool) -> Invited:
    """A new link, perhaps for a corrected address. The earlier ones stop working."""
    member = members.member_of(change.db, change.study, member_id)
    lock(change.db, member)
    if member.joined_at or member.withdrawn_at:
        raise Conflict(f"{member.email} has no open invitation. A link to a study never signs in an account.")
    change.db.execute(delete(Invitation).where(Invitation.member_id == member.id))
    if email and email != member.email:
        if change.db.scalar(members.of_study(change.study).where(Member.email == email)):
            raise Conflict(f"{email} is in this study already.", "email")
        change.record("address corrected", member.code)
        member.email = email
    change.record("invitation renewed", member.code)
    if by_mail and mail.is_set_up():
        mail.queue(change.db, INVITATION_MAIL, member.id, clock.now().isoformat())
        return Invited(member, None)
    return Invited(member, _issue_link(change.db, member, change.actor.id))


def _is_awaited(db: Session, member: Member) -> bool:
    if member.joined_at or member.withdrawn_at or member.study.state is StudyState.CLOSED:
        return False
    person = people.by_email(db, member.email)
    return person is None or person.disabled_at is None


def awaited_member(db: Session, secret: str, *, locked: bool = False) -> Member:
    invited = select(Member).join(Invitation).join(Credential, Credential.hash == Invitation.hash)
    member = db.scalar(invited.where(credentials.is_valid(secret, CredentialKind.INVITATION)))
    if member and locked:
        lock(db, member)
    if member is None or not _is_awaited(db, member):
        raise NotFound(
            "This invitation has been used or has expired. "
            "If you accepted it, sign in; otherwise ask the organiser for a new link."
        )
    return member


def accept(db: Session, member: Member, person: Person) -> None:
    if person.email != member.email:
        raise Forbidden(f"This invitation is for {member.email}. Sign in with that address to accept it.")
    member.person_id, member.joined_at = person.id, clock.now()
    db.execute(delete(Invitation).where(Invitation.member_id == member.id))
    # An organiser who is also an administrator may hold one from before.
    credentials.revoke(db, Credential.person_id == person.id, Credential.kind == CredentialKind.PASSWORD_LINK)
    audit.record(db, person.id, "invitation accepted", member.code, study_id=member.study_id)


def invitation_letter(db: Session, member_id: int) -> mail.Letter | None:
    member = db.get(Member, member_id)
    if member is None or not _is_awaited(db, member):
        return None
    title, task = member.study.title, "rate" if member.role is Role.RATER else "help organise"
    body = (
        f"You are invited to {task} the study “{title}” on Mitostudy. To accept, open this link:\n\n"
        f"{_issue_link(db, member)}\n\nIt is for you alone, and works for {LIFETIME.days} days.\n"
    )
    return mail.Letter(member.email, f"Invitation: {title}", body)
