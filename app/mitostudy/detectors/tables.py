import secrets
from datetime import datetime
from pathlib import Path
from typing import Any

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, declared_attr, mapped_column, relationship

from mitostudy.core import clock
from mitostudy.core.database import Table
from mitostudy.core.jobs import UNFINISHED, Job, JobState
from mitostudy.core.settings import settings
from mitostudy.detection.plain import from_data
from mitostudy.detection.settings import ARCHITECTURES, Architecture, TrainingSettings
from mitostudy.labelsets.tables import LabelSet


def new_key() -> str:
    return secrets.token_hex(16)


class Work:
    """A row that a job works on. `job` is the last attempt."""

    job_id: Mapped[int | None] = mapped_column(ForeignKey("job.id"))

    @declared_attr
    def job(cls) -> Mapped[Job | None]:
        return relationship(lazy="selectin")

    @property
    def state(self) -> JobState:
        return self.job.state if self.job else JobState.QUEUED

    @property
    def is_working(self) -> bool:
        return self.state in UNFINISHED

    @property
    def is_done(self) -> bool:
        return self.state is JobState.DONE

    @property
    def progress(self) -> float:
        return 1.0 if self.is_done else self.job.progress if self.job else 0.0

    @property
    def error(self) -> str | None:
        return self.job.error if self.job else None


class Model(Work, Table):
    __tablename__ = "model"
    __table_args__ = (UniqueConstraint("owner_id", "name"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    owner_id: Mapped[int] = mapped_column(ForeignKey("person.id"))
    name: Mapped[str]
    description: Mapped[str]
    # Names its folder in the store.
    key: Mapped[str] = mapped_column(default=new_key)
    architecture: Mapped[str]
    # The fields of `TrainingSettings`.
    settings: Mapped[dict[str, Any]]
    created_at: Mapped[datetime] = mapped_column(default=clock.now)

    # What the training reads. An uploaded model has none of it, and `start_from_id` is let go once it is done.
    label_set_id: Mapped[int | None] = mapped_column(ForeignKey("label_set.id"), index=True)
    start_from_id: Mapped[int | None] = mapped_column(ForeignKey("model.id"), index=True)
    # As `material.patients_of` gave them at the start, so that a resumed training has the same split.
    patients: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)
    # The fields of `Curves`, as far as the training has come.
    curves: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)

    # Once it is done: `Record.to_data()`, and what lists show of it.
    record: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)
    threshold: Mapped[float | None]
    validation_ap: Mapped[float | None]

    @property
    def state(self) -> JobState:
        return JobState.DONE if self.threshold is not None else super().state

    @property
    def training_settings(self) -> TrainingSettings:
        return from_data(TrainingSettings, self.settings)

    @property
    def kind(self) -> Architecture:
        return ARCHITECTURES[self.architecture]

    @property
    def folder(self) -> Path:
        return settings().folder("models") / self.key

    @property
    def file(self) -> Path:
        return self.folder / "model.safetensors"

    @property
    def checkpoints(self) -> Path:
        return self.folder / "checkpoints"

    def found_so_far(self, detection_id: int) -> Path:
        """The folder with a file for each case that an unfinished detection has been through."""
        return self.folder / f"detection-{detection_id}"


class Detection(Work, Table):
    """One model run over some cases. What it finds is the label set of the same id, which outlives the model."""

    __tablename__ = "detection"

    id: Mapped[int] = mapped_column(ForeignKey("label_set.id", ondelete="CASCADE"), primary_key=True)
    model_id: Mapped[int | None] = mapped_column(ForeignKey("model.id", ondelete="SET NULL"), index=True)

    label_set: Mapped[LabelSet] = relationship(lazy="selectin")

    @property
    def name(self) -> str:
        return self.label_set.name

    @property
    def threshold(self) -> float:
        return self.label_set.min_score or 0.0


class Experiment(Work, Table):
    """Its own job takes the separate study's consensus sets, before any run starts. With no study it has none."""

    __tablename__ = "experiment"
    __table_args__ = (UniqueConstraint("owner_id", "name"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    owner_id: Mapped[int] = mapped_column(ForeignKey("person.id"))
    name: Mapped[str]
    key: Mapped[str] = mapped_column(default=new_key)
    created_at: Mapped[datetime] = mapped_column(default=clock.now)
    # `Plan.to_data()`, and the patients as for a model.
    plan: Mapped[dict[str, Any]] = mapped_column(deferred=True)
    patients: Mapped[dict[str, Any]] = mapped_column(deferred=True)

    study_id: Mapped[int | None] = mapped_column(ForeignKey("study.id", ondelete="SET NULL"), index=True)
    study_title: Mapped[str | None]
    # {"items": [the fields of `Reference`, ...]}, so that every run is scored on the same points.
    references: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)
    # AP against the consensus threshold, and how many runs it shows.
    sweep_png: Mapped[bytes | None] = mapped_column(deferred=True)
    runs_drawn: Mapped[int] = mapped_column(default=0)

    runs: Mapped[list[ExperimentRun]] = relationship(
        order_by="ExperimentRun.id", lazy="selectin", cascade="all, delete-orphan"
    )
    label_sets: Mapped[list[LabelSet]] = relationship(secondary="experiment_label_set", order_by=LabelSet.id)

    @property
    def reference_rows(self) -> list[dict[str, Any]]:
        return self.references["items"] if self.references else []

    @property
    def is_prepared(self) -> bool:
        return self.job is None or self.job.state is JobState.DONE

    @property
    def state(self) -> JobState:
        if not self.is_prepared:
            return super().state
        states = {run.state for run in self.runs}
        if JobState.RUNNING in states:
            return JobState.RUNNING
        return next((state for state in JobState if state in states - {JobState.DONE}), JobState.DONE)

    @property
    def progress(self) -> float:
        return sum(run.progress for run in self.runs) / len(self.runs)

    @property
    def error(self) -> str | None:
        return super().error or next((run.error for run in self.runs if run.error), None)

    @property
    def runs_done(self) -> int:
        return sum(run.is_done for run in self.runs)

    @property
    def folder(self) -> Path:
        return settings().folder("experiments") / self.key


class ExperimentLabelSet(Table):
    __tablename__ = "experiment_label_set"

    experiment_id: Mapped[int] = mapped_column(ForeignKey("experiment.id", ondelete="CASCADE"), primary_key=True)
    label_set_id: Mapped[int] = mapped_column(ForeignKey("label_set.id"), primary_key=True, index=True)


class ExperimentRun(Work, Table):
    __tablename__ = "experiment_run"

    id: Mapped[int] = mapped_column(primary_key=True)
    experiment_id: Mapped[int] = mapped_column(ForeignKey("experiment.id", ondelete="CASCADE"), index=True)
    # The fields of `Run`.
    architecture: Mapped[str]
    label_set: Mapped[str]
    split: Mapped[int]
    # `RunResult.to_data()`.
    result: Mapped[dict[str, Any] | None]
