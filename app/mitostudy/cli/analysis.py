"""Commands on tables of marks."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from mitostudy.errors import InputError

commands = typer.Typer()


@commands.command()
def analyze(
    marks_file: Annotated[Path, typer.Argument(metavar="MARKS", help="CSV or xlsx: phase, rater, case, x, y.")],
    mpp: Annotated[float | None, typer.Option(help="µm per pixel, for cases where the file gives none.")] = None,
    min_raters: Annotated[
        int | None, typer.Option(metavar="K", help="Raters needed for a consensus. Default: half of the others.")
    ] = None,
    radius: Annotated[float, typer.Option(metavar="UM", help="Marks within this many µm are one figure.")] = 7.5,
    label: Annotated[
        list[str] | None, typer.Option(help="A label that counts; repeat it for more. Default: all but PHH3 only.")
    ] = None,
    phase: Annotated[list[str] | None, typer.Option(help="Repeat it to put the phases in order.")] = None,
    icc_rater: Annotated[
        list[str] | None, typer.Option(help="A rater for the ICC; repeat it. Default: who read half of the cases.")
    ] = None,
    cutoff: Annotated[float | None, typer.Option(help="The mitotic count at which the higher grade starts.")] = None,
    reference: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Also score against these points: case, x, y.")
    ] = None,
    title: Annotated[str | None, typer.Option(help="The report's title.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the report, figures and tables here.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every result as one JSON document.")] = False,
) -> None:
    """Measure how well raters agree: precision, recall and F1 against the others' consensus, and the ICC."""
    from mitostudy import agreement
    from mitostudy.agreement.report import write_report
    from mitostudy.agreement.report.terminal import print_summary
    from mitostudy.exchange.marks import read_label_set, read_marks

    settings = agreement.Settings(
        radius, min_raters, tuple(label) if label else None, cutoff, icc_raters=tuple(icc_rater) if icc_rater else None
    )
    marks = read_marks(marks_file, mpp, phase or ())
    spelt = {name.casefold(): name for name in marks.labels}
    label = [spelt.get(name.casefold(), name) for name in label or ()]
    for kind, asked, present in (("label", label, marks.labels), ("rater", icc_rater, marks.raters)):
        for name in asked or ():
            if name not in present:
                known = ", ".join(filter(None, present)) or "none"
                raise InputError(f"{marks_file.name} has no {kind} “{name}”. It has: {known}.")
    study = agreement.StudyContext(title) if title else None
    analysis = agreement.analyze(marks, settings, study, [read_label_set(path) for path in reference or ()])

    report = write_report(analysis, out) if out else None
    if as_json:
        print(json.dumps(analysis.to_json(), indent=2))
    else:
        print_summary(analysis)
    for note in analysis.notes:
        print(note, file=sys.stderr)
    if any(result.missing_reads for result in analysis.phases.values()):
        print("For a read that found nothing, add a row with empty x and y.", file=sys.stderr)
    if report:
        print(f"The report is {report}", file=sys.stderr)
