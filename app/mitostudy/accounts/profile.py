"""A person's own account: name, time zone, password, sign-ins and API tokens."""

from datetime import datetime

from fastapi import Request, Response

from mitostudy.accounts import identities, people, throttle, tokens
from mitostudy.accounts.gate import Db, Me, SignIn, api_router, page_router
from mitostudy.accounts.sign_in import Entry, begin_sign_in
from mitostudy.accounts.tables import CredentialKind, Person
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
    disabled_at: datetime | None
    erased_at: datetime | None


class Profile(Input):
    name: Name
    time_zone: Name


class PasswordChange(Input):
    current: str = ""
    password: str


class TokenWanted(Input):
    name: Name | None = None
    days: int = tokens.USUAL_DAYS
    read_only: bool = False


class NewToken(Output):
    token: str


@pages.get("/account")
def account_page(request: Request, db: Db, me: Me) -> Response:
    return render(
        request,
        "accounts/account.html",
        zones=people.time_zones(),
        tokens=tokens.held(db, me, CredentialKind.API_TOKEN),
        usual_days=tokens.USUAL_DAYS,
        most_days=tokens.MOST_DAYS,
        sign_ins=tokens.held(db, me, CredentialKind.SESSION),
        this_one=request.state.credential,
        provider=Entry().provider,
        identity=identities.of_person(db, me),
    )


@api.get("/me")
def who_am_i(me: Me) -> PersonOut:
    return PersonOut.model_validate(me)


@api.put("/me")
def set_profile(db: Db, me: Me, profile: Profile) -> PersonOut:
    person = db.get_one(Person, me.id)
    people.set_profile(person, profile.name, profile.time_zone)
    return PersonOut.model_validate(person)


@pages.put("/account/password", status_code=204)
def change_password(request: Request, db: Db, me: Me, _: SignIn, change: PasswordChange, response: Response) -> None:
    if me.password_hash and not people.with_password(me.email, change.current, throttle.for_known_browser(me.email)):
        raise InputError("This is not your current password.", "current")
    people.set_password(db, people.hold_as_checked(db, me), change.password)
    begin_sign_in(request, response, db, me)


@pages.delete("/account/single-sign-on", status_code=204)
def disconnect_single_sign_on(db: Db, me: Me, _: SignIn) -> None:
    identities.disconnect(db, me)


@pages.post("/account/tokens", status_code=201)
def make_token(db: Db, me: Me, _: SignIn, wanted: TokenWanted | None = None) -> NewToken:
    wanted = wanted or TokenWanted()
    return NewToken(token=tokens.make(db, me.id, me, wanted.name or "", wanted.days, read_only=wanted.read_only))


@pages.delete("/account/tokens/{token_id}", status_code=204)
def revoke_token(db: Db, me: Me, token_id: Id) -> None:
    tokens.revoke(db, me, me, token_id, CredentialKind.API_TOKEN)


@pages.delete("/account/sign-ins/{sign_in_id}", status_code=204)
def revoke_sign_in(db: Db, me: Me, sign_in_id: Id) -> None:
    tokens.revoke(db, me, me, sign_in_id, CredentialKind.SESSION)


@pages.delete("/account/sign-ins", status_code=204)
def revoke_other_sign_ins(db: Db, me: Me, this_one: SignIn) -> None:
    tokens.sign_out_everywhere(db, me, me, but=this_one)
