"""The points of a label set, which may be a model's detections."""

from collections.abc import Iterator

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from mitostudy.core.pages import counted
from mitostudy.errors import InputError
from mitostudy.exchange import annotations as exchange
from mitostudy.exchange.geometry import Plane
from mitostudy.labelsets import labelsets
from mitostudy.labelsets.names import distinct_names
from mitostudy.labelsets.tables import LabelSet, Point
from mitostudy.transfer.exports.choices import PointsAsked, named
from mitostudy.transfer.exports.marks import Source, columns_of, images_of


def labels_in(db: Session, label_set: LabelSet) -> list[str]:
    return sorted(db.scalars(select(Point.label).where(Point.label_set_id == label_set.id).distinct()))


def source(db: Session, label_set: LabelSet, asked: PointsAsked) -> Source:
    """Detections under their model's threshold are left out unless asked for, and then do not count."""
    everything = [case for case, _ in labelsets.cases_of(db, label_set)]
    names = distinct_names(everything)
    case_ids = asked.cases_among(names)
    cases = sorted((case for case in everything if case.id in case_ids), key=lambda case: case.id)
    places = {case.id: place for place, case in enumerate(cases)}

    known, is_scored = labels_in(db, label_set), label_set.min_score is not None
    if asked.min_score is not None and not is_scored:
        raise InputError("This label set has no scores.", "min_score")
    threshold = label_set.min_score or 0
    lowest = threshold if asked.min_score is None else asked.min_score
    kept = named(asked.label, dict(zip(known, known, strict=True)), "label") or known
    kinds = dict.fromkeys((name, label_set.counts(score, name)) for name in kept for score in (None, lowest))
    labels = {kind: place for place, kind in enumerate(kinds)}
    chosen = (
        Point.label_set_id == label_set.id,
        Point.case_id.in_(case_ids),
        Point.label.in_(kept),
        func.coalesce(Point.score, lowest) >= lowest,
    )

    def points(only: int | None) -> Iterator[exchange.Points]:
        query = select(Point.case_id, Point.x, Point.y, Point.label, Point.score).order_by(Point.case_id, Point.id)
        for case_id, x, y, label, score in columns_of(db, query.where(*chosen, *[Point.case_id == only] * bool(only))):
            counts = map(label_set.counts, score, label, strict=True)
            yield exchange.Points(
                np.fromiter(map(places.__getitem__, case_id), np.intp),
                np.column_stack([x, y]),
                np.fromiter(map(labels.__getitem__, zip(label, counts, strict=True)), np.intp),
                np.array(score, np.float64) if is_scored else None,
            )

    table = exchange.Annotations(
        Plane.CASE,
        images_of(db, cases, names),
        [exchange.Read(place) for place in places.values()],
        [exchange.Label(*kind) for kind in labels],
        exchange.Points.none(scored=is_scored),
    )
    in_words = [
        f"label set {label_set.id} ({label_set.name})",
        *[counted(len(cases), "case")] * (len(cases) < len(everything)),
        *[f"scores from {lowest:g}"] * is_scored,
    ]
    return Source(
        table,
        list(places),
        points,
        lambda: db.scalar(select(func.count()).where(*chosen)) or 0,
        f"label-set-{label_set.id}",
        "label set exported",
        in_words,
        label_set.recipe.get("study_id"),
    )
