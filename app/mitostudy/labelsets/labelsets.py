"""Making, reading and deleting label sets. Whoever makes one begins it, and a job freezes it."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, event, insert, inspect, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Mapper, Session

from mitostudy.accounts.tables import Person
from mitostudy.core import audit
from mitostudy.core.bulk import insert_rows
from mitostudy.core.database import lock
from mitostudy.core.errors import Conflict, found
from mitostudy.errors import InputError
from mitostudy.labelsets.tables import LabelSet, LabelSetCase, LabelSetState, Origin, Point
from mitostudy.slides.tables import Case


class CasePoint(NamedTuple):
    x: float
    y: float
    label: str
    score: float | None = None


def readable_label_sets(person: Person) -> Select[LabelSet]:
    """Their owner's alone: a consensus must not reach a rater (Rule 1)."""
    return select(LabelSet).where(LabelSet.owner_id == person.id)


def get_label_set(db: Session, person: Person, label_set_id: int) -> LabelSet:
    return found(db.scalar(readable_label_sets(person).where(LabelSet.id == label_set_id)), "label set")


def get_frozen(db: Session, person: Person, label_set_id: int) -> LabelSet:
    label_set = get_label_set(db, person, label_set_id)
    if label_set.state is not LabelSetState.FROZEN:
        raise Conflict(label_set.error or f"“{label_set.name}” is still being made. Try again in a moment.")
    return label_set


def begin(db: Session, owner: Person, name: str, origin: Origin, description: str, recipe: dict[str, Any]) -> LabelSet:
    label_set = LabelSet(owner_id=owner.id, name=name, origin=origin, description=description, recipe=recipe)
    db.add(label_set)
    try:
        db.flush()
    except IntegrityError:
        raise InputError(f"You have a label set called “{name}” already. Give this one another name.", "name") from None
    return label_set


def freeze(db: Session, label_set: LabelSet, points: Mapping[int, Iterable[CasePoint]]) -> None:
    """`points` is by case id, and has every case of the set, also those without a point."""
    lock(db, label_set)
    if label_set.state is not LabelSetState.MAKING:
        raise Conflict(f"“{label_set.name}” can no longer be changed.")
    if not points:
        raise InputError("The label set would have no case.")
    ordered = {case_id: sorted(points[case_id], key=lambda point: point[:3]) for case_id in sorted(points)}
    cases = [{"label_set_id": label_set.id, "case_id": case, "n_points": len(own)} for case, own in ordered.items()]
    set_id = label_set.id
    rows = ((set_id, case_id, *point) for case_id, own in ordered.items() for point in own)
    db.execute(insert(LabelSetCase), cases)
    insert_rows(db.connection(), Point.__tablename__, ("label_set_id", "case_id", *CasePoint._fields), rows)
    label_set.digest = hashlib.sha256(json.dumps(ordered).encode()).hexdigest()
    label_set.n_cases, label_set.n_points = len(ordered), sum(map(len, ordered.values()))
    label_set.state = LabelSetState.FROZEN


def failed(db: Session, label_set_id: int, reason: str) -> None:
    label_set = db.get(LabelSet, label_set_id)
    if label_set and label_set.state is LabelSetState.MAKING:
        label_set.state, label_set.error = LabelSetState.FAILED, reason


def cases_of(db: Session, label_set: LabelSet) -> list[tuple[Case, int]]:
    """Each with its number of points, by name."""
    cases = select(Case, LabelSetCase.n_points).join(LabelSetCase).where(LabelSetCase.label_set_id == label_set.id)
    return [(case, n_points) for case, n_points in db.execute(cases.order_by(Case.name, Case.id))]


def points_of(db: Session, label_set: LabelSet, case_id: int | None = None) -> dict[int, list[CasePoint]]:
    """As `freeze` was given them, for all cases or for one."""
    columns = select(LabelSetCase.case_id, Point.x, Point.y, Point.label, Point.score).outerjoin(Point)
    rows = columns.where(LabelSetCase.label_set_id == label_set.id).order_by(LabelSetCase.case_id, Point.id)
    points: dict[int, list[CasePoint]] = {}
    rows = rows.where(LabelSetCase.case_id == case_id) if case_id else rows
    for case, x, y, label, score in db.connection().execute(rows).all():
        own = points.setdefault(case, [])
        if x is not None:
            own.append(CasePoint(x, y, label, score))
    return points


def figures_of(db: Session, label_set: LabelSet, case_id: int | None = None) -> dict[int, list[CasePoint]]:
    """The points that count: all but the detections under their model's threshold, and the uncounted labels."""
    return {
        case: [point for point in own if label_set.counts(point.score, point.label)]
        for case, own in points_of(db, label_set, case_id).items()
    }


def delete(db: Session, owner: Person, label_set: LabelSet) -> None:
    in_use = Conflict(f"“{label_set.name}” is in use. First delete the analyses, models and experiments that use it.")
    audit.record(db, owner.id, "label set deleted", f"Label set {label_set.id}, {label_set.name}")
    db.delete(label_set)
    try:
        db.flush()
    except IntegrityError:
        raise in_use from None


@event.listens_for(Case, "before_delete")
def _keep_case(_: Mapper[Case], connection: Connection, case: Case) -> None:
    holding = select(LabelSet.id).join(LabelSetCase).where(LabelSetCase.case_id == case.id)
    if connection.scalar(holding.limit(1)):
        raise Conflict(
            f"“{case.name}” is in a label set or has detections, so it cannot be deleted or given another region. "
            "Delete those first."
        )


@event.listens_for(Case, "before_update")
def _keep_region(mapper: Mapper[Case], connection: Connection, case: Case) -> None:
    """Points are in case pixels, so another region would put them on other cells."""
    attributes = inspect(case).attrs
    if any(attributes[name].history.has_changes() for name in ("is_whole", "slide_x", "slide_y", "width", "height")):
        _keep_case(mapper, connection, case)
