"""The page that an invitation leads to."""

from fastapi import Request, Response

from mitostudy.accounts import people
from mitostudy.accounts.gate import Db, page_router, public
from mitostudy.accounts.sign_in import Entry, EntryForm, signed_in
from mitostudy.core.errors import SignedOut
from mitostudy.core.inputs import Token
from mitostudy.core.pages import render, see_other
from mitostudy.errors import InputError
from mitostudy.studies import invitations
from mitostudy.studies.tables import Member, Role

pages = page_router()


def _first_page(member: Member) -> str:
    return f"/studies/{member.study_id}" + ("/reading" if member.role is Role.RATER else "")


@pages.get("/join/{secret}")
@public
def invitation_page(request: Request, db: Db, secret: Token) -> Response:
    member = invitations.awaited_member(db, secret)
    has_account = people.by_email(db, member.email) is not None
    return render(request, "studies/join.html", member=member, has_account=has_account, form=Entry(), error=None)


@pages.post("/join/{secret}")
@public
def accept_invitation(request: Request, db: Db, secret: Token, form: EntryForm) -> Response:
    """Rule 5: the link can make a new account, but never signs in one that exists."""
    member = invitations.awaited_member(db, secret, locked=True)
    if people.by_email(db, member.email):
        if request.state.person is None:
            raise SignedOut(f"{member.email} has an account. Sign in, then open the invitation again.")
        invitations.accept(db, member, request.state.person)
        return see_other(_first_page(member))
    try:
        with db.begin_nested():
            person = people.find_or_create(db, member.email)
            form.open_account(db, person)
    except InputError as error:
        return render(request, "studies/join.html", 422, member=member, has_account=False, form=form, error=error)
    invitations.accept(db, member, person)
    return signed_in(request, db, person, _first_page(member))
