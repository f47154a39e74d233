"""A clock that tests move, shared with the processes that they start."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

VARIABLE = "TEST_CLOCK_FILE"


class MovedClock:
    """The machine's time plus an offset that lies in a file."""

    def __init__(self, path):
        self.path = Path(path)

    def offset(self):
        return timedelta(seconds=float(self.path.read_text()) if self.path.exists() else 0)

    def now(self):
        return datetime.now(UTC) + self.offset()

    def advance(self, **span):
        scratch = self.path.with_suffix(".new")
        scratch.write_text(str((self.offset() + timedelta(**span)).total_seconds()))
        scratch.replace(self.path)
