"""The pages that lead in and out: password, link, forgotten password."""

import logging
import re
from contextlib import suppress
from typing import Annotated

from fastapi import Form, Request, Response
from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from mitostudy.accounts import browsers, credentials, identities, people, throttle
from mitostudy.accounts.gate import COOKIE, Db, Me, keep_in_browser, page_router, public, set_cookie
from mitostudy.accounts.tables import Credential, CredentialKind, Person
from mitostudy.core import clock, mail
from mitostudy.core.database import transaction
from mitostudy.core.errors import NotFound, Refusal
from mitostudy.core.inputs import Token, email_address
from mitostudy.core.pages import render, see_other
from mitostudy.core.settings import settings
from mitostudy.errors import InputError

KNOWN_BROWSER_COOKIE = "mitostudy_browser"

pages = page_router()
log = logging.getLogger(__name__)


class Entry(BaseModel):
    """What the forms for entering hold. The services check the values, so that errors can stand beside the fields."""

    email: str = ""
    name: str = ""
    password: str = ""
    time_zone: str = ""
    next: str = "/"
    # Stands for someone whom the single sign-on provider has just vouched for, and who has no account by it yet.
    ticket: str = ""

    @property
    def provider(self) -> str | None:
        """What the forms call single sign-on, where there is any."""
        return settings().oidc_issuer and settings().oidc_name

    def open_account(self, db: Session, person: Person) -> None:
        known = self.time_zone in people.time_zones() and person.password_hash is None
        people.set_profile(person, self.name, self.time_zone if known else person.time_zone)
        people.shut_out_holders(db, person)
        if self.ticket:
            identities.redeem(db, self.ticket, person)
        else:
            people.set_password(db, person, self.password)


EntryForm = Annotated[Entry, Form()]


def _end_sign_in(request: Request, db: Session) -> None:
    credentials.revoke(db, Credential.hash == credentials.hashed(request.cookies.get(COOKIE, "")))


def own_page(destination: str) -> str:
    return destination if len(destination) < 500 and re.fullmatch(r"(/[\w-]+)+", destination, re.ASCII) else "/"


def begin_sign_in(request: Request, response: Response, db: Session, person: Person) -> None:
    """In place of whoever used this browser before."""
    people.require_enabled(person)
    _end_sign_in(request, db)
    credentials.revoke(db, Credential.hash == credentials.hashed(request.cookies.get(KNOWN_BROWSER_COOKIE, "")))
    credentials.forget_ended(db)
    set_cookie(response, credentials.issue(db, person, CredentialKind.SESSION, label=browsers.described(request)))
    known, lifetime = CredentialKind.KNOWN_BROWSER, credentials.LIFETIMES[CredentialKind.KNOWN_BROWSER]
    keep_in_browser(response, KNOWN_BROWSER_COOKIE, credentials.issue(db, person, known), lifetime, "/sign-in")


def signed_in(request: Request, db: Session, person: Person, destination: str = "/", by: str = "link") -> Response:
    """Sign this browser in, and go to a page of this site."""
    response = see_other(own_page(destination))
    begin_sign_in(request, response, db, person)
    people.record(db, person.id, "signed in", person, f"by {by}")
    return response


def _status(error: InputError) -> int:
    return error.status if isinstance(error, Refusal) else 422


def sign_in_form(request: Request, form: Entry, error: InputError | None = None) -> Response:
    return render(request, "accounts/sign_in.html", _status(error) if error else 200, form=form, error=error)


def _limits(request: Request, email: str) -> list[throttle.Limit]:
    with transaction(writes=False) as db:
        known = credentials.holder(db, request.cookies.get(KNOWN_BROWSER_COOKIE, ""), CredentialKind.KNOWN_BROWSER)
    if known and known.email == email:
        return throttle.for_known_browser(email)
    return throttle.for_stranger(email, browsers.client_address(request))


@pages.get("/sign-in")
@public
def sign_in_page(request: Request, next: str = "/") -> Response:
    return sign_in_form(request, Entry(next=own_page(next)))


@pages.post("/sign-in")
@public
def sign_in(request: Request, db: Db, form: EntryForm) -> Response:
    try:
        email = email_address(form.email)
        person = people.with_password(email, form.password, _limits(request, email))
        if person is None:
            log.warning("A wrong password came from %s", browsers.client_address(request))
            raise InputError("The email address or the password is wrong.", "password")
        people.require_enabled(person)
    except InputError as error:
        return sign_in_form(request, form, error)
    person = people.hold_as_checked(db, person)
    if form.ticket:
        identities.redeem(db, form.ticket, person)
    return signed_in(request, db, person, form.next, "password")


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
    person = db.get(Person, link.person_id) if link and link.person_id else None
    if link is None or (person and person.disabled_at):
        raise NotFound("This link has been used or has expired. Sign in with your password, or ask for a new link.")
    return link, person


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
    # Of the first administrator's links too, only one may be used.
    rivals = (Credential.hash == credentials.hashed(secret)) | (Credential.kind == CredentialKind.FIRST_ADMIN_LINK)
    db.execute(select(Credential.id).where(rivals).order_by(Credential.id).with_for_update())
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
        email = email_address(form.email)
        with db.begin_nested():
            throttle.spend(db, throttle.for_mail_requests(browsers.client_address(request)))
    except InputError as error:
        values = {"by_mail": by_mail, "asked": False, "form": form, "error": error}
        return render(request, "accounts/forgotten.html", _status(error), **values)
    with suppress(throttle.TooMany), db.begin_nested():
        throttle.spend(db, throttle.for_mail_to(email))
        if by_mail and (person := people.by_email(db, email)):
            people.mail_password_link(db, person)
    return render(request, "accounts/forgotten.html", by_mail=by_mail, asked=True, form=form, error=None)
