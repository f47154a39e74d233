import secrets
from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from mitostudy.core import clock
from mitostudy.core.database import Table


class Person(Table):
    __tablename__ = "person"

    id: Mapped[int] = mapped_column(primary_key=True)
    # Names the person to their browser, which keeps unsent marks under it.
    key: Mapped[str] = mapped_column(default=lambda: secrets.token_hex(12))
    email: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str] = mapped_column(default="")
    password_hash: Mapped[str | None]
    is_admin: Mapped[bool] = mapped_column(default=False)
    can_organise: Mapped[bool] = mapped_column(default=False)
    # UTC until the person's browser or the person names another.
    time_zone: Mapped[str] = mapped_column(default="UTC")
    created_at: Mapped[datetime] = mapped_column(default=clock.now)
    disabled_at: Mapped[datetime | None]
    # An erased person is disabled too, and for good.
    erased_at: Mapped[datetime | None]


class CredentialKind(StrEnum):
    SESSION = "session"
    API_TOKEN = "api_token"
    PASSWORD_LINK = "password_link"
    FIRST_ADMIN_LINK = "first_admin_link"
    DEMO_LINK = "demo_link"
    # Signs no account in. The study's `Invitation` says whom it is for.
    INVITATION = "invitation"
    # Lets nobody in. It marks a browser in which the person has signed in, for the throttle.
    KNOWN_BROWSER = "known_browser"


class Credential(Table):
    __tablename__ = "credential"

    id: Mapped[int] = mapped_column(primary_key=True)
    # None for the first administrator's link and for invitations, which may come before the account.
    person_id: Mapped[int | None] = mapped_column(ForeignKey("person.id"), index=True)
    kind: Mapped[CredentialKind]
    hash: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[datetime] = mapped_column(default=clock.now)
    expires_at: Mapped[datetime]
    revoked_at: Mapped[datetime | None]
    # What a token is for, or a sign-in's browser and network address.
    label: Mapped[str] = mapped_column(default="")
    read_only: Mapped[bool] = mapped_column(default=False)
    # The administrator or organiser who was handed this link to pass it on.
    shown_to_id: Mapped[int | None]


class Identity(Table):
    """Someone as the single sign-on provider knows them."""

    __tablename__ = "identity"
    __table_args__ = (UniqueConstraint("issuer", "subject"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    issuer: Mapped[str]
    subject: Mapped[str]
    # None while it waits for its owner to show a password or a link. The form for that holds the ticket.
    person_id: Mapped[int | None] = mapped_column(ForeignKey("person.id"), unique=True)
    ticket_hash: Mapped[str | None] = mapped_column(unique=True)
    ticket_expires_at: Mapped[datetime | None]


class Attempts(Table):
    """How often something has been tried in the present period."""

    __tablename__ = "attempts"

    key: Mapped[str] = mapped_column(primary_key=True)
    number: Mapped[int]
    ends_at: Mapped[datetime] = mapped_column(index=True)
