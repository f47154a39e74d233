from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from mitostudy.core import clock
from mitostudy.core.database import Table


class Slide(Table):
    __tablename__ = "slide"

    id: Mapped[int] = mapped_column(primary_key=True)
    owner_id: Mapped[int] = mapped_column(ForeignKey("person.id"), index=True)
    name: Mapped[str]
    # The same for copies of one scan, whoever brought them: it tells who else can open this slide.
    fingerprint: Mapped[str | None] = mapped_column(index=True)
    created_at: Mapped[datetime] = mapped_column(default=clock.now)


class HeState(StrEnum):
    PREPARING = "preparing"
    NEEDS_MPP = "needs_mpp"
    READY = "ready"
    FAILED = "failed"


class Phh3State(StrEnum):
    NONE = "none"
    PREPARING = "preparing"
    # The registration failed its check, and waits to be mended or accepted.
    HELD = "held"
    READY = "ready"
    FAILED = "failed"


class Case(Table):
    """A region of an H&E slide, with the PHH3 of the same section if there is one. It belongs to no study."""

    __tablename__ = "slide_case"

    id: Mapped[int] = mapped_column(primary_key=True)
    owner_id: Mapped[int] = mapped_column(ForeignKey("person.id"), index=True)
    name: Mapped[str]
    patient: Mapped[str | None]
    # Further facts by column name, such as the tumour type.
    columns: Mapped[dict[str, Any]] = mapped_column(default=dict)
    he_slide_id: Mapped[int] = mapped_column(ForeignKey("slide.id"), index=True)
    phh3_slide_id: Mapped[int | None] = mapped_column(ForeignKey("slide.id"), index=True)
    he_state: Mapped[HeState] = mapped_column(default=HeState.PREPARING)
    phh3_state: Mapped[Phh3State] = mapped_column(default=Phh3State.NONE)

    # The region in the H&E slide's level-0 pixels. These and the resolution are final once the H&E is ready.
    slide_x: Mapped[int] = mapped_column(default=0)
    slide_y: Mapped[int] = mapped_column(default=0)
    width: Mapped[int] = mapped_column(default=0)
    height: Mapped[int] = mapped_column(default=0)
    # Pixels of context that the pyramids hold on each side of the region.
    margin: Mapped[int] = mapped_column(default=0)
    mpp_x: Mapped[float] = mapped_column(default=0.0)
    mpp_y: Mapped[float] = mapped_column(default=0.0)

    # File names in the store. Each cut gets a new one, so that an open file is never out of date.
    he_pyramid: Mapped[str | None]
    phh3_pyramid: Mapped[str | None]
    # Set under this row's lock: when a study with the case is launched, and when a rater first reaches its PHH3.
    he_frozen_at: Mapped[datetime | None]
    phh3_frozen_at: Mapped[datetime | None]
    created_at: Mapped[datetime] = mapped_column(default=clock.now)
