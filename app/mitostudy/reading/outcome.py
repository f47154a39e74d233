"""What a candidate review comes to: counts, kappas, and the label set of accepted candidates."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import datetime
from itertools import combinations
from typing import Literal

from sqlalchemy.orm import Session

from mitostudy.accounts.tables import Person
from mitostudy.core import audit
from mitostudy.core.errors import Conflict
from mitostudy.core.pages import counted
from mitostudy.labelsets import labelsets
from mitostudy.labelsets.labelsets import CasePoint
from mitostudy.labelsets.tables import LabelSet, Origin
from mitostudy.reading import verdicts
from mitostudy.reading.verdicts import Decision, Judged
from mitostudy.slides.tables import Case
from mitostudy.studies import cases, members
from mitostudy.studies.tables import Phase, Study, StudyCase

ACCEPTED_LABEL = "Mitotic figure"


@dataclass(frozen=True)
class Agreement:
    """On accepting or rejecting."""

    statistic: Literal["cohen", "fleiss"]
    raters: list[str]
    value: float | None
    ci: tuple[float, float] | None
    # Why the value or its 95 % interval is missing.
    reason: str | None
    agreement: float
    # Candidates.
    items: int
    cases: int


@dataclass(frozen=True)
class CaseOutcome:
    case_id: int
    name: str
    # False if the source says nothing of the case.
    covered: bool
    accepted: int
    rejected: int
    undecided: int


@dataclass(frozen=True)
class Outcome:
    phase: str
    source: str | None
    drawn_at: datetime | None
    accepted: int
    rejected: int
    undecided: int
    kappas: list[Agreement]
    cases: list[CaseOutcome]


def _kappas(review: Phase, judged: dict[int, list[Judged]], codes: dict[int, str]) -> Iterator[Agreement]:
    """Verdicts that broke a tie are left out, since their candidates were chosen for being disputed."""
    # The web process starts without SciPy.
    from mitostudy.agreement import kappa

    accepts = [label.counts for label in review.labels]
    # By rater, then by case.
    votes: dict[int, dict[int, list[bool]]] = defaultdict(dict)
    for case, candidates in judged.items():
        judges = sorted({rater for one in candidates for rater in one.verdicts})
        for rater in judges[:2] if review.tie_break else judges:
            votes[rater][case] = [accepts[one.verdicts[rater]] for one in candidates]
    begun = {case for own in votes.values() for case in own}
    steady = tuple(rater for rater in sorted(votes) if 2 * len(votes[rater]) >= len(begun))
    for group in [*([steady] if len(steady) > 2 else []), *combinations(sorted(votes), 2)]:
        shared = [case for case in sorted(begun) if all(case in votes[rater] for rater in group)]
        if tables := [list(zip(*(votes[rater][case] for rater in group), strict=True)) for case in shared]:
            raters = [codes[rater] for rater in group]
            if len(group) > 2:
                yield Agreement("fleiss", raters, **asdict(kappa.fleiss(tables)))
            else:
                yield Agreement("cohen", raters, **asdict(kappa.cohen(tables)))


def _cases(db: Session, study: Study) -> dict[int, Case]:
    """By the id of the `StudyCase`."""
    own = cases.of_study(study).where(StudyCase.excluded_at.is_(None)).order_by(Case.name, Case.id)
    return {entry.id: entry.case for entry in db.scalars(own)}


def outcome_of(db: Session, study: Study, review: Phase) -> Outcome:
    judged = verdicts.judged_in(db, review)
    rows, total = [], Counter[Decision]()
    for key, case in _cases(db, study).items():
        counts = Counter(candidate.decision for candidate in judged.get(key, ()))
        rows.append(CaseOutcome(case.id, case.name, key in judged, *(counts[decision] for decision in Decision)))
        total += counts
    kappas = list(_kappas(review, judged, {rater.id: rater.code for rater in members.raters(db, study)}))
    accepted, rejected, undecided = (total[decision] for decision in Decision)
    return Outcome(
        review.name, review.candidates_from, review.candidates_at, accepted, rejected, undecided, kappas, rows
    )


def freeze(db: Session, owner: Person, study: Study, review: Phase, name: str) -> LabelSet:
    """A case with an undecided candidate is left out whole, since training would take that cell for background."""
    judged, own = verdicts.judged_in(db, review), _cases(db, study)
    decided = {key: some for key, some in judged.items() if all(one.decision != Decision.UNDECIDED for one in some)}
    if not any(decided.values()):
        raise Conflict("No case has all its candidates decided yet.")
    description = (
        f"Accepted by a majority of a panel of {verdicts.Panel.of(db, review).seats} raters, "
        f"and by at least two, in “{review.name}” of “{study.title}”, "
        f"of {counted(sum(map(len, decided.values())), 'candidate')} from {review.candidates_from}."
    )
    if left_out := [case for key, case in own.items() if key not in decided]:
        description += f" Left out, as undecided or not covered by that source: {cases.names(left_out)}."
    if study.notice:
        description += f" {study.notice.rstrip('.')}."
    label_set = labelsets.begin(
        db, owner, name, Origin.REVIEW, description, {"study_id": study.id, "phase_id": review.id}
    )
    accepted = {
        own[key].id: [CasePoint(one.x, one.y, ACCEPTED_LABEL) for one in some if one.decision is Decision.ACCEPTED]
        for key, some in decided.items()
    }
    labelsets.freeze(db, label_set, accepted)
    audit.record(db, owner.id, "label set made", f"{name}: {description}", study_id=study.id)
    return label_set
