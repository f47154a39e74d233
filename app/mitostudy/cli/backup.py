"""Backup and restore."""

import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mitostudy.cli.serving import Data, use_data

if TYPE_CHECKING:
    from mitostudy.operations.archive import Manifest

commands = typer.Typer()


def _begin(data: Path | None) -> None:
    use_data(data)
    # As Ctrl-C does, so that what is half written goes again.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def _summary(manifest: Manifest) -> str:
    rows = sum(table.rows for table in manifest.tables.values())
    megabytes = sum(member.size for member in manifest.files.values()) / 1e6
    return (
        f"{rows:,} rows and {len(manifest.files):,} files ({megabytes:,.1f} MB), "
        f"as they were at {manifest.taken_at:%Y-%m-%d %H:%M:%S} UTC"
    )


@commands.command()
def backup(
    file: Annotated[Path, typer.Argument(help="A new file outside the data folder, such as study.zip.")],
    data: Data = None,
    skip_import_folder: Annotated[
        bool, typer.Option("--skip-import-folder", help="Leave out the slides that lie in the import folder.")
    ] = False,
) -> None:
    """Write the database, the images and the models to one file. The server may be running."""
    from mitostudy.operations.backup import take

    _begin(data)
    taken = take(file, with_import_folder=not skip_import_folder)
    for warning in taken.warnings:
        print(warning, file=sys.stderr)
    print(f"{file} holds {_summary(taken.manifest)}.")


@commands.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A file from `mitostudy backup`.")],
    data: Data = None,
    check: Annotated[bool, typer.Option("--check", help="Only verify the file's checksums.")] = False,
) -> None:
    """Fill an empty data folder and an empty database, SQLite or PostgreSQL, from a backup."""
    from mitostudy.operations import restore

    _begin(data)
    if check:
        print(f"{file} is whole. It holds {_summary(restore.check(file))}.")
    else:
        print(f"Restored {_summary(restore.restore(file))}.")
