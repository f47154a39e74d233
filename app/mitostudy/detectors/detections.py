"""Asking for a model's detections on some cases. They become a label set, which is its owner's alone (Rule 1)."""

from dataclasses import asdict
from itertools import count

from pydantic import Field
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from mitostudy.accounts.tables import Person
from mitostudy.core import audit
from mitostudy.core.database import lock
from mitostudy.core.errors import Conflict, NotFound, found
from mitostudy.core.inputs import Id, Input, Name
from mitostudy.core.pages import counted
from mitostudy.detection.record import Record
from mitostudy.detection.settings import MIN_SCORE
from mitostudy.detectors import attempts, material, models
from mitostudy.detectors.tables import Detection, Model
from mitostudy.errors import InputError
from mitostudy.labelsets import labelsets, seen
from mitostudy.labelsets.tables import LabelSet, LabelSetState, Origin
from mitostudy.slides import store
from mitostudy.slides.tables import Case
from mitostudy.studies import cases as study_cases
from mitostudy.studies.access import organised_study

MOST_CASES = 10_000


class NewDetection(Input):
    """Give a study or cases."""

    model_id: Id
    study_id: Id | None = Field(None, description="All of its cases, but for the excluded ones and those for practice.")
    case_ids: list[Id] = Field([], max_length=MOST_CASES)
    name: Name | None = Field(None, description="Of the label set. By default it names the model and the cases.")
    recall: float | None = Field(
        None,
        gt=0,
        le=1,
        description="For candidates to review: the threshold is the highest that found this share of the figures in "
        "the model's validation cases. By default it is the model's own, which had the best F1 there.",
    )


def readable_detections(person: Person) -> Select[Detection]:
    return select(Detection).where(
        Detection.id.in_(labelsets.readable_label_sets(person).with_only_columns(LabelSet.id))
    )


def get(db: Session, person: Person, detection_id: int) -> Detection:
    return found(db.scalar(readable_detections(person).where(Detection.id == detection_id)), "detection")


def get_done(db: Session, person: Person, detection_id: int) -> Detection:
    detection = get(db, person, detection_id)
    if not detection.is_done:
        raise Conflict(f"“{detection.name}” has not finished.")
    return detection


def _chosen_cases(db: Session, owner: Person, new: NewDetection) -> tuple[list[Case], str]:
    """With what to call them."""
    if new.study_id:
        study = organised_study(db, owner, new.study_id)
        if new.case_ids:
            raise InputError("Give a study or cases, not both.", "study_id")
        if not (cases := study_cases.included(db, study)):
            raise InputError(f"“{study.title}” has no case yet.", "study_id")
        return cases, study.title
    if not new.case_ids:
        raise InputError("Choose a study, or at least one case.", "study_id")
    cases = list(db.scalars(material.visible_cases(owner).where(Case.id.in_(new.case_ids)).order_by(Case.name)))
    if missing := set(new.case_ids) - {case.id for case in cases}:
        raise NotFound(f"There is no case {min(missing)}, or it is not yours to see.")
    return cases, cases[0].name if len(cases) == 1 else counted(len(cases), "case")


def _free_name(db: Session, owner: Person, wanted: str) -> str:
    taken = set(db.scalars(labelsets.readable_label_sets(owner).with_only_columns(LabelSet.name)))
    names = (wanted[:190] + (f" ({number})" if number > 1 else "") for number in count(1))
    return next(name for name in names if name not in taken)


def _threshold(record: Record, recall: float | None) -> tuple[float, str]:
    """With a sentence on what it means."""
    if recall is None:
        return record.threshold, f"Those from its threshold of {record.threshold:.2f} count as mitotic figures."
    point = record.validation.at_recall(recall)
    return point.threshold, (
        f"Those from {point.threshold:.2f} are candidates: in its validation cases, that found {point.recall:.0%} of "
        f"{counted(record.validation.figures, 'figure')}, and {point.precision:.0%} of the candidates were figures."
    )


def request(db: Session, owner: Person, new: NewDetection) -> Detection:
    model = models.get_trained(db, owner, new.model_id)
    lock(db, model)
    cases, what = _chosen_cases(db, owner, new)
    material.check_cases(cases, [model.kind], "model_id")
    record = Record.from_data(model.record)
    threshold, meaning = _threshold(record, new.recall)
    description = f"The detections of “{model.name}” ({model.kind.title}), with scores from {MIN_SCORE:g}. {meaning}"
    recipe = {
        "model": model.name,
        "recall": new.recall,
        "cases": list(seen.keys_of(db, cases).values()),
        seen.TRAINED_ON: [asdict(case) for case in material.with_bundled_cases(db, owner, record.seen)],
    }
    name = new.name or _free_name(db, owner, f"{model.name} on {what}")
    label_set = labelsets.begin(db, owner, name, Origin.DETECTOR, description, recipe)
    label_set.min_score = threshold
    detection = Detection(id=label_set.id, label_set=label_set, model_id=model.id)
    db.add(detection)
    attempts.start(db, detection)
    audit.record(db, owner.id, "detection started", f"Label set {label_set.id}, {name}", study_id=new.study_id)
    return detection


def cancel(db: Session, owner: Person, detection: Detection) -> None:
    lock(db, detection.label_set)
    attempts.lock_working(db, detection)
    labelsets.failed(db, detection.id, "The detection was cancelled.")
    attempts.stop(db, detection)
    audit.record(db, owner.id, "detection cancelled", f"Label set {detection.id}, {detection.name}")


def start_again(db: Session, owner: Person, detection: Detection) -> None:
    lock(db, detection.label_set)
    attempts.lock_stopped(db, detection)
    if detection.model_id is None:
        raise Conflict("Its model has been deleted.")
    detection.label_set.state, detection.label_set.error = LabelSetState.MAKING, None
    attempts.start(db, detection)
    audit.record(db, owner.id, "detection resumed", f"Label set {detection.id}, {detection.name}")


def delete(db: Session, owner: Person, detection: Detection) -> None:
    if detection.model_id:
        store.discard(db, db.get_one(Model, detection.model_id).found_so_far(detection.id))
    labelsets.delete(db, owner, detection.label_set)
    attempts.stop(db, detection)
