"""Stored detections, case by case, and their scores against a label set."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import Field
from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from mitostudy.accounts.tables import Person
from mitostudy.core.inputs import Output
from mitostudy.detection.cases import Detections
from mitostudy.detection.scoring import CurvePoint, Judged, find_hits, precision_recall
from mitostudy.detectors.material import case_xy_of
from mitostudy.detectors.tables import Detection
from mitostudy.errors import InputError
from mitostudy.labelsets import labelsets, seen
from mitostudy.labelsets.labelsets import CasePoint
from mitostudy.labelsets.names import distinct_names
from mitostudy.labelsets.seen import Reason
from mitostudy.labelsets.tables import LabelSet, LabelSetCase, Point
from mitostudy.slides.tables import Case


class DetectedCase(Output):
    case_id: int
    name: str
    area_mm2: float
    count: int = Field(description="The detections from the model's threshold up.")
    seen: Reason | None = Field(description="Whether the model was trained on this case, or on its patient.")


class ScoredCase(DetectedCase):
    figures: int
    hits: int


class Score(Output):
    """Precision, recall and F1 are at the model's own threshold. What is not defined is null."""

    cases: int
    seen_cases: int = Field(description="Those that the model was trained on, or their patients. They flatter it.")
    figures: int
    ap: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    curve: list[CurvePoint]


class Scores(Output):
    """On the cases that the detections and the label set both have."""

    all: Score
    unseen: Score
    cases: list[ScoredCase]


@dataclass(frozen=True)
class _Judgement:
    case: ScoredCase
    judged: Judged


def cases_of(db: Session, detection: Detection) -> list[DetectedCase]:
    return _detected(db, detection, [case for case, _ in labelsets.cases_of(db, detection.label_set)])


def _detected(db: Session, detection: Detection, cases: Sequence[Case]) -> list[DetectedCase]:
    counting = select(Point.case_id, func.count()).where(
        Point.label_set_id == detection.id, Point.score >= detection.threshold
    )
    counts = dict(db.execute(counting.group_by(Point.case_id)).all())
    names, reasons = distinct_names(cases), seen.by_detector(db, detection.label_set, cases)
    return [
        DetectedCase(
            case_id=case.id,
            name=names[case.id],
            area_mm2=case.area_mm2,
            count=counts.get(case.id, 0),
            seen=reasons.get(case.id),
        )
        for case in cases
    ]


def references_for(person: Person, detection: Detection) -> Select[LabelSet]:
    """This person's other label sets that have one of its cases."""
    own_cases = select(LabelSetCase.case_id).where(LabelSetCase.label_set_id == detection.id)
    sharing = select(LabelSetCase.label_set_id).where(LabelSetCase.case_id.in_(own_cases))
    others = labelsets.readable_label_sets(person).where(LabelSet.id != detection.id, LabelSet.id.in_(sharing))
    return others.order_by(LabelSet.name)


def surest_first(points: Sequence[CasePoint]) -> Detections:
    ordered = sorted(points, key=lambda point: -(point.score or 0))
    return Detections(case_xy_of(ordered), np.array([point.score for point in ordered], np.float64))


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _score(judgements: Sequence[_Judgement]) -> Score:
    curve, cases = precision_recall(one.judged for one in judgements), [one.case for one in judgements]
    hits, count = sum(case.hits for case in cases), sum(case.count for case in cases)
    return Score(
        cases=len(cases),
        seen_cases=sum(case.seen is not None for case in cases),
        figures=curve.figures,
        ap=curve.ap,
        precision=_ratio(hits, count),
        recall=_ratio(hits, curve.figures),
        f1=_ratio(2 * hits, count + curve.figures),
        curve=curve.points,
    )


def against(db: Session, detection: Detection, reference: LabelSet) -> Scores:
    figures, found = labelsets.figures_of(db, reference), labelsets.points_of(db, detection.label_set)
    cases = {case.id: case for case, _ in labelsets.cases_of(db, detection.label_set)}
    judgements = []
    for detected in _detected(db, detection, list(cases.values())):
        if detected.case_id in figures:
            case = cases[detected.case_id]
            detections, reference_xy = surest_first(found[case.id]), case_xy_of(figures[case.id])
            mpp = (case.mpp_x, case.mpp_y)
            hits = int(find_hits((detections.at_least(detection.threshold), reference_xy, mpp)).sum())
            scored = ScoredCase(**detected.model_dump(), figures=len(reference_xy), hits=hits)
            judgements.append(_Judgement(scored, (detections, reference_xy, mpp)))
    if not judgements:
        raise InputError(f"“{reference.name}” has none of these cases.", "label_set_id")
    unseen = [one for one in judgements if not one.case.seen]
    of_all = _score(judgements)
    of_unseen = of_all if len(unseen) == len(judgements) else _score(unseen)
    return Scores(all=of_all, unseen=of_unseen, cases=[one.case for one in judgements])
