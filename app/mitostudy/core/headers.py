"""What every response gets on its way out: the security headers, and our own links and wording."""

from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mitostudy.core.csp import POLICY
from mitostudy.core.error_responses import Error, ErrorBody
from mitostudy.core.settings import LOOPBACK, settings

_ALWAYS = {
    b"content-security-policy": POLICY.encode(),
    b"x-content-type-options": b"nosniff",
    b"referrer-policy": b"no-referrer",
    b"cross-origin-resource-policy": b"same-origin",
    b"permissions-policy": b"camera=(), microphone=(), geolocation=()",
}
_FOR_PAGES = _ALWAYS | {b"cache-control": b"no-store"}
_FOR_ASSETS = _ALWAYS | {b"cache-control": b"no-cache"}
_TOO_LARGE = ErrorBody(error=Error(code="too_large", message="This is more than the server takes at this address."))


def _is_bare_413(message: Message) -> bool:
    """Starlette's body limit answers in plain text, past the application's error handlers."""
    return message.get("status") == 413 and "text/plain" in MutableHeaders(scope=message).get("content-type", "")


def _for_https(status: int, headers: MutableHeaders) -> None:
    url = settings().public_url
    # A browser would hold every port of this machine to HTTPS for a year.
    if url and url.host not in LOOPBACK:
        headers.setdefault("strict-transport-security", "max-age=31536000")
    headers.setdefault("cross-origin-opener-policy", "same-origin")
    # Libraries build these from the request as the proxy passed it on: a new upload's address, and a slash too many.
    if status in (201, 307) and (place := urlsplit(headers.get("location", ""))).netloc:
        headers["location"] = settings().link(place._replace(scheme="", netloc="").geturl())


class SecurityHeaders:
    """Adds each header that the response has not set itself."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        defaults = _FOR_ASSETS if scope.get("path", "").startswith("/static/") else _FOR_PAGES

        reworded: Response | None = None

        async def send_with_headers(message: Message) -> None:
            nonlocal reworded
            if reworded:
                message["body"] = reworded.body
            elif _is_bare_413(message):
                reworded = JSONResponse(_TOO_LARGE.model_dump())
                message["headers"] = reworded.raw_headers
            if message["type"] == "http.response.start":
                present = {name for name, _ in message["headers"]}
                message["headers"] = [*message["headers"], *(h for h in defaults.items() if h[0] not in present)]
                if settings().is_https:
                    _for_https(message["status"], MutableHeaders(scope=message))
            await send(message)

        await self.app(scope, receive, send_with_headers)
