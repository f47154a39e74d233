"""Practice: its cases and their references, attendance, and how a rater's marks compare."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session, contains_eager

from mitostudy.core import clock
from mitostudy.core.errors import Conflict, NotFound
from mitostudy.core.pages import counted
from mitostudy.errors import InputError
from mitostudy.labelsets import labelsets
from mitostudy.reading import interventions, schedule
from mitostudy.reading.tables import Assignment, Mark, Read, ReadState
from mitostudy.slides.tables import Case
from mitostudy.studies import cases, members
from mitostudy.studies.access import Change
from mitostudy.studies.tables import Phase, Study, StudyCase

MOST_REFERENCE_MARKS = 5000

# x and y in case pixels, and the label's name.
Named = tuple[float, float, str]


def entries_of(db: Session, study: Study, practice: Phase) -> Sequence[StudyCase]:
    own = cases.with_practice_cases(study).where(StudyCase.practice_id == practice.id)
    return db.scalars(own.order_by(Case.name, Case.id)).all()


def entry_of(db: Session, study: Study, case_id: int) -> tuple[StudyCase, Phase]:
    entry = cases.entry(db, study, case_id)
    if entry.practice_id is None:
        raise NotFound("This is no practice case.")
    return entry, db.get_one(Phase, entry.practice_id)


def reference_of(entry: StudyCase) -> list[Named]:
    return [(x, y, label) for x, y, label in entry.reference["marks"]] if entry.reference else []


def _give_reference(entry: StudyCase, marks: Sequence[Named]) -> None:
    case = entry.case
    if len(marks) > MOST_REFERENCE_MARKS:
        raise InputError(f"The reference of {case.name} has more than {MOST_REFERENCE_MARKS:,} marks.")
    if not all(0 <= x <= case.width and 0 <= y <= case.height for x, y, _ in marks):
        raise InputError(f"A reference mark lies outside {case.name}.")
    entry.reference = {"marks": list(marks)}


def add_cases(change: Change, practice: Phase, case_ids: Collection[int], label_set_id: int | None) -> None:
    """With a label set, its points become their references. Without, the organiser marks each case afterwards."""
    entries = cases.enter(change, case_ids, practice.id)
    change.db.expire(practice, ["practice_cases"])
    if label_set_id:
        label_set = labelsets.get_frozen(change.db, change.actor, label_set_id)
        points = labelsets.figures_of(change.db, label_set)
        if lacking := [entry.case for entry in entries if entry.case_id not in points]:
            raise InputError(f"“{label_set.name}” says nothing of {cases.names(lacking)}.", "label_set_id")
        for entry in entries:
            _give_reference(entry, [point[:3] for point in points[entry.case_id]])
    interventions.follow_the_cases(change)


def has_been_opened(db: Session, entry: StudyCase) -> bool:
    opened = select(Read.id).where(Read.study_case_id == entry.id, Read.opened_at.is_not(None))
    return db.scalar(opened.limit(1)) is not None


def set_reference(change: Change, case_id: int, marks: Sequence[Named]) -> None:
    entry, practice = entry_of(change.db, change.study, case_id)
    members.locked_raters(change)
    if has_been_opened(change.db, entry):
        raise Conflict("A rater has opened this case, so its reference is final. You can exclude the case.")
    known = [label.name for label in practice.labels]
    if unknown := [label for _, _, label in marks if label not in known]:
        raise InputError(f"There is no label “{unknown[0]}”. There are: {', '.join(known)}.", "marks")
    _give_reference(entry, marks)
    change.record("practice reference set", f"{entry.case.name}: {counted(len(marks), 'mark')}")
    interventions.follow_the_cases(change)


def set_attendance(change: Change, practice: Phase, member_id: int, *, attended: bool) -> None:
    change.require_launched()
    rater = members.locked_rater(change, member_id)
    practising = schedule.assignment_for(change.db, rater, practice)
    if attended != (practising.attended_at is not None):
        practising.attended_at = clock.now() if attended else None
        change.record("attendance ticked" if attended else "attendance unticked", f"{rater.code}: {practice.name}")


@dataclass(frozen=True)
class Finding:
    """A cell that the rater or the reference calls a mitotic figure, with the label that each gave it."""

    result: Literal["hit", "miss", "extra"]
    x: float
    y: float
    own: str | None
    reference: str | None


def _pair_up(own: Sequence[Named], reference: Sequence[Named], case: Case, radius_um: float) -> dict[int, int]:
    if not (own and reference):
        return {}
    # The web process starts without SciPy.
    import numpy as np
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    from mitostudy.agreement.matching import ROUNDING_UM

    own_um, reference_um = (
        np.reshape([mark[:2] for mark in marks], (-1, 2)) * (case.mpp_x, case.mpp_y) for marks in (own, reference)
    )
    distance_um = cdist(own_um, reference_um)
    is_near = distance_um <= radius_um + ROUNDING_UM
    # One more pair outweighs any distances, so this is the analysis's largest pairing, and of those the closest.
    pairs = linear_sum_assignment(np.where(is_near, distance_um - radius_um * (len(own) + 1), 0))
    return {int(mine): int(theirs) for mine, theirs in zip(*pairs, strict=True) if is_near[mine, theirs]}


def compare(
    study: Study, practice: Phase, entry: StudyCase, marks: Sequence[tuple[float, float, int]]
) -> list[Finding]:
    """Misses first. A label that does not count makes no figure on either side, but is told where it explains one."""
    ignored = {label.name.casefold() for label in practice.labels if not label.counts}
    sides = [(x, y, practice.labels[label].name) for x, y, label in marks], reference_of(entry)
    own, reference = ([mark for mark in side if mark[2].casefold() not in ignored] for side in sides)
    own_other, reference_other = ([mark for mark in side if mark[2].casefold() in ignored] for side in sides)

    def labels_on(cells: Sequence[Named], others: Sequence[Named]) -> list[str | None]:
        pairs = _pair_up(cells, others, entry.case, study.radius_um)
        return [others[pairs[index]][2] if index in pairs else None for index in range(len(cells))]

    hits = _pair_up(own, reference, entry.case, study.radius_um)
    found = set(hits.values())
    misses = [mark for index, mark in enumerate(reference) if index not in found]
    extras = [mark for index, mark in enumerate(own) if index not in hits]
    return [
        *(
            Finding("miss", x, y, given, name)
            for (x, y, name), given in zip(misses, labels_on(misses, own_other), strict=True)
        ),
        *(
            Finding("extra", x, y, name, given)
            for (x, y, name), given in zip(extras, labels_on(extras, reference_other), strict=True)
        ),
        *(Finding("hit", *reference[theirs][:2], own[mine][2], reference[theirs][2]) for mine, theirs in hits.items()),
    ]


@dataclass(frozen=True)
class Score:
    member_id: int
    case_id: int
    hits: int
    misses: int
    extras: int


def scores_of(db: Session, study: Study, practice: Phase) -> list[Score]:
    """Of every finished read, but for those of excluded cases."""
    entries = {entry.id: entry for entry in entries_of(db, study, practice) if not entry.excluded_at}
    finished = (Assignment.phase_id == practice.id, Read.state == ReadState.FINISHED, Read.study_case_id.in_(entries))
    marks = defaultdict(list)
    stored = select(Mark.read_id, Mark.x, Mark.y, Mark.label).join(Read).join(Read.assignment).where(*finished)
    for read_id, x, y, label in db.execute(stored):
        marks[read_id].append((x, y, label))
    done = select(Read).join(Read.assignment).options(contains_eager(Read.assignment)).where(*finished)
    scores = []
    for read in db.scalars(done.order_by(Read.id)):
        entry = entries[read.study_case_id]
        results = Counter(finding.result for finding in compare(study, practice, entry, marks[read.id]))
        scores.append(
            Score(read.assignment.member_id, entry.case_id, results["hit"], results["miss"], results["extra"])
        )
    return scores
