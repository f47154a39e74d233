from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import BigInteger, ForeignKey, ForeignKeyConstraint, Index, Integer, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from mitostudy.core import clock
from mitostudy.core.database import Table

# In a recipe: the labels whose points are kept to be looked at, and are no mitotic figures, such as look-alikes.
UNCOUNTED = "uncounted_labels"


class Origin(StrEnum):
    CONSENSUS = "consensus"
    RATER = "rater"
    DETECTOR = "detector"
    IMPORT = "import"
    REVIEW = "review"


class LabelSetState(StrEnum):
    MAKING = "making"
    FROZEN = "frozen"
    FAILED = "failed"


class LabelSet(Table):
    """Its cases and points are written once, when it is frozen."""

    __tablename__ = "label_set"
    __table_args__ = (UniqueConstraint("owner_id", "name"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    owner_id: Mapped[int] = mapped_column(ForeignKey("person.id"))
    name: Mapped[str]
    origin: Mapped[Origin]
    # Where the points come from: in words, and as the arguments of the job that its origin implies.
    description: Mapped[str]
    recipe: Mapped[dict[str, Any]]
    # A detector's threshold: points with a lower score are kept to be looked at, and are no mitotic figures.
    min_score: Mapped[float | None]
    state: Mapped[LabelSetState] = mapped_column(default=LabelSetState.MAKING)
    error: Mapped[str | None]
    digest: Mapped[str | None]
    n_cases: Mapped[int] = mapped_column(default=0)
    n_points: Mapped[int] = mapped_column(default=0)
    created_at: Mapped[datetime] = mapped_column(default=clock.now)

    @property
    def uncounted_labels(self) -> Sequence[str]:
        labels: Sequence[str] = self.recipe.get(UNCOUNTED, ())
        return labels

    def counts(self, score: float | None, label: str) -> bool:
        """Whether such a point is a mitotic figure."""
        return (score is None or score >= (self.min_score or 0)) and label not in self.uncounted_labels


class LabelSetCase(Table):
    """A case that the set speaks for. With no points it is a negative; a case that is not here is unknown."""

    __tablename__ = "label_set_case"

    label_set_id: Mapped[int] = mapped_column(ForeignKey("label_set.id", ondelete="CASCADE"), primary_key=True)
    case_id: Mapped[int] = mapped_column(ForeignKey("slide_case.id"), primary_key=True, index=True)
    n_points: Mapped[int]


class Point(Table):
    """x and y are case pixels."""

    __tablename__ = "point"
    __table_args__ = (
        ForeignKeyConstraint(
            ["label_set_id", "case_id"], [LabelSetCase.label_set_id, LabelSetCase.case_id], ondelete="CASCADE"
        ),
        Index(None, "label_set_id", "case_id"),
    )

    id: Mapped[int] = mapped_column(BigInteger().with_variant(Integer, "sqlite"), primary_key=True)
    label_set_id: Mapped[int]
    case_id: Mapped[int]
    x: Mapped[float]
    y: Mapped[float]
    label: Mapped[str]
    score: Mapped[float | None]
