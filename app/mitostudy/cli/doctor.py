"""A check of the installation."""

import typer

commands = typer.Typer()
