"""The operator's commands on accounts."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mitostudy.cli.serving import Data, open_data
from mitostudy.errors import InputError

if TYPE_CHECKING:
    from sqlalchemy.orm import Session

    from mitostudy.accounts.tables import Person

commands = typer.Typer()


@commands.command()
def invite(
    email: str,
    admin: Annotated[bool, typer.Option("--admin", help="Make them an administrator, who may also organise.")] = False,
    organiser: Annotated[bool, typer.Option("--organiser", help="Let them upload slides and make studies.")] = False,
    data: Data = None,
) -> None:
    """Print a one-time link with which a person chooses a password and signs in."""
    from mitostudy.accounts import people
    from mitostudy.core.database import transaction

    open_data(data)
    with transaction() as db:
        person = people.find_or_create(db, email)
        if admin or organiser:
            people.allow(db, None, person, is_admin=admin or person.is_admin, can_organise=True)
        link = people.password_link(db, None, person)
    print(link)


@contextmanager
def _account(email: str, data: Path | None) -> Iterator[tuple[Session, Person]]:
    from mitostudy.accounts import people
    from mitostudy.core.database import transaction
    from mitostudy.core.settings import settings

    open_data(data)
    with transaction() as db:
        person = people.by_email(db, email)
        if person is None:
            raise InputError(f"There is no account for {email} in {settings().data}. Check --data, or invite them.")
        yield db, person


@commands.command()
def token(
    email: str,
    days: Annotated[int | None, typer.Option(help="How long it lasts: 90 days unless given, 365 at most.")] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="It can read and export, but change nothing.")] = False,
    name: Annotated[str, typer.Option(help="What it is for, as the account page lists it.")] = "From the operator",
    data: Data = None,
) -> None:
    """Print a new API token for a person."""
    from mitostudy.accounts import tokens

    with _account(email, data) as (db, person):
        secret = tokens.make(db, None, person, name, tokens.USUAL_DAYS if days is None else days, read_only=read_only)
    print(secret)


@commands.command()
def disable(email: str, data: Data = None) -> None:
    """Shut a person out: end their sign-ins, tokens and links, and let them in no more."""
    from mitostudy.accounts import people

    with _account(email, data) as (db, person):
        people.disable(db, None, person)
    print(f"{person.email} is disabled.")


@commands.command()
def enable(email: str, data: Data = None) -> None:
    """Let a person who was disabled sign in again."""
    from mitostudy.accounts import people

    with _account(email, data) as (db, person):
        people.enable(db, None, person)
    print(f"{person.email} can sign in again.")
