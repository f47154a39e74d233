"""The settings that an organiser can vary."""

from typing import Annotated, Literal

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from mitostudy.core.inputs import Id, Input, Name
from mitostudy.errors import InputError
from mitostudy.results.annotations import marking_phases
from mitostudy.studies.protocol import MOST_LABELS, MOST_PHASES
from mitostudy.studies.tables import Label, Study


def _as_one_field(value: object, check: ValidatorFunctionWrapHandler) -> object:
    try:
        return check(value)
    except ValidationError:
        raise ValueError("Give a whole number from 1 to 1000, or “half”") from None


Threshold = Annotated[Annotated[int, Field(ge=1, le=1000)] | Literal["half"], WrapValidator(_as_one_field)]


class ConsensusOptions(Input):
    """What is left out is as in the protocol."""

    radius_um: float | None = Field(None, ge=1, le=50, description="Marks this near each other mean the same cell.")
    min_raters: Threshold | None = Field(
        None, description="k, or `half`: in each case, half of the other raters who finished it."
    )
    labels: list[Name] | None = Field(None, max_length=MOST_PHASES * MOST_LABELS, description="The labels that count.")

    def radius_in(self, study: Study) -> float:
        return self.radius_um or study.radius_um

    def k_in(self, study: Study) -> int | None:
        return None if self.min_raters == "half" else self.min_raters or study.min_raters

    def counts(self, label: Label) -> bool:
        return label.counts if self.labels is None else label.name in self.labels


class Options(ConsensusOptions):
    """What is left out is as in the protocol. Anything else makes the analysis exploratory."""

    cutoff: float | None = Field(None, gt=0, le=1e6, description="The count at which the higher grade starts.")
    label_set_id: Id | None = Field(None, description="Also score the raters against this label set.")
    detection_id: Id | None = Field(None, description="Score these detections as one more rater, who has no vote.")


def label_names(study: Study) -> dict[str, bool]:
    """The protocol's labels, and whether each counts in some phase."""
    names: dict[str, bool] = {}
    for label in (label for phase in marking_phases(study) for label in phase.labels):
        names[label.name] = names.get(label.name, False) or label.counts
    return names


def checked_labels(labels: list[str], known: list[str]) -> list[str]:
    """In the protocol's order and spelling."""
    asked = {label.casefold(): label for label in labels}
    if unknown := asked.keys() - {name.casefold() for name in known}:
        raise InputError(f"There is no label “{asked[min(unknown)]}”. There are: {', '.join(known)}.", "labels")
    if not asked:
        raise InputError("At least one label must count.", "labels")
    return [name for name in known if name.casefold() in asked]


def differences(options: Options, study: Study) -> Options:
    """Without what the protocol says anyway, so that equal choices are one analysis."""
    kept = options.model_copy()
    if options.radius_in(study) == study.radius_um:
        kept.radius_um = None
    if options.k_in(study) == study.min_raters:
        kept.min_raters = None
    if options.labels is not None:
        kept.labels = checked_labels(options.labels, list(label_names(study)))
        if all(label.counts == kept.counts(label) for phase in marking_phases(study) for label in phase.labels):
            kept.labels = None
    return kept


def in_words(options: ConsensusOptions) -> list[str]:
    words = [f"radius {options.radius_um:g} µm"] if options.radius_um else []
    if options.min_raters:
        words.append("k = half of the others" if options.min_raters == "half" else f"k = {options.min_raters}")
    if options.labels:
        words.append("counting " + ", ".join(f"“{label}”" for label in options.labels))
    return words
