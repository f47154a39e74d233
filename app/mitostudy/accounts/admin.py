"""The administrator's page: who has an account, and who may organise."""

from fastapi import Request, Response
from sqlalchemy import select

from mitostudy.accounts import people
from mitostudy.accounts.gate import Admin, Db, api_router, page_router
from mitostudy.accounts.profile import PersonOut
from mitostudy.accounts.tables import Person
from mitostudy.core import mail
from mitostudy.core.errors import Conflict, found
from mitostudy.core.inputs import Id, Input, Name
from mitostudy.core.pages import render
from mitostudy.core.paging import Page, Paging

pages = page_router()
api = api_router("People")


class Rights(Input):
    can_organise: bool = False
    is_admin: bool = False


class NewPerson(Rights):
    email: Name


class PersonWithLink(PersonOut):
    link: str | None = None


@pages.get("/people")
def people_page(request: Request, db: Db, me: Admin) -> Response:
    everyone = db.scalars(select(Person).order_by(Person.email)).all()
    return render(request, "accounts/people.html", people=everyone, by_mail=mail.is_set_up())


@api.get("/people")
def list_people(db: Db, me: Admin, paging: Paging) -> Page[PersonOut]:
    return paging.page(db, select(Person), Person.id, PersonOut.model_validate)


@api.post("/people", status_code=201)
def add_person(db: Db, me: Admin, new: NewPerson) -> PersonWithLink:
    """Makes an account. Its link for choosing a password is mailed, or returned where mail is not set up."""
    if people.by_email(db, new.email):
        raise Conflict("This address has an account already. Change its rights in the list.", "email")
    person = people.find_or_create(db, new.email)
    people.allow(db, me.id, person, is_admin=new.is_admin, can_organise=new.can_organise)
    return PersonWithLink.model_validate(person).model_copy(update={"link": people.send_link(db, me, person)})


@api.put("/people/{person_id}/rights")
def set_rights(db: Db, me: Admin, person_id: Id, rights: Rights) -> PersonOut:
    person = found(db.get(Person, person_id), "person")
    people.allow(db, me.id, person, is_admin=rights.is_admin, can_organise=rights.can_organise)
    return PersonOut.model_validate(person)
