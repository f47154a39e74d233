import secrets
from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey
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


class CredentialKind(StrEnum):
    SESSION = "session"
    API_TOKEN = "api_token"
    PASSWORD_LINK = "password_link"
    FIRST_ADMIN_LINK = "first_admin_link"
    DEMO_LINK = "demo_link"


class Credential(Table):
    __tablename__ = "credential"

    id: Mapped[int] = mapped_column(primary_key=True)
    # None for the first administrator's link, which is issued before anyone has an account.
    person_id: Mapped[int | None] = mapped_column(ForeignKey("person.id"), index=True)
    kind: Mapped[CredentialKind]
    hash: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[datetime] = mapped_column(default=clock.now)
    expires_at: Mapped[datetime]
    revoked_at: Mapped[datetime | None]
