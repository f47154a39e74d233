"""REST: studies, their protocols and their audit logs."""

from datetime import datetime
from typing import Annotated

from fastapi import Form, Response, UploadFile
from pydantic import Field
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from mitostudy.accounts.gate import Db, Me, Organiser, api_router
from mitostudy.accounts.tables import Person
from mitostudy.core.audit import AuditEntry
from mitostudy.core.inputs import Id, Input, Name, Note, Output
from mitostudy.core.paging import Page, Paging
from mitostudy.errors import InputError
from mitostudy.slides.tables import Case
from mitostudy.studies import pictures, protocol_file, protocol_store, studies
from mitostudy.studies.access import Change, organised_by, organised_study
from mitostudy.studies.protocol import Protocol
from mitostudy.studies.tables import Study, StudyCase, StudyState
from mitostudy.studies.templates import TEMPLATES, Template, TemplateName

api = api_router("Studies")


class Reasoned(Input):
    reason: Note = Field("", description="Needed after launch, when the report lists the change as a deviation.")


class StudyOut(Output):
    id: int
    title: str
    notice: str | None
    state: StudyState
    created_at: datetime
    launched_at: datetime | None
    closed_at: datetime | None


class Titled(Input):
    title: Name


class NewStudy(Titled):
    template: TemplateName | None = Field(None, description="Without this or `protocol`, it is `paper`.")
    protocol: Protocol | None = None


class ProtocolChange(Protocol, Reasoned):
    replaces: str | None = Field(None, description="For the editor, so that an old tab cannot undo a newer change.")


class PictureOut(Output):
    address: str


class AuditOut(Output):
    id: int
    at: datetime
    actor: str | None
    action: str
    detail: str
    reason: str | None
    is_deviation: bool


@api.get("/templates")
def list_templates() -> dict[TemplateName, Template]:
    return TEMPLATES


@api.get("/studies")
def list_studies(db: Db, me: Me, paging: Paging) -> Page[StudyOut]:
    """The studies that you organise."""
    return paging.page(db, organised_by(me), Study.id, StudyOut.model_validate)


@api.post("/studies", status_code=201)
def make_study(db: Db, me: Organiser, new: NewStudy) -> StudyOut:
    if new.template and new.protocol:
        raise InputError("Give a template or a protocol, not both.", "template")
    protocol = new.protocol or TEMPLATES[new.template or "paper"].protocol
    return StudyOut.model_validate(studies.create(db, me, new.title, protocol))


@api.post("/studies/from-file", status_code=201, max_body_size=protocol_file.LARGEST_FILE)
def make_study_from_file(db: Db, me: Organiser, title: Annotated[Name, Form()], file: UploadFile) -> StudyOut:
    return StudyOut.model_validate(protocol_file.load(db, me, title, file.file.read()))


@api.get("/studies/{study_id}")
def get_study(db: Db, me: Me, study_id: Id) -> StudyOut:
    return StudyOut.model_validate(organised_study(db, me, study_id))


@api.patch("/studies/{study_id}")
def rename_study(db: Db, me: Me, study_id: Id, body: Titled) -> StudyOut:
    change = Change.begin(db, me, study_id)
    studies.rename(change, body.title)
    return StudyOut.model_validate(change.study)


@api.get("/studies/{study_id}/protocol")
def get_protocol(db: Db, me: Me, study_id: Id) -> Protocol:
    return protocol_store.protocol_of(organised_study(db, me, study_id))


@api.put("/studies/{study_id}/protocol")
def set_protocol(db: Db, me: Me, study_id: Id, body: ProtocolChange) -> Protocol:
    change = Change.begin(db, me, study_id, body.reason)
    studies.set_protocol(
        change, Protocol.model_validate(body.model_dump(exclude={"reason", "replaces"})), body.replaces
    )
    return protocol_store.protocol_of(change.study)


@api.get("/studies/{study_id}/protocol/file")
def save_protocol_file(db: Db, me: Me, study_id: Id) -> Response:
    """The protocol with its pictures, as `POST /studies/from-file` takes it."""
    headers = {"Content-Disposition": f'attachment; filename="protocol-{study_id}.json"'}
    text = protocol_file.save(db, organised_study(db, me, study_id))
    return Response(text, headers=headers, media_type="application/json")


@api.post("/studies/{study_id}/pictures", status_code=201, max_body_size=pictures.LARGEST_FILE)
def add_picture(db: Db, me: Me, study_id: Id, file: UploadFile) -> PictureOut:
    """Instructions show the picture with `![what it shows](ADDRESS)`."""
    return PictureOut(address=pictures.add(db, Change.begin(db, me, study_id).study, file.file.read()))


def audit_of(study: Study, *, deviations_only: bool) -> Select[AuditEntry]:
    # The time rules out an entry on a deleted case whose id has been given out again.
    own_case = select(StudyCase.id).join(Case).where(StudyCase.study_id == study.id, Case.id == AuditEntry.case_id)
    on_a_case = own_case.where(Case.created_at <= AuditEntry.at).exists()
    entries = select(AuditEntry).where(
        (AuditEntry.study_id == study.id) | (AuditEntry.case_id.is_not(None) & on_a_case)
    )
    return entries.where(AuditEntry.is_deviation) if deviations_only else entries


def actors_in(db: Session, study: Study) -> dict[int | None, str]:
    actors = audit_of(study, deviations_only=False).with_only_columns(AuditEntry.actor_id)
    return {person.id: person.email for person in db.scalars(select(Person).where(Person.id.in_(actors)))}


@api.get("/studies/{study_id}/audit")
def list_audit(db: Db, me: Me, study_id: Id, paging: Paging, deviations_only: bool = False) -> Page[AuditOut]:
    study = organised_study(db, me, study_id)
    actors = actors_in(db, study)

    def show(entry: AuditEntry) -> AuditOut:
        return AuditOut.model_validate(vars(entry) | {"actor": actors.get(entry.actor_id)})

    return paging.page(db, audit_of(study, deviations_only=deviations_only), AuditEntry.id, show)
