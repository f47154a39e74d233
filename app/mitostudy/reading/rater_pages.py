"""The home page, and a rater's page for a study."""

from fastapi import Request, Response
from sqlalchemy import select
from sqlalchemy.orm import Session

from mitostudy.accounts.gate import Db, Me, WritingDb, page_router
from mitostudy.accounts.tables import Person
from mitostudy.core.errors import found
from mitostudy.core.inputs import Id, Input, Name, Token
from mitostudy.core.pages import render
from mitostudy.reading import notices, phases, reads, schedule
from mitostudy.reading.schedule import Stage
from mitostudy.reading.tables import TO_DO
from mitostudy.studies import members
from mitostudy.studies.access import organised_by, places_as_rater, rater_in
from mitostudy.studies.tables import Member, Picture, Study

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
    """Rule 1: it lists the open phase's reads, and nothing of any other."""
    rater = phases.own_place(db, me, study_id)
    assignment = phases.open_assignment(db, rater)
    standings = schedule.standings_of(db, rater)
    shared = {"rater": rater, "study": rater.study, "standings": standings, "standing": schedule.current(standings)}
    if assignment is None:
        options = [(level, level) for level in members.EXPERIENCE]
        return render(request, "reading/waiting.html", experience=options, **shared)
    own = db.scalars(phases.reads_of(assignment)).all()
    return render(
        request,
        "reading/cases.html",
        reads=own,
        left=[read for read in own if read.state in TO_DO],
        marks=phases.mark_counts(db, assignment),
        awaits_phh3=reads.awaits_phh3,
        can_revise=reads.can_revise,
        **shared,
    )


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
    return Response(notices.calendar(rater, standing), media_type="text/calendar")


def _studies_showing(db: Session, person: Person, address: str) -> list[int]:
    """Those in which the person, as a rater, has this picture before them now. A later phase's may show PHH3."""
    showing = []
    for rater in db.scalars(places_as_rater(person)):
        standing = schedule.current(schedule.standings_of(db, rater))
        instructions = standing.step.phase.instructions if standing and standing.stage is Stage.OPEN else ""
        if address in instructions or address in rater.study.consent:
            showing.append(rater.study_id)
    return showing


@pages.get("/pictures/{digest}")
def picture(db: Db, me: Me, digest: Token) -> Response:
    studies = [*(study.id for study in db.scalars(organised_by(me))), *_studies_showing(db, me, f"/pictures/{digest}")]
    webp = db.scalar(select(Picture.webp).where(Picture.digest == digest, Picture.study_id.in_(studies)).limit(1))
    return Response(found(webp, "picture"), media_type="image/webp")
