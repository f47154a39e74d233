"""Making cases from slides, and changing them for as long as no study relies on them."""

from collections.abc import Mapping, Sequence
from typing import Literal

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from mitostudy.accounts.people import require_organiser
from mitostudy.accounts.tables import Person
from mitostudy.core import audit, clock, jobs
from mitostudy.core.database import lock
from mitostudy.core.errors import Conflict
from mitostudy.errors import InputError
from mitostudy.imaging.region import Region
from mitostudy.slides import preparation, slides, store
from mitostudy.slides.pyramids import discard_pyramids, pyramid_path
from mitostudy.slides.tables import Case, HeState, Phh3State, Slide, SlideState

MAX_COLUMNS = 50

Extent = Region | Literal["whole"]


def _record(db: Session, owner: Person, case: Case, action: str, detail: str = "") -> None:
    """It shows in the audit log of every study that has the case."""
    audit.record(db, owner.id, action, f"{case.name}{detail and ': '}{detail}", case_id=case.id)


def make_case(
    db: Session,
    owner: Person,
    name: str,
    he: Slide,
    phh3: Slide | None = None,
    *,
    region: Extent | None = None,
    aligned: bool = False,
    mpp: float | None = None,
    patient: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Case:
    """A case of a region, or of the whole image. Its slides need not have been opened yet.

    With no `region`, a small image is taken whole and a whole slide waits for its region.
    `mpp` is the H&E's resolution, for a slide that has none.
    """
    require_organiser(owner)
    preparation.lock_owner(db, owner.id)
    preparation.locked(db, [he, phh3] if phh3 else [he])
    _check_name(db, owner, name)
    _check_pair(he, phh3)
    if mpp is not None:
        _give_mpp(db, owner, he, mpp)
    case = Case(owner_id=owner.id, name=name, patient=patient or None, columns=dict(columns or {}), he_slide_id=he.id)
    case.phh3_slide_id, case.is_aligned = phh3.id if phh3 else None, aligned
    _place(case, he, region)
    db.add(case)
    db.flush()
    preparation.start_he(db, case)
    _record(db, owner, case, "case made")
    return case


def _check_name(db: Session, owner: Person, name: str) -> None:
    if db.scalar(select(Case.id).where(Case.owner_id == owner.id, Case.name == name)):
        raise Conflict(f"You have a case called “{name}” already. Choose another name.", "name")


def _check_pair(he: Slide, phh3: Slide | None) -> None:
    if phh3 and (phh3.id == he.id or (he.fingerprint and he.fingerprint == phh3.fingerprint)):
        raise InputError(f"The PHH3, {phh3.name}, is the same image as the H&E. Choose another.", "phh3_slide_id")


def _give_mpp(db: Session, owner: Person, he: Slide, mpp: float) -> None:
    """A value beside a case never overrules a slide's own, on which other cases may rest. A rounded one agrees."""
    slides.check_mpp(mpp)
    if he.mpp_x is None:
        slides.set_mpp(db, owner, [he], mpp)
    elif abs(mpp / he.mpp_x - 1) > 0.03:
        raise InputError(
            f"{he.name} has {he.mpp_x:.4g} µm/px, not {mpp:g}. Leave the value out, or correct it on the slide's page.",
            "mpp",
        )


def _place(case: Case, he: Slide, region: Extent | None) -> None:
    case.is_whole = None if region is None else region == "whole"
    if isinstance(region, Region):
        preparation.check_region(he, region)
        case.slide_x, case.slide_y, case.width, case.height = region.x, region.y, region.width, region.height


def _hold(db: Session, owner: Person, case: Case, *others: Slide) -> None:
    preparation.lock_owner(db, owner.id)
    own = [db.get_one(Slide, slide_id) for slide_id in (case.he_slide_id, case.phh3_slide_id) if slide_id]
    preparation.locked(db, [*own, *others])
    lock(db, case)


def _hold_phh3(db: Session, owner: Person, case: Case, *others: Slide) -> None:
    _hold(db, owner, case, *others)
    if case.phh3_frozen_at:
        raise Conflict(f"The PHH3 of “{case.name}” cannot change any more: a rater has reached it.")


def describe(
    db: Session, owner: Person, case: Case, name: str, patient: str | None, columns: Mapping[str, str]
) -> None:
    _hold(db, owner, case)
    if case.description_frozen_at and (name, dict(columns)) != (case.name, case.columns):
        raise Conflict(f"The name and columns of “{case.name}” cannot change: it is in a study that has been closed.")
    if name != case.name:
        _check_name(db, owner, name)
    _record(
        db,
        owner,
        case,
        "case described",
        ", ".join([f"now {name}", *(f"{key} {value}" for key, value in columns.items())]),
    )
    case.name, case.patient, case.columns = name, patient or None, dict(columns)


def set_region(db: Session, owner: Person, case: Case, region: Extent) -> None:
    _hold(db, owner, case)
    if case.he_frozen_at:
        raise Conflict(f"The region of “{case.name}” cannot change: it is in a study that has been launched.")
    _place(case, db.get_one(Slide, case.he_slide_id), region)
    preparation.start_he(db, case)
    _record(db, owner, case, "region placed", str(region))


def set_phh3(db: Session, owner: Person, case: Case, phh3: Slide | None, *, aligned: bool = False) -> None:
    """Attach, replace or take off the PHH3. Giving the same slide again registers it afresh."""
    _hold_phh3(db, owner, case, *([phh3] if phh3 else []))
    if phh3 is None and case.he_frozen_at:
        raise Conflict(f"“{case.name}” is in a study that has been launched. Its PHH3 can be replaced, not taken off.")
    _check_pair(db.get_one(Slide, case.he_slide_id), phh3)
    case.phh3_slide_id, case.is_aligned, case.landmarks = phh3.id if phh3 else None, aligned, None
    preparation.start_phh3(db, case)
    _record(db, owner, case, "PHH3 set", phh3.name if phh3 else "none")


def set_landmarks(db: Session, owner: Person, case: Case, pairs: Sequence[Sequence[float]]) -> None:
    """Register again from pairs of (he_x, he_y, phh3_x, phh3_y) in slide pixels."""
    _hold_phh3(db, owner, case)
    if case.phh3_slide_id is None:
        raise Conflict("This case has no PHH3. Attach one first.")
    case.is_aligned, case.landmarks = False, {"pairs": [list(pair) for pair in pairs]}
    preparation.start_phh3(db, case)
    _record(db, owner, case, "landmarks set", f"{len(pairs)} pairs")


def accept(db: Session, owner: Person, case: Case) -> None:
    """Let a held pair through as it is. The reason why it was held stays with it."""
    _hold_phh3(db, owner, case)
    if case.phh3_state is not Phh3State.HELD:
        raise Conflict("This pair is not held, so there is nothing to accept. Reload the page.")
    case.phh3_state, case.accepted_at = Phh3State.READY, clock.now()
    _record(db, owner, case, "registration accepted", f"although: {case.phh3_error}")


def retry(db: Session, owner: Person, case: Case) -> None:
    """Try again what has failed, beginning with the slide if the fault lay there."""
    _hold(db, owner, case)
    if case.he_state is not HeState.FAILED and case.phh3_state is not Phh3State.FAILED:
        raise Conflict("Nothing of this case has failed.")
    for slide_id in filter(None, (case.he_slide_id, case.phh3_slide_id)):
        if (slide := db.get_one(Slide, slide_id)).state is SlideState.FAILED:
            slides.retry(db, owner, slide)
    if case.he_state is HeState.FAILED:
        preparation.start_he(db, case)
    elif case.phh3_state is Phh3State.FAILED:
        preparation.start_phh3(db, case)
    _record(db, owner, case, "case tried again")


def cancel(db: Session, owner: Person, case: Case) -> None:
    _hold(db, owner, case)
    if case.he_state is not HeState.PREPARING and case.phh3_state is not Phh3State.PREPARING:
        raise Conflict("This case is not being prepared.")
    if case.he_state is HeState.PREPARING:
        preparation.fail_he(db, case, preparation.CANCELLED)
    if case.phh3_state is Phh3State.PREPARING:
        preparation.fail_phh3(db, case, preparation.CANCELLED)
    _stop(db, case)
    _record(db, owner, case, "case cancelled")


def _stop(db: Session, case: Case) -> None:
    for kind in (preparation.CUT_HE, preparation.CUT_PHH3):
        jobs.cancel(db, kind, case.id)


def delete(db: Session, owner: Person, cases: Sequence[Case]) -> None:
    """All of them or none. Their slides stay."""
    preparation.lock_owner(db, owner.id)
    for case in preparation.locked(db, cases):
        name = case.name
        if case.he_frozen_at:
            raise Conflict(f"“{case.name}” is in a study that has been launched, so it cannot be deleted.")
        _stop(db, case)
        discard_pyramids(db, case, "he")
        store.discard(db, pyramid_path(case.key))
        _record(db, owner, case, "case deleted")
        db.delete(case)
        try:
            db.flush()
        except IntegrityError:
            raise Conflict(f"“{name}” is in a study, so it cannot be deleted. Take it out of there first.") from None
