"""The consensus of a study's phases, as it stands. This loads SciPy, so the server imports it only when asked."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from sqlalchemy.orm import Session

from mitostudy import agreement
from mitostudy.exchange import annotations as exchange
from mitostudy.exchange.geometry import Plane
from mitostudy.reading.tables import Assignment
from mitostudy.results.annotations import Annotations
from mitostudy.results.options import ConsensusOptions, in_words
from mitostudy.results.references import CONSENSUS_LABEL
from mitostudy.studies.tables import Member, PhaseKind, Study, StudyCase
from mitostudy.transfer.exports.choices import ConsensusAsked, named
from mitostudy.transfer.exports.marks import Source, images_of
from mitostudy.transfer.exports.selection import Selection

_CASES_AT_ONCE = 25


def source(db: Session, study: Study, asked: ConsensusAsked) -> Source:
    """A case that fewer than k raters finished is no part of it. A few cases' marks are held at a time."""
    chosen, stored = Selection.of(db, study, asked, [PhaseKind.MARKING]), Annotations.of(db, study)
    options = ConsensusOptions(radius_um=asked.radius_um, min_raters=asked.min_raters)
    known = {label.name: label.name for phase in chosen.phases.values() for label in phase.labels}
    labels = tuple(named(asked.label, known, "label")) or None
    settings = agreement.Settings(options.radius_in(study), options.k_in(study), labels)

    figures: dict[tuple[str, int], NDArray[np.float64]] = {}
    case_ids = list(chosen.cases)
    for phase in chosen.phases.values():
        for start in range(0, len(case_ids), _CASES_AT_ONCE):
            some = case_ids[start : start + _CASES_AT_ONCE]
            only = (Assignment.phase_id == phase.id, Member.id.in_(chosen.raters), StudyCase.case_id.in_(some))
            if (marks := stored.marks(*only)).phases:
                agreed = agreement.consensus(marks, phase.name, settings).points
                names = ((case_id, stored.case_names[case_id]) for case_id in some)
                figures |= {(phase.name, case_id): agreed[name] for case_id, name in names if name in agreed}

    def points(only: int | None) -> Iterator[exchange.Points]:
        for place, ((_, case_id), case_xy) in enumerate(figures.items()):
            if only in (None, case_id):
                yield exchange.Points(np.full(len(case_xy), place, np.intp), case_xy, np.zeros(len(case_xy), np.intp))

    covered = {case_id for _, case_id in figures}
    cases = [case for case in chosen.cases.values() if case.id in covered]
    images = {case.id: place for place, case in enumerate(cases)}
    table = exchange.Annotations(
        Plane.CASE,
        images_of(db, cases, chosen.case_names),
        [exchange.Read(images[case_id], phase=phase) for phase, case_id in figures],
        [exchange.Label(CONSENSUS_LABEL, True)],
    )
    return Source(
        table,
        list(images),
        points,
        lambda: sum(map(len, figures.values())),
        f"study-{study.id}-consensus",
        "consensus exported",
        [*chosen.in_words, *in_words(options)],
        study.id,
    )
