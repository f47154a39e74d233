"""How a model's record knows a case, and which cases would flatter the model."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from mitostudy.detection.record import SeenCase
from mitostudy.detection.splits import same_patient_key
from mitostudy.imaging.region import Region
from mitostudy.labelsets.tables import LabelSet
from mitostudy.slides.tables import Case, Slide

Reason = Literal["case", "patient"]

# In the recipe of a detector's label set: the model's `SeenCase`s.
TRAINED_ON = "trained_on"
# The scan, the region's x, y, width and height, and the case's id. It survives a new name, and gives none away.
KEY = re.compile(r"([0-9a-f]{16})" + r"-([0-9]{1,9})" * 2 + r"-([1-9][0-9]{0,8})" * 3)


def _scans(db: Session, cases: Iterable[Case]) -> dict[int, str]:
    """By slide id."""
    slides = select(Slide.id, Slide.fingerprint).where(Slide.id.in_({case.he_slide_id for case in cases}))
    return {slide_id: (fingerprint or "")[:16] for slide_id, fingerprint in db.execute(slides)}


def keys_of(db: Session, cases: Sequence[Case]) -> dict[int, str]:
    """By case id."""
    scans = _scans(db, cases)
    return {
        case.id: f"{scans[case.he_slide_id]}-{case.slide_x}-{case.slide_y}-{case.width}-{case.height}-{case.id}"
        for case in cases
    }


def cases_by_key(db: Session, keys: Collection[str]) -> dict[str, Case]:
    """Those that are here, and still show the same tissue."""
    ids = {int(match[6]) for match in map(KEY.fullmatch, keys) if match}
    cases = db.scalars(select(Case).where(Case.id.in_(ids)).order_by(Case.name, Case.id)).all()
    present = keys_of(db, cases)
    return {present[case.id]: case for case in cases if present[case.id] in keys}


def seen_among(db: Session, trained_on: Sequence[SeenCase], cases: Sequence[Case], person_id: int) -> dict[int, Reason]:
    """By case id, for the cases that share tissue with those trained on, or else a slide or a patient.

    Patients are as they are entered now. A model from the command line knows cases and patients by their names.
    """
    regions: dict[str, list[Region]] = defaultdict(list)
    for match in filter(None, (KEY.fullmatch(case.name) for case in trained_on)):
        regions[match[1]].append(Region(*map(int, match.groups()[1:5])))
    names = {case.name for case in trained_on}
    patients = {same_patient_key(case.patient) for case in trained_on if case.patient}
    owners = {person_id, *(case.owner_id for case in cases)}
    entered = select(Slide.fingerprint, Case.patient).join(Case, Case.he_slide_id == Slide.id)
    for fingerprint, patient in db.execute(entered.where(Case.owner_id.in_(owners))):
        if patient and fingerprint and fingerprint[:16] in regions:
            patients.add(same_patient_key(patient))

    scans, reasons = _scans(db, cases), dict[int, Reason]()
    for case in cases:
        on_its_slide = regions.get(scans[case.he_slide_id], [])
        if case.name in names or any(case.region.intersection(region) for region in on_its_slide):
            reasons[case.id] = "case"
        elif on_its_slide or (case.patient and same_patient_key(case.patient) in patients):
            reasons[case.id] = "patient"
    return reasons


def by_detector(db: Session, detections: LabelSet, cases: Sequence[Case]) -> dict[int, Reason]:
    trained_on = [SeenCase(**case) for case in detections.recipe[TRAINED_ON]]
    return seen_among(db, trained_on, cases, detections.owner_id)
