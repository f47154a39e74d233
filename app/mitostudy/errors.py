"""The error that people are meant to read. Libraries and features raise it; the web and the CLI show it."""


class InputError(Exception):
    """What was given cannot be used. The message names the cause and, where it can, how to mend it."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.field = field
