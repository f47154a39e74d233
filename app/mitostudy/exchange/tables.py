"""The one reader and the writers of CSV and xlsx tables."""

import csv
import io
import math
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import orjson
from numpy.typing import NDArray
from python_calamine import CalamineError, CalamineWorkbook

from mitostudy.errors import InputError

MAX_BYTES = 256 * 2**20
MAX_WORKBOOK_CELLS = 50_000_000
HEADER_WITHIN_ROWS = 50
XLSX_ROWS = 1_048_576

Cell = str | int | float | bool | None
Columns = Mapping[str, Sequence[str]]
"""A wanted column's name, and its synonyms."""

# Spreadsheets run a CSV field that starts like a formula. An apostrophe in front keeps it text; a text that already
# has apostrophes there gets one more, so that the reader can always take one off.
_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[ \u00a0\u202f'’](?=\d{3}(?!\d))")
_FLAGS = dict.fromkeys(("true", "yes", "y", "t", "1", "1.0", "wahr"), True)
_FLAGS |= dict.fromkeys(("false", "no", "n", "f", "0", "0.0", "falsch"), False)
_NO_VALUE = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none"})


@dataclass(frozen=True)
class Table:
    """The rows under a header, as stripped text, column by column."""

    name: str
    row_numbers: Sequence[int]
    """Each row's number in the file, from 1, as a spreadsheet shows it."""
    columns: Mapping[str, Sequence[str]]
    """The wanted columns that the file has, under their wanted names."""
    further: Mapping[str, Sequence[str]]
    """All other columns, under their headings in the file."""
    point_is_decimal: bool = True
    """False where the file's separator leaves open whether 1.234 is a thousand or one."""

    def __len__(self) -> int:
        return len(self.row_numbers)

    def texts(self, column: str) -> Sequence[str]:
        """A column's cells; all empty when the file lacks the column."""
        return self.columns.get(column) or [""] * len(self)

    def error(self, index: int, problem: str) -> InputError:
        return InputError(f"{self.name}, row {self.row_numbers[index]}: {problem}")

    def numbers(self, column: str) -> NDArray[np.float64]:
        """A column as finite numbers, with NaN for an empty cell. Decimal commas are understood."""
        cells = self.texts(column)
        spellings = {cell: _SPACED_THOUSANDS.sub("", cell).replace("−", "-") for cell in dict.fromkeys(cells)}
        readings = {cell: _readings(text) for cell, text in spellings.items()}
        decimal_marks = _decimal_marks(spellings, readings) or ({"."} if self.point_is_decimal else set())
        values = {}
        for cell, reading in readings.items():
            if not reading:
                raise self.error(cells.index(cell), f"{column} is “{cell[:40]}”, which is not a number.")
            if len(set(reading.values())) > 1:
                doubtful = "," in cell and not any("." in other for other in spellings)
                if len(decimal_marks) != 1 or (doubtful and decimal_marks == {"."}):
                    raise self.error(
                        cells.index(cell),
                        f"{column} is “{cell}”, which could be {reading[',']:g} or {reading['.']:g}. "
                        "Save the file with decimal points and commas between the columns, "
                        "without thousands separators.",
                    )
                reading = {mark: reading[mark] for mark in decimal_marks}
            values[cell] = next(iter(reading.values()))
        return np.fromiter(map(values.__getitem__, cells), np.float64, len(cells))

    def flags(self, column: str) -> list[bool | None]:
        """A column of yes or no, with None for an empty cell."""
        cells = self.texts(column)
        values = {cell: _FLAGS.get(cell.casefold()) for cell in dict.fromkeys(cells)}
        for cell, value in values.items():
            if value is None and cell.casefold() not in _NO_VALUE:
                raise self.error(cells.index(cell), f"{column} is “{cell[:40]}”; write true or false.")
        return [values[cell] for cell in cells]


def _readings(text: str) -> dict[str, float]:
    """What a text means with a decimal point and with a decimal comma, where it is a number that way."""
    if text.casefold() in _NO_VALUE:
        return {".": math.nan}
    readings = {}
    for decimal, thousands in (".,", ",."):
        whole, mark, fraction = text.partition(decimal)
        if thousands in whole and _GROUPED[thousands].fullmatch(whole):
            whole = whole.replace(thousands, "")
        elif thousands in whole:
            continue
        plain = f"{whole}.{fraction}" if mark else whole
        if _PLAIN_NUMBER.fullmatch(plain) and math.isfinite(value := float(plain)):
            readings[decimal] = value
    return readings


def _decimal_marks(spellings: Mapping[str, str], readings: Mapping[str, Mapping[str, float]]) -> set[str]:
    """The decimal marks that a column's unmistakable numbers use."""
    return {
        next(iter(reading))
        for cell, reading in readings.items()
        if len(reading) == 1 and ("." in spellings[cell] or "," in spellings[cell])
    }


def plain_name(text: str) -> str:
    """A name without its letter case, spaces and punctuation: “Area (mm²)” is “areamm2”."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold().replace("μ", "u"))


def read_table(path: Path, required: Columns, optional: Columns | None = None) -> Table:
    """Read a CSV or xlsx file. The header is the first row that has every required column."""
    with path.open("rb") as file:
        return parse_table(file.read(MAX_BYTES + 1), path.name, required, optional)


def parse_table(data: bytes, name: str, required: Columns, optional: Columns | None = None) -> Table:
    """As `read_table`, for an upload. The content decides between CSV and xlsx; `name` is for messages."""
    if len(data) > MAX_BYTES:
        raise InputError(f"{name} is larger than {MAX_BYTES // 2**20} MB, the most that a table may be.")
    wanted = {**required, **(optional or {})}
    is_workbook = data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))
    tables = []
    nearest: tuple[list[str], list[str]] = (list(required), [])
    broken: list[InputError] = []
    for part, rows in _sheets(data, name) if is_workbook else _splittings(data, name):
        for number, row in _top(rows, broken):
            places = _places(row, wanted)
            missing = [column for column in required if column not in places]
            if not missing:
                table = _table(name, number, row, places, rows, is_workbook or part == ",")
                if not is_workbook:
                    return table
                tables.append((part, table))
                break
            if len(missing) < len(nearest[0]) or not nearest[1]:
                nearest = (missing, [cell.strip() for cell in row if cell.strip()])
    if len(tables) > 1:
        raise InputError(f"{name} has such a table on several sheets ({', '.join(dict(tables))}). Put it on one.")
    if tables:
        return tables[0][1]
    missing, found = nearest
    if broken and len(missing) == len(required):
        raise broken[0]
    if not found:
        raise InputError(f"{name} is empty. It needs the columns {', '.join(required)}.")
    raise InputError(
        f"{name} has no column {', '.join(f'“{column}”' for column in missing)}. "
        f"It needs {', '.join(required)}; found: {', '.join(found)[:200]}."
    )


_Rows = Iterator[tuple[int, list[str]]]


def _top(rows: _Rows, broken: list[InputError]) -> _Rows:
    """The rows that may be the header. A broken quote here is set aside: the separator may just be the wrong one."""
    try:
        yield from islice(rows, HEADER_WITHIN_ROWS)
    except InputError as error:
        broken.append(error)


def _splittings(data: bytes, name: str) -> Iterator[tuple[str, _Rows]]:
    """The text's rows under each usual separator, the likeliest first."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{name} is neither UTF-8 text nor a workbook. Save it as “CSV UTF-8” or as xlsx.") from None

    def rows(separator: str) -> _Rows:
        number = 0
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for number, row in enumerate(reader, 1):
                yield number, row
        except csv.Error:
            raise InputError(
                f"{name}, row {number + 1}: a quote is left open or stands in the middle of a value, "
                "or a value is far too long."
            ) from None

    for separator in sorted(",;\t|", key=text[:4096].count, reverse=True):
        yield separator, rows(separator)


def _sheets(data: bytes, name: str) -> Iterator[tuple[str, _Rows]]:
    try:
        if data.startswith(b"PK"):
            _refuse_huge_workbook(data, name)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for title in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(title, load_merged_cells=data.startswith(b"PK"))
            cells = sheet.to_python(skip_empty_area=False)
            for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
                for row in cells[top + 1 : bottom + 1]:  # a cell merged down a column holds for all its rows
                    row[left : left + 1] = cells[top][left : left + 1]
            yield title, enumerate(([_cell_text(cell) for cell in row] for row in cells), 1)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{name} cannot be opened as a workbook ({error}). Save it again as xlsx or CSV.") from None


def _refuse_huge_workbook(data: bytes, name: str) -> None:
    """A small file can unpack to a great deal, and one stray cell far out makes the reader fill the whole sheet."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > 2 * MAX_BYTES:
            raise InputError(f"{name} unpacks to more than {2 * MAX_BYTES // 2**20} MB. Save it as CSV.")
        for member in archive.namelist():
            with archive.open(member) as file:
                corner = re.search(rb'<dimension ref="(?:\w+:)?([A-Z]{1,3})(\d{1,7})"', file.read(4096))
            if corner:
                width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(corner[1])))
                if width * int(corner[2]) > MAX_WORKBOOK_CELLS:
                    raise InputError(
                        f"{name} has a sheet that reaches cell {(corner[1] + corner[2]).decode()}, more than "
                        f"{MAX_WORKBOOK_CELLS:,} cells. Delete the rows and columns beyond the table."
                    )


def _cell_text(cell: object) -> str:
    """A workbook's cell as the same cell of a CSV file."""
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return _guarded(cell) if isinstance(cell, str) and cell.startswith("'") else str(cell)


def _places(header: Sequence[str], wanted: Columns) -> dict[str, list[int]]:
    """Where each wanted column stands. Its own name wins over a synonym, and an earlier synonym over a later."""
    headings = [plain_name(cell) for cell in header]
    places = {}
    for column, synonyms in wanted.items():
        for spelling in map(plain_name, (column, *synonyms)):
            if spelling in headings:
                places[column] = [place for place, heading in enumerate(headings) if heading == spelling]
                break
    return places


class _Tidied(dict[str, str]):
    """Most cells of a large table repeat, so each text is tidied once and held once."""

    def __missing__(self, cell: str) -> str:
        text = self[cell] = _unguarded(cell.strip())
        return text


def _table(
    name: str, number: int, header: list[str], places: dict[str, list[int]], rows: _Rows, point_is_decimal: bool
) -> Table:
    for column, found in places.items():
        if len(found) > 1:
            raise InputError(f"{name}, row {number}: there are {len(found)} columns “{column}”. Keep one.")
    width = len(header)
    numbers = []
    kept: list[str] = []
    tidy = _Tidied().__getitem__
    for number, row in rows:
        if row == header or not "".join(row).strip():
            continue
        if len(row) != width:
            if "".join(row[width:]).strip():
                raise InputError(
                    f"{name}, row {number}: {len(row)} values under {width} headings. "
                    "Put quotes round any value that holds the separator."
                )
            row = (row + [""] * width)[:width]
        numbers.append(number)
        kept.extend(map(tidy, row))
    cells = [kept[place::width] for place in range(width)]
    taken = {found[0] for found in places.values()}
    headings = [_unguarded(heading.strip()) for heading in header]
    further = {heading: cells[place] for place, heading in enumerate(headings) if heading and place not in taken}
    columns = {column: cells[found[0]] for column, found in places.items()}
    return Table(name, numbers, columns, further, point_is_decimal)


def _guarded(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def _unguarded(text: str) -> str:
    return text[1:] if text[:1] == "'" and _FORMULA.match(text) else text


def _csv_field(cell: Cell) -> str:
    if isinstance(cell, str):
        text = _guarded(cell)
        return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
    if isinstance(cell, bool):
        return "true" if cell else "false"
    return "" if cell is None or not math.isfinite(cell) else str(cell)


def _csv_column(cells: Sequence[Cell]) -> Iterable[str]:
    """Without a step of Python for each cell: numbers are spelt as in JSON, and each distinct text once."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {int, float, bool}:
        return orjson.dumps(cells)[1:-1].replace(b"null", b"").decode().split(",")
    if kinds == {str}:
        return map({cell: _csv_field(cell) for cell in set(cells)}.__getitem__, cells)
    return map(_csv_field, cells)


def csv_chunks(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> Iterator[bytes]:
    """A UTF-8 CSV file piece by piece, in flat memory. None and NaN are empty; no text can run as a formula."""
    remaining = iter(rows)
    batch: list[Sequence[Cell]] = [header]
    while batch:
        fields = zip(*map(_csv_column, zip(*batch, strict=True)), strict=True)
        yield ("\r\n".join(map(",".join, fields)) + "\r\n").encode()
        batch = list(islice(remaining, 2000))


def check_xlsx_rows(count: int) -> None:
    if count >= XLSX_ROWS:
        raise InputError(f"An xlsx sheet holds {XLSX_ROWS:,} rows, and this table has more. Use CSV.", "format")


def write_xlsx(target: Path | IO[bytes], sheets: Mapping[str, tuple[Sequence[str], Iterable[Sequence[Cell]]]]) -> None:
    """Write each sheet's header and rows, in flat memory. Text is stored as text, whatever it looks like."""
    import xlsxwriter  # type: ignore[import-untyped]

    with xlsxwriter.Workbook(target, {"constant_memory": True}) as workbook:
        bold = workbook.add_format({"bold": True})
        for title, (header, rows) in sheets.items():
            sheet = workbook.add_worksheet(title)
            sheet.freeze_panes(1, 0)
            for place, heading in enumerate(header):
                sheet.set_column(place, place, max(12, min(40, len(heading) + 2)))
                sheet.write_string(0, place, heading, bold)
            for number, row in enumerate(rows, 1):
                check_xlsx_rows(number)
                for place, cell in enumerate(row):
                    if isinstance(cell, str):
                        sheet.write_string(number, place, cell)
                    elif isinstance(cell, bool):
                        sheet.write_boolean(number, place, cell)
                    elif cell is not None and math.isfinite(cell):
                        sheet.write_number(number, place, cell)
