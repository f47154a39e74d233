import math
import secrets
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from mitostudy.core import clock
from mitostudy.core.database import Table
from mitostudy.imaging.region import Region


def _new_key() -> str:
    return secrets.token_hex(16)


class SlideState(StrEnum):
    OPENING = "opening"
    READY = "ready"
    FAILED = "failed"


class Slide(Table):
    __tablename__ = "slide"

    id: Mapped[int] = mapped_column(primary_key=True)
    owner_id: Mapped[int] = mapped_column(ForeignKey("person.id"), index=True)
    name: Mapped[str]
    # The same for copies of one scan, whoever brought them: it tells who else can open this slide.
    fingerprint: Mapped[str | None] = mapped_column(index=True)
    created_at: Mapped[datetime] = mapped_column(default=clock.now)

    # Names this slide's previews in the store.
    key: Mapped[str] = mapped_column(default=_new_key)
    # The store's folder of the files that came with it. None for a slide that lies in the import folder.
    folder: Mapped[str | None] = mapped_column(index=True)
    path: Mapped[str]
    state: Mapped[SlideState] = mapped_column(default=SlideState.OPENING)
    error: Mapped[str | None]
    # What opening it found: the fields of `SlideInfo`, and `file_bytes`.
    info: Mapped[dict[str, Any] | None]
    # The organiser's value, or else the file's if that is plausible.
    mpp_x: Mapped[float | None]
    mpp_y: Mapped[float | None]

    @property
    def bounds(self) -> Region:
        """The scanned part of a slide that is ready."""
        assert self.info
        return Region(**self.info["bounds"])

    @property
    def mpp(self) -> float | None:
        return math.sqrt(self.mpp_x * self.mpp_y) if self.mpp_x and self.mpp_y else None

    @property
    def area_mm2(self) -> float | None:
        return self.bounds.width * self.bounds.height * self.mpp**2 / 1e6 if self.info and self.mpp else None


class PastAccess(Table):
    """A scan that a person could open, and no longer can. For a study of it, they have seen it all the same."""

    __tablename__ = "past_access"

    person_id: Mapped[int] = mapped_column(ForeignKey("person.id"), primary_key=True)
    fingerprint: Mapped[str] = mapped_column(primary_key=True, index=True)


class HeState(StrEnum):
    PREPARING = "preparing"
    NEEDS_MPP = "needs_mpp"
    # The slide is too large to be read whole, and no region has been placed on it yet.
    NEEDS_REGION = "needs_region"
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
    __table_args__ = (UniqueConstraint("owner_id", "name"),)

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
    # Why a stain failed, or is held.
    he_error: Mapped[str | None]
    phh3_error: Mapped[str | None]

    # The case is all of the slide's scanned part, and has no margin. None if the organiser has not said.
    is_whole: Mapped[bool | None]
    # The region in the H&E slide's level-0 pixels. These and the resolution are final once the H&E is ready.
    slide_x: Mapped[int] = mapped_column(default=0)
    slide_y: Mapped[int] = mapped_column(default=0)
    width: Mapped[int] = mapped_column(default=0)
    height: Mapped[int] = mapped_column(default=0)
    # Pixels of context that the pyramids hold on each side of the region.
    margin: Mapped[int] = mapped_column(default=0)
    mpp_x: Mapped[float] = mapped_column(default=0.0)
    mpp_y: Mapped[float] = mapped_column(default=0.0)

    # The organiser's word that the two images lie on each other as they are. It is checked all the same.
    is_aligned: Mapped[bool] = mapped_column(default=False)
    # {"pairs": [[he_x, he_y, phh3_x, phh3_y], ...]} in slide pixels, to register from instead of searching.
    landmarks: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)
    # `Transform.to_data()` and `Quality.to_data()`. They are large, so lists do not load them.
    transform: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)
    quality: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)
    # The quality's median error.
    error_um: Mapped[float | None]
    # When the organiser let a held pair through.
    accepted_at: Mapped[datetime | None]

    # Names this case's folder in the store.
    key: Mapped[str] = mapped_column(default=_new_key)
    # File names in the store. Each cut gets a new one, so that an open file is never out of date.
    he_pyramid: Mapped[str | None]
    phh3_pyramid: Mapped[str | None]
    # Set under this row's lock: when a study with the case is launched, and when a rater first reaches its PHH3.
    he_frozen_at: Mapped[datetime | None]
    phh3_frozen_at: Mapped[datetime | None]
    # Set when a study with the case is closed, since its results hold the name and the columns.
    description_frozen_at: Mapped[datetime | None]
    created_at: Mapped[datetime] = mapped_column(default=clock.now)

    @property
    def region(self) -> Region:
        return Region(self.slide_x, self.slide_y, self.width, self.height)

    @property
    def area_mm2(self) -> float:
        return self.width * self.mpp_x * self.height * self.mpp_y / 1e6
