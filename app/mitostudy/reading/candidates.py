"""Drawing a review's candidates from a label set or from earlier phases' marks."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from statistics import fmean

from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from mitostudy.core import clock
from mitostudy.core.bulk import insert_rows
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
# A read's verdicts travel whole, when it is loaded and when it is finished.
MOST_IN_A_CASE = 10_000

# x and y in case pixels, and a detector's score.
Place = tuple[float, float, float | None]


def are_given_out(db: Session, review: Phase) -> bool:
    return db.scalar(select(Read.id).join(Read.assignment).where(Assignment.phase_id == review.id).limit(1)) is not None


def earlier_marking(study: Study, review: Phase) -> list[Phase]:
    return [phase for phase in study.phases[: review.position] if phase.kind is PhaseKind.MARKING]


def _refuse_crowding(case: Case, places: Sequence[Place], field: str) -> None:
    if len(places) > MOST_IN_A_CASE:
        message = f"This has {len(places):,} points on {case.name}. A review takes up to {MOST_IN_A_CASE:,} in a case."
        raise InputError(message, field)


def _store(change: Change, review: Phase, found: dict[int, list[Place]], source: str, field: str) -> None:
    """`found` is by the id of an included case."""
    db = change.db
    members.locked_raters(change)
    if are_given_out(db, review):
        raise Conflict("A rater has been given the candidates, so they can no longer be changed.")
    entries = [entry for entry in db.scalars(cases.of_study(change.study)) if entry.case_id in found]
    total = sum(map(len, found.values()))
    if not 0 < total <= MOST_CANDIDATES:
        raise InputError(f"This gives {counted(total, 'candidate')}. A review takes 1 to {MOST_CANDIDATES:,}.", field)
    for entry in entries:
        _refuse_crowding(entry.case, found[entry.case_id], field)
    cases.freeze_he(cases.locked(db, select(Case).where(Case.id.in_([entry.case_id for entry in entries]))))
    record = change.record_against_protocol if review.candidates_at else change.record
    record("candidates drawn", f"{review.name}: {counted(total, 'candidate')} from {source}")
    db.execute(delete(ReviewCase).where(ReviewCase.phase_id == review.id))
    db.execute(insert(ReviewCase), [{"phase_id": review.id, "study_case_id": entry.id} for entry in entries])
    rows = ((review.id, entry.id, *place) for entry in entries for place in found[entry.case_id])
    insert_rows(db.connection(), Candidate.__tablename__, ("phase_id", "study_case_id", "x", "y", "score"), rows)
    review.candidates_from, review.candidates_at = source, clock.now()


def _cells(marks: Sequence[tuple[Place, int]], case: Case, radius_um: float) -> list[Place]:
    """The centres of the consensus's clusters, however few their marks, each with the best score among them.

    Each mark comes with a number for its maker, since two marks of one maker are two cells.
    """
    if not marks:
        return []
    # The web process starts without SciPy, which the package `agreement` loads.
    import numpy as np

    from mitostudy.agreement.clustering import cluster

    ordered = sorted(marks, key=lambda mark: (*mark[0][:2], mark[1]))
    xy_um = np.array([place[:2] for place, _ in ordered]) * (case.mpp_x, case.mpp_y)
    makers = np.unique([maker for _, maker in ordered], return_inverse=True)[1]
    [firsts] = cluster(xy_um[None], makers[None], np.ones((1, len(ordered)), bool), radius_um)
    cells = defaultdict(list)
    for first, (place, _) in zip(firsts.tolist(), ordered, strict=True):
        cells[first].append(place)
    columns = (zip(*places, strict=True) for places in cells.values())
    return [(fmean(xs), fmean(ys), max((s for s in ss if s is not None), default=None)) for xs, ys, ss in columns]


def draw_from_label_set(change: Change, review: Phase, label_set_id: int) -> None:
    """Of a detector's points, those at or above the set's threshold. A point that is listed twice is one candidate."""
    label_set = labelsets.get_frozen(change.db, change.actor, label_set_id)
    points, found = labelsets.figures_of(change.db, label_set), {}
    for case in (one for one in cases.included(change.db, change.study) if one.id in points):
        found[case.id] = list({point[:2]: (point.x, point.y, point.score) for point in points[case.id]}.values())
        if label_set.recipe.get("candidates"):
            # Such an import pools people and files, and keeps no word of who marked what.
            _refuse_crowding(case, found[case.id], "label_set_id")
            apart = [(place, maker) for maker, place in enumerate(found[case.id])]
            found[case.id] = _cells(apart, case, change.study.radius_um)
    if not found:
        raise InputError(f"“{label_set.name}” has nothing on any of the study's cases.", "label_set_id")
    _store(change, review, found, f"the label set “{label_set.name}”", "label_set_id")


def draw_from_marks(change: Change, review: Phase, names: Collection[str]) -> None:
    """Every cell that anyone marked, with any label, in the reads that are finished now."""
    db, study = change.db, change.study
    earlier = {phase.name: phase.id for phase in earlier_marking(study, review)}
    if unknown := [name for name in names if name not in earlier]:
        raise InputError(f"“{unknown[0]}” is no phase of marking before “{review.name}”.", "phases")
    marks: dict[int, list[tuple[Place, int]]] = defaultdict(list)
    for case_id, x, y, read_id in db.execute(
        select(StudyCase.case_id, Mark.x, Mark.y, Read.id)
        .select_from(Read)
        .join(Read.assignment)
        .join(Read.study_case)
        .outerjoin(Mark)
        .where(Assignment.phase_id.in_([earlier[name] for name in names]), Read.state == ReadState.FINISHED)
    ):
        marks[case_id] += [] if x is None else [((x, y, None), read_id)]
    read = [case for case in cases.included(db, study) if case.id in marks]
    if not read:
        raise InputError("No rater has finished a case in these phases yet.", "phases")
    found = {case.id: _cells(marks[case.id], case, study.radius_um) for case in read}
    _store(change, review, found, "the marks of " + ", ".join(f"“{one}”" for one in earlier if one in names), "phases")
