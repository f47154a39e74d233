"""What stands between a draft and its launch."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from sqlalchemy import select
from sqlalchemy.orm import Session

from mitostudy.core import clock
from mitostudy.core.errors import Conflict
from mitostudy.core.pages import counted
from mitostudy.reading import practice
from mitostudy.reading.tables import Candidate, ReviewCase
from mitostudy.slides.tables import Case, HeState, Phh3State
from mitostudy.studies import cases, exposure, members
from mitostudy.studies.access import Change
from mitostudy.studies.tables import Member, Phase, PhaseKind, Practice, Study, StudyCase, StudyState

# A rater is not expected to notice a smaller difference in a side's length.
NOTICEABLE = 0.05


@dataclass(frozen=True)
class Finding:
    blocks_launch: bool
    # The study's page on which it is mended: cases, members, protocol, phases/N/practice or phases/N/review.
    page: str
    message: str


def given_away_by_size(included: Sequence[Case]) -> list[Case]:
    """The cases whose outline looks like no other's, so that a rater could know them again."""
    outlines = {case.id: (round(case.width * case.mpp_x), round(case.height * case.mpp_y)) for case in included}
    counts = Counter(outlines.values())

    def has_a_twin(outline: tuple[int, int]) -> bool:
        width, height = outline
        return counts[outline] > 1 or any(
            other != outline
            and abs(other[0] - width) <= NOTICEABLE * width
            and abs(other[1] - height) <= NOTICEABLE * height
            for other in counts
        )

    return [case for case in included if len(included) > 1 and not has_a_twin(outlines[case.id])]


def _of_cases(study: Study, included: Sequence[Case]) -> Iterator[Finding]:
    def finding(which: Sequence[Case], message: str, *, blocks: bool) -> Iterator[Finding]:
        if which:
            yield Finding(blocks, "cases", f"{message}: {cases.names(which)}.")

    def with_he(state: HeState) -> list[Case]:
        return [case for case in included if case.he_state is state]

    def with_phh3(*states: Phh3State) -> list[Case]:
        return [case for case in included if case.he_state is HeState.READY and case.phh3_state in states]

    if not included:
        yield Finding(True, "cases", "Add the cases to be read.")
    yield from finding(with_he(HeState.PREPARING), "Wait for the cases that are being prepared", blocks=True)
    yield from finding(with_he(HeState.NEEDS_MPP), "Give the µm/px of these cases", blocks=True)
    yield from finding(with_he(HeState.NEEDS_REGION), "Place the region of these cases", blocks=True)
    yield from finding(with_he(HeState.FAILED), "Mend or remove the cases that failed", blocks=True)
    if any(phase.phh3 for phase in study.phases):
        held = "Mend or accept the registration of these cases"
        yield from finding(with_phh3(Phh3State.HELD), held, blocks=True)
        at_once = any(step.phase.phh3 for step in study.steps if step.position == 0)
        lacking = "The first phase shows PHH3, which is not ready for" if at_once else (
            "The PHH3 can follow while the first phase runs, but raters will need it for"
        )  # fmt: skip
        yield from finding(with_phh3(Phh3State.NONE, Phh3State.PREPARING, Phh3State.FAILED), lacking, blocks=at_once)
    if len(study.phases) > 1:
        recognisable = "Raters may know these cases again by their size, which no other case shares"
        yield from finding(given_away_by_size(with_he(HeState.READY)), recognisable, blocks=False)
    repeated = Counter(case.name for case in included)
    twice = [case for case in included if repeated[case.name] > 1]
    yield from finding(twice, "Rename the cases that share a name, since results name each case", blocks=True)


def _of_repeats(db: Session, study: Study, included: Sequence[Case]) -> Iterator[Finding]:
    if fault := cases.practice_on_own_tissue(db, study):
        yield Finding(True, "cases", f"{fault} Remove one of them.")
    pairs = (pair for same in cases.on_each_scan(db, included) for pair in combinations(same, 2))
    if repeated := {case.id: case for pair in pairs if pair[0].region.intersection(pair[1].region) for case in pair}:
        yield Finding(False, "cases", f"These cases show some of the same tissue: {cases.names([*repeated.values()])}.")


def _of_raters(study: Study, raters: Sequence[Member], exposed: set[int]) -> Iterator[Finding]:
    if not raters:
        yield Finding(True, "members", "Invite the raters.")
    elif len(raters) < 3 and len(study.phases) > 1:
        yield Finding(False, "members", "A consensus of the other raters needs at least three raters.")
    if undeclared := [rater.email for rater in raters if rater.person_id in exposed and not rater.exposure]:
        message = (
            f"Declare the exposure of {', '.join(undeclared)}, who can open these slides elsewhere. "
            "If that is as a rater in a running study, this launch halts them there until it is declared there too."
        )
        yield Finding(True, "members", message)
    if raters and study.min_raters and study.min_raters >= len(raters):
        message = f"The consensus asks for {study.min_raters} other raters, but the study has {len(raters)} in all."
        yield Finding(False, "protocol", message)


def _of_protocol(study: Study) -> Iterator[Finding]:
    for step in study.steps_of(0):
        if step.position and not step.washout_days:
            yield Finding(False, "protocol", f"There is no washout before “{step.phase.name}”.")
        if step.due_at and step.due_at < clock.now():
            yield Finding(False, "protocol", f"The due date of “{step.phase.name}” has passed.")


def _of_practice(db: Session, study: Study, own: Phase) -> Iterator[Finding]:
    phase, page = study.phases[own.position], f"phases/{own.position}/practice"
    entries = [entry for entry in practice.entries_of(db, study, own) if not entry.excluded_at]
    is_owed = phase.practice is Practice.REQUIRED or (phase.practice is Practice.OPTIONAL and not study.launched_at)
    if is_owed and not entries:
        message = f"There are no practice cases yet, so raters would go straight to “{phase.name}”."
        if not study.launched_at:
            message += " Adding them after launch is a deviation."
        yield Finding(False, page, message)
    if unmarked := [entry.case for entry in entries if entry.reference is None]:
        yield Finding(True, page, f"Mark the reference of these practice cases: {cases.names(unmarked)}.")
    if unstained := [entry.case for entry in entries if own.phh3 and entry.case.phh3_state is not Phh3State.READY]:
        yield Finding(False, page, f"Raters will need the PHH3 of these practice cases: {cases.names(unstained)}.")


def _of_review(db: Session, review: Phase, included: Sequence[Case], raters: int) -> Iterator[Finding]:
    page, fewest = f"phases/{review.position}/review", 3 if review.tie_break else 2
    if 0 < raters < fewest:
        yield Finding(True, "members", f"“{review.name}” needs at least {fewest} raters, since two must agree.")
    elif raters == 2:
        yield Finding(False, "members", f"With two raters, a candidate of “{review.name}” needs both to accept it.")
    elif raters > 3 and review.tie_break:
        message = f"In “{review.name}”, raters after the third get only what the first three leave undecided."
        yield Finding(False, "members", message)
    if review.candidates_at is None:
        yield Finding(review.position == 0, page, f"Draw the candidates of “{review.name}”. Until then it stays shut.")
        return
    left = select(Candidate.id).join(StudyCase, StudyCase.id == Candidate.study_case_id)
    if not db.scalar(left.where(Candidate.phase_id == review.id, StudyCase.excluded_at.is_(None)).limit(1)):
        yield Finding(True, page, f"None of the study's cases has a candidate of “{review.name}” any more.")
        return
    covered = set(db.scalars(select(StudyCase.case_id).join(ReviewCase).where(ReviewCase.phase_id == review.id)))
    if others := [case for case in included if case.id not in covered]:
        yield Finding(False, page, f"The candidates of “{review.name}” do not cover: {cases.names(others)}.")


def of_phases(db: Session, study: Study, included: Sequence[Case]) -> Iterator[Finding]:
    """What practices and reviews lack. These can also be mended after launch, so the board shows them too."""
    for own in study.practices:
        yield from _of_practice(db, study, own)
    for phase in study.phases:
        if phase.kind is PhaseKind.REVIEW:
            yield from _of_review(db, phase, included, len(members.raters(db, study)))


def checklist(db: Session, study: Study) -> list[Finding]:
    """What blocks the launch comes first."""
    included = cases.included(db, study)
    findings = [
        *_of_cases(study, included),
        *_of_repeats(db, study, included),
        *_of_raters(study, members.raters(db, study), exposure.exposed_people(db, study.id)),
        *_of_protocol(study),
        *of_phases(db, study, included),
    ]
    return sorted(findings, key=lambda finding: not finding.blocks_launch)


def lacking_phh3(db: Session, study: Study) -> str:
    """The names of the cases that raters cannot read in a phase with PHH3, as things stand."""
    if study.state is StudyState.CLOSED or not any(phase.phh3 for phase in study.phases):
        return ""
    return cases.names([case for case in cases.included(db, study) if case.phh3_state is not Phh3State.READY])


def launch(change: Change) -> None:
    db, study = change.db, change.study
    if change.is_launched:
        raise Conflict("The study is launched already.")
    with_practice = cases.locked(db, select(Case).join(StudyCase).where(StudyCase.study_id == study.id))
    if blocking := [finding.message for finding in checklist(db, study) if finding.blocks_launch]:
        raise Conflict(" ".join(["The study cannot be launched yet.", *blocking]), code="not_ready")
    cases.freeze_he(with_practice)
    included, raters = cases.included(db, study), members.raters(db, study)
    members.randomise_to_arms(db, study, raters)
    study.state, study.launched_at = StudyState.RUNNING, clock.now()
    change.record("study launched", f"{counted(len(included), 'case')}, {counted(len(raters), 'rater')}")
