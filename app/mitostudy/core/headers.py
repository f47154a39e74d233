"""The security headers on every response."""

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mitostudy.core.csp import POLICY

_ALWAYS = {
    b"content-security-policy": POLICY.encode(),
    b"x-content-type-options": b"nosniff",
    b"referrer-policy": b"no-referrer",
    b"cross-origin-resource-policy": b"same-origin",
}
_FOR_PAGES = _ALWAYS | {b"cache-control": b"no-store"}
_FOR_ASSETS = _ALWAYS | {b"cache-control": b"no-cache"}


class SecurityHeaders:
    """Adds each header that the response has not set itself."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        defaults = _FOR_ASSETS if scope.get("path", "").startswith("/static/") else _FOR_PAGES

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                present = {name for name, _ in message["headers"]}
                message["headers"] = [*message["headers"], *(h for h in defaults.items() if h[0] not in present)]
            await send(message)

        await self.app(scope, receive, send_with_headers)
