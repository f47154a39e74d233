"""The OpenID Connect provider, through Authlib. Imported at the first use, as it would swell every web process."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import BaseApp, FrameworkIntegration, OAuth2Mixin, OpenIDMixin
from authlib.integrations.httpx_client import OAuth2Client

from mitostudy.accounts.credentials import hashed
from mitostudy.accounts.identities import Vouched
from mitostudy.core.errors import Refusal
from mitostudy.core.inputs import email_address
from mitostudy.core.settings import Settings, settings
from mitostudy.errors import InputError

# Authlib raises the last two for an answer that is no JSON, or lacks a part.
_FAILURES = (httpx2.HTTPError, AuthlibBaseError, ValueError, RuntimeError)

log = logging.getLogger(__name__)


class ProviderFailed(Refusal):
    status = 502
    code = "provider_failed"


class _Client(OAuth2Mixin[httpx2.Response], OpenIDMixin, BaseApp[httpx2.Response]):
    client_cls = OAuth2Client


@lru_cache(maxsize=1)
def _discovered(own: Settings, hour: int) -> _Client:
    """Anew each hour, so that a key which the provider has withdrawn stops counting."""
    assert own.oidc_issuer
    client = _Client(
        FrameworkIntegration("provider"),
        client_id=own.oidc_client_id,
        client_secret=own.oidc_client_secret and own.oidc_client_secret.get_secret_value(),
        issuer=own.oidc_issuer,
        server_metadata_url=own.oidc_issuer.rstrip("/") + "/.well-known/openid-configuration",
        client_kwargs={"scope": "openid email profile", "code_challenge_method": "S256", "timeout": 10},
    )
    methods = client.load_server_metadata().get("token_endpoint_auth_methods_supported") or ["client_secret_basic"]
    if own.oidc_client_secret and "client_secret_basic" not in methods:
        client.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"
    return client


def _in_words(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error)[:300]!r}"


def fault() -> str | None:
    """Why the provider's description of itself cannot be had, if so."""
    try:
        _discovered(settings(), 0)
    except _FAILURES as error:
        return _in_words(error)
    return None


@contextmanager
def _provider() -> Iterator[_Client]:
    try:
        yield _discovered(settings(), int(time.time() // 3600))
    except _FAILURES as error:
        log.warning("Single sign-on failed: %s", _in_words(error))
        raise ProviderFailed(
            f"Signing in with {settings().oidc_name} did not work. Try again, or use your password. "
            "The server's log tells its operator why."
        ) from None


def address(return_to: str, state: str, secret: str, *, afresh: bool) -> str:
    """Where to send the browser. The nonce and the PKCE verifier follow from `secret`, which only that browser has."""
    proofs = {"state": state, "nonce": hashed(f"nonce {secret}"), "code_verifier": hashed(f"verifier {secret}")}
    with _provider() as client:
        return str(client.create_authorization_url(return_to, prompt="login" if afresh else None, **proofs)["url"])


def _vouched(claims: Mapping[str, Any]) -> Vouched:
    subject, email = claims["sub"], ""
    if not isinstance(subject, str) or not 0 < len(subject) <= 255 or not subject.isprintable():
        raise ValueError("The ID token has no usable subject")
    with suppress(InputError):
        email = email_address(str(claims.get("email")))
    domains = settings().oidc_trusted_domains.lower().replace(",", " ").split()
    verified = claims.get("email_verified")
    is_trusted = email.rpartition("@")[2] in domains if verified is None else verified is True
    name = " ".join(str(claims.get("name") or "").replace("\0", "").split())[:200]
    return Vouched(subject, name, email, bool(email) and is_trusted)


def vouched_for(return_to: str, code: str, secret: str) -> Vouched:
    """Trades the code for an ID token, whose signature, issuer, audience, expiry and nonce Authlib checks."""
    with _provider() as client:
        token = client.fetch_access_token(return_to, code=code, code_verifier=hashed(f"verifier {secret}"))
        claims = client.parse_id_token(token, hashed(f"nonce {secret}"))
        if claims is None:
            raise ValueError("The provider sent no ID token")
        if "email" not in claims and "userinfo_endpoint" in client.server_metadata:
            claims = client.userinfo(token=token | {"userinfo": claims})
        return _vouched(claims)
