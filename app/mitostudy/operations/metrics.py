"""The whole site's figures for Prometheus. They come from the database, so every web process gives the same."""

import hmac
import shutil
from collections import defaultdict
from collections.abc import Iterator
from importlib.metadata import version
from itertools import accumulate
from typing import Annotated

from fastapi import APIRouter, Header, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily, InfoMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from mitostudy.core import clock
from mitostudy.core.database import transaction
from mitostudy.core.errors import NotFound, SignedOut
from mitostudy.core.job_runner import workers_of
from mitostudy.core.jobs import QUEUES, Job, JobState
from mitostudy.core.mail import Mail
from mitostudy.core.settings import settings
from mitostudy.operations import request_counts
from mitostudy.operations.request_counts import BOUNDS, RequestCount

# Outside the gate, which would take the token for a person's.
routes = APIRouter(include_in_schema=False)


def _of_requests(db: Session) -> Metric:
    family = HistogramMetricFamily(
        "mitostudy_request_seconds", "Time to answer, without the raters' tiles.", labels=["method", "route", "status"]
    )
    series = defaultdict(list)
    for row in db.scalars(select(RequestCount)):
        series[row.method, row.route, str(row.status)].append(row)
    bounds = [*map(str, BOUNDS), "+Inf"]
    for labels, rows in sorted(series.items()):
        in_bucket = {row.bucket: row.requests for row in rows}
        up_to = accumulate(in_bucket.get(bucket, 0) for bucket in range(len(bounds)))
        family.add_metric(labels, list(zip(bounds, up_to, strict=True)), sum(row.seconds for row in rows))
    return family


def _of_jobs(db: Session) -> Iterator[Metric]:
    jobs = GaugeMetricFamily("mitostudy_jobs", "Jobs in each state.", labels=["queue", "state"])
    waiting = GaugeMetricFamily("mitostudy_job_wait_seconds", "The age of the oldest queued job.", labels=["queue"])
    workers = GaugeMetricFamily("mitostudy_workers", "Live workers that serve the queue.", labels=["queue"])
    for queue in QUEUES:
        counts = dict(db.execute(select(Job.state, func.count()).where(Job.queue == queue).group_by(Job.state)).all())
        for state in JobState:
            jobs.add_metric([queue, state], counts.get(state, 0))
        oldest = db.scalar(select(func.min(Job.queued_at)).where(Job.queue == queue, Job.state == JobState.QUEUED))
        waiting.add_metric([queue], (clock.now() - oldest).total_seconds() if oldest else 0)
        workers.add_metric([queue], workers_of(db, queue))
    yield from (jobs, waiting, workers)


def failing_mails(db: Session) -> int:
    """Those that could not be sent, and are still being tried."""
    return db.execute(select(func.count()).where(Mail.error.is_not(None), Mail.due_at.is_not(None))).scalar_one()


class _Site(Collector):
    def collect(self) -> Iterator[Metric]:
        yield InfoMetricFamily("mitostudy", "The release.", {"version": version("mitostudy")})
        disk = shutil.disk_usage(settings().data)
        yield GaugeMetricFamily("mitostudy_data_free_bytes", "Free room on the data folder's disk.", disk.free)
        yield GaugeMetricFamily("mitostudy_data_size_bytes", "The size of that disk.", disk.total)
        with transaction(writes=False) as db:
            yield _of_requests(db)
            yield from _of_jobs(db)
            yield GaugeMetricFamily("mitostudy_mails_failing", "Mails that are being tried again.", failing_mails(db))


@routes.get("/metrics")
def metrics(authorization: Annotated[str, Header()] = "") -> Response:
    token = settings().metrics_token
    if token is None:
        raise NotFound("Metrics are off. The server's operator can set MITOSTUDY_METRICS_TOKEN.")
    scheme, _, given = authorization.partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(given.encode(), token.get_secret_value().encode()):
        raise SignedOut("Send MITOSTUDY_METRICS_TOKEN as a bearer token.")
    request_counts.save()
    return Response(generate_latest(_Site()), media_type=CONTENT_TYPE_PLAIN_0_0_4)
