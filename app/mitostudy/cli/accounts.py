"""The operator's commands on accounts."""

from typing import Annotated

import typer

from mitostudy.cli.serving import Data, open_data
from mitostudy.errors import InputError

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


@commands.command()
def token(email: str, data: Data = None) -> None:
    """Print a new API token for a person."""
    from mitostudy.accounts import people
    from mitostudy.core.database import transaction
    from mitostudy.core.settings import settings

    open_data(data)
    with transaction() as db:
        person = people.by_email(db, email)
        if person is None:
            raise InputError(f"There is no account for {email} in {settings().data}. Check --data, or invite them.")
        secret = people.api_token(db, None, person)
    print(secret)
