"""Which of a study's reads count, and their marks as the analysis takes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Result, Select, select
from sqlalchemy.orm import Session

from mitostudy.exchange.marks import OPTIONAL, REQUIRED, CaseInfo, Marks
from mitostudy.exchange.tables import plain_name
from mitostudy.labelsets.names import distinct_names
from mitostudy.reading.tables import Assignment, Mark, Read, ReadState
from mitostudy.slides.tables import Case
from mitostudy.studies import cases, members
from mitostudy.studies.tables import Member, Phase, PhaseKind, Study, StudyCase

# What an export has besides the columns that `analyze` knows.
_FURTHER_COLUMNS = ("score", "phh3_opacity", "period", "active_seconds", "coverage", "case_api_id")
_BATCH = 5000


def marking_phases(study: Study) -> list[Phase]:
    """Only their marks are analysed: a review's are verdicts, and practice is no part of the study's data."""
    return [phase for phase in study.phases if phase.kind is PhaseKind.MARKING]


def of_all_reads[Query: Select[*tuple[Any, ...]]](study: Study, query: Query) -> Query:
    """Over the reads of any phase and case, in any state."""
    joined = query.select_from(Read).join(Read.assignment).join(Assignment.member).join(Read.study_case)
    return joined.where(Member.study_id == study.id)


def of_reads[Query: Select[*tuple[Any, ...]]](study: Study, query: Query) -> Query:
    """Over the reads of the marking phases, in any state, but for those of excluded cases."""
    is_marking = Assignment.phase_id.in_([phase.id for phase in marking_phases(study)])
    return of_all_reads(study, query).where(is_marking, StudyCase.excluded_at.is_(None))


def of_finished_reads[Query: Select[*tuple[Any, ...]]](study: Study, query: Query) -> Query:
    """Rule 8: any other read is missing. Those of a withdrawn rater stay."""
    return of_reads(study, query).where(Read.state == ReadState.FINISHED)


def has_finished_read(db: Session, study: Study) -> bool:
    return db.scalar(of_finished_reads(study, select(Read.id)).limit(1)) is not None


def case_columns(included: Sequence[Case]) -> dict[int, dict[str, str]]:
    """Each case's own columns, under headings that no reader takes for those of the table of marks."""
    synonyms = (name for column, others in (REQUIRED | OPTIONAL).items() for name in (column, *others))
    taken = {plain_name(name) for name in (*_FURTHER_COLUMNS, *synonyms)}
    headings = {}
    for column in sorted({column for case in included for column in case.columns}):
        heading = column
        while plain_name(heading) in taken:
            heading += " of case"
        headings[column] = heading
        taken.add(plain_name(heading))
    return {case.id: {headings[name]: str(value) for name, value in sorted(case.columns.items())} for case in included}


def stored_marks(db: Session, study: Study, *only: ColumnElement[bool]) -> Result[*tuple[Any, ...]]:
    """The marks of the finished reads as they are stored. A read without any has one row, whose x is None."""
    columns = select(Assignment.phase_id, Assignment.member_id, StudyCase.case_id, Mark.x, Mark.y, Mark.label)
    query = (
        of_finished_reads(study, columns)
        .join(Assignment.phase)
        .outerjoin(Mark, Mark.read_id == Read.id)
        .where(*only)
        .order_by(Phase.position, Member.id, StudyCase.case_id, Mark.seq)
    )
    return db.connection().execute(query.execution_options(yield_per=_BATCH))


@dataclass(frozen=True)
class Annotations:
    db: Session
    study: Study
    raters: dict[int, Member]
    cases: dict[int, Case]
    case_names: dict[int, str]
    case_info: dict[str, CaseInfo]

    @classmethod
    def of(cls, db: Session, study: Study) -> Annotations:
        included = cases.included(db, study)
        raters = {rater.id: rater for rater in members.raters(db, study)}
        names, columns = distinct_names(included), case_columns(included)
        info = {names[case.id]: CaseInfo(case.mpp_x, case.mpp_y, case.area_mm2, columns[case.id]) for case in included}
        return cls(db, study, raters, {case.id: case for case in included}, names, info)

    def marks(self, *only: ColumnElement[bool]) -> Marks:
        """A phase in which no read is finished is no part of them."""
        phases = {phase.id: phase.name for phase in self.study.phases}
        labels = {(one.phase_id, one.position): (one.name, one.counts) for p in self.study.phases for one in p.labels}
        codes = {key: rater.code for key, rater in self.raters.items()}
        rows = [
            (phases[phase], codes[rater], self.case_names[case], x, y, *labels.get((phase, label), (None, None)))
            for phase, rater, case, x, y, label in stored_marks(self.db, self.study, *only)
        ]
        experience = {rater.code: rater.experience for rater in self.raters.values() if rater.experience}
        return Marks.from_rows(rows, self.case_info, list(dict.fromkeys(str(row[0]) for row in rows)), experience)
