"""A study's organisers and raters."""

import secrets
from collections import Counter
from collections.abc import Sequence

from sqlalchemy import Select, select
from sqlalchemy.orm import Session, aliased, selectinload

from mitostudy.accounts import credentials
from mitostudy.accounts.tables import Credential, Person
from mitostudy.core import clock
from mitostudy.core.database import lock
from mitostudy.core.errors import Conflict, Forbidden, found
from mitostudy.studies.access import Change
from mitostudy.studies.tables import Invitation, Member, Role, Study

EXPERIENCE = ("In training", "Under 5 years", "5 to 15 years", "Over 15 years", "Not a pathologist")


def of_study(study: Study) -> Select[Member]:
    return select(Member).where(Member.study_id == study.id).options(selectinload(Member.person))


def raters(db: Session, study: Study) -> Sequence[Member]:
    """The withdrawn ones too."""
    return db.scalars(of_study(study).where(Member.role == Role.RATER).order_by(Member.id)).all()


def member_of(db: Session, study: Study, member_id: int) -> Member:
    return found(db.scalar(of_study(study).where(Member.id == member_id)), "member")


def locked_rater(change: Change, member_id: int) -> Member:
    """A rater who is still in the study, with their own requests held off."""
    rater = member_of(change.db, change.study, member_id)
    lock(change.db, rater)
    if rater.role is not Role.RATER or rater.withdrawn_at:
        raise Conflict(f"{rater.code} is not rating this study.")
    return rater


def locked_raters(change: Change) -> Sequence[Member]:
    """All of them, with their requests held off."""
    everyone = select(Member).where(Member.study_id == change.study.id, Member.role == Role.RATER).order_by(Member.id)
    return change.db.scalars(everyone.with_for_update(key_share=True)).all()


def add(db: Session, study: Study, email: str, role: Role) -> Member:
    codes = db.scalars(select(Member.code).where(Member.study_id == study.id, Member.role == role))
    number = max((int(code[1:]) for code in codes), default=0) + 1
    member = Member(study_id=study.id, email=email, role=role, code=f"{role[0].upper()}{number:02}")
    db.add(member)
    db.flush()
    return member


def randomise_to_arms(db: Session, study: Study, new: Sequence[Member]) -> None:
    """In random order, each goes to one of the smallest arms, so that the arms stay level."""
    random = secrets.SystemRandom()
    sizes = Counter({step.arm: 0 for step in study.steps})
    sizes.update(rater.arm for rater in raters(db, study) if rater not in new and not rater.withdrawn_at)
    for rater in random.sample(new, len(new)):
        rater.arm = random.choice([arm for arm, size in sizes.items() if size == min(sizes.values())])
        sizes[rater.arm] += 1


def remove(change: Change, member_id: int) -> None:
    """Someone who has organised keeps their row, so that they cannot come back as a rater who has seen nothing."""
    member = member_of(change.db, change.study, member_id)
    if member.role is Role.RATER and change.is_launched:
        raise Conflict("After launch a rater is withdrawn, not removed, so that their marks are kept.")
    if member.person_id == change.actor.id:
        raise Conflict("You cannot remove yourself. Another organiser of the study can.")
    change.record(f"{member.role} removed", member.code)
    if member.role is Role.ORGANISER and member.joined_at:
        member.withdrawn_at = member.withdrawn_at or clock.now()
        to_this_study = select(Invitation.hash).join(Member).where(Member.study_id == member.study_id)
        credentials.revoke(change.db, Credential.shown_to_id == member.person_id, Credential.hash.in_(to_this_study))
    else:
        change.db.delete(member)


def declare_exposure(change: Change, member_id: int, statement: str) -> None:
    rater = locked_rater(change, member_id)
    rater.exposure = statement
    change.record("exposure declared", f"{rater.code}: {statement}")


def refuse_link_for_own_rater(db: Session, actor: Person, person: Person) -> None:
    """Rule 5: an organiser never gets a link that signs in a rater of theirs, even as an administrator."""
    own = aliased(Member)
    studies = select(own.study_id).where(own.person_id == actor.id, own.role == Role.ORGANISER)
    rates = select(Member.id).where(Member.study_id.in_(studies), Member.email == person.email)
    if db.scalar(rates.where(Member.role == Role.RATER).limit(1)):
        raise Forbidden(
            f"{person.email} rates a study that you organise, so you may not hold their sign-in link. "
            "Ask another administrator, or the server's operator (mitostudy invite)."
        )
