"""A person's own account: name, time zone, password and API tokens."""

from fastapi import Request, Response
from sqlalchemy import select

from mitostudy.accounts import credentials, people
from mitostudy.accounts.gate import Db, Me, api_router, page_router, set_cookie
from mitostudy.accounts.tables import Credential, CredentialKind, Person
from mitostudy.core import clock
from mitostudy.core.errors import found
from mitostudy.core.inputs import Id, Input, Name, Output
from mitostudy.core.pages import render
from mitostudy.errors import InputError

pages = page_router()
api = api_router("Account")


class PersonOut(Output):
    id: int
    email: str
    name: str
    time_zone: str
    is_admin: bool
    can_organise: bool


class Profile(Input):
    name: Name
    time_zone: Name


class PasswordChange(Input):
    current: str = ""
    password: str


class NewToken(Output):
    token: str


@pages.get("/account")
def account_page(request: Request, db: Db, me: Me) -> Response:
    tokens = db.scalars(
        select(Credential)
        .where(Credential.person_id == me.id, Credential.kind == CredentialKind.API_TOKEN)
        .where(Credential.revoked_at.is_(None), Credential.expires_at > clock.now())
        .order_by(Credential.id)
    )
    return render(request, "accounts/account.html", zones=people.time_zones(), tokens=tokens.all())


@api.get("/me")
def who_am_i(me: Me) -> PersonOut:
    return PersonOut.model_validate(me)


@api.put("/me")
def set_profile(db: Db, me: Me, profile: Profile) -> PersonOut:
    person = db.get_one(Person, me.id)
    people.set_profile(person, profile.name, profile.time_zone)
    return PersonOut.model_validate(person)


@pages.put("/account/password", status_code=204)
def change_password(db: Db, me: Me, change: PasswordChange, response: Response) -> None:
    if me.password_hash:
        try:
            people.with_password(me.email, change.current)
        except InputError:
            raise InputError("This is not your current password.", "current") from None
    people.set_password(db, db.get_one(Person, me.id), change.password)
    set_cookie(response, credentials.issue(db, me, CredentialKind.SESSION))


@pages.post("/account/tokens", status_code=201)
def make_token(db: Db, me: Me) -> NewToken:
    return NewToken(token=people.api_token(db, me.id, me))


@pages.delete("/account/tokens/{token_id}", status_code=204)
def revoke_token(db: Db, me: Me, token_id: Id) -> None:
    token = db.scalar(select(Credential).where(Credential.id == token_id, Credential.person_id == me.id))
    found(token, "token").revoked_at = clock.now()
