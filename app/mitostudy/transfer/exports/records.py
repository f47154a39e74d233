"""A study's tables other than its marks: the reads, the event log, the alias key and a review's verdicts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from tempfile import TemporaryFile
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import Session

from mitostudy.exchange.formats import FORMATS
from mitostudy.exchange.geometry import Plane
from mitostudy.exchange.tables import Cell, check_xlsx_rows, csv_chunks, write_xlsx
from mitostudy.reading.tables import Candidate, Mark, MarkEvent, Offer, Read, ReadState, Visit
from mitostudy.reading.verdicts import IS_VERDICT
from mitostudy.studies.tables import Member, Phase, PhaseKind, Study, StudyCase
from mitostudy.transfer.exports.choices import AsTable, TableAsked, VerdictsAsked
from mitostudy.transfer.exports.download import Export, pieces_of
from mitostudy.transfer.exports.marks import BATCH
from mitostudy.transfer.exports.selection import Selection

Row = Sequence[Cell]


@dataclass(frozen=True)
class _Records:
    """Rows about reads, each of which begins with its phase, rater and case."""

    chosen: Selection
    query: Select[*tuple[Any, ...]]

    @staticmethod
    def select(chosen: Selection, *columns: Any) -> Select[*tuple[Any, ...]]:
        return chosen.reads(select(Phase.id, Member.id, StudyCase.case_id, *columns))

    def __iter__(self) -> Iterator[tuple[Phase, Row, Sequence[Any]]]:
        chosen = self.chosen
        names = {key: phase.name for key, phase in chosen.phases.items()}
        with chosen.db.connection().execute(self.query.execution_options(yield_per=BATCH)) as result:
            for phase, rater, case, *rest in result:
                read = (names[phase], chosen.rater_names[rater], chosen.case_names[case], case)
                yield chosen.phases[phase], read, rest

    def export(self, asked: AsTable, title: str, columns: Sequence[str], rows: Iterable[Row]) -> Export:
        db, study, header = self.chosen.db, self.chosen.study, ("phase", "rater", "case", "case_id", *columns)
        if asked.format == "xlsx":
            check_xlsx_rows(db.scalar(select(func.count()).select_from(self.query.order_by(None).subquery())) or 0)
        pieces = {"csv": csv_chunks, "json": _json, "xlsx": _xlsx}[asked.format](header, rows)
        name = f"study-{study.id}-{title.replace(' ', '-')}.{asked.format}"
        detail = ", ".join([f"as {asked.format.upper()}", *self.chosen.in_words])
        return Export(name, FORMATS[asked.format].media_type, pieces, f"{title} exported", detail, study.id)


def _json(header: Sequence[str], rows: Iterable[Row]) -> Iterator[bytes]:
    yield b'{"items":['
    remaining, separator = iter(rows), b""
    while batch := [dict(zip(header, row, strict=True)) for row in islice(remaining, 2000)]:
        yield separator + orjson.dumps(batch)[1:-1]
        separator = b","
    yield b'],"next":null}'


def _xlsx(header: Sequence[str], rows: Iterable[Row]) -> Iterator[bytes]:
    with TemporaryFile() as file:
        write_xlsx(file, {"table": (header, rows)})
        yield from pieces_of(file)


def _time(moment: datetime | None) -> str | None:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z") if moment else None


def _everything(db: Session, study: Study, asked: TableAsked) -> Selection:
    """These are records of what happened, so excluded cases are in them."""
    kinds = [PhaseKind.PRACTICE] if asked.practice else [PhaseKind.MARKING, PhaseKind.REVIEW]
    return Selection.of(db, study, asked, kinds, names=asked.names, excluded=True)


def _longest_visit(column: Any) -> ColumnElement[Any]:
    visits = select(column).where(Visit.read_id == Read.id)
    return visits.order_by(Visit.active_seconds.desc(), Visit.client_id).limit(1).scalar_subquery()


def reads(db: Session, study: Study, asked: TableAsked) -> Export:
    """The screen is that on which the rater spent longest. What was never opened has no count, time or coverage."""
    chosen = _everything(db, study, asked)
    n_marks = select(func.count()).where(Mark.read_id == Read.id).scalar_subquery()
    n_visits = select(func.count()).where(Visit.read_id == Read.id).scalar_subquery()
    screen = map(_longest_visit, (Visit.screen_width, Visit.screen_height, Visit.pixel_ratio))
    about = (Read.state, StudyCase.excluded_at, Read.position, Read.opened_at, Read.finished_at, Read.comment, n_marks)
    effort = (Read.active_seconds, Read.coverage_he, Read.coverage_phh3, n_visits, *screen)
    records = _Records(chosen, _Records.select(chosen, *about, *effort))

    def rows() -> Iterator[Row]:
        for phase, read, (state, excluded_at, position, opened_at, finished_at, comment, marks, *measures) in records:
            status = (phase.kind.value, state.value, excluded_at is not None)
            count = marks if state is ReadState.FINISHED else None
            if not phase.phh3:
                measures[2] = None
            if study.imported or not opened_at:
                measures = [None] * len(measures)
            when = (None,) * 3 if study.imported else (position + 1, _time(opened_at), _time(finished_at))
            yield *read, *status, count, *when, *measures, comment or None

    columns = (
        *("phase_kind", "state", "case_excluded", "marks", "position", "opened_at", "finished_at", "active_seconds"),
        *("coverage_he", "coverage_phh3", "visits", "screen_width", "screen_height", "pixel_ratio", "comment"),
    )
    return records.export(asked, "reads", columns, rows())


def events(db: Session, study: Study, asked: TableAsked) -> Export:
    chosen, event = _everything(db, study, asked), MarkEvent
    query = _Records.select(chosen, event.seq, event.at, event.op, event.mark_id, event.x, event.y)
    query = query.add_columns(event.label, event.opacity).join(event, event.read_id == Read.id).order_by(event.id)
    records, plane = _Records(chosen, query), Plane.CASE.value
    labels = {phase: {label.position: label.name for label in phase.labels} for phase in chosen.phases.values()}
    rows = (
        (*read, seq, seq is None, _time(at), op.value, mark_id, x, y, plane, labels[phase].get(label), opacity)
        for phase, read, (seq, at, op, mark_id, x, y, label, opacity) in records
    )
    columns = ("seq", "late", "at", "op", "mark_id", "x", "y", "plane", "label", "phh3_opacity")
    return records.export(asked, "event log", columns, rows)


def aliases(db: Session, study: Study, asked: TableAsked) -> Export:
    chosen = _everything(db, study, asked)
    records = _Records(chosen, _Records.select(chosen, Read.alias, Read.position + 1, Read.quarter_turns))
    rows = ((*read, *rest) for _, read, rest in records)
    return records.export(asked, "alias key", ("alias", "position", "quarter_turns"), rows)


def verdicts(db: Session, study: Study, asked: VerdictsAsked) -> Export:
    """One row for each verdict of a finished read."""
    chosen = Selection.of(db, study, asked, [PhaseKind.REVIEW], names=asked.names)
    query = (
        _Records.select(chosen, Candidate.id, Candidate.x, Candidate.y, Candidate.score, Mark.label)
        .join(Offer, Offer.read_id == Read.id)
        .join(Candidate, Candidate.id == Offer.candidate_id)
        .join(Mark, IS_VERDICT)
        .where(Read.state == ReadState.FINISHED)
        .order_by(Candidate.id)
    )
    records = _Records(chosen, query)
    rows = (
        (*read, candidate, x, y, Plane.CASE.value, score, phase.labels[label].name, phase.labels[label].counts)
        for phase, read, (candidate, x, y, score, label) in records
    )
    return records.export(asked, "verdicts", ("candidate", "x", "y", "plane", "score", "label", "accepts"), rows)
