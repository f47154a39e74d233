"""The way to the OpenID Connect provider, and back.

Both are GETs. A form cannot lead there, as `form-action` also binds its redirects; and a browser sends SameSite=Lax
cookies with no other request that comes from another site.
"""

import hmac
import logging
import re

from fastapi import Request, Response
from sqlalchemy.orm import Session

from mitostudy.accounts import credentials, identities
from mitostudy.accounts.gate import WritingDb, keep_in_browser, page_router, public
from mitostudy.accounts.sign_in import Entry, own_page, sign_in_form, signed_in
from mitostudy.accounts.tables import Person
from mitostudy.core.errors import Conflict, Forbidden, NotFound
from mitostudy.core.pages import render, see_other
from mitostudy.core.settings import settings

# Holds a secret, whether an account is being opened, and the page to go on to, which may be an invitation's.
COOKIE = "mitostudy_sso"
_PARTS = re.compile(r"\w+\.(?P<opening>[01])\.(?P<page>[\w~-]+)", re.ASCII)
RETURN = "/sso/return"

pages = page_router()
log = logging.getLogger(__name__)


def _require_provider() -> None:
    if settings().oidc_issuer is None:
        raise NotFound("This server has no single sign-on.")


def _state(cookie: str) -> str:
    return credentials.hashed(f"state {cookie}")


@pages.get("/sso/start")
@public
def start(next: str = "/", opening: bool = False) -> Response:
    """With `opening`, `next` is the page of a link that opens an account."""
    _require_provider()
    from mitostudy.accounts import provider

    cookie = f"{credentials.new_secret()}.{opening:d}.{own_page(next).replace('/', '~')}"
    # On a shared computer the provider may still have a colleague signed in, who would get the new account.
    response = see_other(provider.address(settings().link(RETURN), _state(cookie), cookie, afresh=opening))
    keep_in_browser(response, COOKIE, cookie, identities.TICKET_LIFETIME, RETURN)
    return response


def _go_on(request: Request, db: Session, vouched: identities.Vouched, opening: bool, page: str) -> Response:
    identity = identities.find_or_create(db, vouched)
    if person := identities.owner(db, identity, vouched):
        return signed_in(request, db, person, page, "single sign-on")
    me: Person | None = request.state.person
    form = Entry(email=me.email if me else vouched.email, name=vouched.name, next=page)
    form.ticket = identities.issue_ticket(identity)
    if opening:
        return render(request, "accounts/welcome.html", form=form, error=None, known_as=vouched.email or vouched.name)
    return sign_in_form(request, form)


@pages.get(RETURN)
@public
def come_back(request: Request, db: WritingDb, state: str = "", code: str = "", error: str = "") -> Response:
    _require_provider()
    from mitostudy.accounts import provider

    cookie = request.cookies.get(COOKIE, "")
    if not (parts := _PARTS.fullmatch(cookie)) or not hmac.compare_digest(state.encode(), _state(cookie).encode()):
        raise Conflict("This sign-in took too long, or was begun in another browser or tab. Start again.")
    if error or not code:
        log.warning("The single sign-on provider refused a sign-in: %.100r", error)
        raise Forbidden(f"You were not signed in: {settings().oidc_name} refused, or you cancelled.")
    # Before the database is touched, so that nothing is locked while the provider answers.
    vouched = provider.vouched_for(settings().link(RETURN), code, cookie)
    response = _go_on(request, db, vouched, parts["opening"] == "1", own_page(parts["page"].replace("~", "/")))
    response.delete_cookie(COOKIE, RETURN)
    return response
