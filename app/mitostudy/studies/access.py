"""Who may see a study, and the one door through which it is changed."""

from dataclasses import dataclass

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from mitostudy.accounts.tables import Person
from mitostudy.core import audit
from mitostudy.core.database import lock
from mitostudy.core.errors import Conflict, found
from mitostudy.errors import InputError
from mitostudy.studies.tables import Member, Phase, PhaseKind, Role, Study, StudyState


def organised_by(person: Person) -> Select[Study]:
    """Being an administrator adds nothing to this."""
    mine = (Member.person_id == person.id, Member.role == Role.ORGANISER, Member.withdrawn_at.is_(None))
    return select(Study).where(Study.id.in_(select(Member.study_id).where(*mine)))


def organised_study(db: Session, person: Person, study_id: int) -> Study:
    return found(db.scalar(organised_by(person).where(Study.id == study_id)), "study")


def phase_at(study: Study, position: int, kind: PhaseKind | None = None) -> Phase:
    """`position` is a place in the protocol, from 0. Practice has that of the phase which it prepares for."""
    among = study.practices if kind is PhaseKind.PRACTICE else study.phases
    phase = next((one for one in among if one.position == position and kind in (None, one.kind)), None)
    return found(phase, kind or "phase")


def places_as_rater(person: Person) -> Select[Member]:
    return select(Member).where(Member.person_id == person.id, Member.role == Role.RATER)


def rater_in(db: Session, person: Person, study_id: int) -> Member:
    return found(db.scalar(places_as_rater(person).where(Member.study_id == study_id)), "study")


@dataclass(frozen=True)
class Change:
    """An organiser's change to a study, whose row is locked."""

    db: Session
    actor: Person
    study: Study
    reason: str

    @classmethod
    def begin(cls, db: Session, actor: Person, study_id: int, reason: str = "") -> Change:
        study = organised_study(db, actor, study_id)
        lock(db, study)
        if study.state is StudyState.CLOSED:
            raise Conflict("The study is closed, and can no longer be changed.")
        return cls(db, actor, study, reason)

    @property
    def is_launched(self) -> bool:
        return self.study.state is StudyState.RUNNING

    def require_launched(self) -> None:
        if not self.is_launched:
            raise Conflict("The study has not been launched yet.")

    def record(self, action: str, detail: str) -> None:
        audit.record(self.db, self.actor.id, action, detail, study_id=self.study.id, reason=self.reason or None)

    def record_against_protocol(self, action: str, detail: str) -> None:
        """Rule 6: after launch, this needs a reason and is a deviation."""
        if self.is_launched and not self.reason:
            raise InputError("The study is launched, so give a reason. The report lists it as a deviation.", "reason")
        audit.record(
            self.db,
            self.actor.id,
            action,
            detail,
            study_id=self.study.id,
            reason=self.reason or None,
            is_deviation=self.is_launched,
        )
