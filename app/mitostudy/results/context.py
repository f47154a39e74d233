"""What a report says of how a study was run. `freshness` must notice a change in any of it."""

from collections.abc import Iterator
from datetime import timedelta
from itertools import pairwise

from sqlalchemy import func, select

from mitostudy.agreement import Deviation, ReadEffort, Settings, StudyContext, Washout
from mitostudy.core.audit import AuditEntry
from mitostudy.reading import schedule
from mitostudy.reading.tables import Assignment, Read, ReadState
from mitostudy.results.annotations import Annotations, marking_phases, of_finished_reads, of_reads
from mitostudy.studies.tables import Member, Phase, Study, StudyCase


def _efforts(table: Annotations) -> tuple[ReadEffort, ...]:
    reads = select(Phase.name, Member.code, StudyCase.case_id, Read.active_seconds, Read.coverage_he)
    ordered = (
        of_finished_reads(table.study, reads)
        .join(Assignment.phase)
        .order_by(Phase.position, Member.id, StudyCase.case_id)
    )
    return tuple(
        ReadEffort(phase, code, table.case_names[case_id], seconds, coverage)
        for phase, code, case_id, seconds, coverage in table.db.execute(ordered)
    )


def _flow(table: Annotations, efforts: tuple[ReadEffort, ...]) -> Iterator[tuple[str, int]]:
    db, study, raters = table.db, table.study, table.raters.values()
    if study.imported:
        yield "Raters imported", len(raters)
    else:
        yield "Raters invited", len(raters)
        yield "Raters who consented", sum(rater.consented_at is not None for rater in raters)
        yield "Raters withdrawn (their finished reads are kept)", sum(one.withdrawn_at is not None for one in raters)
    for phase in marking_phases(study):
        yield f"Raters with a finished read in {phase.name}", len({e.rater for e in efforts if e.phase == phase.name})
    entered = (
        db.scalar(select(func.count()).where(StudyCase.study_id == study.id, StudyCase.practice_id.is_(None))) or 0
    )
    yield "Cases entered", entered
    yield "Cases excluded", entered - len(table.cases)
    yield "Cases with a finished read", len({effort.case for effort in efforts})
    unreadable = of_reads(study, select(func.count())).where(Read.state == ReadState.UNREADABLE)
    yield "Reads flagged as unreadable (missing, not zero)", db.scalar(unreadable) or 0


def _washouts(table: Annotations) -> Iterator[Washout]:
    """From the last moment at which a rater could see the cases to the moment when they first saw one again."""
    for rater_id, standings in schedule.standings_in(table.db, table.study, table.raters.values()).items():
        for earlier, later in pairwise(standings):
            if earlier.closes_at and later.assignment and later.assignment.served_at:
                days = (later.assignment.served_at - earlier.closes_at) / timedelta(days=1)
                yield Washout(table.raters[rater_id].code, later.step.phase.name, days, later.step.washout_days)


def _aids(study: Study, phase: Phase) -> tuple[str, ...]:
    aids = {
        "PHH3 overlay": phase.phh3,
        "stains side by side": phase.phh3 and phase.side_by_side,
        f"guided screening at {phase.screening_magnification}x": phase.guided,
        "a gallery of the rater's own marks": phase.gallery,
        f"at least {phase.min_coverage:.0%} of each case to be seen": phase.min_coverage > 0,
        "cases turned at random": study.quarter_turns,
    }
    return tuple(aid for aid, is_on in aids.items() if is_on)


def _deviations(table: Annotations) -> Iterator[Deviation]:
    entries = select(AuditEntry).where(AuditEntry.study_id == table.study.id, AuditEntry.is_deviation)
    for entry in table.db.scalars(entries.order_by(AuditEntry.id)):
        yield Deviation(f"{entry.at:%Y-%m-%d}", f"{entry.action.capitalize()}: {entry.detail}", entry.reason or "")


def context_of(table: Annotations) -> StudyContext:
    study, raters, efforts = table.study, table.raters.values(), _efforts(table)
    if study.imported:
        # Its order, washouts, aids, times and deviations are unknown, so the report must claim none.
        primary = Settings(study.radius_um, study.min_raters)
        return StudyContext(study.title, study.notice, primary, tuple(_flow(table, efforts)), imported=True)
    first_phases = {step.arm: f"{step.phase.name} first" for step in study.steps if step.position == 0}
    return StudyContext(
        title=study.title,
        notice=study.notice,
        primary=Settings(study.radius_um, study.min_raters),
        flow=tuple(_flow(table, efforts)),
        washouts=tuple(_washouts(table)),
        viewer_aids={phase.name: _aids(study, phase) for phase in marking_phases(study)},
        deviations=tuple(_deviations(table)),
        exposures={rater.code: rater.exposure for rater in raters if rater.exposure},
        arms={rater.code: first_phases[rater.arm] for rater in raters if study.crossover},
        fixed_order=not study.crossover,
        efforts=efforts,
    )
