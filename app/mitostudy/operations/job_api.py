"""The jobs page, and the same over REST."""

from datetime import datetime
from typing import Literal

from fastapi import Request, Response
from pydantic import BaseModel
from sqlalchemy import func
from sqlalchemy.orm import Session

from mitostudy.accounts.gate import Db, Me, api_router, page_router
from mitostudy.accounts.tables import Person
from mitostudy.core.inputs import Id
from mitostudy.core.job_runner import living_workers
from mitostudy.core.jobs import UNFINISHED, Job, JobState
from mitostudy.core.pages import render
from mitostudy.core.paging import Page, Paging
from mitostudy.operations import job_list
from mitostudy.operations.job_list import IS_LATEST, JobOut

PAGE_SIZE = 50
_TABS = {"all": tuple(JobState), "unfinished": UNFINISHED, "failed": (JobState.FAILED,)}

pages = page_router()
api = api_router("Jobs")


class WorkerOut(BaseModel):
    name: str
    # For administrators.
    host: str | None
    version: str
    queues: list[str]
    heard_at: datetime


def _workers(db: Session, me: Person) -> list[WorkerOut]:
    return [
        WorkerOut(
            name=one.worker,
            host=one.host if me.is_admin else None,
            version=one.version,
            queues=one.queues.split(),
            heard_at=one.at,
        )
        for one in living_workers(db)
    ]


@pages.get("/jobs")
def jobs_page(
    request: Request, db: Db, me: Me, show: Literal["all", "unfinished", "failed"] = "all", skip: Id | None = None
) -> Response:
    current = job_list.readable_jobs(me).where(IS_LATEST)
    counts = db.execute(current.with_only_columns(Job.state, Job.queue, func.count()).group_by(Job.state, Job.queue))
    tally = counts.all()
    order = ((Job.state != JobState.RUNNING), (Job.state != JobState.QUEUED), Job.id.desc())
    listed = db.scalars(current.where(Job.state.in_(_TABS[show])).order_by(*order).offset(skip).limit(PAGE_SIZE)).all()
    totals = {tab: sum(number for state, _, number in tally if state in states) for tab, states in _TABS.items()}
    workers, following = _workers(db, me), (skip or 0) + PAGE_SIZE
    waited_for = {queue for state, queue, _ in tally if state in UNFINISHED}
    return render(
        request,
        "operations/jobs.html",
        jobs=job_list.shown(db, me, listed),
        show=show,
        totals=totals,
        following=following if following < totals[show] else None,
        workers=workers,
        unserved=sorted(waited_for.difference(*(worker.queues for worker in workers))),
    )


@api.get("/jobs")
def list_jobs(db: Db, me: Me, paging: Paging, state: JobState | None = None) -> Page[JobOut]:
    """Your jobs, or everyone's for an administrator. A job that a newer one has replaced is left out."""
    current = job_list.readable_jobs(me).where(IS_LATEST)
    page = paging.page(db, current.where(Job.state == state) if state else current, Job.id, lambda job: job)
    return Page(items=job_list.shown(db, me, page.items), next=page.next)


@api.get("/jobs/{job_id}")
def get_job(db: Db, me: Me, job_id: Id) -> JobOut:
    return job_list.shown(db, me, [job_list.get(db, me, job_id)])[0]


@api.post("/jobs/{job_id}/cancel")
def cancel_job(db: Db, me: Me, job_id: Id) -> JobOut:
    """As the Cancel button on its subject's page does. A case's two stains are cancelled together."""
    job = job_list.get(db, me, job_id)
    job_list.cancel(db, me, job)
    return job_list.shown(db, me, [job])[0]


@api.post("/jobs/{job_id}/retry")
def retry_job(db: Db, me: Me, job_id: Id) -> JobOut:
    """Starts the work of a failed or cancelled job again, and gives the new job."""
    return job_list.shown(db, me, [job_list.retry(db, me, job_list.get(db, me, job_id))])[0]


@api.get("/workers")
def list_workers(db: Db, me: Me) -> Page[WorkerOut]:
    """Those that are alive."""
    job_list.require_access(me)
    return Page(items=_workers(db, me))
