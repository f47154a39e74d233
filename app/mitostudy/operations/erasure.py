"""Erasing a person: their name and address go, and their marks stay under their codes."""

from collections.abc import Collection

from pydantic import Field
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from mitostudy.accounts import people
from mitostudy.accounts.admin import get_person
from mitostudy.accounts.gate import Admin, Db, api_router
from mitostudy.accounts.profile import PersonOut
from mitostudy.accounts.tables import Person
from mitostudy.core import audit, clock, jobs
from mitostudy.core.database import lock
from mitostudy.core.errors import Conflict
from mitostudy.core.inputs import Id, Input, Name, email_address
from mitostudy.core.mail import Mail
from mitostudy.errors import InputError
from mitostudy.operations import deletion, mentions
from mitostudy.reading import interventions, schedule
from mitostudy.results import analyses
from mitostudy.results.tables import Analysis, Cluster, ReportFile
from mitostudy.studies.access import Change
from mitostudy.studies.tables import Invitation, Member, Role, Study, StudyState

REASON = "Their name and address were erased."

api = api_router("People")


class Whom(Input):
    email: Name = Field(description="The address to be erased.")


def _is_needed(db: Session, organiser: Member) -> bool:
    others = select(Member.id).join(Person).where(Member.study_id == organiser.study_id, Member.id != organiser.id)
    active = others.where(Member.role == Role.ORGANISER, Member.withdrawn_at.is_(None), Person.disabled_at.is_(None))
    return organiser.study.state is StudyState.RUNNING and organiser.joined_at is not None and not db.scalar(active)


def _leave(db: Session, admin: Person, member: Member) -> None:
    """A rater who has read everything is not withdrawn, so that the report counts them as before."""
    study = member.study
    lock(db, study)
    lock(db, member)
    db.execute(delete(Invitation).where(Invitation.member_id == member.id))
    db.execute(delete(Mail).where(Mail.kind != people.PASSWORD_MAIL, Mail.subject_id == member.id))
    audit.record(db, admin.id, "name and address erased", member.code, study_id=study.id)
    member.email = people.erased_address(member.code)
    if member.withdrawn_at:
        return
    if member.role is Role.ORGANISER:
        if _is_needed(db, member):
            raise Conflict(
                "They are the only organiser of a running study, which nobody could then close or analyse. "
                "They must close it, or invite another organiser, first. You can disable them meanwhile."
            )
        member.withdrawn_at = clock.now()
    elif study.state is StudyState.DRAFT:
        db.delete(member)
    elif study.state is StudyState.RUNNING and schedule.current(schedule.standings_of(db, member)):
        interventions.withdraw(Change(db, admin, study, REASON), member.id)


def _compute_again(db: Session, study_ids: Collection[int]) -> None:
    """Reports quote reasons and statements, in workbooks too, where a name cannot be struck out."""
    stored = select(Analysis).where(Analysis.study_id.in_(study_ids)).order_by(Analysis.id)
    for analysis in db.scalars(stored.with_for_update(key_share=True)).all():
        jobs.cancel(db, analyses.ANALYSE, analysis.id)
        for part in (ReportFile, Cluster):
            db.execute(delete(part).where(part.analysis_id == analysis.id))
        analysis.stamp = analysis.computed_at = analysis.input_digest = analysis.headlines = analysis.body = None
        analysis.error = analysis.job = None
        analyses.update(db, db.get_one(Study, analysis.study_id), None, analysis)


def _erase_from_studies(db: Session, admin: Person, email: str, person: Person | None) -> None:
    members = db.scalars(select(Member).where(Member.email == email).order_by(Member.study_id)).all()
    study_ids = [member.study_id for member in members]
    number = person.id if person else min((member.id for member in members), default=0)
    for member in members:
        _leave(db, admin, member)
    sought = mentions.Sought(email, person.name if person else "", person.id if person else None, study_ids, number)
    for draft in mentions.draft_imports(db, sought):
        audit.record(db, admin.id, "import discarded", f"Import {draft.id}", reason=REASON)
        deletion.delete_with_work(db, draft)
    _compute_again(db, mentions.remove(db, sought))


def erase(db: Session, admin: Person, person: Person) -> None:
    """All or nothing."""
    people.disable(db, admin.id, person)
    _erase_from_studies(db, admin, person.email, person)
    people.blank(db, admin.id, person)


@api.post("/people/{person_id}/erase")
def erase_person(db: Db, me: Admin, person_id: Id, whom: Whom) -> PersonOut:
    """Cannot be undone, so it takes their address as confirmation. Their marks stay under their codes."""
    person = get_person(db, person_id)
    if person.erased_at is None:
        if whom.email.lower() != person.email:
            raise InputError("This is not their email address.", "email")
        erase(db, me, person)
    return PersonOut.model_validate(person)


@api.post("/invitees/erase", status_code=204)
def erase_invitee(db: Db, me: Admin, whom: Whom) -> None:
    """For an address that has no account. The answer does not tell whether any study had invited it."""
    if people.by_email(db, whom.email):
        raise Conflict("This address has an account. Open it in the list, and erase it there.", "email")
    _erase_from_studies(db, me, email_address(whom.email), None)
    people.record(db, me.id, "an invitee erased", me)
