"""The whole analysis of a table of marks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Literal

import numpy as np

from mitostudy.agreement import counts
from mitostudy.agreement.changes import figure_changes, own_mark_changes
from mitostudy.agreement.detector import in_um, score_detector
from mitostudy.agreement.icc import HEADLINE
from mitostudy.agreement.inputs import Detector, Settings, StudyContext
from mitostudy.agreement.intervals import Replicates, mean_of_defined
from mitostudy.agreement.matching import Bools
from mitostudy.agreement.phase import Phase, counting, defined, names_where
from mitostudy.agreement.results import (
    Analysis,
    CaseResult,
    Comparison,
    Group,
    PhaseResult,
    ReferenceScoring,
    Scores,
    SweepStep,
)
from mitostudy.agreement.tallies import against_points, pairwise_f1, ratios
from mitostudy.errors import InputError
from mitostudy.exchange.marks import LabelSet, Marks, natural_order

MAX_PHASES = 20
MAX_RATERS = 500
MAX_GROUPS = 20
"""A column with more values than this names or measures its cases, and does not group them."""

_NO_INTERVAL = "intervals are given for the main analysis only"


def analyze(
    marks: Marks,
    settings: Settings | None = None,
    study: StudyContext | None = None,
    references: Sequence[LabelSet] = (),
    detector: Detector | None = None,
) -> Analysis:
    """Analyse each phase, and compare every two. Raters are also scored against each of `references`."""
    settings, study = settings or Settings(), study or StudyContext()
    if marks.crossover:
        study = replace(study, fixed_order=False)
    for what, count, limit in (("phases", len(marks.phases), MAX_PHASES), ("raters", len(marks.raters), MAX_RATERS)):
        if count > limit:
            raise InputError(f"There are {count:,} {what}, and an analysis takes at most {limit}.")
    phases = [Phase.named(marks, name, settings) for name in marks.phases]
    consensuses = [phase.consensus() for phase in phases if phase.finished.any()]
    shared = [(a.on(a.finished & b.finished), b.on(a.finished & b.finished)) for a, b in combinations(phases, 2)]
    role: Literal["primary", "exploratory"] | None = None
    if study.primary:
        role = "primary" if settings.same_analysis_as(study.primary) else "exploratory"
    results = {phase.name: _phase_result(phase, study, references, consensuses, detector) for phase in phases}
    return Analysis(
        settings=settings,
        role=role,
        input_digest=marks.digest(),
        raters=list(marks.raters),
        areas_mm2={name: info.area_mm2 for name, info in zip(marks.cases, marks.case_info, strict=True)},
        mpp_range=(float(marks.mpp.min()), float(marks.mpp.max())) if marks.cases else None,
        labels_not_counted=[marks.labels[code] for code in np.unique(marks.label[~counting(marks, settings)])],
        phases=results,
        comparisons=[_comparison(earlier, later, study) for earlier, later in shared],
        reclustered=all(phase.jackknife[1] for phase in (*phases, *(phase for pair in shared for phase in pair))),
        notes=[*marks.notes, *_gaps(results, "are not finished" if study.primary else "have no row")],
        study=study,
    )


def _phase_result(
    phase: Phase,
    study: StudyContext,
    label_sets: Sequence[LabelSet],
    consensuses: Sequence[LabelSet],
    detector: Detector | None,
) -> PhaseResult:
    marks, tally, cutoff = phase.marks, phase.tally, phase.settings.cutoff
    active = phase.finished.sum(axis=1) > 0
    by_case = mean_of_defined(ratios(tally.hits, tally.marks, tally.figures))
    over_cases = replace(Replicates.of(tally, obstacle=_NO_INTERVAL), whole=by_case)
    pairwise = pairwise_f1(phase.sites, phase.finished)[np.ix_(active, active)].tolist()
    raters = names_where(marks.raters, active)
    labels = np.bincount(marks.label[phase.rows], minlength=len(marks.labels)).tolist()
    experience = _members(marks.raters, {**marks.experience, **study.experience})
    return PhaseResult(
        **vars(phase.against_the_others()),
        n_raters=len(raters),
        n_reads=int(phase.finished.sum()),
        n_marks=len(phase.sites.points),
        n_marks_not_counted=sum(labels) - len(phase.sites.points),
        missing_reads={
            rater: names_where(marks.cases, ~reads)
            for rater, reads in zip(marks.raters, phase.finished, strict=True)
            if not reads.all()
        },
        cases_left_out=names_where(marks.cases, (phase.readers > 0) & (phase.readers <= phase.k)),
        consensus_count=phase.consensus_count(phase.k),
        mean_over_cases=Scores(*over_cases.summaries(phase.why_unscored(phase.k))),
        icc=counts.icc_of(phase, phase.finished),
        icc_basis=counts.icc_basis(phase),
        cases=_cases(phase),
        sweep=_sweep(phase),
        pairwise_f1={
            rater: dict(zip(raters, map(defined, row), strict=True))
            for rater, row in zip(raters, pairwise, strict=True)
        },
        grading=None if cutoff is None else counts.grading(phase, cutoff),
        by_case_column=[
            _group(phase, column, value, cases[None])
            for column, groups in _case_groups(marks, study).items()
            for value, cases in groups.items()
        ],
        by_experience=[_group(phase, "experience", value, who[:, None]) for value, who in experience.items()],
        references=[
            *(_against(phase, points, "label set") for points in label_sets),
            *(_against(phase, points, "consensus") for points in consensuses if points.name != phase.name),
        ],
        detector=score_detector(phase, detector) if detector else [],
        marks_by_label={label: count for label, count in zip(marks.labels, labels, strict=True) if count},
    )


def _cases(phase: Phase) -> dict[str, CaseResult]:
    marks = phase.marks
    figures = np.bincount(phase.clusters[1][phase.figures(phase.k)], minlength=len(marks.cases))
    without = np.vstack([mean_of_defined(phase.jackknife[0].without_case), counts.icc_without_each_case(phase)])
    results = {}
    for case in np.flatnonzero(phase.readers):
        read = phase.finished[:, case]
        results[marks.cases[case]] = CaseResult(
            int(phase.k[case]),
            int(figures[case]) if phase.readers[case] >= phase.k[case] else None,
            dict(zip(names_where(marks.raters, read), phase.counts[read, case].astype(int).tolist(), strict=True)),
            *map(defined, without[:, case]),
        )
    return results


def _sweep(phase: Phase) -> list[SweepStep]:
    thresholds = np.outer(phase.settings.sweep, np.ones_like(phase.k))
    return [
        SweepStep(
            **vars(phase.scoring(tally, Replicates.of(tally, obstacle=_NO_INTERVAL), phase.why_unscored(k))),
            k=number,
            consensus_count=phase.consensus_count(k),
        )
        for number, k, tally in zip(phase.settings.sweep, thresholds, phase.tallies[1:], strict=True)
    ]


def _against(phase: Phase, reference: LabelSet, kind: Literal["label set", "consensus"]) -> ReferenceScoring:
    marks = phase.marks
    covered = np.array([name in reference.points for name in marks.cases], bool) & (phase.readers > 0)
    xy_um, case = in_um(marks, reference, names_where(marks.cases, covered))
    tally = against_points(phase.sites.points, phase.finished & covered, xy_um, case, phase.settings.radius_um)
    return ReferenceScoring(
        **vars(phase.scoring(tally, Replicates.of(tally), "the reference has none of the cases that were read")),
        name=reference.name,
        kind=kind,
        points=len(case),
        cases_outside=names_where(marks.cases, (phase.readers > 0) & ~covered),
    )


def _members(names: Sequence[str], values: Mapping[str, str]) -> dict[str, Bools]:
    """For each value, who has it; nothing where no value is known."""
    own = [values.get(name) or "not given" for name in names]
    if not any(values.get(name) for name in names):
        return {}
    return {value: np.array(own) == value for value in sorted(set(own), key=natural_order)}


def _case_groups(marks: Marks, study: StudyContext) -> dict[str, dict[str, Bools]]:
    columns: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for name, info in zip(marks.cases, marks.case_info, strict=True):
        for column, value in {**info.columns, **study.case_columns.get(name, {})}.items():
            columns[column][name] = value
    most = min(MAX_GROUPS, max(2, len(marks.cases) - 1))
    groups = {
        name: _members(marks.cases, values) for name, values in columns.items() if len({*values.values()}) <= most
    }
    return {name: groups[name] for name in sorted(groups) if len(groups[name]) > 1}


def _group(phase: Phase, column: str, value: str, reads: Bools) -> Group:
    tally = phase.tally.only(reads)
    scores = Replicates.of(tally, obstacle=_NO_INTERVAL).summaries("none of its reads could be scored")
    return Group(*scores, column, value, int(tally.scored.any(axis=0).sum()), counts.icc_of(phase, reads)[HEADLINE])


def _comparison(earlier: Phase, later: Phase, study: StudyContext) -> Comparison:
    """Both phases are on the same reads."""
    marks = earlier.marks
    change = later.jackknife[0] - earlier.jackknife[0]
    unscored = earlier.why_unscored(earlier.k) if earlier.finished.any() else "no read is in both phases"
    by_arm = {}
    for arm, raters in _members(marks.raters, study.arms).items():
        before, after = (Replicates.of(p.tally.only(raters[:, None]), obstacle=_NO_INTERVAL) for p in (earlier, later))
        by_arm[arm] = Scores(*(after - before).summaries("none of its reads could be scored"))
    without_case = mean_of_defined(change.without_case[0])
    return Comparison(
        earlier=earlier.name,
        later=later.name,
        n_reads=int(earlier.finished.sum()),
        before=earlier.against_the_others(),
        after=later.against_the_others(),
        change=Scores(*change.summaries(unscored)),
        change_by_arm=by_arm,
        f1_change_without_case={marks.cases[c]: defined(without_case[c]) for c in np.flatnonzero(earlier.readers)},
        icc_before=counts.icc_of(earlier, earlier.finished)[HEADLINE],
        icc_after=counts.icc_of(later, later.finished)[HEADLINE],
        bland_altman=counts.bland_altman(earlier, later),
        figures=figure_changes(earlier, later),
        own_marks=own_mark_changes(earlier, later),
    )


def listing(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def _gaps(phases: Mapping[str, PhaseResult], why_missing: str) -> list[str]:
    """Who and what is missing or left out, in words."""
    notes = []
    for name, phase in phases.items():
        if not phase.n_reads:
            notes.append(f"{name}: no read is finished.")
            continue
        if phase.missing_reads:
            reads = [
                f"{rater} ({listing(cases, 3) if rater in phase.pairwise_f1 else 'all cases'})"
                for rater, cases in phase.missing_reads.items()
            ]
            total = sum(map(len, phase.missing_reads.values()))
            notes.append(
                f"{name}: {total} of {total + phase.n_reads} reads {why_missing}, so they count as missing and not "
                f"as zero: {listing(reads)}."
            )
        if phase.cases_left_out:
            notes.append(
                f"{name}: cases not scored, because too few raters read them: {listing(phase.cases_left_out)}."
            )
        for what, names in (("raters", phase.icc_basis.raters_left_out), ("cases", phase.icc_basis.cases_left_out)):
            if names:
                notes.append(f"{name}: {what} left out of the ICC, which needs a full table: {listing(names)}.")
        for reference in phase.references:
            if reference.kind == "label set" and reference.cases_outside:
                notes.append(
                    f"{name}: cases that are no part of “{reference.name}”, and so not scored against it: "
                    f"{listing(reference.cases_outside)}."
                )
    return notes
