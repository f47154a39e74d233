"""Mitostudy's own JSON: the header, and a list of marks with the columns of the CSV."""

from collections.abc import Iterable, Iterator
from typing import Any

from mitostudy.exchange.annotations import Annotations, Points
from mitostudy.exchange.formats.collecting import Collector, cell, text
from mitostudy.exchange.formats.writing import dumps, header, joined, json_items, members, numbers, picked
from mitostudy.exchange.geometry import Plane

_KEYS = frozenset({"phase", "rater", "case", "x", "y", "label", "counts", "score"})


def read(document: Any, found: Collector) -> Annotations:
    for mark in found.each("mark", document["marks"]):
        read = found.read(mark["case"], mark.get("rater", ""), mark.get("phase", ""))
        label = found.label(mark.get("label", ""), mark.get("counts"))
        further = {text(key): cell(mark[key]) for key in mark if key not in _KEYS} if mark.keys() - _KEYS else None
        found.add(read, label, mark["x"], mark["y"], mark.get("score"), further)
    return found.annotations()


def write(annotations: Annotations, plane: Plane, batches: Iterable[Points]) -> Iterator[bytes]:
    reads = [
        b',\n{%b,"x":' % members(phase=read.phase, rater=read.rater, case=annotations.images[read.image].name)
        for read in annotations.reads
    ]
    labels = [b"," + members(label=label.name, counts=label.counts) for label in annotations.labels]

    def marks(batch: Points) -> bytes:
        further: list[bytes | Iterable[bytes]] = [] if batch.score is None else [b',"score":', numbers(batch.score)]
        for name, cells in batch.columns.items():
            further += b",%b:" % dumps(f"{name} of mark" if name in _KEYS else name), map(dumps, cells)
        x, y = map(numbers, batch.xy.T)
        return joined(picked(reads, batch.read), x, b',"y":', y, picked(labels, batch.label), *further, b"}")

    yield b'{"mitostudy":%b,\n"marks":[' % dumps(header(annotations, plane, "json"))
    yield from json_items(map(marks, batches))
    yield b"\n]}\n"
