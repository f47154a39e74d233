"""Which queues a worker can serve. Asking imports nothing."""

from collections.abc import Sequence
from importlib.util import find_spec

from mitostudy.core.jobs import QUEUES
from mitostudy.errors import InputError

QUEUE = "gpu"
_MISSING = "The detectors are not installed. In Mitostudy's folder, run: pip install '.[detector]'"


def queues_to_serve(asked: Sequence[str] = ()) -> Sequence[str]:
    """By default, all that this installation can do the work of."""
    if all(map(find_spec, ("torch", "torchvision", "timm", "safetensors"))):
        return asked or QUEUES
    if QUEUE in asked:
        raise InputError(f"This worker cannot take the {QUEUE} queue. {_MISSING}")
    if not asked:
        print(f"This worker leaves the {QUEUE} queue to others. {_MISSING}", flush=True)
    return asked or [queue for queue in QUEUES if queue != QUEUE]
