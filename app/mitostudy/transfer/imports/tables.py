from datetime import datetime
from pathlib import Path
from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from mitostudy.core import clock
from mitostudy.core.database import Table
from mitostudy.core.settings import settings


class Import(Table):
    """Files of marks on their way in. Until it is accepted it is a draft, which has changed nothing."""

    __tablename__ = "mark_import"

    id: Mapped[int] = mapped_column(primary_key=True)
    owner_id: Mapped[int] = mapped_column(ForeignKey("person.id"), index=True)
    # Names its folder in the store.
    key: Mapped[str]
    # Each file's SHA-256, by its name. In the folder, a file is called by its digest.
    files: Mapped[dict[str, Any]]
    # The name in the folder of what the worker has read from them.
    contents: Mapped[str | None]
    choices: Mapped[dict[str, Any]] = mapped_column(default=dict)
    # Of the marks as the organiser accepted them.
    digest: Mapped[str | None] = mapped_column(index=True)
    created_at: Mapped[datetime] = mapped_column(default=clock.now)

    done_at: Mapped[datetime | None]
    # The `Plan` that was carried out. The files are removed then.
    plan: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)
    # The plan names the raters, so it goes when what it made is deleted.
    label_set_id: Mapped[int | None] = mapped_column(ForeignKey("label_set.id", ondelete="CASCADE"), index=True)
    study_id: Mapped[int | None] = mapped_column(ForeignKey("study.id", ondelete="CASCADE"), index=True)

    @property
    def folder(self) -> Path:
        return settings().folder("imports") / self.key

    @property
    def title(self) -> str:
        first, *others = self.files
        return f"{first} and {len(others):,} more" if others else first
