"""The ways in which a request is refused, beyond bad input."""

from mitostudy.errors import InputError


class Refusal(InputError):
    status = 422
    code = "invalid"

    def __init__(self, message: str, field: str | None = None, *, code: str | None = None) -> None:
        super().__init__(message, field)
        self.code = code or self.code


class SignedOut(Refusal):
    status = 401
    code = "signed_out"


class Forbidden(Refusal):
    status = 403
    code = "forbidden"


class NotFound(Refusal):
    """Also what is hidden from this person, so that nobody can tell the two apart."""

    status = 404
    code = "not_found"


class Conflict(Refusal):
    """The request is well formed, but not possible as things stand."""

    status = 409
    code = "conflict"


def missing(what: str) -> NotFound:
    return NotFound(f"There is no such {what}, or it is not yours to see.")


def found[T](value: T | None, what: str) -> T:
    if value is None:
        raise missing(what)
    return value
