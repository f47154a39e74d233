"""The pages that lead in and out: password, link, forgotten password."""

import re
from typing import Annotated

from fastapi import Form, Request, Response
from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from mitostudy.accounts import credentials, people
from mitostudy.accounts.gate import COOKIE, Db, Me, page_router, public, set_cookie
from mitostudy.accounts.tables import Credential, CredentialKind, Person
from mitostudy.core import clock, mail
from mitostudy.core.errors import NotFound
from mitostudy.core.inputs import Token
from mitostudy.core.pages import render, see_other
from mitostudy.errors import InputError

pages = page_router()


class Entry(BaseModel):
    """What the forms for entering hold. The services check the values, so that errors can stand beside the fields."""

    email: str = ""
    name: str = ""
    password: str = ""
    time_zone: str = ""
    next: str = "/"

    def open_account(self, db: Session, person: Person) -> None:
        known = self.time_zone in people.time_zones() and person.password_hash is None
        people.set_profile(person, self.name, self.time_zone if known else person.time_zone)
        people.set_password(db, person, self.password)


EntryForm = Annotated[Entry, Form()]


def _end_sign_in(request: Request, db: Session) -> None:
    credentials.revoke(db, Credential.hash == credentials.hashed(request.cookies.get(COOKIE, "")))


def signed_in(request: Request, db: Session, person: Person, destination: str = "/") -> Response:
    """Sign this browser in, in place of whoever used it before, and go to a page of this site."""
    _end_sign_in(request, db)
    response = see_other(destination if re.fullmatch(r"(/[\w-]+)+", destination, re.ASCII) else "/")
    set_cookie(response, credentials.issue(db, person, CredentialKind.SESSION))
    return response


@pages.get("/sign-in")
@public
def sign_in_page(request: Request, next: str = "/") -> Response:
    return render(request, "accounts/sign_in.html", form=Entry(next=next), error=None)


@pages.post("/sign-in")
@public
def sign_in(request: Request, db: Db, form: EntryForm) -> Response:
    try:
        return signed_in(request, db, people.with_password(form.email, form.password), form.next)
    except InputError as error:
        return render(request, "accounts/sign_in.html", 422, form=form, error=error)


@pages.post("/sign-out")
def sign_out(request: Request, db: Db) -> Response:
    _end_sign_in(request, db)
    response = see_other("/sign-in")
    response.delete_cookie(COOKIE)
    return response


@pages.get("/session")
def current_session(request: Request, me: Me) -> dict[str, str]:
    """For a page that has outlived a sign-in."""
    return {"person": me.key, "csrf": request.state.csrf}


def _link(db: Session, secret: str) -> tuple[Credential, Person | None]:
    link = db.scalar(select(Credential).where(credentials.is_valid(secret, *credentials.LINKS)))
    if link is None:
        raise NotFound("This link has been used or has expired. Sign in with your password, or ask for a new link.")
    return link, db.get(Person, link.person_id) if link.person_id else None


@pages.get("/enter/{secret}")
@public
def link_page(request: Request, db: Db, secret: Token) -> Response:
    """Only the form uses the link up, so a mail scanner's visit does no harm."""
    link, person = _link(db, secret)
    form = Entry(email=person.email, name=person.name) if person else Entry()
    return render(request, "accounts/enter.html", kind=link.kind, form=form, error=None)


@pages.post("/enter/{secret}")
@public
def use_link(request: Request, db: Db, secret: Token, form: EntryForm) -> Response:
    db.execute(select(Credential.id).where(Credential.hash == credentials.hashed(secret)).with_for_update())
    link, person = _link(db, secret)
    if person and link.kind is CredentialKind.DEMO_LINK:
        return signed_in(request, db, person)
    try:
        with db.begin_nested():
            person = person or people.become_first_admin(db, form.email)
            form.open_account(db, person)
    except InputError as error:
        return render(request, "accounts/enter.html", 422, kind=link.kind, form=form, error=error)
    link.revoked_at = clock.now()
    return signed_in(request, db, person)


@pages.get("/forgotten")
@public
def forgotten_page(request: Request) -> Response:
    return render(request, "accounts/forgotten.html", by_mail=mail.is_set_up(), asked=False, form=Entry(), error=None)


@pages.post("/forgotten")
@public
def ask_for_password_link(request: Request, db: Db, form: EntryForm) -> Response:
    """The answer is the same whether or not the address has an account."""
    by_mail = mail.is_set_up()
    try:
        person = people.by_email(db, form.email)
    except InputError as error:
        return render(request, "accounts/forgotten.html", 422, by_mail=by_mail, asked=False, form=form, error=error)
    if person and by_mail:
        people.mail_password_link(db, person)
    return render(request, "accounts/forgotten.html", by_mail=by_mail, asked=True, form=form, error=None)
