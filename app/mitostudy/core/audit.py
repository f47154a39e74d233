"""Who did what, when and why. Entries are only ever added; an erasure alone takes a name out of them."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, Session, mapped_column

from mitostudy.core import clock
from mitostudy.core.database import Table


class AuditEntry(Table):
    __tablename__ = "audit"

    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime]
    actor_id: Mapped[int | None] = mapped_column(ForeignKey("person.id"))
    # No foreign keys: an entry outlives what it is about.
    study_id: Mapped[int | None] = mapped_column(index=True)
    case_id: Mapped[int | None] = mapped_column(index=True)
    # Whose account it is about. These entries, and no others, are shown to administrators.
    person_id: Mapped[int | None] = mapped_column(index=True)
    action: Mapped[str]
    detail: Mapped[str]
    reason: Mapped[str | None]
    is_deviation: Mapped[bool]


def record(
    db: Session,
    actor_id: int | None,
    action: str,
    detail: str,
    *,
    study_id: int | None = None,
    case_id: int | None = None,
    person_id: int | None = None,
    reason: str | None = None,
    is_deviation: bool = False,
) -> None:
    """An actor of None is the operator, at the command line. A study's entries name raters by code alone."""
    db.add(
        AuditEntry(
            at=clock.now(),
            actor_id=actor_id,
            study_id=study_id,
            case_id=case_id,
            person_id=person_id,
            action=action,
            detail=detail,
            reason=reason,
            is_deviation=is_deviation,
        )
    )
