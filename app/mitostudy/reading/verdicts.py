"""The verdicts of a candidate review, and what they decide."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum

from sqlalchemy import ColumnElement, Integer, Select, cast, exists, func, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from mitostudy.core import clock
from mitostudy.reading import schedule
from mitostudy.reading.tables import Assignment, Candidate, Mark, Offer, Read, ReadState, ReviewCase
from mitostudy.studies import members
from mitostudy.studies.tables import Phase, Study, StudyCase

IS_VERDICT = (Mark.read_id == Offer.read_id) & (Mark.id == Offer.mark_id)
# Of a read.
HAS_UNJUDGED = exists().where(Offer.read_id == Read.id, ~exists().where(IS_VERDICT).correlate(Offer)).correlate(Read)


class Decision(StrEnum):
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    # The verdicts that are missing could still turn it either way.
    UNDECIDED = "undecided"


def decide(accepting: int, rejecting: int, panel: int) -> Decision:
    """It takes a majority of the panel to accept: two of three. A missing verdict is no rejection (Rule 8)."""
    needed = panel // 2 + 1
    if accepting >= needed:
        return Decision.ACCEPTED
    return Decision.REJECTED if panel - rejecting < needed else Decision.UNDECIDED


@dataclass
class Judged:
    id: int
    x: float
    y: float
    score: float | None
    # The label's place, by member id.
    verdicts: dict[int, int] = field(default_factory=dict)
    decision: Decision = Decision.UNDECIDED


@dataclass(frozen=True)
class Panel:
    """Whose verdicts decide. It keeps the size that it had when judging began, whoever joins later."""

    seats: int
    # Empty seats are given up, but three raters keep three.
    fewest: int
    # By member id, in the order of their invitation: whether they may yet finish a read.
    may_judge: dict[int, bool]

    @classmethod
    def of(cls, db: Session, review: Phase) -> Panel:
        study = db.get_one(Study, review.study_id)
        raters = members.raters(db, study)
        passes = db.scalars(select(Assignment).where(Assignment.phase_id == review.id)).all()
        began = min((one.served_at for one in passes if one.served_at), default=clock.now())
        at_first = sum(
            one.invited_at <= began and not (one.withdrawn_at and one.withdrawn_at < began) for one in raters
        )
        fewest = 3 if review.tie_break or len(raters) >= 3 else 2
        through = {one.member_id for one in passes if schedule.has_closed(one)}
        may_judge = {rater.id: schedule.is_reading(rater) and rater.id not in through for rater in raters}
        return cls(fewest if review.tie_break else max(at_first, fewest), fewest, may_judge)

    def seated(self, judges: set[int]) -> list[int]:
        """For the case that `judges` have finished. The seat of one who never will goes to the next rater."""
        return [rater for rater, may in self.may_judge.items() if may or rater in judges][: self.seats]


def covered_by(review: Phase) -> Select[int]:
    """The id of each included `StudyCase` that the review covers."""
    return (
        select(StudyCase.id).join(ReviewCase).where(ReviewCase.phase_id == review.id, StudyCase.excluded_at.is_(None))
    )


def judged_in(db: Session, review: Phase, *only: ColumnElement[bool]) -> dict[int, list[Judged]]:
    """By the ids of `covered_by`, or of the `StudyCase` rows that `only` picks of them. Only finished reads count."""
    if review.candidates_at is None:
        return {}
    covered = covered_by(review).where(*only)
    by_case: dict[int, list[Judged]] = {case: [] for case in db.scalars(covered)}
    # Past the session, which takes twice as long over each of many rows.
    rows = db.connection().execute
    by_id = {}
    stored = select(Candidate.study_case_id, Candidate.id, Candidate.x, Candidate.y, Candidate.score)
    stored = stored.where(Candidate.phase_id == review.id, Candidate.study_case_id.in_(covered))
    for case, candidate_id, x, y, score in rows(stored.order_by(Candidate.id)).all():
        by_id[candidate_id] = candidate = Judged(candidate_id, x, y, score)
        by_case.get(case, []).append(candidate)

    finished = select(Read.id).join(Read.assignment).where(Assignment.phase_id == review.id)
    finished = finished.where(Read.state == ReadState.FINISHED, Read.study_case_id.in_(covered))
    judges, judge_of = defaultdict(set), {}
    for read_id, case, member_id in rows(finished.add_columns(Read.study_case_id, Assignment.member_id)).all():
        judges[case].add(member_id)
        judge_of[read_id] = member_id
    # Left to itself, PostgreSQL looks up each verdict on its own, which takes twice as long.
    marks = (
        select(Mark.read_id, Mark.id, Mark.label).where(Mark.read_id.in_(finished)).cte().prefix_with("MATERIALIZED")
    )
    given = select(Offer.read_id, Offer.candidate_id, marks.c.label)
    given = given.join(marks, (marks.c.read_id == Offer.read_id) & (marks.c.id == Offer.mark_id))
    for read_id, candidate_id, label in rows(given).all():
        # Where the transaction writes, a read may have been finished since the last query.
        if read_id in judge_of:
            by_id[candidate_id].verdicts[judge_of[read_id]] = label

    panel, accepts = Panel.of(db, review), [label.counts for label in review.labels]
    for case, candidates in by_case.items():
        seated = panel.seated(judges[case])
        seats = max(len(seated), panel.fewest)
        for candidate in candidates:
            votes = [accepts[label] for rater, label in candidate.verdicts.items() if rater in seated]
            candidate.decision = decide(votes.count(True), votes.count(False), seats)
    return by_case


def to_judge(db: Session, assignment: Assignment) -> dict[int, list[int]]:
    """Candidates' ids by case: all of them, or where ties are broken, those that earlier raters left undecided.

    One rater alone decides nothing, so the first two get every candidate.
    """
    review = assignment.phase
    wanted = {
        case: [one.id for one in candidates if not review.tie_break or one.decision is Decision.UNDECIDED]
        for case, candidates in judged_in(db, review).items()
    }
    return {case: ids for case, ids in wanted.items() if ids}


def has_been_followed(db: Session, assignment: Assignment) -> bool:
    """Whether a rater who breaks ties has been given candidates on the strength of this one's verdicts."""
    raters = members.raters(db, assignment.member.study)
    later = [rater.id for rater in raters[2:] if rater.id > assignment.member_id]
    given = select(Read.id).join(Read.assignment).where(Assignment.phase_id == assignment.phase_id)
    return db.scalar(given.where(Assignment.member_id.in_(later)).limit(1)) is not None


def _progress(by: InstrumentedAttribute[int], *only: ColumnElement[bool]) -> Select[int, int, int]:
    """Every mark of a review is a verdict on one of its read's candidates."""
    offers, given = (select(func.count()).where(one.read_id == Read.id).scalar_subquery() for one in (Offer, Mark))
    counts = select(by, cast(func.sum(offers), Integer), cast(func.sum(given), Integer)).join(Read.study_case)
    return counts.where(StudyCase.excluded_at.is_(None), *only).group_by(by)


def progress_by_read(db: Session, assignment: Assignment) -> dict[int, tuple[int, int]]:
    """The numbers of candidates and of verdicts, by read id, but for excluded cases."""
    rows = db.execute(_progress(Read.id, Read.assignment_id == assignment.id))
    return {read_id: (offers, given) for read_id, offers, given in rows}


def progress_of(db: Session, assignment_ids: Collection[int]) -> defaultdict[int, tuple[int, int]]:
    """The same by the id of an assignment."""
    rows = db.execute(_progress(Read.assignment_id, Read.assignment_id.in_(assignment_ids))) if assignment_ids else ()
    return defaultdict(lambda: (0, 0), {key: (offers, given) for key, offers, given in rows})


def offered(db: Session, read: Read, *only: ColumnElement[bool]) -> dict[str, tuple[float, float]]:
    """Rule 1: all that a rater learns of a candidate, in their order. Its fraction of a pixel could tell its origin."""
    offers = select(Offer.mark_id, Candidate.x, Candidate.y).join(Candidate).where(Offer.read_id == read.id, *only)
    return {mark_id: (x // 1, y // 1) for mark_id, x, y in db.execute(offers.order_by(Offer.mark_id))}
