"""The one table of marks: who read which case in which phase, and where they clicked."""

import hashlib
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mitostudy.errors import InputError
from mitostudy.exchange.columns import (
    GEOMETRY_COLUMNS,
    case_numbers,
    case_points,
    check_mpp,
    finished_rows,
    geometries,
    one_spelling,
    with_one_decimal_mark,
)
from mitostudy.exchange.tables import Table, plain_name, read_table

MAX_READS = 20_000_000
"""Phases × raters × cases. More than this means that a column holds something else than its heading says."""


POINT_COLUMNS = {
    "case": ("case id", "case name", "image", "image id", "image name", "roi", "region", "slide", "file name"),
    "x": ("case x", "x px", "x pixel", "x pixels", "x coordinate", "centre x", "center x"),
    "y": ("case y", "y px", "y pixel", "y pixels", "y coordinate", "centre y", "center y"),
}
REQUIRED = {
    "phase": ("study phase", "round", "session", "condition"),
    "rater": ("rater id", "rater code", "reader", "observer", "annotator", "pathologist", "expert", "user"),
    **POINT_COLUMNS,
}
LABEL_COLUMNS = {"label": ("class", "category"), "counts": ()}
OPTIONAL = {
    **LABEL_COLUMNS,
    **GEOMETRY_COLUMNS,
    "finished": (),
    "area_mm2": (),
    "condition": (),
    "experience": ("rater experience",),
}


class MarkRow(NamedTuple):
    """One mark in case pixels or, with no x and y, a finished read. Any tuple of these seven values will do."""

    phase: str
    rater: str
    case: str
    case_x: float | None = None
    case_y: float | None = None
    label: str | None = None
    counts: bool | None = None
    """Whether the label counts as a mitotic figure. None: every label but “PHH3 only” does."""


@dataclass(frozen=True)
class CaseInfo:
    mpp_x: float
    mpp_y: float
    area_mm2: float | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """Such as the tumour type; results are given by each."""


@dataclass(frozen=True, eq=False)
class Marks:
    """Marks as parallel arrays. `phase`, `rater`, `case` and `label` index the tuples of names."""

    phases: tuple[str, ...]
    raters: tuple[str, ...]
    cases: tuple[str, ...]
    labels: tuple[str, ...]
    phase: NDArray[np.intp]
    rater: NDArray[np.intp]
    case: NDArray[np.intp]
    label: NDArray[np.intp]
    case_xy: NDArray[np.float64]
    counts: NDArray[np.bool_]
    finished: NDArray[np.bool_]
    """By phase, rater and case: whether the read exists. One that does not is missing, never zero."""
    case_info: tuple[CaseInfo, ...]
    experience: Mapping[str, str] = field(default_factory=dict)
    """By rater, where known."""
    notes: tuple[str, ...] = ()
    """What the reader of a file did that its user should know."""
    crossover: bool = False
    """True where the file shows that raters met the conditions, which are the `phases`, in different orders."""

    @classmethod
    def from_rows(
        cls,
        rows: Iterable[Sequence[object]],
        cases: Mapping[str, CaseInfo],
        phases: Sequence[str] = (),
        experience: Mapping[str, str] | None = None,
    ) -> Self:
        """Build the table from `MarkRow`s of finished reads. `phases` gives their order; one without rows is kept."""
        listed = list(rows)
        phase, rater, case, x, y, label, counts = ([row[place] for row in listed] for place in range(7))
        case_xy = np.array([x, y], np.float64).T
        return cls._from_columns(phase, rater, case, case_xy, label, counts, cases, phases, experience or {})

    @classmethod
    def _from_columns(
        cls,
        phase: Sequence[object],
        rater: Sequence[object],
        case: Sequence[object],
        case_xy: NDArray[np.float64],
        label: Sequence[object],
        counts: Sequence[object],
        cases: Mapping[str, CaseInfo],
        phases: Sequence[str],
        experience: Mapping[str, str],
        notes: Sequence[str] = (),
        crossover: bool = False,
    ) -> Self:
        phase_names, phase_codes = _encode(phase, phases or phase_order(phase))
        rater_names, rater_codes = _encode(rater)
        case_names, case_codes = _encode(case)
        marked = ~np.isnan(case_xy.sum(axis=1))
        mark_labels = [name or "" for name, is_mark in zip(label, marked.tolist(), strict=True) if is_mark]
        label_names, label_codes = _encode(mark_labels)
        shape = (len(phase_names), len(rater_names), len(case_names))
        if math.prod(shape) > MAX_READS:
            raise InputError(
                f"There are {shape[0]} phases, {shape[1]} raters and {shape[2]} cases, more than {MAX_READS:,} reads. "
                "Do these columns hold what their headings say?"
            )
        finished = np.zeros(shape, bool)
        finished[phase_codes, rater_codes, case_codes] = True
        stated = np.array(counts, np.float64)[marked]
        by_default = np.array([label_counts(name) for name in label_names], bool)[label_codes]
        for name in case_names:
            for mpp in (cases[name].mpp_x, cases[name].mpp_y):
                check_mpp(mpp, f"Case {name}")
        return cls(
            phase_names,
            rater_names,
            case_names,
            label_names,
            phase_codes[marked],
            rater_codes[marked],
            case_codes[marked],
            label_codes,
            case_xy[marked],
            np.where(np.isnan(stated), by_default, stated == 1),
            finished,
            tuple(cases[name] for name in case_names),
            experience,
            tuple(notes),
            crossover,
        )

    def __len__(self) -> int:
        return len(self.phase)

    @property
    def mpp(self) -> NDArray[np.float64]:
        """Each case's µm/px in x and y."""
        return np.array([(info.mpp_x, info.mpp_y) for info in self.case_info], np.float64).reshape(-1, 2)

    def digest(self) -> str:
        """SHA-256 of the reads, marks, resolutions and areas, whatever the order of the rows."""
        order = np.argsort(self.phases)
        columns = [np.argsort(order)[self.phase], self.rater, self.case, *self.case_xy.T, self.label, self.counts]
        rows = np.column_stack(columns).astype("<f8") + 0.0
        sizes = [(float(info.mpp_x), float(info.mpp_y), float(info.area_mm2 or 0)) for info in self.case_info]
        names = json.dumps([sorted(self.phases), self.raters, self.cases, self.labels, sizes])
        content = names.encode() + self.finished[order].tobytes() + rows[np.lexsort(rows.T)].tobytes()
        return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True, eq=False)
class LabelSet:
    """Frozen points in case pixels, by case. A case with no points is a negative; one that is absent is unknown."""

    name: str
    points: Mapping[str, NDArray[np.float64]]


def label_counts(label: str) -> bool:
    """By default every label counts as a mitotic figure but “PHH3 only”."""
    return plain_name(label) != "phh3only"


def natural_order(name: str) -> tuple[list[tuple[int, str]], str]:
    """A sort key that puts “case 2” before “case 10”."""
    parts = re.split(r"([0-9]+)", name.casefold())
    digits = [(len(p.lstrip("0")), p.lstrip("0")) if place % 2 else (0, p) for place, p in enumerate(parts)]
    return digits, name


def _encode(values: Sequence[object], order: Sequence[str] = ()) -> tuple[tuple[str, ...], NDArray[np.intp]]:
    distinct = set(values)
    names = (*order, *sorted({str(value) for value in distinct} - set(order), key=natural_order))
    places = {name: place for place, name in enumerate(names)}
    codes = {value: places[str(value)] for value in distinct}
    return names, np.fromiter(map(codes.__getitem__, values), np.intp, len(values))


def phase_order(phase: Sequence[object]) -> list[str]:
    """By their numbers where the names differ in nothing else, otherwise as they first appear."""
    names = [str(name) for name in dict.fromkeys(phase)]
    numbered = len({re.sub(r"[0-9]+.*", "#", name) for name in names}) == 1
    return sorted(names, key=natural_order) if numbered else names


def read_marks(path: Path, mpp: float | None = None, phases: Sequence[str] = ()) -> Marks:
    """Read a CSV or xlsx table of marks. `mpp` is for the cases whose resolution the file does not give."""
    return marks_from_table(read_table(path, REQUIRED, OPTIONAL), mpp, phases)


def marks_from_table(table: Table, mpp: float | None = None, phases: Sequence[str] = ()) -> Marks:
    if not len(table):
        raise InputError(f"{table.name} has a header but no rows.")
    notes: list[str] = []
    table = finished_rows(with_one_decimal_mark(table), notes)
    phase = _names(table, "phase", notes) if any(table.texts("phase")) else ["1"] * len(table)
    rater, case = _names(table, "rater", notes), _names(table, "case", notes)
    if crossover := is_crossover(table.texts("condition"), phase, rater, case):
        phase = _names(table, "condition", notes)
        notes.append("Raters met the conditions in different phases, so results are by the column “condition”.")
    if unknown := [name for name in phases if name not in set(phase)]:
        raise InputError(f"{table.name} has no phase “{unknown[0]}”. It has: {', '.join(phase_order(phase))}.")
    if crossover:  # no condition comes first in time, and the order of the rows must not give the change its sign
        phases = [*phases, *sorted(set(phase), key=natural_order)]
    cases = _cases(table, case, mpp, notes)
    case_xy = case_points(table, case, mpp)
    notes += _doubts(table, list(zip(phase, rater, case, strict=True)), case_xy)
    return Marks._from_columns(
        phase,
        rater,
        case,
        case_xy,
        one_spelling(table.texts("label"), "label", notes),
        table.flags("counts"),
        cases,
        list(dict.fromkeys(phases)),
        _column_of("rater", rater, "experience", table.texts("experience"), notes),
        notes,
        crossover,
    )


def read_label_set(path: Path) -> LabelSet:
    """Read reference points: columns case, x and y. A row with empty x and y is a case without figures."""
    makers = {column: REQUIRED[column] for column in ("phase", "rater")}
    table = read_table(path, POINT_COLUMNS, {**makers, **LABEL_COLUMNS, **GEOMETRY_COLUMNS, "finished": ()})
    table = finished_rows(with_one_decimal_mark(table), [])
    case_names = _names(table, "case", [])
    names, case = _encode(case_names)
    if len(set(zip(case_names, *map(table.texts, makers), strict=True))) > len(names):
        raise InputError(
            f"{table.name} has several raters or phases for one case, so a figure would count more than once. "
            "Give one set of labels, such as the consensus of one phase."
        )
    case_xy = case_points(table, case_names)
    stated = zip(table.flags("counts"), table.texts("label"), strict=True)
    counts = np.array([label_counts(label) if flag is None else flag for flag, label in stated], bool)
    kept = counts & ~np.isnan(case_xy[:, 0])
    return LabelSet(path.stem, {name: case_xy[kept & (case == code)] for code, name in enumerate(names)})


def _names(table: Table, column: str, notes: list[str]) -> Sequence[str]:
    names = table.texts(column)
    if "" in names:
        raise table.error(names.index(""), f"{column} is empty.")
    return one_spelling(names, column, notes)


def _column_of(
    kind: str, owners: Sequence[str], heading: str, cells: Sequence[str], notes: list[str]
) -> dict[str, str]:
    """Each case's or rater's value in a column, or nothing where the column is not about them."""
    if len(set(cells)) > 2 * len(set(owners)) + 2:
        return {}
    respelt: list[str] = []
    pairs = {pair for pair in zip(owners, one_spelling(cells, heading, respelt), strict=True) if pair[1]}
    values = Counter(owner for owner, _ in pairs)
    mixed = sorted(owner for owner, count in values.items() if count > 1)
    if not mixed:
        notes += respelt
        return dict(pairs)
    if 2 * len(mixed) < len(values):
        notes.append(f"There are no results by “{heading}”, because {kind} {mixed[0]} has more than one value in it.")
    return {}


def is_crossover(condition: Sequence[str], phase: Sequence[str], rater: Sequence[str], case: Sequence[str]) -> bool:
    """Whether “condition” says how a case was read, and not what its patient had."""
    if not all(condition):
        return False

    def settled_by(*columns: Sequence[str]) -> bool:
        return len(set(zip(*columns, strict=True))) == len(set(zip(*columns, condition, strict=True)))

    return settled_by(phase, rater, case) and not settled_by(case) and not settled_by(phase)


def _doubts(table: Table, reads: Sequence[tuple[str, str, str]], case_xy: NDArray[np.float64]) -> Iterator[str]:
    """What is analysed as it stands, but is more often a slip in making the file."""
    first: dict[object, int] = {}
    marks = enumerate(zip(reads, *case_xy.T.tolist(), strict=True))
    if repeats := [row for row, mark in marks if not math.isnan(mark[1]) and first.setdefault(mark, row) != row]:
        yield (
            f"Marks that repeat one of the same read exactly: {len(repeats):,}, the first in row "
            f"{table.row_numbers[repeats[0]]}. Each counts as a further mark; remove them if they are copies."
        )
    if "spot" in table.further:
        yield "The column “spot” says that raters voted on the same points: these are no independent detections."
    for heading, cells in table.further.items():
        if plain_name(heading) in map(plain_name, POINT_COLUMNS["case"]):
            values = Counter(read for read, _ in {pair for pair in zip(reads, cells, strict=True) if pair[1]})
            if split := [case for (_, _, case), count in values.items() if count > 1]:
                yield (
                    f"Case {min(split)} has several values of “{heading}” in one read, and was analysed as one image. "
                    "If they are different images, give each its own name in a column “case”."
                )


def _cases(table: Table, case: Sequence[str], mpp: float | None, notes: list[str]) -> dict[str, CaseInfo]:
    if mpp is not None:
        check_mpp(mpp, "--mpp")
    geometry, area = geometries(table, case, mpp), case_numbers(table, case, "area_mm2")
    columns = {heading: _column_of("case", case, heading, cells, notes) for heading, cells in table.further.items()}
    cases = {}
    for name in dict.fromkeys(case):
        if not (resolution := geometry[name].mpp):
            raise InputError(
                f"{table.name} gives no resolution for case {name}, and distances are taken in µm. "
                "Give --mpp (µm per pixel; 40x is about 0.25), or a column mpp, or both mpp_x and mpp_y."
            )
        own = {heading: values[name] for heading, values in columns.items() if name in values}
        cases[name] = CaseInfo(*resolution, area.get(name), own)
    if mpp is not None and (differing := sum((info.mpp_x, info.mpp_y) != (mpp, mpp) for info in cases.values())):
        notes.append(f"The file gives its own resolution for {differing} of the cases; there --mpp was not used.")
    return cases
