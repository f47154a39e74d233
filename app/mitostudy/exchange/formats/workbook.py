"""xlsx: the table that CSV has, on one sheet."""

import tempfile
from collections.abc import Iterable, Iterator

from mitostudy.exchange.annotations import Annotations, Points
from mitostudy.exchange.formats.table import Layout, read
from mitostudy.exchange.geometry import Plane
from mitostudy.exchange.tables import Cell, check_xlsx_rows, write_xlsx

__all__ = ["read", "write"]


def write(annotations: Annotations, plane: Plane, batches: Iterable[Points]) -> Iterator[bytes]:
    """A workbook is a zip file, so its first piece comes only when all is written."""
    check_xlsx_rows(len(annotations))
    layout = Layout(annotations, plane)

    def rows() -> Iterator[list[Cell]]:
        for batch in layout.parts(batches):
            if not isinstance(batch, Points):
                yield from batch
                continue
            cells = zip(
                batch.read.tolist(), batch.xy.tolist(), batch.label.tolist(), *layout.of_points(batch), strict=True
            )
            for place, xy, label, *further in cells:
                yield [*layout.before[place], *xy, *layout.labels[label], *further, *layout.after[place]]

    with tempfile.TemporaryFile() as file:
        write_xlsx(file, {"marks": (layout.header, ([None if c == "" else c for c in row] for row in rows()))})
        file.seek(0)
        while piece := file.read(2**20):
            yield piece
