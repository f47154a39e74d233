"""The mail outbox. It holds which mail is due, not its text, so that no link lies readable in the database."""

import hashlib
import logging
import re
import smtplib
import ssl
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from email.header import Header
from email.message import EmailMessage
from email.utils import format_datetime
from urllib.parse import unquote

from sqlalchemy import UniqueConstraint, func, select, update
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Mapped, Session, mapped_column

from mitostudy.core import clock
from mitostudy.core.database import Table, transaction, upsert
from mitostudy.core.settings import settings

MOST_ATTEMPTS = 10

log = logging.getLogger(__name__)


class Mail(Table):
    __tablename__ = "mail"
    __table_args__ = (UniqueConstraint("kind", "subject_id", "occasion"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[str]
    subject_id: Mapped[int]
    occasion: Mapped[str]
    # None once it is sent, out of date or given up.
    due_at: Mapped[datetime | None] = mapped_column(index=True)
    attempts: Mapped[int] = mapped_column(default=0)
    sent_at: Mapped[datetime | None]
    error: Mapped[str | None]


@dataclass(frozen=True)
class Letter:
    to: str
    subject: str
    body: str
    calendar: bytes | None = None


# Writes the letter for a subject's id at the moment of sending; None if it is no longer called for.
Composer = Callable[[Session, int], Letter | None]


def is_set_up() -> bool:
    return settings().smtp_url is not None


def queue(db: Session, kind: str, subject_id: int, occasion: str) -> None:
    """Have a mail sent, once for this kind, subject and occasion however often it is asked for."""
    row = {"kind": kind, "subject_id": subject_id, "occasion": occasion, "due_at": clock.now()}
    db.execute(upsert(db, Mail).values(row).on_conflict_do_nothing())


def failures(db: Session, subject_ids: Collection[int], *, other_than: str) -> dict[int, str]:
    """Why the latest mail has not gone, for each subject where it has not."""
    latest = select(func.max(Mail.id)).where(Mail.subject_id.in_(subject_ids), Mail.kind != other_than)
    failed = db.scalars(select(Mail).where(Mail.id.in_(latest.group_by(Mail.subject_id)), Mail.error.is_not(None)))
    return {
        one.subject_id: f"{one.error}. {'It will be tried again' if one.due_at else 'It was given up'}."
        for one in failed
    }


def _message(mail: Mail, letter: Letter) -> EmailMessage:
    message = EmailMessage()
    message["From"] = settings().mail_from
    # EmailMessage would decode a "=?utf-8?q?...?=" in what a user typed, line breaks and all.
    if "=?" in letter.to:
        message["To"] = "undisclosed-recipients:;"
    else:
        message["To"] = letter.to
    subject = " ".join(letter.subject.split())
    if "=?" in subject:
        message.set_raw("Subject", Header(subject, "utf-8", header_name="Subject").encode())
    else:
        message["Subject"] = subject
    message["Date"] = format_datetime(clock.now())
    # The same at every attempt, so that a mailbox can drop a copy sent just before a crash.
    identity = hashlib.sha256(f"{settings().link('')} {mail.id} {mail.occasion} {letter.to}".encode()).hexdigest()
    message["Message-ID"] = f"<{identity[:32]}@mitostudy>"
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(letter.body)
    if letter.calendar:
        message.add_attachment(letter.calendar, maintype="text", subtype="calendar", filename="phase.ics")
    return message


@contextmanager
def connected() -> Iterator[smtplib.SMTP]:
    """The mail server, with TLS and the login done."""
    url = settings().smtp_url
    assert url is not None and url.host is not None
    host, tls = url.host.strip("[]"), ssl.create_default_context()
    if url.scheme == "smtps":
        server: smtplib.SMTP = smtplib.SMTP_SSL(host, url.port or 465, timeout=30, context=tls)
    else:
        server = smtplib.SMTP(host, url.port or (587 if url.scheme == "smtp" else 25), timeout=30)
    with server:
        if url.scheme == "smtp":
            server.starttls(context=tls)
        if url.username:
            server.login(unquote(url.username), unquote(url.password or ""))
        yield server


def _compose(db: Session, composers: Mapping[str, Composer], mail: Mail) -> Letter | None:
    """A letter that cannot be written counts as a failed attempt, or it would hold up all that wait behind it."""
    try:
        with db.begin_nested():
            letter = composers[mail.kind](db, mail.subject_id)
    except OperationalError:
        raise
    except Exception:
        log.exception("Mail %d could not be written", mail.id)
        mail.error = "It could not be written"
        return None
    if letter is None:
        mail.due_at = None
    return letter


def _send(mail: Mail, letter: Letter) -> str | None:
    """Why it has not gone, if so."""
    try:
        with connected() as server:
            server.send_message(_message(mail, letter), to_addrs=[letter.to])
    # The second is for a sender or a login that SMTP cannot carry.
    except (OSError, ValueError) as error:
        # A refusal names the recipient, who belongs neither in the log nor in the outbox.
        reason = re.sub(re.escape(letter.to), "the recipient", str(error), flags=re.IGNORECASE)
        log.warning("Mail %d was not sent: %s", mail.id, reason)
        return reason
    return None


def deliver(composers: Mapping[str, Composer]) -> None:
    """Send all that is due. A mail that fails is tried again later, at doubling intervals."""
    while True:
        with transaction() as db:
            due = select(Mail).where(Mail.due_at <= clock.now()).order_by(Mail.id).limit(1)
            mail = db.scalar(due.with_for_update(skip_locked=True))
            if mail is None:
                return
            mail.attempts += 1
            mail.due_at = clock.now() + timedelta(minutes=2**mail.attempts) if mail.attempts < MOST_ATTEMPTS else None
            letter = _compose(db, composers, mail)
        if letter:
            error = _send(mail, letter)
            sent = {"due_at": None, "sent_at": clock.now()} if error is None else {}
            with transaction() as db:
                db.execute(update(Mail).where(Mail.id == mail.id).values(error=error, **sent))
