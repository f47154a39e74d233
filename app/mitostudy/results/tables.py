from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from mitostudy.core.database import Table
from mitostudy.core.jobs import UNFINISHED, Job
from mitostudy.labelsets.tables import LabelSet

# The options of the primary analysis: none.
PRIMARY = "{}"


class Analysis(Table):
    """A study under one choice of settings, with its latest result. A newer result replaces the older as a whole."""

    __tablename__ = "analysis"
    __table_args__ = (UniqueConstraint("study_id", "options"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("study.id", ondelete="CASCADE"))
    # `Options` as JSON, with nothing but what differs from the protocol.
    options: Mapped[str]
    label_set_id: Mapped[int | None] = mapped_column(ForeignKey("label_set.id"), index=True)
    detection_id: Mapped[int | None] = mapped_column(ForeignKey("label_set.id"), index=True)

    # The last attempt, and the study's stamp when it was asked for.
    job_id: Mapped[int | None] = mapped_column(ForeignKey("job.id"))
    asked_stamp: Mapped[dict[str, Any] | None]
    error: Mapped[str | None]

    # The result: None until there is one. `stamp` is the study's at the moment when its marks were read.
    stamp: Mapped[dict[str, Any] | None]
    computed_at: Mapped[datetime | None]
    input_digest: Mapped[str | None]
    # `Headlines` as JSON, so that a page need not parse the whole result.
    headlines: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)
    # The report as a fragment of a page.
    body: Mapped[str | None] = mapped_column(deferred=True)

    job: Mapped[Job | None] = relationship(lazy="selectin")
    label_set: Mapped[LabelSet | None] = relationship(lazy="selectin", foreign_keys=label_set_id)
    detection: Mapped[LabelSet | None] = relationship(lazy="selectin", foreign_keys=detection_id)

    @property
    def is_primary(self) -> bool:
        return self.options == PRIMARY

    @property
    def is_working(self) -> bool:
        return self.job is not None and self.job.state in UNFINISHED


class ReportFile(Table):
    __tablename__ = "report_file"

    analysis_id: Mapped[int] = mapped_column(ForeignKey("analysis.id", ondelete="CASCADE"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    content: Mapped[bytes]


class Cluster(Table):
    """A place that raters marked, in one phase alone or in two on the reads that they share.

    `earlier` and `later` are the phases' positions, and the same for one phase alone. x and y are case pixels.
    """

    __tablename__ = "cluster"

    analysis_id: Mapped[int] = mapped_column(ForeignKey("analysis.id", ondelete="CASCADE"), primary_key=True)
    # Its place in the analysis, from 1.
    id: Mapped[int] = mapped_column(primary_key=True)
    earlier: Mapped[int]
    later: Mapped[int]
    case_id: Mapped[int] = mapped_column(ForeignKey("slide_case.id"), index=True)
    x: Mapped[float]
    y: Mapped[float]
    raters: Mapped[int]
    votes_earlier: Mapped[int]
    votes_later: Mapped[int]
    is_figure_earlier: Mapped[bool]
    is_figure_later: Mapped[bool]
    disputed: Mapped[bool]
    gained: Mapped[bool]
    lost: Mapped[bool]
