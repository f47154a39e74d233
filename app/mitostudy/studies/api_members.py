"""REST: who takes part in a study."""

from datetime import datetime
from typing import Annotated

from fastapi import Request
from pydantic import Field

from mitostudy.accounts import people
from mitostudy.accounts.admin import PersonWithLink, get_person
from mitostudy.accounts.gate import Admin, Db, Me, api_router, require_sign_in
from mitostudy.core import mail
from mitostudy.core.inputs import Document, Id, Input, Name, Note, Output, email_address
from mitostudy.core.paging import Page, Paging
from mitostudy.studies import invitations, members
from mitostudy.studies.access import Change, organised_study
from mitostudy.studies.api import Reasoned
from mitostudy.studies.tables import Member, Role

api = api_router("Members")


class MemberOut(Output):
    id: int
    email: str
    role: Role
    code: str
    arm: int
    experience: str | None
    exposure: str | None
    joined_at: datetime | None
    consented_at: datetime | None
    active_at: datetime | None
    withdrawn_at: datetime | None


class InvitedOut(MemberOut):
    link: str | None = Field(None, description="Null where it goes by mail, or the person has joined already.")

    @classmethod
    def of(cls, invited: invitations.Invited) -> InvitedOut:
        return cls.model_validate(invited.member).model_copy(update={"link": invited.link})


class Invitees(Reasoned):
    emails: Document | list[Name] = Field(description="A list of addresses, or pasted text that holds them.")
    role: Role = Role.RATER


class Renewal(Input):
    email: Name | None = Field(None, description="To correct the address.")
    by_mail: bool = Field(False, description="Mail the link, where mail is set up, in place of returning it.")


class Exposure(Input):
    statement: Annotated[Note, Field(min_length=1)]


@api.get("/studies/{study_id}/members")
def list_members(db: Db, me: Me, study_id: Id, paging: Paging) -> Page[MemberOut]:
    return paging.page(db, members.of_study(organised_study(db, me, study_id)), Member.id, MemberOut.model_validate)


@api.post("/studies/{study_id}/members", status_code=201)
def invite(db: Db, me: Me, study_id: Id, body: Invitees) -> Page[InvitedOut]:
    change = Change.begin(db, me, study_id, body.reason)
    emails = invitations.pasted_addresses(body.emails if isinstance(body.emails, str) else "\n".join(body.emails))
    return Page(items=[InvitedOut.of(one) for one in invitations.invite(change, emails, body.role)])


@api.post("/studies/{study_id}/members/{member_id}/invitation", status_code=201)
def renew_invitation(db: Db, me: Me, study_id: Id, member_id: Id, body: Renewal | None = None) -> InvitedOut:
    """A new link for someone who has not joined. The earlier ones stop working."""
    body, change = body or Renewal(), Change.begin(db, me, study_id)
    email = body.email and email_address(body.email)
    return InvitedOut.of(invitations.renew(change, member_id, email=email, by_mail=body.by_mail))


@api.delete("/studies/{study_id}/members/{member_id}", status_code=204)
def remove_member(db: Db, me: Me, study_id: Id, member_id: Id) -> None:
    """Removes another organiser, or before launch a rater."""
    members.remove(Change.begin(db, me, study_id), member_id)


@api.put("/studies/{study_id}/members/{member_id}/exposure", status_code=204)
def declare_exposure(db: Db, me: Me, study_id: Id, member_id: Id, body: Exposure) -> None:
    """Lets someone rate who can open the study's slides elsewhere. The report lists the statement."""
    members.declare_exposure(Change.begin(db, me, study_id), member_id, body.statement)


@api.post("/people/{person_id}/password-link", status_code=201)
def reset_password(request: Request, db: Db, me: Admin, person_id: Id) -> PersonWithLink:
    """For administrators. The link is mailed, or returned where mail is not set up, though not to an API token."""
    person = get_person(db, person_id)
    if not mail.is_set_up():
        require_sign_in(request)
        members.refuse_link_for_own_rater(db, me, person)
    return PersonWithLink.model_validate(person).model_copy(update={"link": people.send_link(db, me, person)})
