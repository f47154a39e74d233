"""The demo's accounts. The web process needs these, and nothing that seeds the study."""

from sqlalchemy import select

from mitostudy.accounts import credentials, people
from mitostudy.accounts.tables import CredentialKind, Person
from mitostudy.core.database import transaction
from mitostudy.core.settings import settings
from mitostudy.errors import InputError
from mitostudy.studies.access import organised_by

ORGANISER = "organiser@demo.example"
FINISHED_RATERS = 13
NEWCOMER, AFTER_WASHOUT = FINISHED_RATERS + 1, FINISHED_RATERS + 2


def address(number: int) -> str:
    return f"rater{number:02}@demo.example"


def is_seeded() -> bool:
    """Refuses a database that is in real use, since the demo's links need no password."""
    with transaction(writes=False) as db:
        organiser = people.by_email(db, ORGANISER)
        if organiser is None and db.scalar(select(Person.id).limit(1)):
            raise InputError(f"{settings().data} is in real use. Give the demo a folder of its own with --data.")
        return organiser is not None and db.scalar(organised_by(organiser).limit(1)) is not None


def sign_in_links() -> dict[str, str]:
    """By whom they sign in."""
    visitors = {
        "Organiser": ORGANISER,
        "Rater at the start of phase 1": address(NEWCOMER),
        "Rater whose washout is over": address(AFTER_WASHOUT),
    }
    with transaction() as db:
        return {
            f"{part} ({email})": credentials.issue_link(db, people.find_or_create(db, email), CredentialKind.DEMO_LINK)
            for part, email in visitors.items()
        }
