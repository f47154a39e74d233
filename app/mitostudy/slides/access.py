"""Who may see a slide or a case: its owner alone."""

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from mitostudy.accounts.tables import Person
from mitostudy.core.errors import found
from mitostudy.slides.tables import Case, Slide


def readable_slides(person: Person) -> Select[Slide]:
    return select(Slide).where(Slide.owner_id == person.id)


def readable_cases(person: Person) -> Select[Case]:
    return select(Case).where(Case.owner_id == person.id)


def get_slide(db: Session, person: Person, slide_id: int) -> Slide:
    return found(db.scalar(readable_slides(person).where(Slide.id == slide_id)), "slide")


def get_case(db: Session, person: Person, case_id: int) -> Case:
    return found(db.scalar(readable_cases(person).where(Case.id == case_id)), "case")
