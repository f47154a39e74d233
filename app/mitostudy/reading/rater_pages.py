"""The home page, and a rater's page for a study."""

from typing import Any

from fastapi import Request, Response
from sqlalchemy import select
from sqlalchemy.orm import Session

from mitostudy.accounts.gate import Db, Me, WritingDb, page_router
from mitostudy.accounts.tables import Person
from mitostudy.core.errors import NotFound, found
from mitostudy.core.inputs import Id, Input, Name, Token
from mitostudy.core.pages import render
from mitostudy.reading import notices, phases, reads, schedule, verdicts
from mitostudy.reading.reads import ready_among
from mitostudy.reading.schedule import Stage
from mitostudy.reading.tables import TO_DO
from mitostudy.studies import members
from mitostudy.studies.access import organised_by, places_as_rater, rater_in
from mitostudy.studies.tables import Member, PhaseKind, Picture, Study

pages = page_router()


class Consent(Input):
    experience: Name
    agrees: bool


@pages.get("/")
def home_page(request: Request, db: Db, me: Me) -> Response:
    places = db.scalars(places_as_rater(me).order_by(Member.id.desc()))
    return render(
        request,
        "reading/home.html",
        organised=db.scalars(organised_by(me).order_by(Study.id.desc())).all(),
        rated=[(rater, schedule.current(schedule.standings_of(db, rater))) for rater in places],
    )


@pages.get("/studies/{study_id}/reading")
def reading_page(request: Request, db: WritingDb, me: Me, study_id: Id) -> Response:
    """Rule 1: it lists the reads of the open phase and of its practice, and nothing of any other."""
    rater = phases.own_place(db, me, study_id)
    practising = phases.open_practice(db, rater)
    assignment = phases.open_assignment(db, rater)
    standings = schedule.standings_of(db, rater)
    shared: dict[str, Any] = {
        "rater": rater,
        "study": rater.study,
        "standings": standings,
        "standing": schedule.current(standings),
        "practice": practising and db.scalars(phases.reads_of(practising)).all(),
        "ready_among": ready_among,
    }
    if assignment is None:
        options = [(level, level) for level in members.EXPERIENCE]
        return render(request, "reading/waiting.html", experience=options, **shared)
    own = db.scalars(phases.reads_of(assignment)).all()
    left = [read for read in own if read.state in TO_DO]
    if assignment.phase.kind is PhaseKind.REVIEW:
        # No list of cases: a rater who breaks ties could miss some that they remember.
        total, judged = verdicts.progress_of(db, [assignment.id])[assignment.id]
        return render(request, "reading/candidates.html", left=left, total=total, judged=judged, **shared)
    marks, revisable = phases.mark_counts(db, assignment), [read for read in own if reads.can_revise(db, read)]
    return render(request, "reading/cases.html", reads=own, left=left, marks=marks, revisable=revisable, **shared)


@pages.post("/studies/{study_id}/reading/consent", status_code=204)
def give_consent(db: Db, me: Me, study_id: Id, body: Consent) -> None:
    phases.consent(db, phases.own_place(db, me, study_id), body.experience, agrees=body.agrees)


@pages.post("/studies/{study_id}/reading/finish", status_code=204)
def finish_phase(db: Db, me: Me, study_id: Id) -> None:
    phases.finish_phase(db, phases.own_place(db, me, study_id))


@pages.get("/studies/{study_id}/reading/phase.ics")
def phase_calendar(db: Db, me: Me, study_id: Id) -> Response:
    rater = rater_in(db, me, study_id)
    standing = found(schedule.current(schedule.standings_of(db, rater)), "phase")
    if standing.gate and not standing.is_held_by_time:
        # What is left of a date would tell a third rater when the first was through.
        raise NotFound("It is not yet known when this phase opens.")
    return Response(notices.calendar(rater, standing), media_type="text/calendar")


def _studies_showing(db: Session, person: Person, address: str) -> list[int]:
    """Those in which the person, as a rater, has this picture before them now. A later phase's may show PHH3."""
    showing = []
    for rater in db.scalars(places_as_rater(person)):
        standing = schedule.current(schedule.standings_of(db, rater))
        is_at_work = standing and (standing.stage is Stage.OPEN or standing.has_practice_cases)
        instructions = standing.step.phase.instructions if standing and is_at_work else ""
        if address in instructions or address in rater.study.consent:
            showing.append(rater.study_id)
    return showing


@pages.get("/pictures/{digest}")
def picture(db: Db, me: Me, digest: Token) -> Response:
    studies = [*(study.id for study in db.scalars(organised_by(me))), *_studies_showing(db, me, f"/pictures/{digest}")]
    webp = db.scalar(select(Picture.webp).where(Picture.digest == digest, Picture.study_id.in_(studies)).limit(1))
    return Response(found(webp, "picture"), media_type="image/webp")
