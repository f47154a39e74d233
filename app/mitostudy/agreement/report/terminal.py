"""The report's main tables for a terminal."""

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from mitostudy.agreement.report import tables
from mitostudy.agreement.report.blocks import Table
from mitostudy.agreement.results import Analysis


def print_summary(analysis: Analysis) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    shown = [tables.summary(analysis), tables.change(analysis), tables.grading(analysis)]
    if any(own.kind == "label set" for phase in analysis.phases.values() for own in phase.references):
        shown.append(tables.references(analysis))
    for table in shown:
        if table.rows:
            console.print(table.caption, style="bold")
            console.print(_grid(table, console.width))
            console.print("\n".join(table.footnotes()), style="dim", end="\n\n")
    labels = dict.fromkeys(label for phase in analysis.phases.values() for label in phase.marks_by_label)
    if any(labels):
        counted = [label for label in labels if label not in analysis.labels_not_counted]
        for what, names in (("counted", counted), ("not counted", analysis.labels_not_counted)):
            console.print(f"Labels {what}: {', '.join(map(tables.label_name, names)) or 'none'}.")
    used = sorted({case.k for phase in analysis.phases.values() for case in phase.cases.values()})
    thresholds = ", ".join(map(str, used))
    console.print(f"Radius {analysis.settings.radius_um:g} µm, k = {thresholds}. Input {analysis.input_digest[:12]}.")


def _grid(table: Table, width: int) -> RichTable:
    """Turned on its side where it would not fit, so that no number is cut."""
    rows = [list(table.header), *(["\n".join(filter(None, cell)) for cell in row] for row in table.shown())]
    needed = sum(
        max(len(line) for cell in column for line in cell.split("\n")) + 3 for column in zip(*rows, strict=True)
    )
    is_text = table.is_text
    if needed > width and len(rows) < len(table.header):
        rows = [list(column) for column in zip(*rows, strict=True)]
        is_text = [True] + [False] * (len(rows[0]) - 1)
    grid = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for heading, text in zip(rows[0], is_text, strict=True):
        grid.add_column(Text(heading), justify="left" if text else "right", overflow="fold")
    for row in rows[1:]:
        grid.add_row(*map(Text, row))
    return grid
