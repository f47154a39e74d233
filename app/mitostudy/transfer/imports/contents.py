"""What an import's files hold, as one table that is quick to load again for each change of mind."""

import os
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from mitostudy.errors import InputError
from mitostudy.exchange.annotations import Annotations
from mitostudy.exchange.formats import MAX_BYTES, Format
from mitostudy.exchange.geometry import Pair, Plane
from mitostudy.exchange.marks import is_crossover, natural_order, phase_order
from mitostudy.slides.names import folded
from mitostudy.transfer.imports.choices import LONGEST_NAME
from mitostudy.transfer.imports.plan import FileOut

MOST_FILES = 900
MOST_UNPACKED_FILES = 2000
MOST_BYTES = MAX_BYTES
MOST_MARKS = 2_000_000
MOST_READS = 200_000
MOST_IMAGES = 20_000
MOST_PEOPLE = 2000
MOST_NAMES = 200
"""Of phases, and of classes."""

Parsed = tuple[FileOut, tuple[Format, Annotations] | None]


class Named(BaseModel):
    name: str


class Image(Named):
    size: tuple[int, int] | None
    mpp: Pair | None


class Person(Named):
    is_named: bool
    experience: str | None


class Class(Named):
    label: str
    counts: bool | None


class Source(BaseModel):
    """An image, as the files that count x and y alike have it."""

    model_config = ConfigDict(frozen=True)

    image: int
    plane: Plane
    plane_is_stated: bool
    # The tool always counts so on a whole slide.
    plane_is_the_tools: bool


class Index(BaseModel):
    files: list[FileOut]
    images: list[Image]
    sources: list[Source]
    people: list[Person]
    phases: list[Named]
    classes: list[Class]
    # Every file tells a read with no marks from a missing one.
    lists_every_read: bool
    # A file is of a viewer in which people draw regions as well as marks.
    may_have_shapes: bool


@dataclass(frozen=True, eq=False)
class Contents:
    index: Index
    reads: NDArray[np.intp]
    """A row each: its source, phase and person, whether it is finished, and its file."""
    read: NDArray[np.intp]
    """This and the rest are by point. The points of a source lie together, in the order of the sources."""
    xy: NDArray[np.float64]
    point_class: NDArray[np.intp]
    score: NDArray[np.float64]

    def save(self, path: Path) -> None:
        arrays = {name: value for name, value in vars(self).items() if name != "index"}
        with path.open("wb") as file:
            np.savez(file, index=np.frombuffer(self.index.model_dump_json().encode(), np.uint8), **arrays)
            file.flush()
            os.fsync(file.fileno())

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as stored:
            arrays = dict(stored)
        return cls(Index.model_validate_json(arrays.pop("index").tobytes()), **arrays)


def tidy(name: str) -> str:
    """On one line, and with nothing that a page or a database cannot hold."""
    return " ".join(name.encode(errors="replace").decode().replace("\0", " ").split())


class _Numbered[Value]:
    def __init__(self, what: str, most: int) -> None:
        self._what, self._most = what, most
        self._numbers: dict[Hashable, int] = {}
        self.values: list[Value] = []

    def number(self, key: Hashable, value: Value) -> int:
        if key not in self._numbers:
            if len(self.values) == self._most:
                raise InputError(f"The files name more than {self._most:,} {self._what}, which is the limit.")
            if isinstance(value, Named) and len(value.name) > LONGEST_NAME - 20:
                raise InputError(f"One of the {self._what} has a name that is too long: “{value.name[:60]}…”.")
            self._numbers[key] = len(self.values)
            self.values.append(value)
        return self._numbers[key]


def _lists_every_read(format: Format, found: Annotations) -> bool:
    """Ours do, and so does a table of several reads in which some are empty."""
    if found.plane_is_stated and found.plane is not Plane.GLASS:
        return True
    has_empty_read = len(np.unique(found.points.read)) < len(found.reads)
    return has_empty_read and format.name in ("csv", "xlsx")


def _phases_of(file: FileOut, found: Annotations) -> tuple[list[str], list[str]]:
    """Each read's phase, and their order, both as `mitostudy analyze` takes them."""
    conditions = [tidy(str(read.columns.get("condition") or "")) for read in found.reads]
    phases, raters = [tidy(read.phase) for read in found.reads], [read.rater for read in found.reads]
    if not is_crossover(conditions, phases, raters, [str(read.image) for read in found.reads]):
        return phases, phase_order(phases)
    file.notes.append("Raters met the conditions in different phases, so the column “condition” gives the phases.")
    return conditions, sorted(set(conditions), key=natural_order)


def _makers(names: Sequence[str]) -> dict[str, str]:
    """What stands for the person in each file that names nobody: its folder if they are sorted so, or else the file."""
    folders = {name: name.rpartition("/")[0] for name in names}
    is_sorted = all(folders.values()) and len(set(folders.values())) > 1
    return {name: f"Unnamed in {folders[name] if is_sorted else name}" for name in names}


def gather(names: Sequence[str], files: Iterable[Parsed]) -> Contents:
    """An image, a person, a phase or a class is the same in all files that give it the same name."""
    images, sources = _Numbered[Image]("images", MOST_IMAGES), _Numbered[Source]("images", MOST_READS)
    people = _Numbered[Person]("people", MOST_PEOPLE)
    phases, classes = _Numbered[Named]("phases", MOST_NAMES), _Numbered[Class]("classes", MOST_NAMES)
    facts, lists_every_read, may_have_shapes = [], True, False
    makers = _makers(names)
    reads: list[tuple[int, int, int, bool, int]] = []
    parts = [(np.empty(0, np.intp), np.empty((0, 2)), np.empty(0, np.intp), np.empty(0))]
    for file, result in files:
        facts.append(file)
        if result is None:
            continue
        format, found = result
        if len(found) + sum(len(part[0]) for part in parts) > MOST_MARKS:
            raise InputError(
                f"The files hold more than {MOST_MARKS:,} marks, which is the limit. Import fewer at once."
            )
        if len(reads) + len(found.reads) > MOST_READS:
            raise InputError(
                f"The files hold more than {MOST_READS:,} reads, which is the limit. Import fewer at once."
            )
        lists_every_read &= _lists_every_read(format, found)
        may_have_shapes |= format.one_image
        own_sources = []
        for image in found.images:
            name = tidy(image.name) or PurePosixPath(file.name).stem
            size = image.geometry.size or image.geometry.slide_size
            source = Source(
                image=images.number(name, Image(name=name, size=size, mpp=image.geometry.mpp)),
                plane=found.plane,
                plane_is_stated=found.plane_is_stated or found.plane is Plane.GLASS,
                plane_is_the_tools=format.plane is not None,
            )
            own_sources.append(sources.number(source, source))
        first_read = len(reads)
        own_phases, in_order = _phases_of(file, found)
        phase_numbers = {phase: phases.number(folded(phase), Named(name=phase)) for phase in in_order}
        for read, phase in zip(found.reads, own_phases, strict=True):
            rater, experience = tidy(read.rater), read.columns.get("experience")
            person = Person(
                name=rater or makers[file.name],
                is_named=bool(rater),
                experience=tidy(str(experience)) if experience else None,
            )
            numbers = phase_numbers[phase], people.number(folded(person.name), person)
            reads.append((own_sources[read.image], *numbers, read.finished, len(facts) - 1))
        own_classes = np.zeros(len(found.labels), np.intp)
        for used in np.unique(found.points.label).tolist():
            name, counts = tidy(found.labels[used].name), found.labels[used].counts
            own_classes[used] = classes.number((folded(name), counts), Class(name=name, label=name, counts=counts))
        points = found.points
        score = np.full(len(points), np.nan) if points.score is None else points.score
        parts.append((points.read + first_read, points.xy, own_classes[points.label], score))

    uses = Counter(folded(one.name) for one in classes.values)
    for one in classes.values:
        if uses[folded(one.label)] > 1:
            one.name += {True: "", False: " (not counted)", None: " (not stated)"}[one.counts]
    index = Index(
        files=facts,
        images=images.values,
        sources=sources.values,
        people=people.values,
        phases=phases.values,
        classes=classes.values,
        lists_every_read=lists_every_read,
        may_have_shapes=may_have_shapes,
    )
    table = np.array(reads, np.intp).reshape(-1, 5)
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    order = np.argsort(table[columns[0], 0], kind="stable")
    return Contents(index, table, *(column[order] for column in columns))
