"""A check of the installation."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from mitostudy.cli.serving import Data, use_data

commands = typer.Typer()


@commands.command()
def doctor(
    data: Data = None, as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False
) -> None:
    """Check the settings, the database, the data folder, the workers and mail. Exits with 1 if a check fails."""
    from mitostudy.operations.doctor import examine

    use_data(data)
    findings = list(examine())
    is_well = all(finding.verdict != "failed" for finding in findings)
    if as_json:
        print(json.dumps({"ok": is_well, "checks": [asdict(finding) for finding in findings]}, indent=2))
    else:
        for finding in findings:
            print(f"{finding.verdict:8}{finding.check.capitalize()}: {finding.message}")
    raise typer.Exit(0 if is_well else 1)
