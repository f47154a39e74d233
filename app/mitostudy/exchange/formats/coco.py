"""COCO: `bbox` is x, y, width and height."""

from collections.abc import Iterable, Iterator
from typing import Any

from mitostudy.exchange.annotations import Annotations, Points
from mitostudy.exchange.formats import boxes
from mitostudy.exchange.formats.collecting import Collector
from mitostudy.exchange.geometry import Plane


def read(document: Any, found: Collector) -> Annotations:
    return boxes.read(document, found, lambda box: (box[0] + box[2] / 2, box[1] + box[3] / 2), {})


def write(annotations: Annotations, plane: Plane, batches: Iterable[Points]) -> Iterator[bytes]:
    names = [label.name or boxes.NO_LABEL for label in annotations.labels]
    ids = {name: place for place, name in enumerate(dict.fromkeys(names), 1)}
    return boxes.write(annotations, plane, batches, "coco", list(ids), [ids[name] for name in names])
