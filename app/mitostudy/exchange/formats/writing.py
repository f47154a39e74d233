"""What all writers share. They spell each read and label once, and join the pieces of a whole batch in one call."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import chain, repeat
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from mitostudy.exchange.annotations import Annotations, Label
from mitostudy.exchange.geometry import Plane

VERSION = 1
_COLOURS = ((0, 200, 0), (0, 190, 255), (255, 220, 0), (0, 70, 255), (255, 130, 0), (0, 255, 190))
_GREY = (90, 90, 90)


def dumps(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def members(**values: Any) -> bytes:
    """The inside of a JSON object."""
    return dumps(values)[1:-1]


def numbers(values: NDArray[Any]) -> list[bytes]:
    """Each in the fewest digits that give it back exactly. NaN is `null`."""
    return dumps(np.ascontiguousarray(values))[1:-1].split(b",")


def picked(pieces: Sequence[bytes], index: NDArray[np.intp]) -> Iterable[bytes]:
    return map(pieces.__getitem__, index.tolist())


def joined(*columns: bytes | Iterable[bytes]) -> bytes:
    """Row after row. A column that is one piece stands in every row."""
    rows = zip(*(repeat(column) if isinstance(column, bytes) else column for column in columns), strict=False)
    return b"".join(chain.from_iterable(rows))


def json_items(batches: Iterable[bytes]) -> Iterator[bytes]:
    """The inside of a JSON array, from batches whose items each start with a comma."""
    for number, batch in enumerate(batches):
        yield batch if number else batch[1:]


def colours(labels: Sequence[Label]) -> list[tuple[int, int, int]]:
    """Ones that stand out on pink, purple and brown; grey for what does not count."""
    return [_COLOURS[place % len(_COLOURS)] if label.is_counted else _GREY for place, label in enumerate(labels)]


def header(annotations: Annotations, plane: Plane, format: str) -> dict[str, Any]:
    """All of a table but its points. `header.parse_header` reads it."""
    images = annotations.images
    return {
        "version": VERSION,
        "format": format,
        "plane": plane.value,
        "plane_meaning": plane.meaning,
        "plane_is_stated": annotations.plane_is_stated,
        "shared_positions": annotations.shared_positions,
        "images": [
            {
                "name": image.name,
                "file_name": image.file_name,
                "geometry": {field: value for field, value in asdict(image.geometry).items() if value},
                "area_mm2": image.area_mm2,
                "columns": dict(image.columns),
            }
            for image in images
        ],
        "reads": [
            {
                "phase": read.phase,
                "rater": read.rater,
                "case": images[read.image].name,
                "finished": read.finished,
                "columns": dict(read.columns),
            }
            for read in annotations.reads
        ],
        "labels": [asdict(label) for label in annotations.labels],
    }
