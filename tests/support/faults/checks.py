"""What must hold after the fault run. Each check yields what is wrong, in words."""

from collections import defaultdict

from sqlalchemy import select

from mitostudy.core.database import transaction
from mitostudy.core.jobs import UNFINISHED, Job, JobState
from mitostudy.errors import InputError
from mitostudy.imaging.tiles import Pyramid
from mitostudy.reading.tables import Mark, MarkEvent, Read
from mitostudy.slides import store
from mitostudy.slides.pyramids import pyramid_path
from mitostudy.slides.tables import Case, Slide
from support.faults.people import replayed


def changes(sent, acknowledged):
    """A read's log is what its rater sent, each change once and in order, at least as far as it was acknowledged."""
    logged, marks = defaultdict(list), defaultdict(dict)
    with transaction(writes=False) as db:
        for token, event in db.execute(select(Read.token, MarkEvent).join(MarkEvent).order_by(MarkEvent.seq)):
            logged[token].append((event.seq, event.client_id))
        for token, mark in db.execute(select(Read.token, Mark).join(Mark)):
            marks[token][mark.id] = (mark.x, mark.y, mark.label)
    for token, events in sent.items():
        stored = events[: len(logged[token])]
        if logged[token] != [(seq, event["id"]) for seq, event in enumerate(stored, 1)]:
            yield f"The log of the read {token} is not what was sent."
        if len(stored) < acknowledged[token]:
            yield f"The read {token} has lost {acknowledged[token] - len(stored)} acknowledged changes."
        if marks[token] != replayed(stored):
            yield f"The marks of the read {token} are not what its log comes to."


def all_jobs():
    with transaction(writes=False) as db:
        return db.scalars(select(Job).order_by(Job.id)).all()


def are_jobs_finished():
    return not any(job.state in UNFINISHED for job in all_jobs())


def jobs():
    """A job is cancelled when a newer one takes its place."""
    for job in all_jobs():
        if job.state not in (JobState.DONE, JobState.CANCELLED):
            yield f"Job {job.id}, {job.kind}, is {job.state} after {job.attempts} attempts: {job.error}"


def images():
    """Every slide and case has been prepared, and its files are there and whole."""
    with transaction(writes=False) as db:
        slides, cases = db.scalars(select(Slide)).all(), db.scalars(select(Case)).all()
    for slide in slides:
        if not (
            slide.state == "ready" and store.slide_path(slide).exists() and any(store.workspace(slide).glob("0-*"))
        ):
            yield f"Slide {slide.id} is {slide.state}, or its files are missing: {slide.error}"
    for case in cases:
        if case.he_state != "ready" or case.phh3_state not in ("ready", "held"):
            yield f"Case {case.id} is {case.he_state} and {case.phh3_state}: {case.he_error or case.phh3_error}"
        for name in filter(None, (case.he_pyramid, case.phh3_pyramid)):
            try:
                Pyramid(pyramid_path(name))
            except (InputError, OSError) as error:
                yield f"Case {case.id} has lost its tiles: {error}"
