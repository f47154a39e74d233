"""Annotation files, from one format to another."""

import typer

commands = typer.Typer()
