"""A detector as one more rater. It is scored once the consensus is settled, so it cannot vote."""

from collections.abc import Sequence

import numpy as np

from mitostudy.agreement.inputs import Detector
from mitostudy.agreement.matching import Floats, Ints
from mitostudy.agreement.phase import Phase, defined
from mitostudy.agreement.results import DetectorScore
from mitostudy.agreement.sites import Points
from mitostudy.agreement.tallies import against_points, ratios
from mitostudy.exchange.marks import LabelSet, Marks


def in_um(marks: Marks, label_set: LabelSet, cases: Sequence[str]) -> tuple[Floats, Ints]:
    """The points of these cases, and the index of each one's case."""
    by_case = [np.reshape(label_set.points[name], (-1, 2)) for name in cases]
    places = {name: index for index, name in enumerate(marks.cases)}
    case = np.repeat(np.array([places[name] for name in cases], np.intp), [len(points) for points in by_case] or 0)
    return np.vstack([np.zeros((0, 2)), *by_case]) * marks.mpp[case], case


def score_detector(phase: Phase, detector: Detector) -> list[DetectorScore]:
    consensus = phase.consensus()
    cases = [name for name in consensus.points if name in detector.detections.points]
    unseen = [name for name in cases if name not in detector.seen]
    parts = [cases, unseen] if len(unseen) < len(cases) else [cases]
    return [_score(phase, detector, consensus, part) for part in parts if part]


def _score(phase: Phase, detector: Detector, consensus: LabelSet, cases: Sequence[str]) -> DetectorScore:
    marks = phase.marks
    xy_um, case = in_um(marks, detector.detections, cases)
    detections, scored = Points(xy_um, np.zeros_like(case), case), np.isin(marks.cases, cases)[None]
    tally = against_points(detections, scored, *in_um(marks, consensus, cases), phase.settings.radius_um)
    hits, count, figures = (part.sum() for part in (tally.hits, tally.marks, tally.figures))
    f1, precision, recall = map(defined, ratios(*np.array([hits, count, figures])))
    seen = [name for name in cases if name in detector.seen]
    return DetectorScore(
        len(cases), int(count), int(figures), int(hits), f1, precision, recall, detector.detections.name, seen
    )
