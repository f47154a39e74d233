"""Whether a result still is the study's. A stamp sums up all that a report is made from, without reading a mark."""

import hashlib
from collections.abc import Iterable
from typing import Any

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from mitostudy.core.audit import AuditEntry
from mitostudy.reading.tables import Assignment, Read, ReadState
from mitostudy.results.annotations import of_reads
from mitostudy.results.tables import Analysis
from mitostudy.slides.tables import Case
from mitostudy.studies import protocol_store
from mitostudy.studies.tables import Member, Role, Study, StudyCase

Stamp = dict[str, str]


def _digest(*parts: Iterable[object]) -> str:
    return hashlib.sha256("\n".join(repr(item) for part in parts for item in part).encode()).hexdigest()[:32]


def stamp_of(db: Session, study: Study) -> Stamp:
    """A digest for each kind of change. Its keys are the words for them."""

    def rows(query: Select[*tuple[Any, ...]]) -> Iterable[object]:
        return map(tuple, db.execute(query))

    # A finished read's marks can change only by new events, which raise its `seq`.
    sums = select(Read.state, func.count(), func.sum(Read.id), func.sum(Read.seq), func.max(Read.finished_at))
    ended = of_reads(study, sums).where(Read.state.in_((ReadState.FINISHED, ReadState.UNREADABLE)))
    cases = select(Case.id, Case.name, Case.patient, Case.columns, StudyCase.excluded_at).join(StudyCase)
    is_rater = (Member.study_id == study.id, Member.role == Role.RATER)
    raters = select(Member.code, Member.arm, Member.experience, Member.exposure, Member.withdrawn_at).where(*is_rater)
    begun = select(Assignment.id, Assignment.served_at).join(Member).where(*is_rater, Assignment.served_at.is_not(None))
    in_protocol = Assignment.phase_id.in_([phase.id for phase in study.phases])
    deviations = select(func.count()).where(AuditEntry.study_id == study.id, AuditEntry.is_deviation)
    return {
        "marks": _digest(rows(ended.group_by(Read.state).order_by(Read.state))),
        "cases": _digest(
            rows(cases.where(StudyCase.study_id == study.id, StudyCase.practice_id.is_(None)).order_by(Case.id))
        ),
        "raters": _digest(rows(raters.order_by(Member.id)), rows(begun.where(in_protocol).order_by(Assignment.id))),
        "protocol": _digest([study.title, study.notice, protocol_store.protocol_of(study).model_dump_json()]),
        "deviations": _digest(rows(deviations)),
    }


def changed_since(analysis: Analysis, stamp: Stamp) -> list[str]:
    """What has changed since its result was computed; nothing if it has no result."""
    return [kind for kind in stamp if analysis.stamp and analysis.stamp.get(kind) != stamp[kind]]
