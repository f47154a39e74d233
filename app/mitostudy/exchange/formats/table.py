"""CSV: a row for each mark, and one with empty x and y for each read without marks. xlsx has the same table."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mitostudy.exchange import columns, marks
from mitostudy.exchange.annotations import Annotations, Image, Label, Points, Read
from mitostudy.exchange.formats import MAX_MARKS
from mitostudy.exchange.formats.collecting import Collector, text, too_many_marks
from mitostudy.exchange.formats.writing import joined, numbers, picked
from mitostudy.exchange.geometry import Plane
from mitostudy.exchange.tables import Cell, Table, csv_chunks, parse_table, plain_name

_REQUIRED = {axis: marks.POINT_COLUMNS[axis] for axis in ("x", "y")}
_OPTIONAL = {
    **{column: marks.REQUIRED[column] for column in ("phase", "rater", "case")},
    **marks.OPTIONAL,
    "score": ("confidence", "probability"),
}
_OF_READS = ("condition", "experience")


def read(data: bytes, found: Collector) -> Annotations:
    table = columns.with_one_decimal_mark(parse_table(data, found.name, _REQUIRED, _OPTIONAL))
    if len(table) > MAX_MARKS:
        raise too_many_marks(table.name)
    notes: list[str] = []
    case, rater, phase = (_names(table, column, notes) for column in ("case", "rater", "phase"))
    if "case" not in table.columns and table.further:
        notes.append(f"{table.name} has no column “case”, so all its marks were taken to be on one image.")
    xy = columns.points(table)
    marked = ~np.isnan(xy[:, 0])
    rows = np.flatnonzero(marked)
    read_keys, read = _distinct(case, rater, phase)
    image_keys, image_of_read = _distinct([key[0] for key in read_keys])
    is_mark = marked.tolist()
    label_names = list(compress(columns.one_spelling(table.texts("label"), "label", notes), is_mark))
    label_keys, label = _distinct(label_names, list(compress(table.flags("counts"), is_mark)))

    of_images, of_reads, of_points = {}, {}, {}
    further = {**{column: table.columns[column] for column in _OF_READS if column in table.columns}, **table.further}
    for heading, cells in further.items():
        if heading not in _OF_READS and (values := _one_each(image_of_read[read], cells)):
            of_images[text(heading)] = values
        elif values := _one_each(read, cells):
            of_reads[text(heading)] = values
        else:
            of_points[text(heading)] = list(compress(cells, is_mark))
    geometry, area = columns.geometries(table, case), columns.case_numbers(table, case, "area_mm2")
    unfinished = set(compress(read.tolist(), (flag is False for flag in table.flags("finished"))))
    score = columns.point_numbers(table, "score")[rows]
    plane, is_stated = columns.stated_plane(table)
    return Annotations(
        plane,
        [
            Image(text(name), geometry[name], area.get(name), _own(of_images, place))
            for place, (name,) in enumerate(image_keys)
        ],
        [
            Read(image, text(rater), text(phase), place not in unfinished, _own(of_reads, place))
            for place, (image, (_, rater, phase)) in enumerate(zip(image_of_read.tolist(), read_keys, strict=True))
        ],
        [Label(text(name), counts) for name, counts in label_keys],
        Points(read[rows], xy[rows], label, None if np.isnan(score).all() else score, of_points),
        plane_is_stated=is_stated,
        shared_positions="spot" in table.further,
        notes=notes,
    )


def _names(table: Table, column: str, notes: list[str]) -> Sequence[str]:
    names = table.texts(column)
    if "" in names and any(names):
        raise table.error(names.index(""), f"{column} is empty.")
    return columns.one_spelling(names, column, notes)


def _distinct(*cells: Sequence[Any]) -> tuple[list[tuple[Any, ...]], NDArray[np.intp]]:
    """The different rows as they first appear, and which of them each row is."""
    places = {key: place for place, key in enumerate(dict.fromkeys(zip(*cells, strict=True)))}
    return list(places), np.fromiter(map(places.__getitem__, zip(*cells, strict=True)), np.intp, len(cells[0]))


def _one_each(owner: NDArray[np.intp], cells: Sequence[str]) -> dict[int, str]:
    """Each owner's value, or nothing if an owner has several."""
    owners = owner.tolist()
    values = dict(zip(owners, cells, strict=True))
    return values if list(map(values.__getitem__, owners)) == list(cells) else {}


def _own(further: dict[str, dict[int, str]], place: int) -> dict[str, Cell]:
    return {heading: text(values[place]) for heading, values in further.items() if values[place]}


class Layout:
    """A row is `before[read]`, x, y, `labels[label]`, `of_points(...)` and `after[read]`."""

    def __init__(self, annotations: Annotations, plane: Plane) -> None:
        images, reads, points = annotations.images, annotations.reads, annotations.points
        self.before: list[list[Cell]] = [[read.phase, read.rater, images[read.image].name] for read in reads]
        self.labels: list[list[Cell]] = [[label.name, label.counts] for label in annotations.labels]
        self._scored, self._point_columns = points.score is not None, list(points.columns)
        self.point_width = self._scored + len(self._point_columns)

        places = {
            field: headings
            for field, headings in columns.PLACE_COLUMNS.items()
            if any(getattr(image.geometry, field) for image in images)
        }
        of_images = list(dict.fromkeys(heading for image in images for heading in image.columns))
        of_reads = list(dict.fromkeys(heading for read in reads for heading in read.columns))
        said = columns.plane_name(plane, annotations.plane_is_stated)
        image_cells = [
            [
                said,
                *(image.geometry.mpp or (None, None)),
                image.area_mm2,
                *(v for field in places for v in getattr(image.geometry, field) or [None] * len(places[field])),
                *map(image.columns.get, of_images),
            ]
            for image in images
        ]
        self.after: list[list[Cell]] = [
            [read.finished, *map(read.columns.get, of_reads), *image_cells[read.image]] for read in reads
        ]

        self._taken = {plain_name(n) for column, others in (_REQUIRED | _OPTIONAL).items() for n in (column, *others)}
        self.header = [
            *("phase", "rater", "case", "x", "y", "label", "counts"),
            *["score"] * self._scored,
            *(self._free(heading, "mark") for heading in self._point_columns),
            "finished",
            *(heading if heading in _OF_READS else self._free(heading, "read") for heading in of_reads),
            *("plane", "mpp_x", "mpp_y", "area_mm2"),
            *(heading for headings in places.values() for heading in headings),
            *(self._free(heading, "case") for heading in of_images),
        ]
        phases = {phase: place for place, phase in enumerate(annotations.phases)}
        self._phase = np.array([phases[read.phase] for read in reads], np.intp)
        self._has_row = np.bincount(points.read, minlength=len(reads)) > 0

    def _free(self, heading: str, owner: str) -> str:
        """A heading that no reader takes for another column."""
        while plain_name(heading) in self._taken:
            heading += f" of {owner}"
        self._taken.add(plain_name(heading))
        return heading

    def of_points(self, batch: Points) -> list[Sequence[Cell]]:
        """The batch's further columns."""
        score = [None] * len(batch) if batch.score is None else batch.score.tolist()
        return [*[score] * self._scored, *(batch.columns[heading] for heading in self._point_columns)]

    def _without_marks(self, is_due: NDArray[np.bool_] | bool) -> list[list[Cell]]:
        reads = np.flatnonzero(is_due & ~self._has_row)
        self._has_row[reads] = True
        return [[*self.before[read], *[None] * (4 + self.point_width), *self.after[read]] for read in reads.tolist()]

    def parts(self, batches: Iterable[Points]) -> Iterator[Points | list[list[Cell]]]:
        """The marks, and the rows of the reads without any.

        Those come last, unless their whole phase would be passed over: the rows are all that shows the phases' order.
        """
        reached = -1
        for batch in batches:
            self._has_row[batch.read] = True
            latest, start = np.maximum.accumulate(np.r_[reached, self._phase[batch.read]]), 0
            for leap in np.flatnonzero(np.diff(latest) > 1).tolist():
                if leap > start:
                    yield batch.take(slice(start, leap))
                yield self._without_marks((self._phase > latest[leap]) & (self._phase < latest[leap + 1]))
                start = leap
            yield batch.take(slice(start, None)) if start else batch
            reached = latest[-1]
        yield self._without_marks(is_due=True)


def write(annotations: Annotations, plane: Plane, batches: Iterable[Points]) -> Iterator[bytes]:
    layout = Layout(annotations, plane)
    before = [line + b"," for line in _lines(layout.before)]
    labels = [b"," + line + b"," for line in _lines(layout.labels)]
    after = [line + b"\r\n" for line in _lines(layout.after)]
    yield from csv_chunks(layout.header, ())
    for batch in layout.parts(batches):
        if not isinstance(batch, Points):
            yield b"".join(line + b"\r\n" for line in _lines(batch))
            continue
        further = layout.of_points(batch)
        yield joined(
            picked(before, batch.read),
            numbers(batch.xy[:, 0]),
            b",",
            numbers(batch.xy[:, 1]),
            picked(labels, batch.label),
            *((_lines(list(zip(*further, strict=True))), b",") if further else ()),
            picked(after, batch.read),
        )


def _lines(rows: Sequence[Sequence[Any]]) -> list[bytes]:
    """Each row as CSV, without its line end."""
    lines = b"".join(csv_chunks(rows[0], rows[1:])).split(b"\r\n")[:-1] if rows else []
    has_line_breaks = len(lines) != len(rows)
    return [next(csv_chunks(row, ()))[:-2] for row in rows] if has_line_breaks else lines
