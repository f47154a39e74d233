"""Making a study, and changing its title and protocol."""

from sqlalchemy import update
from sqlalchemy.orm import Session

from mitostudy.accounts import people
from mitostudy.accounts.tables import Person
from mitostudy.core import clock
from mitostudy.core.errors import Conflict
from mitostudy.studies import members, protocol_store
from mitostudy.studies.access import Change
from mitostudy.studies.protocol import Protocol
from mitostudy.studies.tables import Member, Role, Study


def create(db: Session, organiser: Person, title: str, protocol: Protocol, notice: str | None = None) -> Study:
    people.require_organiser(organiser)
    study = Study(title=title, notice=notice)
    protocol_store.store(study, protocol_store.settled(protocol, organiser.time_zone))
    db.add(study)
    db.flush()
    first = members.add(db, study, organiser.email, Role.ORGANISER)
    first.person_id, first.joined_at = organiser.id, clock.now()
    Change(db, organiser, study, "").record("study made", title)
    return study


def rename(change: Change, title: str) -> None:
    change.record("study renamed", f"from “{change.study.title}” to “{title}”")
    change.study.title = title


def set_protocol(change: Change, protocol: Protocol, replaces: str | None = None) -> None:
    old = protocol_store.protocol_of(change.study)
    if replaces not in (None, old.digest()):
        raise Conflict("The protocol was changed elsewhere since this page was loaded. Copy your changes, then reload.")
    new = protocol_store.settled(protocol, change.actor.time_zone)
    if change.is_launched:
        protocol_store.refuse_changes_that_falsify_marks(old, new)
    protocol_store.refuse_stranding_practice_cases(change.study, new)
    if differences := list(protocol_store.changes(old, new)):
        change.record_against_protocol("protocol changed", "; ".join(differences))
        protocol_store.store(change.study, new)
    if new.consent != old.consent:
        # Nobody has agreed to these words yet.
        change.db.execute(update(Member).where(Member.study_id == change.study.id).values(consented_at=None))
