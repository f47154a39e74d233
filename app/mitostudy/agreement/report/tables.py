"""The report's tables."""

from collections import Counter, defaultdict
from dataclasses import replace
from statistics import fmean, median

from mitostudy.agreement.icc import FORMS, HEADLINE
from mitostudy.agreement.inputs import STANDARD_AREA_MM2, ReadEffort, to_standard_area
from mitostudy.agreement.report.blocks import Table, Value
from mitostudy.agreement.results import Analysis, Comparison, Scores, Summary
from mitostudy.exchange.marks import natural_order

METRICS = ("F1", "Precision", "Recall")
ICC = f"ICC({HEADLINE})"
PER_AREA = f"per {STANDARD_AREA_MM2} mm²"
_WITH_INTERVALS = "Mean ± SD over raters, with the mean's 95 % interval."
_WITHOUT_INTERVALS = "Mean ± SD over raters."


def metrics(scores: Scores) -> tuple[Summary, Summary, Summary]:
    return scores.f1, scores.precision, scores.recall


def _bare(scores: Scores) -> list[Summary]:
    """Scores for a table that promises no intervals, and so owes no reason for their absence."""
    return [cell if cell.mean is None else replace(cell, reason=None) for cell in metrics(scores)]


def label_name(label: str | None) -> str:
    return "not marked" if label is None else label or "no label"


def pair_name(comparison: Comparison) -> str:
    return f"{comparison.earlier} → {comparison.later}"


def per_area(analysis: Analysis, case: str, count: float) -> float | None:
    area = analysis.areas_mm2[case]
    return count * to_standard_area(area) if area else None


def summary(analysis: Analysis) -> Table:
    rows: list[list[Value]] = [
        [name, len(phase.raters), phase.n_cases, *metrics(phase), phase.icc[HEADLINE], phase.consensus_count]
        for name, phase in analysis.phases.items()
    ]
    fewer = [
        f" {metric} in {name} is defined for {cell.n} of them."
        for name, phase in analysis.phases.items()
        for metric, cell in zip(METRICS, metrics(phase), strict=True)
        if 0 < cell.n < len(phase.raters)
    ]
    header = ("Phase", "Raters scored", "Cases scored", *METRICS, ICC, "Consensus figures")
    note = f"{_WITH_INTERVALS}{''.join(fewer)} {ICC}: {FORMS[HEADLINE]}, of the mitotic counts."
    return Table("summary", "Each rater against the consensus of the others", header, rows, note)


def change(analysis: Analysis) -> Table:
    rows: list[list[Value]] = [
        [pair_name(pair), pair.n_reads, len(pair.after.raters), metric, before.mean, after.mean, difference]
        for pair in analysis.comparisons
        for metric, before, after, difference in zip(
            METRICS, metrics(pair.before), metrics(pair.after), metrics(pair.change), strict=True
        )
    ]
    header = ("Phases", "Shared reads", "Raters", "Score", "Before", "After", "Change")
    return Table("change", "Paired change, on the reads that both phases have", header, rows, _WITH_INTERVALS)


def change_by_arm(analysis: Analysis) -> Table:
    rows: list[list[Value]] = [
        [pair_name(pair), arm, scores.f1.n, *_bare(scores)]
        for pair in analysis.comparisons
        for arm, scores in pair.change_by_arm.items()
    ]
    note = f"{_WITHOUT_INTERVALS} A difference between the arms points to an effect of the order."
    return Table("change_by_arm", "Paired change in each arm", ("Phases", "Arm", "Raters", *METRICS), rows, note)


def mean_over_cases(analysis: Analysis) -> Table:
    rows: list[list[Value]] = [[name, *_bare(phase.mean_over_cases)] for name, phase in analysis.phases.items()]
    note = "Each case is scored on its own and weighs the same, however few figures it has; then mean ± SD over raters."
    return Table("mean_over_cases", "Scores as the mean over cases", ("Phase", *METRICS), rows, note)


def raters(analysis: Analysis) -> Table:
    rows: list[list[Value]] = [
        [rater, name, own.cases, own.marks, own.figures, own.hits, own.f1, own.precision, own.recall]
        for rater in analysis.raters
        for name, phase in analysis.phases.items()
        if (own := phase.raters.get(rater))
    ]
    header = ("Rater", "Phase", "Cases", "Marks", "Others' figures", "Matched", *METRICS)
    note = "A dash: not defined, because the ratio is 0/0." if any(None in row for row in rows) else ""
    return Table("raters", "Each rater's scores", header, rows, note)


def sweep(analysis: Analysis) -> Table:
    rows: list[list[Value]] = [
        [name, step.k, step.n_cases, *_bare(step), step.consensus_count]
        for name, phase in analysis.phases.items()
        for step in phase.sweep
    ]
    header = ("Phase", "k", "Cases scored", *METRICS, "Consensus figures")
    note = f"{_WITHOUT_INTERVALS} A case with fewer than k other raters is left out."
    return Table("sweep", "Scores by consensus threshold", header, rows, note)


def icc(analysis: Analysis) -> Table:
    phases = analysis.phases.values()
    rows: list[list[Value]] = [
        [f"ICC({form}): {meaning}", *(phase.icc[form] for phase in phases)] for form, meaning in FORMS.items()
    ]
    if any(phase.icc_basis.unscaled for phase in phases):
        unscaled = (phase.icc_basis.unscaled or phase.icc[HEADLINE] for phase in phases)
        rows.append([f"{ICC} of the counts as marked, whatever the area", *unscaled])
    bases = "; ".join(
        f"{name}, {len(basis.raters)} × {len(basis.cases)}{f', counts {PER_AREA}' if basis.per_standard_area else ''}"
        for name, basis in ((name, phase.icc_basis) for name, phase in analysis.phases.items())
    )
    note = f"With 95 % intervals. Raters × cases: {bases}."
    return Table("icc", "Intraclass correlation of the mitotic counts", ("Form", *analysis.phases), rows, note)


def cases(analysis: Analysis) -> Table:
    rows: list[list[Value]] = []
    has_area = any(analysis.areas_mm2.values())
    for case in analysis.areas_mm2:
        for name, phase in analysis.phases.items():
            if result := phase.cases.get(case):
                counts = result.counts.values()
                rows.append([case, name, len(counts), result.k, result.consensus_count, min(counts), max(counts)])
                rows[-1] += [fmean(counts), *([per_area(analysis, case, fmean(counts))] if has_area else [])]
    means = ("Mean", f"Mean {PER_AREA}")[: 1 + has_area]
    header = ("Case", "Phase", "Raters", "k", "Consensus", "Lowest", "Highest", *means)
    return Table("cases", "Mitotic counts in each case", header, rows, one_digit=means)


def counts(analysis: Analysis) -> Table:
    rows: list[list[Value]] = [
        [name, case, rater, count, analysis.areas_mm2[case], per_area(analysis, case, count)]
        for name, phase in analysis.phases.items()
        for case, result in phase.cases.items()
        for rater, count in result.counts.items()
    ]
    header = ("Phase", "Case", "Rater", "Count", "Area (mm²)", f"Count {PER_AREA}")
    return Table("counts", "The count of every read", header, rows, in_page=False)


def grading(analysis: Analysis) -> Table:
    rows: list[list[Value]] = []
    for name, phase in analysis.phases.items():
        if own := phase.grading:
            share = 100 * own.discordant_pairs / own.pairs if own.pairs else None
            cutoff = f"{own.cutoff:g} {PER_AREA if own.per_standard_area else 'per case'}"
            rows.append([name, cutoff, own.n_cases, len(own.split_cases), own.pairs, own.discordant_pairs, share])
    header = ("Phase", "Cut-off", "Cases", "Split cases", "Pairs of reads", "On different sides", "%")
    note = (
        "A count at or above the cut-off is in the higher grade. A split case has raters on both sides. A case with "
        "one rater is left out, and so is one without an area where others have one."
    )
    return Table("grading", "Raters on different sides of the grading cut-off", header, rows, note, one_digit=("%",))


def count_change(analysis: Analysis) -> Table:
    rows: list[list[Value]] = []
    for pair in analysis.comparisons:
        own = pair.bland_altman
        rows.append([pair_name(pair), own.n_reads, PER_AREA if own.per_standard_area else "per case", own.bias])
        rows[-1] += [*(own.limits or (None, None)), pair.icc_before, pair.icc_after]
    limits = ("Mean change", "Lower limit", "Upper limit")
    header = ("Phases", "Reads", "Unit", *limits, f"{ICC} before", f"{ICC} after")
    note = "The limits of agreement are the mean ± 1.96 SD over the reads; they take at least two."
    return Table("count_change", "Counts on the reads that both phases have", header, rows, note, one_digit=limits)


def figure_changes(analysis: Analysis) -> Table:
    rows: list[list[Value]] = [[pair_name(pair), *vars(pair.figures).values()] for pair in analysis.comparisons]
    header = ("Phases", "In both", "Gained", "Lost", "Before: by none", "Before: by few", "Before: by most")
    note = (
        "The last three columns divide the later phase's figures by how many raters had marked them in the earlier. "
        "Most is more than half of a case's raters."
    )
    return Table("figure_changes", "Consensus figures gained and lost", header, rows, note)


def own_marks(analysis: Analysis) -> Table:
    totals: Counter[tuple[str, str, str]] = Counter()
    for pair in analysis.comparisons:
        for own in sorted(pair.own_marks, key=lambda own: (own.earlier_label is None, own.later_label is None)):
            names = [label_name(label) if label != "" else "marked" for label in (own.earlier_label, own.later_label)]
            totals[pair_name(pair), names[0], names[1]] += own.marks
    rows: list[list[Value]] = [[*kind, total] for kind, total in totals.items()]
    note = "Each rater's marks are paired with their own in the other phase, whether or not their label counts."
    return Table("own_marks", "What became of raters' own marks", ("Phases", "Before", "After", "Marks"), rows, note)


def own_marks_by_rater(analysis: Analysis) -> Table:
    rows: list[list[Value]] = [
        [pair_name(pair), own.rater, label_name(own.earlier_label), label_name(own.later_label), own.marks]
        for pair in analysis.comparisons
        for own in pair.own_marks
    ]
    header = ("Phases", "Rater", "Before", "After", "Marks")
    return Table("own_marks_by_rater", "What became of each rater's own marks", header, rows, in_page=False)


def detector(analysis: Analysis) -> Table:
    rows: list[list[Value]] = [
        [name, own.name, own.cases, len(own.seen_cases), own.marks, own.f1, own.precision, own.recall]
        for name, phase in analysis.phases.items()
        for own in phase.detector
    ]
    note = (
        "At its own threshold, against the consensus of all raters, in which it has no vote. “Trained on” counts the "
        "cases that it was trained on, or whose patients it was: they flatter it."
    )
    header = ("Phase", "Detections", "Cases", "Trained on", "Count", *METRICS)
    return Table("detector", "The model as one more rater", header, rows, note)


def references(analysis: Analysis) -> Table:
    rows: list[list[Value]] = [
        [
            name,
            f"consensus of {own.name}" if own.kind == "consensus" else own.name,
            own.n_cases,
            own.points,
            *metrics(own),
        ]
        for name, phase in analysis.phases.items()
        for own in phase.references
        if phase.n_reads
    ]
    note = (
        f"{_WITH_INTERVALS} The reference is taken as fixed, and a case outside it is not scored. Another phase's "
        "consensus includes the rater's own votes in that phase."
    )
    header = ("Phase", "Reference", "Cases", "Points", *METRICS)
    return Table("references", "Each rater against a fixed reference", header, rows, note)


def influence(analysis: Analysis) -> Table:
    rows: list[list[Value]] = []

    def add(where: str, what: str, whole: float | None, without: dict[str, float | None]) -> None:
        values = {case: value for case, value in without.items() if value is not None}
        if whole is not None and values:
            farthest = max(values, key=lambda case: abs(values[case] - whole))
            rows.append([where, what, whole, min(values.values()), max(values.values()), farthest])

    for name, phase in analysis.phases.items():
        add(name, "F1", phase.f1.mean, {case: own.f1_without for case, own in phase.cases.items()})
        add(name, "Precision", phase.precision.mean, {case: own.precision_without for case, own in phase.cases.items()})
        add(name, "Recall", phase.recall.mean, {case: own.recall_without for case, own in phase.cases.items()})
        add(name, ICC, phase.icc[HEADLINE].value, {case: own.icc_without for case, own in phase.cases.items()})
    for pair in analysis.comparisons:
        add(pair_name(pair), "Change in F1", pair.change.f1.mean, pair.f1_change_without_case)
    header = ("Phase", "Figure", "All cases", "Lowest", "Highest", "Case that moves it most")
    return Table("influence", "The headline figures without any one case", header, rows)


def influence_by_case(analysis: Analysis) -> Table:
    rows: list[list[Value]] = [
        [name, case, own.f1_without, own.precision_without, own.recall_without, own.icc_without]
        for name, phase in analysis.phases.items()
        for case, own in phase.cases.items()
    ]
    header = ("Phase", "Without case", *METRICS, ICC)
    return Table("influence_by_case", "The headline figures without each case", header, rows, in_page=False)


def pairwise(analysis: Analysis) -> Table:
    rows: list[list[Value]] = [
        [name, rater, *map(others.get, analysis.raters)]
        for name, phase in analysis.phases.items()
        for rater, others in phase.pairwise_f1.items()
    ]
    header = ("Phase", "Rater", *analysis.raters)
    return Table("pairwise_f1", "F1 between every two raters", header, rows, in_page=False)


def groups(analysis: Analysis) -> list[Table]:
    by_column: list[list[Value]] = []
    by_experience: list[list[Value]] = []
    for name, phase in analysis.phases.items():
        for rows, own in ((by_column, phase.by_case_column), (by_experience, phase.by_experience)):
            for group in own if phase.n_reads else ():
                value = f"{group.column}: {group.value}" if rows is by_column else group.value
                rows.append([value, name, group.f1.n, group.n_cases, *_bare(group), group.icc])
    for rows in (by_column, by_experience):
        rows.sort(key=lambda row: natural_order(str(row[0])))
    header = ("Group", "Phase", "Raters", "Cases", *METRICS, ICC)
    note = f"{_WITHOUT_INTERVALS} The consensus is still that of all the other raters."
    return [
        Table("by_case_column", "Results by kind of case", header, by_column, note),
        Table("by_experience", "Results by raters' experience", header, by_experience, note),
    ]


def flow(analysis: Analysis) -> Table:
    possible = len(analysis.raters) * len(analysis.areas_mm2)
    rows: list[list[Value]] = [
        [name, own.n_raters, len(own.cases), own.n_reads, possible - own.n_reads, own.n_marks, own.n_marks_not_counted]
        for name, own in analysis.phases.items()
    ]
    header = ("Phase", "Raters", "Cases", "Reads finished", "Reads missing", "Marks counted", "Marks not counted")
    return Table("reads", "Reads and marks in the analysis", header, rows)


def missing_reads(analysis: Analysis) -> Table:
    rows: list[list[Value]] = [
        [name, rater, case]
        for name, phase in analysis.phases.items()
        for rater, missing in phase.missing_reads.items()
        for case in missing
    ]
    return Table("missing_reads", "Every missing read", ("Phase", "Rater", "Case"), rows, in_page=False)


def labels(analysis: Analysis) -> Table:
    rows: list[list[Value]] = [
        [name, label_name(label), total]
        for name, phase in analysis.phases.items()
        for label, total in phase.marks_by_label.items()
        if any(phase.marks_by_label)
    ]
    return Table("labels", "Marks by label", ("Phase", "Label", "Marks"), rows)


def conduct(analysis: Analysis) -> list[Table]:
    study = analysis.study
    washouts: list[list[Value]] = [
        [own.rater, own.before_phase, float(own.days), None if own.planned_days is None else float(own.planned_days)]
        for own in study.washouts
    ]
    days = ("Days", "Days planned")
    deviations = [(own.date, own.what, own.reason) for own in study.deviations or ()]
    exposures = list((study.exposures or {}).items())
    return [
        Table("washouts", "The washout that each rater had", ("Rater", "Before", *days), washouts, one_digit=days),
        Table("deviations", "Deviations from the protocol", ("Date", "Deviation", "Reason"), deviations),
        Table("exposures", "Declared exposure to the slides", ("Rater", "Exposure"), exposures),
    ]


def effort(analysis: Analysis) -> list[Table]:
    def figures(reads: list[ReadEffort]) -> list[Value]:
        minutes = [read.seconds / 60 for read in reads if read.seconds is not None]
        seen = [100.0 * read.coverage for read in reads if read.coverage is not None]
        times = (median(minutes), min(minutes), max(minutes)) if minutes else (None,) * 3
        return [len(reads), *times, *((median(seen), min(seen)) if seen else (None,) * 2)]

    efforts = analysis.study.efforts
    by_rater: defaultdict[tuple[str, str], list[ReadEffort]] = defaultdict(list)
    for read in efforts:
        by_rater[read.rater, read.phase].append(read)
    rows: list[list[Value]] = [
        ["All", name, *figures(reads)]
        for name in analysis.phases
        if (reads := [read for read in efforts if read.phase == name])
    ]
    rows += [
        [rater, name, *figures(by_rater[rater, name])]
        for rater in analysis.raters
        for name in analysis.phases
        if (rater, name) in by_rater
    ]
    measures = ("Median minutes", "Shortest", "Longest", "Median coverage (%)", "Lowest coverage (%)")
    each = [(read.phase, read.rater, read.case, read.seconds, read.coverage) for read in efforts]
    each_header = ("Phase", "Rater", "Case", "Seconds", "Coverage")
    return [
        Table("effort", "Time and coverage per read", ("Rater", "Phase", "Reads", *measures), rows, one_digit=measures),
        Table("effort_by_read", "Time and coverage of every read", each_header, each, in_page=False),
    ]
