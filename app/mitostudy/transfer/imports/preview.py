"""The marks that a draft would put on one case."""

from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from mitostudy.accounts.tables import Person
from mitostudy.core.errors import Conflict, found
from mitostudy.transfer.imports import imports
from mitostudy.transfer.imports.planning import Draft


class MarkOut(BaseModel):
    x: float = Field(description="In case pixels.")
    y: float
    label: str
    score: float | None
    phase: str = Field(description="This and `rater` are empty but in a study.")
    rater: str


class CasePreview(BaseModel):
    case_id: int
    marks: list[MarkOut]


def draft_of(db: Session, owner: Person, import_id: int) -> Draft:
    row = imports.get(db, owner, import_id)
    if not row.contents:
        raise Conflict("Only a draft whose files have been read has a preview.")
    return Draft.of(db, owner, row)


def of_case(draft: Draft, case_id: int) -> CasePreview:
    found(draft.library.cases.get(case_id), "case")
    marks = [
        MarkOut(x=x, y=y, label=label, score=score, phase=key.phase, rater=key.rater)
        for key, own in draft.selection.marks(case_id)
        for x, y, label, score in own
    ]
    return CasePreview(case_id=case_id, marks=marks)
