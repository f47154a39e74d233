"""What a slide or a case waits for next, and the jobs that bring it about.

Rows are locked in one order: the owner, slides, cases, jobs. Whoever calls here holds the lock of the row given.
"""

from collections.abc import Iterable

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from mitostudy.accounts.tables import Person
from mitostudy.core import jobs
from mitostudy.core.database import lock
from mitostudy.core.jobs import Job, JobState
from mitostudy.errors import InputError
from mitostudy.imaging.folders import signature
from mitostudy.imaging.limits import check_frame_size
from mitostudy.imaging.region import Region
from mitostudy.slides import store
from mitostudy.slides.pyramids import discard_pyramids
from mitostudy.slides.tables import Case, HeState, Phh3State, Slide, SlideState

UNPACK, INSPECT, CUT_HE, CUT_PHH3 = "unpack_slides", "inspect_slide", "cut_he", "cut_phh3"
CANCELLED = "You cancelled this."
MARGIN_UM = 50.0
MIN_REGION_SIDE = 32
# A larger image is a whole slide: it becomes a case as it is only if the organiser says so.
LARGEST_FIELD_MM2 = 10.0


def lock_owner(db: Session, owner_id: int) -> None:
    """One person's changes to their slides and cases take turns."""
    lock(db, db.get_one(Person, owner_id))


def locked[Row: (Slide, Case)](db: Session, rows: Iterable[Row]) -> list[Row]:
    ordered = sorted(set(rows), key=lambda row: row.id)
    for row in ordered:
        lock(db, row)
    return ordered


def cases_of(db: Session, slide_ids: Iterable[int]) -> list[Case]:
    ids = list(slide_ids)
    query = select(Case).where(or_(Case.he_slide_id.in_(ids), Case.phh3_slide_id.in_(ids)))
    return list(db.scalars(query.order_by(Case.id)))


def progress(db: Session, *kinds: str) -> dict[int, float]:
    """How far the running jobs of these kinds are, by subject. A subject with two is as far as the slower."""
    running = select(Job.subject_id, func.min(Job.progress)).where(Job.kind.in_(kinds), Job.state == JobState.RUNNING)
    return {subject_id: share for subject_id, share in db.execute(running.group_by(Job.subject_id))}  # noqa: C416


def start_slide(db: Session, slide: Slide) -> None:
    slide.state, slide.error = SlideState.OPENING, None
    path = store.slide_path(slide)
    try:
        is_packed = path.is_dir() or signature(path) == "ZIP"
    except OSError:  # the job will meet it too, and say why
        is_packed = False
    jobs.enqueue(db, UNPACK if is_packed else INSPECT, slide.id)


def stop_slide(db: Session, slide: Slide) -> None:
    for kind in (UNPACK, INSPECT):
        jobs.cancel(db, kind, slide.id)


def fail_slide(db: Session, slide: Slide, reason: str) -> None:
    slide.state, slide.error = SlideState.FAILED, reason
    follow_slide(db, slide)


def follow_slide(db: Session, slide: Slide) -> None:
    """Tell the cases that wait for a slide that it has opened, has failed or is being tried again."""
    for case in locked(db, cases_of(db, [slide.id])):
        if case.he_slide_id == slide.id and case.he_error != CANCELLED:
            start_he(db, case)
        elif case.phh3_slide_id == slide.id and case.phh3_error != CANCELLED:
            start_phh3(db, case)


def needs_region(slide: Slide) -> bool:
    return (slide.area_mm2 or 0) > LARGEST_FIELD_MM2


def check_region(slide: Slide, region: Region) -> None:
    if min(region.width, region.height) < MIN_REGION_SIDE:
        raise InputError(f"A region must be at least {MIN_REGION_SIDE} pixels wide and high.", "region")
    if slide.state is SlideState.READY and not (bounds := slide.bounds).contains(region):
        raise InputError(
            f"The region reaches outside the scanned part of {slide.name}, which runs from x {bounds.x:,} to "
            f"{bounds.right:,} and from y {bounds.y:,} to {bounds.bottom:,}.",
            "region",
        )
    check_frame_size(region.width, region.height)


def start_he(db: Session, case: Case) -> None:
    """Prepare the case from its beginning, as far as its slides allow. The PHH3 starts again with it."""
    jobs.cancel(db, CUT_HE, case.id)
    discard_pyramids(db, case, "he")
    case.he_state, case.he_error, case.he_pyramid, case.mpp_x, case.mpp_y = HeState.PREPARING, None, None, 0.0, 0.0
    slide = _fresh(db, case.he_slide_id)
    if slide.state is SlideState.FAILED:
        fail_he(db, case, f"{slide.name}: {slide.error}")
    elif slide.state is SlideState.READY:
        try:
            _frame(db, case, slide)
        except InputError as error:
            fail_he(db, case, error.message)
    start_phh3(db, case)


def _frame(db: Session, case: Case, slide: Slide) -> None:
    if slide.mpp_x is None or slide.mpp_y is None:
        case.he_state = HeState.NEEDS_MPP
        return
    if case.is_whole is None and needs_region(slide):
        case.he_state = HeState.NEEDS_REGION
        return
    region = case.region if case.is_whole is False else slide.bounds
    check_region(slide, region)
    case.slide_x, case.slide_y, case.width, case.height = region.x, region.y, region.width, region.height
    case.mpp_x, case.mpp_y = slide.mpp_x, slide.mpp_y
    case.margin = round(MARGIN_UM / min(slide.mpp_x, slide.mpp_y)) if case.is_whole is False else 0
    jobs.enqueue(db, CUT_HE, case.id)


def start_phh3(db: Session, case: Case) -> None:
    jobs.cancel(db, CUT_PHH3, case.id)
    discard_pyramids(db, case, "phh3")
    case.phh3_pyramid = case.phh3_error = case.transform = case.quality = case.error_um = case.accepted_at = None
    if case.phh3_slide_id is None:
        case.phh3_state = Phh3State.NONE
        return
    case.phh3_state = Phh3State.PREPARING
    slide = _fresh(db, case.phh3_slide_id)
    if slide.state is SlideState.FAILED:
        fail_phh3(db, case, f"{slide.name}: {slide.error}")
    elif slide.state is SlideState.READY and case.mpp_x:
        jobs.enqueue(db, CUT_PHH3, case.id)


def fail_he(db: Session, case: Case, reason: str) -> None:
    case.he_state, case.he_error = HeState.FAILED, reason
    discard_pyramids(db, case, "he")


def fail_phh3(db: Session, case: Case, reason: str) -> None:
    case.phh3_state, case.phh3_error = Phh3State.FAILED, reason
    discard_pyramids(db, case, "phh3")


def _fresh(db: Session, slide_id: int) -> Slide:
    """The other slide of a pair may have opened while this transaction waited for the case's lock."""
    db.flush()
    return db.get_one(Slide, slide_id, populate_existing=True)
