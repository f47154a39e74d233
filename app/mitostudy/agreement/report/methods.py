"""The report's prose: the findings and the methods, written from the actual results and settings."""

from importlib.metadata import version

from mitostudy.agreement.icc import FORMS, HEADLINE
from mitostudy.agreement.report.blocks import counted, interval, number, spoken
from mitostudy.agreement.report.tables import ICC, PER_AREA, label_name
from mitostudy.agreement.results import Analysis, Comparison, Estimate, Summary


def _stated(cell: Summary | Estimate, signed: bool = False) -> str:
    value = cell.mean if isinstance(cell, Summary) else cell.value
    if value is None:
        return f"not defined, because {cell.reason}"
    bounds = f" (95\u00a0% interval {interval(cell.ci, 2)})" if cell.ci else ""
    return number(value, 2, signed) + bounds


def findings(analysis: Analysis) -> str:
    sentences = [
        f"In {spoken(name)}, raters' mean F1 against the consensus of the others was {_stated(phase.f1)}; "
        f"the {ICC} of their counts was {_stated(phase.icc[HEADLINE])}."
        for name, phase in analysis.phases.items()
        if phase.n_reads
    ]
    return " ".join([*sentences, *(_change(pair) for pair in analysis.comparisons if pair.n_reads)]) or (
        "No read is finished, so there is nothing to analyse yet."
    )


def _change(pair: Comparison) -> str:
    change = _stated(pair.change.f1, signed=True)
    return f"The paired change in F1 from {spoken(pair.earlier)} to {spoken(pair.later)} was {change}."


def order_caveat(analysis: Analysis) -> str:
    if not analysis.comparisons:
        return ""
    confounded = (
        "the effect of what differs between the phases, such as PHH3, cannot be told apart from practice, training "
        "or memory of the cases."
    )
    if analysis.study.fixed_order is None:
        return f"If every rater met the phases in the same order, {confounded}"
    if analysis.study.fixed_order:
        return f"Every rater met the phases in the same order, so {confounded}"
    return "The arms met the conditions in different orders. Results are by condition, whichever came first."


def _span(values: list[float]) -> str:
    low, high = f"{min(values):.4g}", f"{max(values):.4g}"
    return low if low == high else f"{low} to {high}"


def _threshold(analysis: Analysis) -> str:
    if (fixed := analysis.settings.min_raters) is not None:
        return f"k was fixed at {fixed}, and cases with fewer than {counted(fixed, 'other rater')} were not scored"
    used: list[float] = [case.k for phase in analysis.phases.values() for case in phase.cases.values()]
    return (
        "k was, in each case, half of the other raters who finished it, rounded up, and at least 2 when three or more "
        f"did{f' (here {_span(used)})' if used else ''}"
    )


def _material(analysis: Analysis) -> str:
    areas = [area for area in analysis.areas_mm2.values() if area]
    sizes = [f"{_span(list(analysis.mpp_range))} µm/px"] if analysis.mpp_range else []
    sizes += [f"{_span(areas)} mm²"] if areas else []
    text = (
        f"{counted(len(analysis.raters), 'rater')} marked mitotic figures in {counted(len(analysis.areas_mm2), 'case')}"
        f"{f' ({sizes_text})' if (sizes_text := ', '.join(sizes)) else ''} in "
        f"{counted(len(analysis.phases), 'phase')} ({', '.join(analysis.phases)}). A finished read without marks was "
        "a count of zero; any other read was missing."
    )
    if analysis.study.imported:
        text += " The marks were made elsewhere and imported: Mitostudy enforced neither blinding nor washout."
    if analysis.study.washouts:
        text += f" The washout lasted {_span([round(own.days, 1) for own in analysis.study.washouts])} days."
    if analysis.labels_not_counted:
        names = " or ".join(f"“{label_name(label)}”" for label in analysis.labels_not_counted)
        dropped = sum(phase.n_marks_not_counted for phase in analysis.phases.values())
        # Not "marks labelled X": a label may count in one phase and not in another.
        text += f" Marks that were not counted ({dropped:,} in all) had the label {names}."
    return text


def methods(analysis: Analysis) -> str:
    settings = analysis.settings
    radius = f"{settings.radius_um:g} µm"
    included = "the raters who finished at least half of the cases"
    scaled = [phase.icc_basis.per_standard_area for phase in analysis.phases.values() if phase.icc_basis.cases]
    sentences = [
        _material(analysis),
        "In each case the marks were clustered by merging, again and again, the two clusters with the nearest centres, "
        f"provided that they shared no rater and lay at most {radius} apart. A cluster of at least k raters was a "
        f"consensus figure; {_threshold(analysis)}.",
        "Each rater's marks were matched to the consensus of the other raters by the largest one-to-one pairing within "
        f"{radius}. Precision, recall and F1 were taken from counts summed over the cases, and are given as mean ± "
        "sample SD over raters.",
        "Their 95 % intervals come from a two-way jackknife, which dropped each case and then each rater, "
        + (
            "with the consensus computed again and k unchanged; "
            if analysis.reclustered
            else "whose votes were withdrawn from the clusters (the study is too large to cluster again each time); "
        )
        + "the two variances were added, and t was taken at Satterthwaite's degrees of freedom.",
        "Phases were compared on the reads that both have." if analysis.comparisons else "",
        f"Agreement on the mitotic counts{f' {PER_AREA}' if scaled and all(scaled) else ''} is given as {ICC} "
        f"(two-way random effects, {FORMS[HEADLINE]}; Shrout and Fleiss 1979), for "
        f"{included if settings.icc_raters is None else 'raters ' + ', '.join(settings.icc_raters)}, on the cases "
        "that all of them finished.",
        f"The analysis was made with Mitostudy {version('mitostudy')}.",
    ]
    return " ".join(filter(None, sentences))
