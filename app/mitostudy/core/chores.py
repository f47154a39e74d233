"""Small tasks that a process repeats for as long as it runs."""

import logging
import threading
from collections.abc import Callable

from sqlalchemy.exc import DBAPIError

log = logging.getLogger(__name__)


def repeat(seconds: float, chore: Callable[[], None], stopping: threading.Event) -> None:
    while not stopping.wait(seconds):
        try:
            chore()
        except DBAPIError as error:
            log.warning("%s could not use the database, and will try again: %s", chore.__name__, error.orig)
        except Exception:
            log.exception("%s failed, and will try again", chore.__name__)


def repeat_in_background(seconds: float, chore: Callable[[], None], stopping: threading.Event) -> None:
    threading.Thread(target=repeat, args=(seconds, chore, stopping), daemon=True).start()
