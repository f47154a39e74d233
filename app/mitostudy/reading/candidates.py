"""Drawing a review's candidates from a label set or from earlier phases' marks."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from mitostudy.core import clock
from mitostudy.core.errors import Conflict
from mitostudy.core.pages import counted
from mitostudy.errors import InputError
from mitostudy.labelsets import labelsets
from mitostudy.reading.tables import Assignment, Candidate, Mark, Read, ReadState, ReviewCase
from mitostudy.slides.tables import Case
from mitostudy.studies import cases, members
from mitostudy.studies.access import Change
from mitostudy.studies.tables import Phase, PhaseKind, Study, StudyCase

MOST_CANDIDATES = 100_000

# x, y and a detector's score, by case id.
Found = dict[int, list[tuple[float, float, float | None]]]


def are_given_out(db: Session, review: Phase) -> bool:
    return db.scalar(select(Read.id).join(Read.assignment).where(Assignment.phase_id == review.id).limit(1)) is not None


def earlier_marking(study: Study, review: Phase) -> list[Phase]:
    return [phase for phase in study.phases[: review.position] if phase.kind is PhaseKind.MARKING]


def _store(change: Change, review: Phase, found: Found, source: str, field: str) -> None:
    db = change.db
    members.locked_raters(change)
    if are_given_out(db, review):
        raise Conflict("A rater has been given the candidates, so they can no longer be changed.")
    own = cases.of_study(change.study).where(StudyCase.excluded_at.is_(None))
    entries = [entry for entry in db.scalars(own) if entry.case_id in found]
    if not entries:
        raise InputError("This has nothing on any of the study's cases.", field)
    total = sum(len(found[entry.case_id]) for entry in entries)
    if not 0 < total <= MOST_CANDIDATES:
        raise InputError(f"This gives {counted(total, 'candidate')}. A review takes 1 to {MOST_CANDIDATES:,}.", field)
    cases.freeze_he(cases.locked(db, select(Case).where(Case.id.in_([entry.case_id for entry in entries]))))
    record = change.record_against_protocol if review.candidates_at else change.record
    record("candidates drawn", f"{review.name}: {counted(total, 'candidate')} from {source}")
    db.execute(delete(ReviewCase).where(ReviewCase.phase_id == review.id))
    places = {entry.case_id: {"phase_id": review.id, "study_case_id": entry.id} for entry in entries}
    db.execute(insert(ReviewCase), list(places.values()))
    rows = [place | {"x": x, "y": y, "score": score} for case, place in places.items() for x, y, score in found[case]]
    db.execute(insert(Candidate), rows)
    review.candidates_from, review.candidates_at = source, clock.now()


def draw_from_label_set(change: Change, review: Phase, label_set_id: int) -> None:
    """Of a detector's points, those at or above the set's threshold. A point that is listed twice is one candidate."""
    label_set = labelsets.get_frozen(change.db, change.actor, label_set_id)
    found = {
        case_id: list({point[:2]: (point.x, point.y, point.score) for point in points}.values())
        for case_id, points in labelsets.figures_of(change.db, label_set).items()
    }
    _store(change, review, found, f"the label set “{label_set.name}”", "label_set_id")


def _cells(marks: Sequence[tuple[float, float, int]], case: Case, radius_um: float) -> list[tuple[float, float]]:
    """The centres of the consensus's clusters, however few their marks. Two marks of one read are two cells."""
    # The web process starts without SciPy, which the package `agreement` loads.
    import numpy as np

    from mitostudy.agreement.clustering import cluster

    table = np.array(sorted(marks))
    case_xy, read = table[:, :2], np.unique(table[:, 2], return_inverse=True)[1]
    xy_um = case_xy * (case.mpp_x, case.mpp_y)
    [first] = cluster(xy_um[None], read[None], np.ones((1, len(read)), bool), radius_um)
    _, cell, size = np.unique(first, return_inverse=True, return_counts=True)
    case_x, case_y = ((np.bincount(cell, along) / size).tolist() for along in case_xy.T)
    return list(zip(case_x, case_y, strict=True))


def draw_from_marks(change: Change, review: Phase, names: Collection[str]) -> None:
    """Every cell that anyone marked, with any label, in the reads that are finished now."""
    db, study = change.db, change.study
    earlier = {phase.name: phase.id for phase in earlier_marking(study, review)}
    if unknown := [name for name in names if name not in earlier]:
        raise InputError(f"“{unknown[0]}” is no phase of marking before “{review.name}”.", "phases")
    marks: dict[int, list[tuple[float, float, int]]] = defaultdict(list)
    for case_id, x, y, read_id in db.execute(
        select(StudyCase.case_id, Mark.x, Mark.y, Read.id)
        .select_from(Read)
        .join(Read.assignment)
        .join(Read.study_case)
        .outerjoin(Mark)
        .where(Assignment.phase_id.in_([earlier[name] for name in names]), Read.state == ReadState.FINISHED)
    ):
        marks[case_id] += [] if x is None else [(x, y, read_id)]
    found: Found = {
        case.id: [(x, y, None) for x, y in _cells(marks[case.id], case, study.radius_um)] if marks[case.id] else []
        for case in cases.included(db, study)
        if case.id in marks
    }
    _store(change, review, found, "the marks of " + ", ".join(f"“{one}”" for one in earlier if one in names), "phases")
