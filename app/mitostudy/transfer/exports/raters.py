"""The marks of a study's raters."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Select, func, or_, select
from sqlalchemy.orm import Session

from mitostudy.exchange import annotations as exchange
from mitostudy.exchange.geometry import Plane
from mitostudy.reading.tables import Mark, Read, ReadState
from mitostudy.studies.tables import Member, Phase, PhaseKind, Study, StudyCase
from mitostudy.transfer.exports.choices import MarksAsked, named
from mitostudy.transfer.exports.marks import Source, columns_of, images_of
from mitostudy.transfer.exports.selection import Selection

OPACITY = "phh3_opacity"


class RatersMarks:
    def __init__(self, db: Session, study: Study, asked: MarksAsked) -> None:
        kind = PhaseKind.PRACTICE if asked.practice else PhaseKind.MARKING
        self._asked, self._chosen = asked, Selection.of(db, study, asked, [kind], names=asked.names)
        is_finished = Read.state == ReadState.FINISHED
        self._is_wanted = is_finished | Read.opened_at.is_not(None) if asked.unfinished else is_finished

        stored = {(phase.id, label.position): label for phase in self._chosen.phases.values() for label in phase.labels}
        self._label_keys = named(asked.label, {key: label.name for key, label in stored.items()}, "label")
        labels = {key: exchange.Label(stored[key].name, stored[key].counts) for key in self._label_keys or stored}
        self._labels = list(dict.fromkeys(labels.values()))
        self._label_places = {key: self._labels.index(label) for key, label in labels.items()}

        of_read = (Read.state, Read.active_seconds, Read.coverage_he)
        reads = select(Read.id, Phase.id.label("phase_id"), Member.id.label("rater_id"), StudyCase.case_id, *of_read)
        self._reads = db.execute(self._chosen.reads(reads, self._is_wanted)).all()
        self._read_places = {read.id: place for place, read in enumerate(self._reads)}
        were_read = {read.case_id for read in self._reads}
        self._cases = [case for case in self._chosen.cases.values() if case.id in were_read]

    def _marks(self, query: Select[*tuple[Any, ...]], *only: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
        marks = self._chosen.reads(query, self._is_wanted, *only).join(Mark, Mark.read_id == Read.id)
        labelled = ((Phase.id == phase_id) & (Mark.label == place) for phase_id, place in self._label_keys)
        return marks.where(or_(*labelled)) if self._label_keys else marks

    def query(self, case_id: int | None = None) -> Select[*tuple[Any, ...]]:
        columns = select(Mark.read_id, Phase.id, Mark.label, Mark.x, Mark.y, Mark.opacity)
        return self._marks(columns, *[StudyCase.case_id == case_id] * bool(case_id)).order_by(Mark.seq)

    def _points(self, case_id: int | None) -> Iterator[exchange.Points]:
        for read_id, phase_id, label, x, y, opacity in columns_of(self._chosen.db, self.query(case_id)):
            yield exchange.Points(
                np.fromiter(map(self._read_places.__getitem__, read_id), np.intp),
                np.column_stack([x, y]),
                np.fromiter(map(self._label_places.__getitem__, zip(phase_id, label, strict=True)), np.intp),
                columns={OPACITY: opacity},
            )

    def _count(self) -> int:
        return self._chosen.db.scalar(self._marks(select(func.count())).order_by(None)) or 0

    def _table(self) -> exchange.Annotations:
        chosen = self._chosen
        images = {case.id: place for place, case in enumerate(self._cases)}
        periods = {(step.arm, step.phase_id): step.position + 1 for step in chosen.study.steps}
        reads = []
        for _, phase_id, rater_id, case_id, state, seconds, coverage in self._reads:
            rater = chosen.raters[rater_id]
            columns = {
                "experience": rater.experience,
                "period": periods.get((rater.arm, phase_id)),
                "active_seconds": chosen.measured(seconds),
                "coverage": chosen.measured(coverage),
            }
            names = (chosen.rater_names[rater_id], chosen.phases[phase_id].name)
            reads.append(exchange.Read(images[case_id], *names, state is ReadState.FINISHED, columns))
        return exchange.Annotations(
            Plane.CASE,
            images_of(chosen.db, self._cases, chosen.case_names),
            reads,
            self._labels,
            exchange.Points.none(columns=[OPACITY]),
        )

    def source(self) -> Source:
        study_id = self._chosen.study.id
        return Source(
            self._table(),
            [case.id for case in self._cases],
            self._points,
            self._count,
            f"study-{study_id}-{'practice' if self._asked.practice else 'annotations'}",
            "annotations exported",
            [*self._chosen.in_words, *["with unfinished reads"] * self._asked.unfinished],
            study_id,
        )
