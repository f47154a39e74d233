"""What the columns of a table of marks mean: names, points, planes and each case's geometry."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mitostudy.errors import InputError
from mitostudy.exchange.geometry import Geometry, Plane, UnknownGeometry
from mitostudy.exchange.tables import Table

PLAUSIBLE_MPP = (0.02, 20.0)
MAX_COORDINATE = 1e8
_PLAIN_DIGITS = re.compile(r"[0-9.e-]*")
_DECIMAL_COMMA = re.compile(r",(?!\d{3}(?!\d))|(?<!\d)0,")
_PLANES = {plane.value: plane for plane in Plane if plane is not Plane.GLASS}
_ASSUMED = " (assumed)"
"""Follows the plane's name where the file that the marks first came from did not state one."""

PLACE_COLUMNS = {
    "size": ("case_width", "case_height"),
    "offset": ("case_left", "case_top"),
    "bounds": ("bounds_left", "bounds_top", "bounds_width", "bounds_height"),
    "slide_size": ("slide_width", "slide_height"),
}
"""The columns of each field of `Geometry`."""
GEOMETRY_COLUMNS: dict[str, tuple[str, ...]] = {
    "mpp": ("µm/px", "µm per px", "microns per pixel"),
    "mpp_x": (),
    "mpp_y": (),
    "plane": (),
    **{column: () for columns in PLACE_COLUMNS.values() for column in columns},
}


def check_mpp(mpp: float, where: str) -> None:
    low, high = PLAUSIBLE_MPP
    if not low <= mpp <= high:
        raise InputError(
            f"{where}: {mpp:g} µm/px is not plausible. Give a value from {low:g} to {high:g}; 40x is about 0.25."
        )


def one_spelling(names: Sequence[str], column: str, notes: list[str]) -> Sequence[str]:
    """Names that look alike are one, in its commonest spelling: a rater split in two would vote twice."""
    uses = Counter(names)
    commonest: dict[str, str] = {}
    chosen = {}
    for name in sorted(uses, key=lambda name: (-uses[name], name)):
        tidy = unicodedata.normalize("NFC", name).replace("\u00a0", " ")
        key = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")
        chosen[name] = commonest.setdefault(key, tidy)
        if chosen[name] != tidy:
            notes.append(f"The {column} “{name}” was read as “{chosen[name]}”.")
    return list(map(chosen.__getitem__, names))


def with_one_decimal_mark(table: Table) -> Table:
    """Beside a column with decimal commas, 7.100 may well be thousands, whatever kind of file it is in."""
    numeric = ("x", "y", "mpp", "mpp_x", "mpp_y", "area_mm2")
    texts = (" ".join(table.columns[column]) for column in numeric if column in table.columns)
    has_commas = any("," in text and _DECIMAL_COMMA.search(text) for text in texts)
    return replace(table, point_is_decimal=False) if has_commas else table


def finished_rows(table: Table, notes: list[str]) -> Table:
    """The table without the reads that a column “finished” calls unfinished: they are missing, never zero."""
    kept = [flag is not False for flag in table.flags("finished")]
    if all(kept):
        return table
    if not any(kept):
        raise InputError(f"{table.name} has only unfinished reads.")
    notes.append(f"Rows of unfinished reads were left out: {kept.count(False):,}.")
    return replace(
        table,
        row_numbers=list(compress(table.row_numbers, kept)),
        columns={name: list(compress(cells, kept)) for name, cells in table.columns.items()},
        further={name: list(compress(cells, kept)) for name, cells in table.further.items()},
    )


def plane_name(plane: Plane, is_stated: bool) -> str:
    return plane.value + ("" if is_stated else _ASSUMED)


def parse_plane(name: str) -> tuple[Plane, bool] | None:
    name = " ".join(name.casefold().split())
    plane = _PLANES.get(name.removesuffix(_ASSUMED))
    return None if plane is None else (plane, not name.endswith(_ASSUMED))


def stated_plane(table: Table) -> tuple[Plane, bool]:
    """The plane of x and y, and whether it is known for sure. Without the column it is case pixels."""
    cells = table.texts("plane")
    said: list[tuple[Plane, bool]] = []
    for cell in filter(None, dict.fromkeys(cells)):
        if not (parsed := parse_plane(cell)):
            raise table.error(cells.index(cell), f"plane is “{cell[:40]}”; write one of {', '.join(_PLANES)}.")
        if said and parsed[0] is not said[0][0]:
            raise table.error(cells.index(cell), f"plane is {cell}, but an earlier row has {said[0][0]}. Use one.")
        said.append(parsed)
    return min(said, default=(Plane.CASE, False))


def point_numbers(table: Table, column: str) -> NDArray[np.float64]:
    """`Table.numbers` for a column in which few values repeat: where all are plain, none needs its spelling weighed."""
    cells = table.texts(column)
    if table.point_is_decimal and _PLAIN_DIGITS.fullmatch("".join(cells)):
        with suppress(ValueError):
            values = np.array([cell or "nan" for cell in cells], np.float64)
            if not np.isinf(values).any():
                return values
    return table.numbers(column)


def points(table: Table) -> NDArray[np.float64]:
    """x and y as the table gives them, with NaN for a read with no marks."""
    xy = np.column_stack([point_numbers(table, "x"), point_numbers(table, "y")])
    empty = np.isnan(xy)
    for index in np.flatnonzero(empty[:, 0] != empty[:, 1])[:1].tolist():
        raise table.error(index, f"{'x' if empty[index, 0] else 'y'} is empty. Give both x and y, or neither.")
    for index in np.flatnonzero((np.abs(xy) > MAX_COORDINATE).any(axis=1))[:1].tolist():
        raise table.error(index, "x, y = {:g}, {:g} lies outside any slide.".format(*xy[index]))
    marked = xy[~empty[:, 0]]
    if len(marked) >= 10 and np.abs(marked).max() <= 1:
        raise InputError(
            f"{table.name}: every x and y is at most 1, like a fraction of the image. Give them in pixels."
        )
    return xy


def case_points(table: Table, case: Sequence[str], mpp: float | None = None) -> NDArray[np.float64]:
    """As `points`, in case pixels. A case whose place in a slide is not given is the whole image."""
    xy = points(table)
    plane, _ = stated_plane(table)
    if plane is Plane.CASE:
        return xy
    changes = {}
    for name, geometry in geometries(table, case, mpp).items():
        source = plane if plane is Plane.UM or geometry.offset else Plane.CASE
        try:
            changes[name] = geometry.change(source, Plane.CASE)
        except UnknownGeometry as error:
            raise InputError(f"{table.name} gives case {name} in {plane.meaning}, but {error.message}.") from None
    places = {name: place for place, name in enumerate(changes)}
    by_row = np.array(list(changes.values()), np.float64).reshape(-1, 2, 2)[list(map(places.__getitem__, case))]
    return np.round(xy * by_row[:, 0] + by_row[:, 1], 6)


def case_numbers(table: Table, case: Sequence[str], column: str) -> dict[str, float]:
    """A number that belongs to the case, from whichever of its rows give it."""
    if column not in table.columns:
        return {}
    pairs = list(dict.fromkeys(zip(case, table.texts(column), strict=True)))

    def row_of(pair: tuple[str, str]) -> int:
        return list(zip(case, table.texts(column), strict=True)).index(pair)

    try:
        values = replace(table, row_numbers=range(len(pairs)), columns={column: [p[1] for p in pairs]}).numbers(column)
    except InputError:
        table.numbers(column)  # the same error, with the row's number in the file
        raise
    found: dict[str, float] = {}
    for pair, value in compress(zip(pairs, values.tolist(), strict=True), (~np.isnan(values)).tolist()):
        if column.startswith("mpp") and not PLAUSIBLE_MPP[0] <= value <= PLAUSIBLE_MPP[1]:
            check_mpp(value, f"{table.name}, row {table.row_numbers[row_of(pair)]}")
        if column.endswith(("mm2", "width", "height")) and value <= 0:
            raise table.error(row_of(pair), f"{column} is {value:g}; it must be above 0.")
        if abs(value) > MAX_COORDINATE:
            raise table.error(row_of(pair), f"{column} is {value:g}, more than any slide has.")
        if (earlier := found.setdefault(pair[0], value)) != value:
            raise table.error(row_of(pair), f"{column} is {value}, but an earlier row of case {pair[0]} has {earlier}.")
    return found


def geometries(table: Table, case: Sequence[str], mpp: float | None = None) -> dict[str, Geometry]:
    """Each case's, as far as the table gives it. `mpp` is for the cases whose resolution it does not."""
    given = {column: case_numbers(table, case, column) for column in GEOMETRY_COLUMNS if column != "plane"}
    found = {}
    for name in dict.fromkeys(case):
        mpp_x, mpp_y = (given[axis].get(name, given["mpp"].get(name, mpp)) for axis in ("mpp_x", "mpp_y"))
        place: dict[str, Any] = {
            field: tuple(given[column][name] if field == "offset" else round(given[column][name]) for column in columns)
            for field, columns in PLACE_COLUMNS.items()
            if all(name in given[column] for column in columns)
        }
        found[name] = Geometry((mpp_x, mpp_y) if mpp_x and mpp_y else None, **place)
    return found
