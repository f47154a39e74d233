"""REST: a study's analyses."""

import asyncio
import time
from datetime import datetime
from pathlib import PurePosixPath
from typing import Annotated, Literal

from fastapi import Path, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydantic import Field

from mitostudy.accounts.gate import Db, Me, api_router
from mitostudy.core.database import transaction
from mitostudy.core.inputs import Id, Output
from mitostudy.core.jobs import JobState
from mitostudy.core.paging import Page, Paging
from mitostudy.results import analyses
from mitostudy.results.freshness import Stamp, changed_since, stamp_of
from mitostudy.results.options import Options
from mitostudy.results.tables import Analysis
from mitostudy.studies.access import organised_study

api = api_router("Results")

_LOOK_EVERY_SECONDS = 0.25
_MEDIA_TYPES = {
    ".csv": "text/csv",
    ".html": "text/html",
    ".json": "application/json",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


class AnalysisOut(Output):
    id: int
    role: Literal["primary", "exploratory"]
    options: Options
    state: JobState = Field(description="Of the last attempt. An earlier result stays until a newer one is done.")
    progress: float
    error: str | None
    computed_at: datetime | None = Field(description="The result is of the study as it stood then.")
    input_digest: str | None
    is_current: bool
    changed: list[str] = Field(description="What has changed since: marks, cases, raters, protocol or deviations.")


class Underway(Output):
    message: str = "The analysis is being computed. Ask again in a moment."


def _shown(analysis: Analysis, stamp: Stamp) -> AnalysisOut:
    assert analysis.job
    return AnalysisOut(
        id=analysis.id,
        role="primary" if analysis.is_primary else "exploratory",
        options=analyses.options_of(analysis),
        state=analysis.job.state,
        progress=1 if analysis.job.state is JobState.DONE else analysis.job.progress,
        error=analysis.error,
        computed_at=analysis.computed_at,
        input_digest=analysis.input_digest,
        is_current=analysis.stamp == stamp,
        changed=changed_since(analysis, stamp),
    )


def ask_again() -> Response:
    return JSONResponse(Underway().model_dump(), 202, {"Retry-After": "2"})


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}


@api.get("/studies/{study_id}/analysis", responses={202: {"model": Underway}})
async def current_analysis(me: Me, study_id: Id, wait: Annotated[float, Query(ge=0, le=120)] = 30) -> Response:
    """The primary analysis of the study as it stands, as `mitostudy analyze --json` gives it. It is never stale.

    Where it has to be computed first, this waits up to `wait` seconds, and then answers 202 with Retry-After.
    """
    awaited, deadline = analyses.Awaited(study_id, me), time.monotonic() + wait

    def result() -> bytes | None:
        with transaction(writes=False) as db:
            organised_study(db, me, study_id)
        if (analysis := awaited.look()) is None:
            return None
        with transaction(writes=False) as db:
            return analyses.file_content(db, analysis, "analysis.json")

    while (content := await run_in_threadpool(result)) is None:
        if time.monotonic() >= deadline:
            return ask_again()
        await asyncio.sleep(_LOOK_EVERY_SECONDS)
    return Response(content, media_type="application/json")


@api.get("/studies/{study_id}/analyses")
def list_analyses(db: Db, me: Me, study_id: Id, paging: Paging) -> Page[AnalysisOut]:
    study = organised_study(db, me, study_id)
    stamp = stamp_of(db, study)
    return paging.page(db, analyses.of_study(study), Analysis.id, lambda analysis: _shown(analysis, stamp))


@api.post("/studies/{study_id}/analyses", status_code=202)
def request_analysis(db: Db, me: Me, study_id: Id, options: Options) -> AnalysisOut:
    """There is one analysis for each choice of options. It is computed unless it is current or under way."""
    study = organised_study(db, me, study_id)
    return _shown(analyses.request(db, study, me, options), stamp_of(db, study))


@api.get("/studies/{study_id}/analyses/{analysis_id}")
def get_analysis(db: Db, me: Me, study_id: Id, analysis_id: Id) -> AnalysisOut:
    study = organised_study(db, me, study_id)
    return _shown(analyses.get(db, study, analysis_id), stamp_of(db, study))


@api.post("/studies/{study_id}/analyses/{analysis_id}/update", status_code=202)
def update_analysis(db: Db, me: Me, study_id: Id, analysis_id: Id) -> AnalysisOut:
    """Compute it again if it is stale, failed or was cancelled."""
    study = organised_study(db, me, study_id)
    analysis = analyses.get(db, study, analysis_id)
    analyses.update(db, study, me, analysis)
    return _shown(analysis, stamp_of(db, study))


@api.post("/studies/{study_id}/analyses/{analysis_id}/cancel", status_code=204)
def cancel_analysis(db: Db, me: Me, study_id: Id, analysis_id: Id) -> None:
    analyses.cancel(db, me, analyses.get(db, organised_study(db, me, study_id), analysis_id))


@api.delete("/studies/{study_id}/analyses/{analysis_id}", status_code=204)
def delete_analysis(db: Db, me: Me, study_id: Id, analysis_id: Id) -> None:
    study = organised_study(db, me, study_id)
    analyses.delete(db, study, me, analyses.get(db, study, analysis_id))


@api.get("/studies/{study_id}/analyses/{analysis_id}/files")
def list_report_files(db: Db, me: Me, study_id: Id, analysis_id: Id) -> Page[str]:
    return Page(items=analyses.file_names(db, analyses.get(db, organised_study(db, me, study_id), analysis_id)))


@api.get("/studies/{study_id}/analyses/{analysis_id}/files/{name:path}")
def get_report_file(
    db: Db, me: Me, study_id: Id, analysis_id: Id, name: Annotated[str, Path(pattern=r"^[a-z0-9_./]{1,100}$")]
) -> Response:
    """Such as `analysis.json`, `report.html`, `tables.xlsx` or `figures/scores.png`, of the last result."""
    analysis = analyses.get(db, organised_study(db, me, study_id), analysis_id)
    content, path = analyses.file_content(db, analysis, name), PurePosixPath(name)
    role = "" if analysis.is_primary else f"exploratory-{analysis.id}-"
    return Response(content, 200, _saved_as(f"study-{study_id}-{role}{path.name}"), _MEDIA_TYPES[path.suffix])
