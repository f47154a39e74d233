"""The page on which a study is deleted, and the same over REST."""

from fastapi import Request, Response
from pydantic import Field

from mitostudy.accounts.gate import Db, Me, api_router, page_router
from mitostudy.core.errors import Conflict
from mitostudy.core.inputs import Id, Input, Name
from mitostudy.core.pages import render
from mitostudy.operations import deletion
from mitostudy.operations.deletion import Extent
from mitostudy.studies.access import organised_study
from mitostudy.studies.tables import StudyState

pages = page_router()
api = api_router("Studies")


class Confirmation(Input):
    title: Name = Field(description="The study's title, to show that this study is meant.")
    with_cases: bool = Field(False, description="Also delete your cases and slides that nothing else uses.")


@pages.get("/studies/{study_id}/delete")
def deletion_page(request: Request, db: Db, me: Me, study_id: Id) -> Response:
    study = organised_study(db, me, study_id)
    extent, hindrance = deletion.extent(db, me, study), deletion.hindrance(db, study)
    return render(request, "operations/delete_study.html", study=study, extent=extent, hindrance=hindrance)


@api.get("/studies/{study_id}/deletion")
def extent_of_deletion(db: Db, me: Me, study_id: Id) -> Extent:
    """What deleting the study would take. Nothing is changed."""
    return deletion.extent(db, me, organised_study(db, me, study_id))


@api.post("/studies/{study_id}/deletion", status_code=204)
def delete_study(db: Db, me: Me, study_id: Id, body: Confirmation) -> None:
    """Deletes a draft or a closed study for good, with its marks and analyses."""
    deletion.delete_study(db, me, organised_study(db, me, study_id), body.title, with_cases=body.with_cases)


@api.delete("/studies/{study_id}", status_code=204)
def delete_draft(db: Db, me: Me, study_id: Id) -> None:
    """A draft holds no rater's work, so this needs no confirmation. Its cases stay."""
    study = organised_study(db, me, study_id)
    if study.state is not StudyState.DRAFT:
        raise Conflict(f"A launched study holds raters' work. Close it, and delete it at /studies/{study.id}/delete.")
    deletion.delete_study(db, me, study, study.title, with_cases=False)
