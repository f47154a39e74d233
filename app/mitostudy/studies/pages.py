"""The organiser's pages for setting a study up."""

from zoneinfo import ZoneInfo

from fastapi import Request, Response

from mitostudy.accounts import people
from mitostudy.accounts.gate import Db, Me, Organiser, page_router
from mitostudy.core import mail
from mitostudy.core.audit import AuditEntry
from mitostudy.core.errors import found
from mitostudy.core.inputs import Document, Id, Input
from mitostudy.core.pages import markdown, render
from mitostudy.core.settings import settings
from mitostudy.slides.pyramids import Stain, open_pyramid
from mitostudy.slides.tables import Case
from mitostudy.studies import cases, exposure, members, protocol_store
from mitostudy.studies.access import organised_study
from mitostudy.studies.api import actors_in, audit_of
from mitostudy.studies.tables import Member
from mitostudy.studies.templates import TEMPLATES

AUDIT_PAGE = 200

pages = page_router()


class Markdown(Input):
    text: Document


@pages.get("/studies/new")
def new_study_page(request: Request, me: Organiser) -> Response:
    return render(request, "studies/new.html", templates=TEMPLATES)


@pages.get("/studies/{study_id}/protocol")
def protocol_page(request: Request, db: Db, me: Me, study_id: Id) -> Response:
    study = organised_study(db, me, study_id)
    protocol = protocol_store.protocol_of(study)
    blank = TEMPLATES["paper"].protocol.phases[0].model_copy(update={"name": ""})
    zone = ZoneInfo(me.time_zone)
    return render(request, "studies/protocol.html", study=study, protocol=protocol, blank=blank, zone=zone)


@pages.post("/studies/{study_id}/markdown")
def preview_markdown(db: Db, me: Me, study_id: Id, body: Markdown) -> dict[str, str]:
    organised_study(db, me, study_id)
    return {"html": markdown(body.text)}


@pages.get("/studies/{study_id}/cases")
def cases_page(request: Request, db: Db, me: Me, study_id: Id) -> Response:
    study = organised_study(db, me, study_id)
    entries = db.scalars(cases.of_study(study).order_by(Case.name, Case.id)).all()
    return render(request, "studies/cases.html", study=study, entries=entries, others=cases.addable(db, study, me))


@pages.get("/studies/{study_id}/cases/{case_id}/tiles/{stain}/{level}/{column}_{row}.jpg")
def case_tile(db: Db, me: Me, study_id: Id, case_id: Id, stain: Stain, level: int, column: int, row: int) -> Response:
    """Every organiser of a study can look at its cases, whoever brought them."""
    case = cases.entry(db, organised_study(db, me, study_id), case_id).case
    pyramid = open_pyramid(found(case.he_pyramid if stain == "he" else case.phh3_pyramid, "tile"))
    return Response(found(pyramid.tile(level, column, row), "tile"), media_type="image/jpeg")


@pages.get("/studies/{study_id}/members")
def members_page(request: Request, db: Db, me: Me, study_id: Id) -> Response:
    study = organised_study(db, me, study_id)
    everyone = db.scalars(members.of_study(study).order_by(Member.id)).all()
    return render(
        request,
        "studies/members.html",
        study=study,
        members=everyone,
        unsent=mail.failures(db, [member.id for member in everyone], other_than=people.PASSWORD_MAIL),
        is_local=settings().link("").startswith("http://localhost"),
        exposed=exposure.exposed_people(db, study.id),
        by_mail=mail.is_set_up(),
    )


@pages.get("/studies/{study_id}/audit")
def audit_page(
    request: Request, db: Db, me: Me, study_id: Id, before: Id = 2**31 - 1, deviations_only: bool = False
) -> Response:
    study = organised_study(db, me, study_id)
    newest = audit_of(study, deviations_only=deviations_only).order_by(AuditEntry.id.desc())
    entries = db.scalars(newest.where(AuditEntry.id < before).limit(AUDIT_PAGE + 1)).all()
    return render(
        request,
        "studies/audit.html",
        study=study,
        entries=entries[:AUDIT_PAGE],
        has_older=len(entries) > AUDIT_PAGE,
        actors=actors_in(db, study),
        deviations_only=deviations_only,
    )
