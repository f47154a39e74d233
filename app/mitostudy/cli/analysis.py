"""Commands on tables of marks."""

import typer

commands = typer.Typer()
