"""What a load balancer asks: whether this process lives, and whether it can do its work."""

import logging
import tempfile
from functools import cache

from alembic.script import ScriptDirectory
from fastapi import APIRouter, Response
from sqlalchemy.exc import SQLAlchemyError

from mitostudy.core.assets import MIGRATIONS
from mitostudy.core.database import transaction
from mitostudy.core.migrate import revision_of
from mitostudy.core.settings import settings

# Outside the gate, which asks the database about every cookie.
routes = APIRouter(include_in_schema=False)

log = logging.getLogger(__name__)


@cache
def expected_schema() -> str | None:
    return ScriptDirectory(str(MIGRATIONS)).get_current_head()


def stored_schema() -> str | None:
    with transaction(writes=False) as db:
        return revision_of(db.connection())


def try_data_folder() -> None:
    """Raises OSError if it is not there or cannot be written to."""
    tempfile.TemporaryFile(dir=settings().data).close()


@routes.get("/healthz")
async def alive() -> dict[str, str]:
    return {"status": "ok"}


@routes.get("/readyz")
def ready(response: Response) -> dict[str, str]:
    """Anyone may ask, so the causes go to the log alone."""
    parts = {"database": "ok", "schema": "ok", "data_folder": "ok"}
    try:
        if (stored := stored_schema()) != expected_schema():
            log.warning("The database has the schema %s, and this program needs %s", stored, expected_schema())
            parts["schema"] = "failed"
    except SQLAlchemyError as error:
        log.warning("The database cannot be used: %s", error)
        parts |= {"database": "failed", "schema": "unknown"}
    try:
        try_data_folder()
    except OSError as error:
        log.warning("The data folder cannot be written to: %s", error.strerror)
        parts["data_folder"] = "failed"
    is_ready = "failed" not in parts.values()
    response.status_code = 200 if is_ready else 503
    return {"status": "ok" if is_ready else "failed", **parts}
