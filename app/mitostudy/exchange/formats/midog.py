"""MIDOG and MIDOG++ JSON: `bbox` is two corners, which may lie outside the image, and there are two categories."""

from collections.abc import Iterable, Iterator
from typing import Any

from mitostudy.exchange.annotations import Annotations, Points
from mitostudy.exchange.formats import boxes
from mitostudy.exchange.formats.collecting import Collector
from mitostudy.exchange.geometry import Plane

_COUNTS = {"mitotic figure": True, "not mitotic figure": False}


def read(document: Any, found: Collector) -> Annotations:
    by_id = {"1": True, "2": False}  # a file without a list of categories has their ids as names
    return boxes.read(document, found, lambda box: ((box[0] + box[2]) / 2, (box[1] + box[3]) / 2), _COUNTS | by_id)


def write(annotations: Annotations, plane: Plane, batches: Iterable[Points]) -> Iterator[bytes]:
    categories = [1 if label.is_counted else 2 for label in annotations.labels]
    return boxes.write(annotations, plane, batches, "midog", list(_COUNTS), categories)
