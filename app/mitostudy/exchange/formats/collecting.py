"""What all readers share: gathering marks into the table, numbers, names, and the centre of a shape."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from mitostudy.errors import InputError
from mitostudy.exchange.annotations import Annotations, Image, Label, Points, Read
from mitostudy.exchange.columns import MAX_COORDINATE
from mitostudy.exchange.formats import MAX_MARKS
from mitostudy.exchange.geometry import Geometry, Pair, Plane
from mitostudy.exchange.questions import Answers
from mitostudy.exchange.tables import Cell, plain_name

MAX_NAME = 1000
MAX_COLUMNS = 200

Further = Mapping[str, Cell] | None

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f\xa0\ud800-\udfff\ufffe\uffff]")
_LOOK_ALIKE = re.compile(r"(no|non|not|nota)mito[st].*|(mito[a-z]+)?lookalikes?|hardnegatives?|impost[eo]rs?")


class Unusable(Exception):
    """A value that cannot be used. `Collector.reading` adds the file and the place in it."""


class Collector:
    """One file's marks as they are read. Images, reads and labels are known by their names."""

    def __init__(self, name: str, answers: Answers, plane: Plane = Plane.SLIDE) -> None:
        self.name, self.answers = name, answers
        self.known = Annotations(plane, (), (), (), plane_is_stated=False)
        self.images: dict[str, Image] = {}
        self.left_out: Counter[str] = Counter()
        self.notes: list[str] = []
        self._places: dict[str, int] = {}
        self._reads: dict[tuple[str, str, str], int] = {}
        self._read_list: list[Read] = []
        self._labels: dict[tuple[str, bool | None], int] = {}
        self._marks: list[tuple[int, int, float, float, float]] = []
        self._columns: dict[str, dict[int, Cell]] = {}
        self._shapes = 0
        self._kind, self._number = "", 0

    def start_from(self, known: Annotations) -> None:
        """Take the plane, images, reads and labels from the header of a file that Mitostudy wrote."""
        self.known = known
        for image in known.images:
            self.image(image.name)
            self.images[image.name] = image
        for read in known.reads:
            place = self.read(known.images[read.image].name, read.rater, read.phase)
            self._read_list[place] = replace(read, image=self._read_list[place].image)
        for label in known.labels:
            self._labels.setdefault((label.name, label.counts), len(self._labels))

    def each[Item](self, kind: str, items: Iterable[Item]) -> Iterator[Item]:
        """Go through items, so that an error can say at which it arose."""
        for self._number, item in enumerate(items, 1):
            self._kind = kind
            yield item
        self._kind = ""

    @contextmanager
    def reading(self, title: str) -> Iterator[None]:
        """A reader indexes into what it expects, and whatever is not so becomes an error that says where."""
        try:
            yield
        except Unusable as error:
            raise self._error(str(error)) from None
        except KeyError as error:
            raise self._error(f"“{str(error.args[0])[:40]}” is missing.") from None
        except (TypeError, AttributeError, IndexError, ValueError, RecursionError) as error:
            raise self._error(f"a list or a value is not of the kind that {title} has there.") from error

    def _error(self, problem: str) -> InputError:
        return InputError(
            f"{self.name}, {self._kind} {self._number}: {problem}" if self._kind else f"{self.name}: {problem}"
        )

    def image(self, name: str, width: Any = None, height: Any = None) -> int:
        """The size is that of the whole image that the tool had open."""
        if name not in self._places:
            self._places[name] = len(self._places)
            self.images[name] = Image(name)
        if width and height and not self.images[name].geometry.slide_size:
            size = round(number(width, "the width")), round(number(height, "the height"))
            if min(size) > 0:
                self.images[name] = replace(self.images[name], geometry=Geometry(slide_size=size))
        return self._places[name]

    def read(self, case: Any = "", rater: Any = "", phase: Any = "") -> int:
        if (place := self._reads.get((case, rater, phase))) is None:
            names = text(case), text(rater), text(phase)
            if (place := self._reads.get(names)) is None:
                place = len(self._read_list)
                self._read_list.append(Read(self.image(names[0]), names[1], names[2]))
            self._reads[names] = self._reads[case, rater, phase] = place
        return place

    def label(self, name: Any = "", counts: bool | None = None) -> int:
        if (place := self._labels.get((name, counts))) is not None:
            return place
        if not isinstance(counts, bool | None):
            raise Unusable("counts must be true or false.")
        return self._labels.setdefault((text(name), counts), len(self._labels))

    def add(self, read: int, label: int, x: Any, y: Any, score: Any = None, columns: Further = None) -> None:
        if len(self._marks) >= MAX_MARKS:
            raise too_many_marks(self.name)
        for column, value in columns.items() if columns else ():
            if value not in (None, ""):
                self._columns.setdefault(column, {})[len(self._marks)] = value
                if len(self._columns) > MAX_COLUMNS:
                    raise Unusable(f"its marks have more than {MAX_COLUMNS} further columns.")
        score = math.nan if score is None or score != score else number(score, "the score")
        self._marks.append((read, label, number(x, "x"), number(y, "y"), score))

    def add_shape(self, read: int, label: int, xy: Pair, score: Any = None, columns: Further = None) -> None:
        """The centre of a shape from a tool that has points too, where a shape may as well be a region."""
        if self.answers.get("shapes") == "skip":
            self.left_out["boxes, lines and outlines"] += 1
        else:
            self._shapes += 1
            self.add(read, label, *xy, score, columns)

    def annotations(self) -> Annotations:
        read, label, x, y, score = np.array(self._marks, np.float64).reshape(-1, 5).T
        rows = range(len(self._marks))
        columns = {column: list(map(cells.get, rows)) for column, cells in self._columns.items()}
        scores = None if np.isnan(score).all() else score.copy()
        if self._shapes:
            self.notes.append(f"Boxes, lines and outlines that were read as their centres: {self._shapes:,}.")
        labels = [Label(*key) if self.known.labels else _foreign_label(*key) for key in self._labels]
        return replace(
            self.known,
            images=list(self.images.values()),
            reads=self._read_list,
            labels=labels,
            points=Points(read.astype(np.intp), np.column_stack([x, y]), label.astype(np.intp), scores, columns),
            left_out=dict(self.left_out),
            notes=self.notes,
        )


def too_many_marks(name: str) -> InputError:
    return InputError(f"{name} has more than {MAX_MARKS:,} marks, the most that a file may have. Split it.")


def _foreign_label(name: str, counts: bool | None) -> Label:
    """Another tool has no column “counts”, but a class such as “Nonmitosis” says it by its name."""
    return Label(name, False if counts is None and _LOOK_ALIKE.fullmatch(plain_name(name)) else counts)


def text(value: Any) -> str:
    """A name or an id, as text that can be stored and written in any format."""
    if isinstance(value, list | dict | bytes):
        raise Unusable("a name is not text.")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    name = (
        "" if value is None else unicodedata.normalize("NFC", _UNPRINTABLE.sub(" ", str(value)[: 2 * MAX_NAME])).strip()
    )
    if len(name) > MAX_NAME:
        raise Unusable(f"a name is longer than {MAX_NAME:,} characters.")
    return name


def cell(value: Any) -> Cell:
    """A further column's value from JSON, as one that every format can hold."""
    is_number = isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63)
    return value if is_number or value is None else text(value)


def number(value: Any, what: str = "a coordinate") -> float:
    """A finite number of a size that slides have. No tool writes thousands separators, so a comma is decimal."""
    if type(value) is not float:
        try:
            if isinstance(value, bool):
                raise ValueError
            value = float(value.replace(",", ".") if isinstance(value, str) else value)
        except (TypeError, ValueError, OverflowError):
            problem = "is missing" if value is None else f"is “{_UNPRINTABLE.sub(' ', str(value)[:40])}”, not a number"
            raise Unusable(f"{what} {problem}.") from None
    if not -MAX_COORDINATE <= value <= MAX_COORDINATE:
        raise Unusable(f"{what} is {value:g}, which no slide has.")
    return value  # type: ignore[no-any-return]


def centre(*outlines: Sequence[Pair], holes: Sequence[Sequence[Pair]] = ()) -> Pair:
    """The centroid of an area. For a line, or a box given by two corners, the middle of what it spans."""
    vertices = [vertex for outline in outlines for vertex in outline]
    if not vertices:
        raise Unusable("a shape has no coordinates.")
    (left, right), (top, bottom) = ((min(axis), max(axis)) for axis in zip(*vertices, strict=True))
    area = moment_x = moment_y = 0.0
    for sign, ring in (*((1, outline) for outline in outlines if len(outline) > 2), *((-1, hole) for hole in holes)):
        near = [(x - left, y - top) for x, y in ring]  # large coordinates would cancel
        edges = [(x * v - u * y, x + u, y + v) for (x, y), (u, v) in zip(near, near[1:] + near[:1], strict=True)]
        own = sum(cross for cross, _, _ in edges)
        turn = sign * math.copysign(1, own)
        area += turn * own
        moment_x += turn * sum(cross * x for cross, x, _ in edges)
        moment_y += turn * sum(cross * y for cross, _, y in edges)
    if area > 1e-6:
        x, y = left + moment_x / (3 * area), top + moment_y / (3 * area)
        if left <= x <= right and top <= y <= bottom:  # an outline that crosses itself can have it anywhere
            return round(x, 6), round(y, 6)
    return round((left + right) / 2, 6), round((top + bottom) / 2, 6)


def middle(line: Sequence[Pair]) -> Pair:
    """The middle of what an open line spans."""
    return centre(*([vertex] for vertex in line))
