"""The administrator's pages: who has an account, what they may do, and what lets them in."""

from datetime import datetime

from fastapi import Request, Response
from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from mitostudy.accounts import identities, log, people, tokens
from mitostudy.accounts.gate import Admin, Db, api_router, page_router, require_sign_in
from mitostudy.accounts.profile import PersonOut
from mitostudy.accounts.tables import CredentialKind, Identity, Person
from mitostudy.core import mail
from mitostudy.core.errors import Conflict, found
from mitostudy.core.inputs import Id, Input, Name, Output
from mitostudy.core.pages import render
from mitostudy.core.paging import Page, Paging

_HELD = (CredentialKind.SESSION, CredentialKind.API_TOKEN)

pages = page_router()
api = api_router("People")


class Rights(Input):
    can_organise: bool = False
    is_admin: bool = False


class NewPerson(Rights):
    email: Name


class PersonWithLink(PersonOut):
    link: str | None = None


class CredentialOut(Output):
    id: int
    kind: CredentialKind
    label: str = Field(description="A token's name, or a sign-in's browser and network address.")
    read_only: bool
    created_at: datetime
    expires_at: datetime


def get_person(db: Session, person_id: int) -> Person:
    return found(db.get(Person, person_id), "person")


@pages.get("/people")
def people_page(request: Request, db: Db, me: Admin) -> Response:
    everyone = db.scalars(select(Person).order_by(Person.erased_at.is_not(None), Person.email)).all()
    return render(
        request, "accounts/people.html", people=everyone, connected=set(db.scalars(select(Identity.person_id)))
    )


@pages.get("/people/{person_id}")
def person_page(request: Request, db: Db, me: Admin, person_id: Id) -> Response:
    person = get_person(db, person_id)
    return render(
        request,
        "accounts/person.html",
        person=person,
        identity=identities.of_person(db, person),
        sign_ins=tokens.held(db, person, CredentialKind.SESSION),
        this_one=request.state.credential,
        tokens=tokens.held(db, person, CredentialKind.API_TOKEN),
        log=log.latest(db, person.id, 10),
        by_mail=mail.is_set_up(),
    )


@api.get("/people")
def list_people(db: Db, me: Admin, paging: Paging) -> Page[PersonOut]:
    return paging.page(db, select(Person), Person.id, PersonOut.model_validate)


@api.post("/people", status_code=201)
def add_person(request: Request, db: Db, me: Admin, new: NewPerson) -> PersonWithLink:
    """Makes an account. Its link for choosing a password is mailed, or returned where mail is not set up.

    An API token cannot add an administrator.
    """
    if new.is_admin:
        require_sign_in(request)
    if people.by_email(db, new.email):
        raise Conflict("This address has an account already. Change its rights in the list.", "email")
    person = people.find_or_create(db, new.email)
    people.allow(db, me.id, person, is_admin=new.is_admin, can_organise=new.can_organise)
    return PersonWithLink.model_validate(person).model_copy(update={"link": people.send_link(db, me, person)})


@api.put("/people/{person_id}/rights")
def set_rights(request: Request, db: Db, me: Admin, person_id: Id, rights: Rights) -> PersonOut:
    """An API token cannot make an administrator."""
    person = get_person(db, person_id)
    if rights.is_admin and not person.is_admin:
        require_sign_in(request)
    people.allow(db, me.id, person, is_admin=rights.is_admin, can_organise=rights.can_organise)
    return PersonOut.model_validate(person)


@api.post("/people/{person_id}/disable")
def disable_person(db: Db, me: Admin, person_id: Id) -> PersonOut:
    """Ends their sign-ins, tokens and links, and lets them in no more. Their marks and their studies stay."""
    person = get_person(db, person_id)
    people.disable(db, me.id, person)
    return PersonOut.model_validate(person)


@api.post("/people/{person_id}/enable")
def enable_person(request: Request, db: Db, me: Admin, person_id: Id) -> PersonOut:
    """They can sign in again. What the disabling ended stays ended. An API token cannot enable an administrator."""
    person = get_person(db, person_id)
    if person.is_admin:
        require_sign_in(request)
    people.enable(db, me.id, person)
    return PersonOut.model_validate(person)


@api.get("/people/{person_id}/credentials")
def list_credentials(db: Db, me: Admin, person_id: Id) -> Page[CredentialOut]:
    """The sign-ins and API tokens that work at present."""
    person = get_person(db, person_id)
    return Page(items=[CredentialOut.model_validate(one) for kind in _HELD for one in tokens.held(db, person, kind)])


@api.delete("/people/{person_id}/credentials/{credential_id}", status_code=204)
def revoke_credential(db: Db, me: Admin, person_id: Id, credential_id: Id) -> None:
    tokens.revoke(db, me, get_person(db, person_id), credential_id, *_HELD)


@api.delete("/people/{person_id}/sign-ins", status_code=204)
def revoke_sign_ins(request: Request, db: Db, me: Admin, person_id: Id) -> None:
    """Signs them out everywhere. Their API tokens stay."""
    tokens.sign_out_everywhere(db, me, get_person(db, person_id), but=request.state.credential)
