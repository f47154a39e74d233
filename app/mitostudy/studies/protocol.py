"""The protocol as one document: what the editor and the API send, and what a protocol file holds."""

import hashlib
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from mitostudy.core.inputs import Document, Input, Name
from mitostudy.errors import InputError
from mitostudy.studies.tables import PhaseKind, Practice

MOST_PHASES = 20
MOST_LABELS = 9
DEFAULT_CONSENT = (
    "I take part in this study as a rater. My marks, my comments, the time that I take and the parts of each case "
    "that I look at are stored and analysed. Reports name me by a code. I can withdraw by telling the organiser."
)


def _in_our_time(moment: datetime) -> datetime:
    if not 2000 <= moment.year <= 2200:
        raise ValueError("Give a date between the years 2000 and 2200")
    return moment


Moment = Annotated[datetime, AfterValidator(_in_our_time)]


class LabelSpec(Input):
    name: Name
    key: str = Field(pattern="^[1-9]$")
    colour: str = Field(pattern="^#[0-9a-fA-F]{6}$")
    counts: bool = Field(True, description="Whether such marks are mitotic figures in the primary analysis.")


class PhaseSpec(Input):
    """In a crossover, the washout and the dates belong to the place in the order, whichever phase is read there."""

    name: Name
    kind: Literal[PhaseKind.MARKING, PhaseKind.REVIEW] = Field(
        PhaseKind.MARKING, description="In a review the labels are verdicts, and those that count accept a candidate."
    )
    practice: Practice = Field(
        Practice.NONE,
        description="Practice before a marking phase. The phase waits for the rater to finish it (`required`), "
        "or for an organiser to tick their `attendance` at a live training.",
    )
    tie_break: bool = Field(False, description="Whether a review's third rater sees only the others' disagreements.")
    phh3: bool = Field(False, description="Whether the PHH3 lies over the H&E.")
    labels: list[LabelSpec] = Field(min_length=1, max_length=MOST_LABELS)
    washout_days: float = Field(28, ge=0, le=1000, description="Before this phase. The first has none.")
    opens_at: Moment | None = Field(None, description="Without a zone, it is in the sender's own.")
    due_at: Moment | None = Field(None, description="Raters are then overdue, but can go on.")
    min_coverage: float = Field(0, ge=0, le=1, description="The share of the H&E to be seen at high power.")
    instructions: Document = Field("", description="Markdown.")
    guided: bool = True
    side_by_side: bool = True
    gallery: bool = True
    screening_magnification: Literal[10, 20, 40] = 40


class Protocol(Input):
    phases: list[PhaseSpec] = Field(min_length=1, max_length=MOST_PHASES)
    crossover: bool = Field(False, description="Whether raters are randomised to the order of the phases.")
    quarter_turns: bool = Field(False, description="Whether each read is turned at random, against recall.")
    close_after_hours: int = Field(24, ge=0, le=720, description="A phase closes this long after its last read.")
    consent: Document = DEFAULT_CONSENT
    radius_um: float = Field(7.5, ge=1, le=50, description="Marks this near each other mean the same cell.")
    min_raters: int | None = Field(None, ge=1, le=1000, description="k; by default half of the other raters.")

    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()


def _refuse_repeats(values: list[str], message: str, field: str) -> None:
    folded = [value.casefold() for value in values]
    for index, value in enumerate(folded):
        if value in folded[:index]:
            raise InputError(message.format(values[index]), field.format(index))


def _check_kind(phase: PhaseSpec, at: str, *, crossover: bool) -> None:
    if phase.kind is PhaseKind.MARKING:
        if phase.tie_break:
            raise InputError("Only a candidate review can have a rater who breaks ties.", at + "tie_break")
    elif crossover:
        raise InputError("A candidate review cannot be part of a crossover.", at + "kind")
    elif phase.practice is not Practice.NONE:
        raise InputError("Practice can come only before a phase of marking.", at + "practice")
    elif phase.min_coverage:
        raise InputError("A candidate review shows crops, so it has no minimum coverage.", at + "min_coverage")
    elif all(label.counts for label in phase.labels):
        message = f"“{phase.name}” needs a label that does not count, with which raters reject a candidate."
        raise InputError(message, at + "labels.0.counts")


def check_consistency(protocol: Protocol) -> None:
    """What no single field can tell. Its dates must have their zones by now."""
    names = [phase.name for phase in protocol.phases]
    _refuse_repeats(names, "Two phases are called “{}”. Give each its own name.", "phases.{}.name")
    if protocol.crossover and len(names) < 2:
        raise InputError("A crossover needs at least two phases.", "crossover")
    for index, phase in enumerate(protocol.phases):
        labels = f"phases.{index}.labels"
        _refuse_repeats([one.name for one in phase.labels], "Two labels are called “{}”.", labels + ".{}.name")
        _refuse_repeats([one.key for one in phase.labels], "Two labels have the key {}.", labels + ".{}.key")
        if not any(label.counts for label in phase.labels):
            raise InputError(f"At least one label of “{phase.name}” must count.", f"{labels}.0.counts")
        _check_kind(phase, f"phases.{index}.", crossover=protocol.crossover)
        if phase.opens_at and phase.due_at and phase.due_at <= phase.opens_at:
            raise InputError("The due date must come after the opening date.", f"phases.{index}.due_at")
