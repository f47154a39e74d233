"""Mail to raters: that a phase or its practice is open, and reminders."""

import hashlib
from collections.abc import Iterator
from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from mitostudy.accounts.tables import Person
from mitostudy.core import clock, mail
from mitostudy.core.database import transaction
from mitostudy.core.errors import Conflict
from mitostudy.core.pages import local_time
from mitostudy.core.settings import settings
from mitostudy.reading import schedule
from mitostudy.reading.schedule import Gate, Stage, Standing
from mitostudy.studies import members
from mitostudy.studies.access import Change
from mitostudy.studies.tables import Member, Study, StudyState

OPENING_MAIL = "phase_open"
REMINDER_MAIL = "reminder"
IDLE_FOR = timedelta(days=7)
BEFORE_DUE = timedelta(days=3)


def _reading_link(rater: Member) -> str:
    return settings().link(f"/studies/{rater.study_id}/reading")


def calendar(rater: Member, standing: Standing) -> bytes:
    """The phase's opening and, where it has one, its due date."""
    from icalendar import Calendar, Event

    dates = Calendar()
    dates.add("version", "2.0")
    dates.add("prodid", "-//Mitostudy//EN")
    for what, moment in (("opens", standing.opens_at), ("is due", standing.step.due_at)):
        if moment:
            identity = f"{_reading_link(rater)} {rater.id} {standing.step.position} {what}"
            event = Event()
            event.add("uid", hashlib.sha256(identity.encode()).hexdigest()[:32])
            event.add("dtstamp", clock.now())
            event.add("dtstart", moment)
            event.add("duration", timedelta(minutes=30))
            event.add("summary", f"{rater.study.title}: “{standing.step.phase.name}” {what}")
            event.add("url", _reading_link(rater))
            dates.add_component(event)
    return bytes(dates.to_ical())


def _is_to_practise(standing: Standing) -> bool:
    return standing.stage is Stage.WAITING and standing.has_practice_cases and not standing.practised_at


def has_work(rater: Member, standing: Standing | None) -> bool:
    if not rater.joined_at or standing is None:
        return False
    return _is_to_practise(standing) or (standing.stage is Stage.OPEN and not standing.closes_at)


def _is_disabled(db: Session, rater: Member) -> bool:
    return db.get_one(Person, rater.person_id).disabled_at is not None


def _occasions(rater: Member, standing: Standing, now: datetime) -> Iterator[tuple[str, str]]:
    """The mails that are called for now. The outbox sends each occasion once."""
    reopened_at = standing.assignment.reopened_at if standing.assignment else None
    since = max(filter(None, (standing.opens_at, rater.joined_at, reopened_at)))
    place = f"{standing.step.position} {reopened_at or ''}"
    if _is_to_practise(standing):
        place += " practice"
    yield OPENING_MAIL, place
    if standing.stage is Stage.WAITING:
        if standing.gate is Gate.PRACTICE and not standing.is_held_by_time and standing.washout_days:
            # Once, when nothing but the practice holds the phase any more.
            yield REMINDER_MAIL, place
        return
    due_at = standing.step.due_at
    idle_since = max(since, rater.active_at or since)
    if due_at and since < due_at < now:
        yield REMINDER_MAIL, f"{place} overdue {due_at}"
    elif due_at and since < due_at - BEFORE_DUE < now:
        yield REMINDER_MAIL, f"{place} nearly due {due_at}"
    elif now - idle_since > IDLE_FOR:
        yield REMINDER_MAIL, f"{place} idle {idle_since}"


def queue_due() -> None:
    due = []
    with transaction(writes=False) as db:
        for study in db.scalars(select(Study).where(Study.state == StudyState.RUNNING)):
            raters = members.raters(db, study)
            standings = schedule.standings_in(db, study, raters)
            for rater in raters:
                standing = schedule.current(standings[rater.id])
                if standing and has_work(rater, standing) and not _is_disabled(db, rater):
                    due += [(kind, rater.id, occasion) for kind, occasion in _occasions(rater, standing, clock.now())]
        known = db.execute(select(mail.Mail.kind, mail.Mail.subject_id, mail.Mail.occasion))
        new = set(due) - {tuple(row) for row in known}
    if new:
        with transaction() as db:
            for kind, member_id, occasion in sorted(new):
                mail.queue(db, kind, member_id, occasion)


def remind(change: Change, member_id: int) -> None:
    """At most once a day, however often it is asked for."""
    rater = members.locked_rater(change, member_id)
    if not mail.is_set_up():
        raise Conflict("This server sends no mail. Its operator can set MITOSTUDY_SMTP_URL.")
    if not has_work(rater, schedule.current(schedule.standings_of(change.db, rater))):
        raise Conflict(f"{rater.code} has nothing to read at present.")
    if _is_disabled(change.db, rater):
        raise Conflict(f"{rater.code}'s account is disabled. An administrator can enable it again.")
    mail.queue(change.db, REMINDER_MAIL, rater.id, f"asked {clock.now().date()}")
    change.record("reminder sent", rater.code)


def _letter(db: Session, member_id: int, subject: str, news: str) -> mail.Letter | None:
    rater = db.get_one(Member, member_id)
    standing = schedule.current(schedule.standings_of(db, rater))
    if standing is None or not has_work(rater, standing) or _is_disabled(db, rater):
        return None
    person, title = db.get_one(Person, rater.person_id), rater.study.title
    is_practice = _is_to_practise(standing)
    what = "The practice for the phase" if is_practice else "The phase"
    body = f"Dear {person.name or person.email},\n\n{what} “{standing.step.phase.name}” of “{title}” {news}."
    if standing.gate is Gate.PRACTICE:
        body += " The phase opens only once you have finished it."
    if due_at := standing.step.due_at:
        tense = "was" if due_at < clock.now() else "is"
        body += f" {'The phase' if is_practice else 'It'} {tense} due on {local_time(due_at, person.time_zone)}."
    body += f"\n\nYour cases are here:\n{_reading_link(rater)}\n"
    return mail.Letter(
        person.email,
        f"{subject.format('practice' if is_practice else 'next phase')}: {title}",
        body,
        calendar(rater, standing),
    )


def opening_letter(db: Session, member_id: int) -> mail.Letter | None:
    return _letter(db, member_id, "Your {} is open", "is now open for you")


def reminder_letter(db: Session, member_id: int) -> mail.Letter | None:
    return _letter(db, member_id, "Reminder", "still has cases waiting for you")
