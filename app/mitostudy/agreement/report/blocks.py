"""What a report is made of. One table serves the page, the terminal, CSV and xlsx."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from mitostudy.agreement.results import Estimate, Summary
from mitostudy.exchange.tables import Cell

Value = Cell | Summary | Estimate
ROWS_SHOWN = 240


def number(value: float, digits: int = 3, signed: bool = False) -> str:
    return f"{round(value, digits) + 0.0:{'+' if signed else ''},.{digits}f}".replace("-", "−")


def interval(bounds: tuple[float, float], digits: int = 3) -> str:
    return f"{number(bounds[0], digits)} to {number(bounds[1], digits)}"


def spoken(phase: str) -> str:
    """A phase's name for a sentence or a legend, where a bare “1” would say nothing."""
    return f"phase {phase}" if phase.isdecimal() or len(phase) == 1 else phase


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@dataclass(frozen=True)
class Text:
    kind: ClassVar[str] = "text"
    text: str


@dataclass(frozen=True)
class Items:
    kind: ClassVar[str] = "items"
    title: str
    items: Sequence[str]


@dataclass(frozen=True)
class Figure:
    kind: ClassVar[str] = "figure"
    plot: str
    title: str
    caption: str
    comparison: int | None = None
    """Which of the analysis's comparisons it shows."""

    @property
    def name(self) -> str:
        return f"{self.plot}_{self.comparison + 1}" if self.comparison else self.plot


@dataclass(frozen=True)
class Table:
    kind: ClassVar[str] = "table"
    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Value]]
    note: str = ""
    in_page: bool = True
    """False for a table that is only for download."""
    one_digit: Sequence[str] = ()
    """The columns whose fractions are shown to one decimal place."""

    @property
    def is_text(self) -> list[bool]:
        return [any(isinstance(row[place], str) for row in self.rows) for place in range(len(self.header))]

    def shown(self) -> list[list[tuple[str, str]]]:
        """Each cell's text and, in smaller type, its interval."""
        digits = [1 if heading in self.one_digit else 3 for heading in self.header]
        return [[_shown(*cell) for cell in zip(row, digits, strict=True)] for row in self.rows[:ROWS_SHOWN]]

    def footnotes(self) -> list[str]:
        """The note, and why each value that is missing is so."""
        notes = [self.note] if self.note else []
        if len(self.rows) > ROWS_SHOWN:
            notes.append(f"The first {ROWS_SHOWN} of {len(self.rows):,} rows; tables/{self.name}.csv has all.")
        where: dict[tuple[bool, str], dict[str, None]] = {}
        for row in self.rows:
            for heading, cell in zip(self.header, row, strict=True):
                if isinstance(cell, Summary | Estimate) and cell.reason:
                    has_value = (cell.mean if isinstance(cell, Summary) else cell.value) is not None
                    where.setdefault((has_value, cell.reason), {})[heading] = None
        for (has_value, reason), headings in where.items():
            what = "an interval that is missing" if has_value else "a value that is missing"
            notes.append(f"{', '.join(headings)}: {what} is not defined, because {reason}.")
        return notes

    def exported(self) -> tuple[list[str], list[list[Cell]]]:
        """At full precision, with a column for each part of a summary or estimate."""
        header = [
            f"{heading} {part}".strip()
            for heading, cell in zip(self.header, self.rows[0], strict=True)
            for part in _parts(cell)
        ]
        return header, [[part for cell in row for part in _parts(cell).values()] for row in self.rows]


Block = Text | Items | Figure | Table


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    blocks: Sequence[Block]


def _parts(cell: Value) -> dict[str, Cell]:
    if not isinstance(cell, Summary | Estimate):
        return {"": cell}
    low, high = cell.ci or (None, None)
    own = {"mean": cell.mean, "SD": cell.sd, "n": cell.n} if isinstance(cell, Summary) else {"": cell.value}
    return {**own, "CI low": low, "CI high": high, "not defined because": cell.reason}


def _shown(cell: Value, digits: int) -> tuple[str, str]:
    if isinstance(cell, Summary | Estimate):
        value, sd = (cell.mean, cell.sd) if isinstance(cell, Summary) else (cell.value, None)
        if value is None:
            return "not defined", ""
        return number(value) + ("" if sd is None else f" ± {number(sd)}"), interval(cell.ci) if cell.ci else ""
    if cell is None:
        return "–", ""
    return (cell if isinstance(cell, str) else number(cell, digits if isinstance(cell, float) else 0)), ""
