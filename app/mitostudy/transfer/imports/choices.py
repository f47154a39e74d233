"""What the organiser has decided of an import. The rest is proposed or asked, in `planning`."""

from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from mitostudy.core.inputs import Id, Input, Name
from mitostudy.exchange.geometry import Plane

LONGEST_NAME = 1000
# As the files have it.
Key = Annotated[str, StringConstraints(max_length=LONGEST_NAME)]


class Kind(StrEnum):
    LABEL_SET = "label_set"
    CANDIDATES = "candidates"
    STUDY = "study"


class Entry(Input):
    """One that gives only its name takes back what was chosen for it."""

    name: Key
    leave_out: bool = False


class FileChoice(Entry):
    answers: dict[Name, Name] = Field({}, max_length=20, description="By the `key` of the file's questions.")


class ImageChoice(Entry):
    case_id: Id | None = None
    slide_id: Id | None = Field(None, description="Each point goes to the slide's cases that contain it.")

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if self.case_id and self.slide_id:
            raise ValueError("Give a case or a slide, not both")
        return self


class PersonChoice(Entry):
    to: Name | None = Field(None, description="People who are given the same name are merged.")


class PhaseChoice(Entry):
    to: Name | None = Field(None, description="Phases that are given the same name are merged.")
    phh3: bool | None = Field(None, description="Of a study: whether its raters saw the PHH3.")


class ClassChoice(Entry):
    to: Name | None = Field(None, description="The label.")
    counts: bool | None = Field(None, description="Whether such marks are mitotic figures.")


LISTS = ("files", "images", "people", "phases", "classes")


class Choices(Input):
    """A change gives only what it changes. An entry of a list replaces the one of its name."""

    kind: Kind | None = None
    name: Name | None = Field(None, description="Of the new label set or study.")
    study_id: Id | None = Field(None, description="An imported study to add these reads to, in place of a new one.")
    plane: Literal[Plane.CASE, Plane.SLIDE, Plane.QUPATH, Plane.UM] | None = Field(
        None, description="What x and y count, in the files that do not say."
    )
    unmarked: Literal["empty", "missing"] | None = Field(
        None, description="Whether a case without marks was read and found empty, where the files do not say."
    )
    pool_files: bool = Field(False, description="Put together the marks that several files have for one read.")
    unnamed_rater: Name | None = Field(None, description="Who made the marks of the files that name nobody.")
    leave_out_unmatched: bool = Field(False, description="Leave out the images that have no case or slide.")
    points_only: bool = Field(False, description="Leave out boxes, lines and outlines, in tools that have points too.")
    files: list[FileChoice] = Field([])
    images: list[ImageChoice] = Field([])
    people: list[PersonChoice] = Field([])
    phases: list[PhaseChoice] = Field([])
    classes: list[ClassChoice] = Field([])

    def changed_by(self, change: Choices) -> Choices:
        update = {name: getattr(change, name) for name in change.model_fields_set}
        for name in LISTS:
            entries = {entry.name: entry for entry in [*getattr(self, name), *getattr(change, name)]}
            update[name] = [entry for entry in entries.values() if entry != type(entry)(name=entry.name)]
        return self.model_copy(update=update)
