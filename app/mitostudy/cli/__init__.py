"""The `mitostudy` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import sys

import typer

from mitostudy.cli import accounts, analysis, backup, conversion, detectors, doctor, images, serving
from mitostudy.errors import InputError

app = typer.Typer(
    help="Blinded multi-rater annotation studies of mitotic figures.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in (serving, accounts, backup, doctor, analysis, conversion, images, detectors):
    app.add_typer(group.commands)


def main() -> None:
    try:
        app()
    except InputError as error:
        sys.exit(error.message)
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except Exception as error:
        from sqlalchemy.exc import OperationalError

        from mitostudy.core.outages import for_operator

        if not isinstance(error, OperationalError):
            raise
        sys.exit(for_operator(error))
