"""What an import would do as things stand, and what is still to be answered. The API and the pages show it."""

from typing import Literal

from pydantic import BaseModel, Field

from mitostudy.exchange.geometry import Plane
from mitostudy.transfer.imports.choices import Kind


class Question(BaseModel):
    field: Literal[
        "kind", "name", "study_id", "plane", "unmarked", "pool_files", "files", "images", "people", "phases", "classes"
    ] = Field(description="The choice that answers it.")
    message: str
    choices: dict[str, str] = Field({}, description="Each possible answer, and what it means.")


class FileQuestion(BaseModel):
    key: str = Field(description="Under which the file's `answers` take the answer.")
    message: str
    choices: dict[str, str]
    takes_text: bool = Field(False, description="Whether any other text, such as a name, is an answer too.")


class FileOut(BaseModel):
    name: str
    leave_out: bool = False
    format: str | None = None
    marks: int = 0
    question: FileQuestion | None = None
    error: str | None = None
    notes: list[str] = []
    shared_positions: bool = Field(False, description="Its people voted on the same points.")


class Mapped(BaseModel):
    name: str = Field(description="As the files have it; empty if they give none.")
    marks: int = 0
    leave_out: bool = False
    problem: str | None = Field(None, description="Why this must be decided before the import is accepted.")


class ImageOut(Mapped):
    case_id: int | None = None
    slide_id: int | None = None
    planes: list[Plane] = Field([], description="What its x and y are taken to count.")
    outside: int = Field(0, description="Marks that lie in none of its cases.")


class RenamedOut(Mapped):
    to: str = ""


class PersonOut(RenamedOut):
    code: str | None = Field(None, description="Once a study is imported: what its reports call this rater.")


class PhaseOut(RenamedOut):
    phh3: bool = False


class ClassOut(RenamedOut):
    counts: bool | None = None


class CaseOut(BaseModel):
    case_id: int
    name: str
    reads: int
    marks: int


class Plan(BaseModel):
    kind: Kind | None
    name: str
    questions: list[Question] = Field(description="The import can be accepted once there are none.")
    warnings: list[str]
    repeats: int | None = Field(None, description="The import that brought the same marks. Then nothing is added.")
    marks_in_files: int
    marks: int = Field(description="To be imported. One that lies in two cases is counted in each.")
    left_out: dict[str, int] = Field(description="The other marks, by the reason.")
    reads: int = Field(description="Finished ones. A label set has one a case.")
    empty_reads: int
    missing_reads: int
    files: list[FileOut]
    images: list[ImageOut]
    people: list[PersonOut]
    phases: list[PhaseOut]
    classes: list[ClassOut]
    cases: list[CaseOut]
