"""Commands on image files."""

import typer

commands = typer.Typer()
