"""The log: one line an event on standard error, as text or JSON, with the secrets taken out."""

import json
import logging
import re
import traceback
from collections.abc import Iterator
from datetime import UTC, datetime
from urllib.parse import unquote

from pydantic import AnyUrl, SecretStr
from sqlalchemy import make_url

from mitostudy.core.settings import settings

HIDDEN = "[hidden]"

# What follows the first group is a secret, or somebody's data.
_PATTERNS = re.compile(
    "|".join(
        (
            r"(://[^\s/:@]*:)[^\s/]+(?=@)",
            r"(/(?:enter|join|read)/)[\w-]{16,}",
            r"(\?)[\w.%-]+=[^\s'\"]*",
            r"((?i:bearer) )[\w.~+/=-]{16,}",
            r"(\[parameters: ).*",
            r"(DETAIL: )(?s:.*?(?=\n\[SQL|\Z))",
            r"(input_value=).*",
        )
    )
)
# Hiding a shorter word wherever it stands would garble the log, and give the word away.
_SHORTEST_SECRET = 6


def _secrets_in_settings() -> Iterator[str | None]:
    yield make_url(settings().database).password
    for _, value in settings():
        if isinstance(value, SecretStr):
            yield value.get_secret_value()
        elif isinstance(value, AnyUrl) and value.password:
            yield from (value.password, unquote(value.password))


def redacted(text: str) -> str:
    for secret in _secrets_in_settings():
        if secret and len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, HIDDEN)
    return _PATTERNS.sub(lambda match: match[match.lastindex or 0] + HIDDEN, text)


def _traceback(error: BaseException) -> str:
    """Piece by piece, so that what is hidden in one exception's message ends with that message."""
    return "\n".join(redacted(piece.rstrip("\n")) for piece in traceback.format_exception(error))


class Formatter(logging.Formatter):
    """A record's `fields`, given as `extra={"fields": {...}}`, are written beside its message."""

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        message, fields = redacted(record.getMessage().strip()), getattr(record, "fields", {})
        error = _traceback(record.exc_info[1]) if record.exc_info and record.exc_info[1] else None
        if settings().log_format == "json":
            event = {"time": time, "level": record.levelname.lower(), "logger": record.name, "message": message}
            return json.dumps(event | fields | ({"traceback": error} if error else {}))
        words = [time, record.levelname, f"{record.name}:", message, *(f"{k}={v}" for k, v in fields.items())]
        # Indented, so that no text from outside can pass for an event of its own.
        return "\n    ".join("\n".join(filter(None, (" ".join(words), error))).splitlines())


def configure() -> None:
    """For each process that serves or works. A person at a terminal is told only of what went wrong."""
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("mitostudy").setLevel(logging.INFO if settings().log_format == "json" else logging.WARNING)
    # DBOS adds a handler of its own unless it finds one.
    logging.getLogger("dbos").addHandler(logging.NullHandler())


def announce(text: str) -> None:
    """What the operator must read at the start, as it is: the first administrator's link is among it."""
    if settings().log_format == "json":
        time = datetime.now(UTC).isoformat(timespec="milliseconds")
        text = json.dumps({"time": time, "level": "info", "logger": "mitostudy", "message": " ".join(text.split())})
    print(text, flush=True)
