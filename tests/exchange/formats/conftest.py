import json

import pytest

from mitostudy.exchange import formats


@pytest.fixture
def read(tmp_path):
    """Reads bytes, text, or anything else as JSON."""

    def read(content, name="upload", **answers):
        if not isinstance(content, bytes):
            content = (content if isinstance(content, str) else json.dumps(content)).encode()
        (tmp_path / "file").write_bytes(content)
        return formats.read(tmp_path / "file", name, answers)

    return read


@pytest.fixture
def rows():
    """A table's marks as (case, rater, label, x, y)."""

    def rows(table):
        reads = [(table.images[read.image].name, read.rater) for read in table.reads]
        marks = zip(table.points.read, table.points.label, table.points.xy.tolist(), strict=True)
        return [(*reads[read], table.labels[label].name, *xy) for read, label, xy in marks]

    return rows
