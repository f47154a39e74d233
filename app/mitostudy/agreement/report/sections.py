"""What the report says, and in which order. A part with nothing to show is left out."""

from mitostudy.agreement.report import tables
from mitostudy.agreement.report.blocks import Block, Figure, Items, Section, Table, Text, counted, spoken
from mitostudy.agreement.report.methods import findings, methods, order_caveat
from mitostudy.agreement.results import Analysis, Scoring


def role_statement(analysis: Analysis) -> str | None:
    if analysis.study.imported:
        kind = "Exploratory analysis" if analysis.role == "exploratory" else "Analysis with the default settings"
        return f"{kind}. No protocol was laid down here before the marks were made."
    if analysis.role == "exploratory":
        return "Exploratory analysis: its settings are not those that the protocol laid down."
    return "Primary analysis, with the protocol's own settings." if analysis.role else None


def plotted_scores(analysis: Analysis) -> tuple[dict[str, Scoring], str]:
    """The scores to draw side by side, and which reads they are of: for two phases, those that both have."""
    pairs = [pair for pair in analysis.comparisons if pair.n_reads]
    if len(pairs) == 1 and (pair := pairs[0]).after.raters:
        reads = f"On the {counted(pair.n_reads, 'read')} that both phases have."
        return {pair.earlier: pair.before, pair.later: pair.after}, reads
    scored: dict[str, Scoring] = {name: phase for name, phase in analysis.phases.items() if phase.f1.n}
    return scored, "Each phase on all of its reads." if len(scored) > 1 else ""


def sections(analysis: Analysis) -> list[Section]:
    parts = [
        Section("summary", "Summary", _summary(analysis)),
        Section("marks", "Agreement on each figure", _marks(analysis)),
        Section("counts", "Agreement on the mitotic count", _counts(analysis)),
        Section("changes", "What changed between the phases", _changes(analysis)),
        Section("further", "Further analyses", _further(analysis)),
        Section("conduct", "Raters, cases and conduct", _conduct(analysis)),
        Section("methods", "Methods", [Text(methods(analysis))]),
        Section("detail", "Each rater and case", [tables.raters(analysis), tables.cases(analysis)]),
    ]
    filled = [Section(part.anchor, part.title, list(filter(_has_content, part.blocks))) for part in parts]
    return [part for part in filled if part.blocks]


def _has_content(block: Block) -> bool:
    match block:
        case Table(rows=content) | Items(items=content):
            return bool(content)
        case Text():
            return bool(block.text)
    return True


def _summary(analysis: Analysis) -> list[Block]:
    return [
        Text(findings(analysis)),
        tables.summary(analysis),
        tables.change(analysis),
        tables.change_by_arm(analysis),
        Text(order_caveat(analysis)),
        Items("Gaps and notes", analysis.notes),
    ]


def _marks(analysis: Analysis) -> list[Block]:
    scores, reads = plotted_scores(analysis)
    blocks: list[Block] = []
    if any(own.marks and own.figures for scoring in scores.values() for own in scoring.raters.values()):
        joined = " A line joins a rater's phases." if len(scores) > 1 else ""
        caption = f"Each point is a rater against the consensus of the others.{joined} Grey curves are of equal F1."
        if any(phase.detector for phase in analysis.phases.values()):
            reads += (
                " A star is the model against the phase's consensus of all raters. A hollow one includes cases or "
                "patients that it was trained on; a filled one is on the others alone."
            )
        blocks.append(Figure("precision_recall", "Precision against recall", f"{caption} {reads}"))
    blocks.append(tables.detector(analysis))
    if any(own.f1.n for own in scores.values()):
        caption = (
            "Points are raters. Boxes show the median and quartiles, whiskers reach the last rater within 1.5 "
            "interquartile ranges, and the white diamond and the number are the mean."
        )
        blocks.append(Figure("scores", "F1, precision and recall by phase", f"{caption} {reads}"))
    if any(step.f1.n for phase in analysis.phases.values() for step in phase.sweep):
        caption = "Mean ± SD over raters, each phase on all of its reads, when a figure takes k of the other raters."
        blocks += [Figure("sweep", "Scores by consensus threshold", caption), tables.sweep(analysis)]
    if any(phase.f1.n for phase in analysis.phases.values()):
        blocks.append(tables.mean_over_cases(analysis))
    if any(phase.n_raters > 2 for phase in analysis.phases.values()):
        caption = "On the cases that both finished. A blank pair is not defined, because they share no case with marks."
        blocks += [Figure("pairwise_f1", "F1 between every two raters", caption), tables.pairwise(analysis)]
    return blocks


def _compared(analysis: Analysis) -> list[int]:
    """The comparisons that get a figure: each phase that has reads with the next."""
    read = [name for name, phase in analysis.phases.items() if phase.n_reads]
    return [
        index
        for index, pair in enumerate(analysis.comparisons)
        if pair.n_reads and read.index(pair.later) == read.index(pair.earlier) + 1
    ]


def _counts(analysis: Analysis) -> list[Block]:
    if not any(phase.n_reads for phase in analysis.phases.values()):
        return []
    caption = "Each point is a read, and a line spans a case's raters. Cases are in order of their mean count."
    changes = [
        Figure(
            "bland_altman",
            f"Bland-Altman plot, {tables.pair_name(analysis.comparisons[index])}",
            "Each point is one rater's two counts of one case. The lines are the mean change and its 95 % limits of "
            "agreement, which describe these reads and treat them as independent.",
            index,
        )
        for index in _compared(analysis)
    ]
    return [
        tables.icc(analysis),
        Figure("counts", "Mitotic counts by case", caption),
        tables.counts(analysis),
        tables.grading(analysis),
        *changes,
        *([tables.count_change(analysis)] if changes else []),
    ]


def _changes(analysis: Analysis) -> list[Block]:
    if not (compared := _compared(analysis)):
        return []
    figures = [
        Figure(
            "gained_figures",
            f"Who had seen the consensus figures of {spoken(pair.later)} in {spoken(pair.earlier)}",
            "On the reads that both phases have. Most is more than half of a case's raters.",
            index,
        )
        for index, pair in enumerate(analysis.comparisons)
        if index in compared and pair.figures.kept + pair.figures.gained
    ]
    return [*figures, tables.figure_changes(analysis), tables.own_marks(analysis), tables.own_marks_by_rater(analysis)]


def _further(analysis: Analysis) -> list[Block]:
    found = [
        tables.references(analysis),
        tables.influence(analysis),
        *tables.groups(analysis),
        tables.influence_by_case(analysis),
    ]
    if not any(table.rows for table in found if table.in_page):
        return []
    return [Text("These analyses are exploratory. Agreement is not accuracy: raters can agree and be wrong."), *found]


def _conduct(analysis: Analysis) -> list[Block]:
    study = analysis.study
    aids = [f"{spoken(phase)}: {', '.join(on) or 'none'}." for phase, on in (study.viewer_aids or {}).items()]
    return [
        Table("flow", "Flow of raters and cases", ("Stage", "Number"), study.flow),
        tables.flow(analysis),
        tables.missing_reads(analysis),
        tables.labels(analysis),
        Items("Viewer aids that were on", aids),
        *tables.conduct(analysis),
        Text("There was no deviation from the protocol." if study.deviations == () else ""),
        Text("No rater declared an exposure to the slides." if study.exposures == {} else ""),
        *tables.effort(analysis),
    ]
