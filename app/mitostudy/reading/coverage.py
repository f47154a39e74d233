"""What of a case a rater has seen, for how long and on what screen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

from pydantic import Base64Bytes, Field
from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from mitostudy.core.inputs import Input, Token
from mitostudy.reading import reads
from mitostudy.reading.tables import Read, Visit
from mitostudy.slides.tables import Case

CELL_UM = 32
MOST_CELLS = 16_000

_VISITS = select(Visit).where(Visit.read_id.in_(bindparam("reads")), Visit.client_id.in_(bindparam("visits")))


@dataclass(frozen=True)
class Grid:
    """Square cells from the region's corner. A bit set holds them row by row, least significant bit first."""

    cell_px: int
    columns: int
    rows: int

    @classmethod
    def over(cls, case: Case) -> Grid:
        cell_px = max(round(CELL_UM / case.mpp_x), math.ceil(math.sqrt(case.width * case.height / MOST_CELLS)))
        return cls(cell_px, math.ceil(case.width / cell_px), math.ceil(case.height / cell_px))

    def union(self, first: bytes, second: bytes) -> tuple[bytes, float]:
        """Both sets together, and the share of the grid that they cover."""
        cells = self.columns * self.rows
        bits = (int.from_bytes(first, "little") | int.from_bytes(second, "little")) & ((1 << cells) - 1)
        return bits.to_bytes(math.ceil(cells / 8), "little"), bits.bit_count() / cells


class Seen(Input):
    he: Base64Bytes = b""
    phh3: Base64Bytes = b""


class View(Input):
    x: float
    y: float
    magnification: float
    field: int | None = None


class Screen(Input):
    width: int = Field(ge=0, le=100_000)
    height: int = Field(ge=0, le=100_000)
    pixel_ratio: float = Field(gt=0, le=100)


class Progress(Input):
    """Totals, not increments, so that a repeated or overtaken report does no harm."""

    seen: Seen
    view: View | None = None
    visit: Token
    active_seconds: float = Field(ge=0, le=10**7)
    screen: Screen


def _take(read: Read, visit: Visit, progress: Progress) -> None:
    grid = Grid.over(read.study_case.case)
    read.seen_he, read.coverage_he = grid.union(read.seen_he, progress.seen.he)
    if read.assignment.phase.phh3:
        read.seen_phh3, read.coverage_phh3 = grid.union(read.seen_phh3, progress.seen.phh3)
    if progress.view:
        read.view = progress.view.model_dump()
    if (gained := progress.active_seconds - visit.active_seconds) > 0:
        visit.active_seconds = progress.active_seconds
        read.active_seconds += gained
        read.assignment.member.note_activity()
    screen = progress.screen
    visit.screen_width, visit.screen_height, visit.pixel_ratio = screen.width, screen.height, screen.pixel_ratio


def note(db: Session, reports: Sequence[tuple[Read, Progress]]) -> list[bool]:
    """Whether each report was taken, which it is while its read is open."""
    asked = {"reads": [read.id for read, _ in reports], "visits": [progress.visit for _, progress in reports]}
    visits = {(visit.read_id, visit.client_id): visit for visit in db.scalars(_VISITS, asked)}
    are_open = [reads.is_open(db, read) for read, _ in reports]
    for read, progress in compress(reports, are_open):
        key = read.id, progress.visit
        if key not in visits:
            visits[key] = Visit(read_id=read.id, client_id=progress.visit, active_seconds=0)
        _take(read, visits[key], progress)
    db.add_all(visits.values())
    return are_open
