"""Points this process, and those that it starts, at a data folder and a database."""

import os
from contextlib import contextmanager

import pytest

from mitostudy.core import database, settings


@contextmanager
def configured(data, database_url, **variables):
    """An empty URL means SQLite."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("MITOSTUDY_")]:
            patch.delenv(name)
        for name, value in ({"MITOSTUDY_DATA": data, "MITOSTUDY_DATABASE_URL": database_url} | variables).items():
            patch.setenv(name, str(value))
        settings.settings.cache_clear()
        try:
            yield
        finally:
            database.engine().dispose()
            settings.settings.cache_clear()
