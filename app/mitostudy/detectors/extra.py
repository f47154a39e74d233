"""Which queues a worker can serve. Asking imports nothing."""

from collections.abc import Sequence

from mitostudy.core import logs
from mitostudy.core.jobs import QUEUES
from mitostudy.detection.installation import MISSING, is_installed
from mitostudy.errors import InputError

QUEUE = "gpu"


def queues_to_serve(asked: Sequence[str] = ()) -> Sequence[str]:
    """By default, all that this installation can do the work of."""
    if is_installed():
        return asked or QUEUES
    if QUEUE in asked:
        raise InputError(f"This worker cannot take the {QUEUE} queue. {MISSING}")
    if not asked:
        logs.announce(f"This worker leaves the {QUEUE} queue to others. {MISSING}")
    return asked or [queue for queue in QUEUES if queue != QUEUE]
