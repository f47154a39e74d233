"""A study's marks as one table. The export and the worker's analysis both start here, so they cannot differ."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, TypeVar

from sqlalchemy import ColumnElement, Result, Select, select
from sqlalchemy.orm import Session

from mitostudy.core.database import transaction
from mitostudy.exchange.marks import OPTIONAL, REQUIRED, CaseInfo, Marks
from mitostudy.exchange.tables import Cell, csv_chunks, plain_name
from mitostudy.labelsets.names import distinct_names
from mitostudy.reading.tables import Assignment, Mark, Read, ReadState
from mitostudy.slides.tables import Case
from mitostudy.studies import cases, members
from mitostudy.studies.tables import Member, Phase, Study, StudyCase

Format = Literal["csv", "json"]
Query = TypeVar("Query", bound=Select[*tuple[Any, ...]])

# The first seven are a `MarkRow`.
COLUMNS = (
    *("phase", "rater", "case", "x", "y", "label", "counts", "mpp_x", "mpp_y", "area_mm2", "experience"),
    *("slide_x", "slide_y", "phh3_opacity", "period", "active_seconds", "coverage", "case_id"),
)
_BATCH = 5000


def of_reads(study: Study, query: Query) -> Query:
    """Over the study's reads, in any state, but for those of excluded cases."""
    joined = query.select_from(Read).join(Read.assignment).join(Assignment.member).join(Read.study_case)
    return joined.where(Member.study_id == study.id, StudyCase.excluded_at.is_(None))


def of_finished_reads(study: Study, query: Query) -> Query:
    """Rule 8: any other read is missing. Those of a withdrawn rater stay."""
    return of_reads(study, query).where(Read.state == ReadState.FINISHED)


def has_finished_read(db: Session, study: Study) -> bool:
    return db.scalar(of_finished_reads(study, select(Read.id)).limit(1)) is not None


def _headings(included: Sequence[Case]) -> dict[str, str]:
    """For each case column, a heading that no reader takes for one of the table's own."""
    synonyms = (name for column, others in (REQUIRED | OPTIONAL).items() for name in (column, *others))
    taken = {plain_name(name) for name in (*COLUMNS, *synonyms)}
    headings = {}
    for column in sorted({column for case in included for column in case.columns}):
        heading = column
        while plain_name(heading) in taken:
            heading += " of case"
        headings[column] = heading
        taken.add(plain_name(heading))
    return headings


@dataclass(frozen=True)
class Annotations:
    db: Session
    study: Study
    raters: dict[int, Member]
    cases: dict[int, Case]
    case_names: dict[int, str]
    case_headings: dict[str, str]

    @classmethod
    def of(cls, db: Session, study: Study) -> "Annotations":
        included = cases.included(db, study)
        raters = {rater.id: rater for rater in members.raters(db, study)}
        return cls(
            db, study, raters, {case.id: case for case in included}, distinct_names(included), _headings(included)
        )

    @property
    def header(self) -> list[str]:
        return [*COLUMNS, *self.case_headings.values()]

    def stored(self, *only: ColumnElement[bool]) -> Result[*tuple[Any, ...]]:
        """The marks of the finished reads as they are stored. A read without any has one row, whose x is None."""
        read = (Assignment.phase_id, Assignment.member_id, StudyCase.case_id, Read.active_seconds, Read.coverage_he)
        query = (
            of_finished_reads(self.study, select(*read, Mark.x, Mark.y, Mark.label, Mark.opacity))
            .join(Assignment.phase)
            .outerjoin(Mark, Mark.read_id == Read.id)
            .where(*only)
            .order_by(Phase.position, Member.id, StudyCase.case_id, Mark.seq)
        )
        return self.db.execute(query.execution_options(yield_per=_BATCH))

    def rows(self, *only: ColumnElement[bool]) -> Iterator[tuple[Cell, ...]]:
        """A row for each mark, and one with empty x and y for a read without any."""
        phases = {phase.id: (phase.name, phase.labels) for phase in self.study.phases}
        periods = {(step.arm, step.phase_id): step.position + 1 for step in self.study.steps}
        raters = {key: (rater.code, rater.experience, rater.arm) for key, rater in self.raters.items()}
        by_case = {
            key: (
                self.case_names[key],
                (case.mpp_x, case.mpp_y, case.area_mm2),
                (case.slide_x, case.slide_y),
                [case.columns.get(column) for column in self.case_headings],
            )
            for key, case in self.cases.items()
        }
        for phase_id, rater_id, case_id, seconds, coverage, x, y, place, opacity in self.stored(*only):
            phase, labels = phases[phase_id]
            code, experience, arm = raters[rater_id]
            name, size, (left, top), columns = by_case[case_id]
            mark = (None,) * 4 if x is None else (x, y, labels[place].name, labels[place].counts)
            in_slide = (None, None) if x is None else (left + x, top + y)
            of_read = (periods[arm, phase_id], seconds, coverage)
            yield phase, code, name, *mark, *size, experience, *in_slide, opacity, *of_read, case_id, *columns

    def marks(self, *only: ColumnElement[bool]) -> Marks:
        """A phase in which no read is finished is no part of them."""
        rows = [row[:7] for row in self.rows(*only)]
        info = {
            self.case_names[key]: CaseInfo(case.mpp_x, case.mpp_y, case.area_mm2, self._columns(case))
            for key, case in self.cases.items()
        }
        experience = {rater.code: rater.experience for rater in self.raters.values() if rater.experience}
        return Marks.from_rows(rows, info, list(dict.fromkeys(str(row[0]) for row in rows)), experience)

    def _columns(self, case: Case) -> dict[str, str]:
        return {self.case_headings[column]: str(value) for column, value in case.columns.items()}


def _json_chunks(header: Sequence[str], rows: Iterator[Sequence[Cell]]) -> Iterator[bytes]:
    yield b'{"items": ['
    separator = ""
    while batch := [dict(zip(header, row, strict=True)) for row in islice(rows, _BATCH)]:
        yield (separator + json.dumps(batch)[1:-1]).encode()
        separator = ", "
    yield b'], "next": null}'


def export(study_id: int, file_format: Format) -> Iterator[bytes]:
    """The file piece by piece, from one snapshot of the study. The caller has checked who is asking."""
    with transaction(writes=False) as db:
        table = Annotations.of(db, db.get_one(Study, study_id))
        yield from (csv_chunks if file_format == "csv" else _json_chunks)(table.header, table.rows())
