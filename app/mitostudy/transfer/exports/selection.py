"""Which of a study's reads an export is of, and what it calls their phases, raters and cases."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Select
from sqlalchemy.orm import Session

from mitostudy.core.pages import counted
from mitostudy.labelsets.names import distinct_names
from mitostudy.reading.tables import Assignment, Read
from mitostudy.results.annotations import of_all_reads
from mitostudy.slides.tables import Case
from mitostudy.studies import cases, members
from mitostudy.studies.tables import Member, Phase, PhaseKind, Study, StudyCase
from mitostudy.transfer.exports.choices import OfReads, named
from mitostudy.transfer.imports import outside_study


def _rater_name(rater: Member) -> str:
    """The code stays, so that namesakes are two raters."""
    if rater.study.imported:
        name = outside_study.name_of(rater)
        return name if name == rater.code else f"{name} ({rater.code})"
    person = rater.person
    return f"{person.name or person.email} ({rater.code})" if person and not person.erased_at else rater.code


def _case_names(entries: Collection[StudyCase]) -> dict[int, str]:
    """Those in the analysis are named as there, whatever an excluded case is called."""
    included = [entry.case for entry in entries if not entry.excluded_at]
    return distinct_names([entry.case for entry in entries]) | distinct_names(included)


@dataclass(frozen=True)
class Selection:
    db: Session
    study: Study
    phases: dict[int, Phase]
    raters: dict[int, Member]
    rater_names: dict[int, str]
    cases: dict[int, Case]
    case_names: dict[int, str]
    in_words: list[str]
    """What differs from the whole study, for the audit log."""

    @classmethod
    def of(
        cls,
        db: Session,
        study: Study,
        asked: OfReads,
        kinds: Collection[PhaseKind],
        *,
        names: bool = False,
        excluded: bool = False,
    ) -> Selection:
        is_practice = PhaseKind.PRACTICE in kinds
        phases = {phase.id: phase for phase in (*study.phases, *study.practices) if phase.kind in kinds}
        raters = {rater.id: rater for rater in members.raters(db, study)}
        entries = [
            entry
            for entry in db.scalars(cases.with_practice_cases(study).order_by(Case.name, Case.id))
            if bool(entry.practice_id) == is_practice and (excluded or not entry.excluded_at)
        ]
        case_names = _case_names(entries)
        phase_ids = named(asked.phase, {key: phase.name for key, phase in phases.items()}, "phase")
        rater_ids = named(asked.rater, {key: rater.code for key, rater in raters.items()}, "rater")
        case_ids = asked.cases_among(case_names)
        in_words = [
            *["practice reads"] * is_practice,
            *(f"phase “{phases[key].name}”" for key in phase_ids),
            *(raters[key].code for key in rater_ids),
            *[counted(len(case_ids), "case")] * (len(case_ids) < len(entries)),
            *["with raters' names"] * names,
        ]
        return cls(
            db,
            study,
            {key: phases[key] for key in phase_ids or phases},
            {key: raters[key] for key in rater_ids or raters},
            {key: _rater_name(rater) if names else rater.code for key, rater in raters.items()},
            {entry.case_id: entry.case for entry in entries if entry.case_id in case_ids},
            case_names,
            in_words,
        )

    def reads(self, query: Select[*tuple[Any, ...]], *only: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
        """Over the chosen reads in any state: by phase, then rater, then case."""
        chosen = (Phase.id.in_(self.phases), Member.id.in_(self.raters), StudyCase.case_id.in_(self.cases), *only)
        joined = of_all_reads(self.study, query).join(Assignment.phase)
        return joined.where(*chosen).order_by(Phase.position, Member.id, StudyCase.case_id, Read.id)

    def measured(self, value: float) -> float | None:
        """Another tool kept no time or coverage, which is not to say that they were zero."""
        return None if self.study.imported else value
