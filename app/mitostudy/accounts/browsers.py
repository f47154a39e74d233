"""Where a request comes from, in words that let a person recognise their own sign-ins."""

from fastapi import Request

# The first that a User-Agent names counts: most also name those that follow.
_BROWSERS = {"Edg": "Edge", "OPR/": "Opera", "Firefox/": "Firefox", "Chrome/": "Chrome", "Safari/": "Safari"}
_SYSTEMS = {
    "iPad": "iPad",
    "iPhone": "iPhone",
    "Android": "Android",
    "Windows": "Windows",
    "Mac": "Mac",
    "X11": "Linux",
}


def client_address(request: Request) -> str:
    """Behind a proxy that uvicorn trusts (FORWARDED_ALLOW_IPS), this is the address that the proxy reports."""
    return request.client.host[:64] if request.client else "unknown"


def described(request: Request) -> str:
    agent = request.headers.get("user-agent", "")
    browser = next((name for sign, name in _BROWSERS.items() if sign in agent), "A browser")
    system = next((f" on {name}" for sign, name in _SYSTEMS.items() if sign in agent), "")
    return f"{browser}{system}, from {client_address(request)}"
