"""An experiment's results as CSV files."""

from collections.abc import Iterable
from dataclasses import astuple, fields

from mitostudy.detection.experiment import Cell, RunResult
from mitostudy.exchange.tables import csv_chunks


def cells_csv(cells: Iterable[Cell]) -> bytes:
    return b"".join(csv_chunks([field.name for field in fields(Cell)], map(astuple, cells)))


def runs_csv(results: Iterable[RunResult]) -> bytes:
    header = ("architecture", "trained_on", "split", "scored_on", "of_study", "min_raters", "ap", "seen")
    rows = (
        (one.run.architecture, one.run.label_set, one.run.split + 1, s.labels, s.of_study, s.min_raters, s.ap, s.seen)
        for one in results
        for s in one.scores
    )
    return b"".join(csv_chunks(header, rows))
