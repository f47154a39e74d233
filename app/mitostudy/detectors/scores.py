"""Stored detections, case by case, and their scores against a label set."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from pydantic import Field
from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from mitostudy.accounts.tables import Person
from mitostudy.core.inputs import Output
from mitostudy.detection.cases import Detections
from mitostudy.detection.scoring import CurvePoint, curve_of, find_hits
from mitostudy.detectors.material import case_xy_of
from mitostudy.detectors.tables import Detection
from mitostudy.errors import InputError
from mitostudy.imaging.arrays import Floats, Mask
from mitostudy.labelsets import labelsets, seen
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
    scores: Floats
    hits: Mask


def cases_of(db: Session, detection: Detection) -> list[DetectedCase]:
    cases = [case for case, _ in labelsets.cases_of(db, detection.label_set)]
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


def surest_first(db: Session, detection: Detection, case_id: int | None = None) -> dict[int, Detections]:
    """For all of its cases or for one. They are many, so they go from the rows straight into arrays."""
    cases = select(LabelSetCase.case_id, LabelSetCase.n_points).where(LabelSetCase.label_set_id == detection.id)
    points = select(Point.x, Point.y, Point.score).where(Point.label_set_id == detection.id)
    if case_id is not None:
        cases, points = cases.where(LabelSetCase.case_id == case_id), points.where(Point.case_id == case_id)
    counts = db.execute(cases.order_by(LabelSetCase.case_id)).all()
    rows = db.connection().execute(points.order_by(Point.case_id, Point.id)).all()
    table, found, end = np.fromiter(chain.from_iterable(rows), np.float64).reshape(-1, 3), {}, 0
    for case, count in counts:
        own, end = table[end : end + count], end + count
        own = own[np.argsort(-own[:, 2], kind="stable")]
        found[case] = Detections(own[:, :2], own[:, 2])
    return found


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _score(judgements: Sequence[_Judgement]) -> Score:
    cases = [one.case for one in judgements]
    curve = curve_of([(one.scores, one.hits) for one in judgements], sum(case.figures for case in cases))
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


def against(db: Session, detection: Detection, reference: LabelSet, cases: Sequence[DetectedCase]) -> Scores:
    """`cases` are those of `cases_of`."""
    figures, found = labelsets.figures_of(db, reference), surest_first(db, detection)
    resolutions = select(Case.id, Case.mpp_x, Case.mpp_y).join(LabelSetCase)
    mpp = {case: (x, y) for case, x, y in db.execute(resolutions.where(LabelSetCase.label_set_id == detection.id))}
    judgements = []
    for case in cases:
        if case.case_id in figures:
            detections, reference_xy = found[case.case_id], case_xy_of(figures[case.case_id])
            hits = find_hits((detections, reference_xy, mpp[case.case_id]))
            # The surest are matched first, so those under the threshold take no figure from them.
            scored = ScoredCase(**dict(case), figures=len(reference_xy), hits=int(hits[: case.count].sum()))
            judgements.append(_Judgement(scored, detections.scores, hits))
    if not judgements:
        raise InputError(f"“{reference.name}” has none of these cases.", "label_set_id")
    unseen = [one for one in judgements if not one.case.seen]
    of_all = _score(judgements)
    of_unseen = of_all if len(unseen) == len(judgements) else _score(unseen)
    return Scores(all=of_all, unseen=of_unseen, cases=[one.case for one in judgements])
