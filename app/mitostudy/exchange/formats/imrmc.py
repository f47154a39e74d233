"""Counts for iMRMC, the FDA's R package for reader studies: one row a finished read."""

from collections.abc import Iterable, Iterator

import numpy as np

from mitostudy.exchange.annotations import Annotations, Points
from mitostudy.exchange.geometry import Plane
from mitostudy.exchange.tables import csv_chunks


def write(annotations: Annotations, plane: Plane, batches: Iterable[Points]) -> Iterator[bytes]:
    """The modality is the phase, and the score the number of marks whose label counts."""
    is_counted = np.array([label.is_counted for label in annotations.labels], bool)
    counts = np.zeros(len(annotations.reads), np.int64)
    for batch in batches:
        counts += np.bincount(batch.read[is_counted[batch.label]], minlength=len(counts))
    rows = (
        (read.rater or "1", annotations.images[read.image].name or "1", read.phase or "1", count)
        for read, count in zip(annotations.reads, counts.tolist(), strict=True)
        if read.finished
    )
    yield from csv_chunks(("readerID", "caseID", "modalityID", "score"), rows)
