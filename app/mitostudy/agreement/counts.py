"""Agreement on the mitotic counts: who and what enters the ICC, the grading cut-off, and Bland-Altman limits."""

import numpy as np

from mitostudy.agreement.icc import HEADLINE, headline_without_each_case, icc
from mitostudy.agreement.inputs import to_standard_area
from mitostudy.agreement.matching import Bools, Floats
from mitostudy.agreement.phase import Phase, names_where
from mitostudy.agreement.results import BlandAltman, Estimate, Grading, IccBasis


def _scale(phase: Phase) -> Floats:
    """What turns each case's count into one per 2.37 mm²; NaN where its area is unknown."""
    return np.array([to_standard_area(info.area_mm2 or np.nan) for info in phase.marks.case_info], np.float64)


def _comparable(phase: Phase, cases: Bools) -> tuple[Floats, bool]:
    """Counts per 2.37 mm² if all these cases have an area, otherwise as marked; and which it is."""
    scale = _scale(phase)
    scaled = bool(cases.any() and not np.isnan(scale[cases]).any())
    return (phase.counts * scale if scaled else phase.counts), scaled


def icc_reads(phase: Phase, among: Bools) -> tuple[Bools, Bools]:
    """Of the reads `among`: the included raters, and the cases that every one of them finished."""
    reads = phase.finished & among
    raters = reads.sum(axis=1) > 0
    if phase.settings.icc_raters is None:
        raters &= 2 * reads.sum(axis=1) >= reads.any(axis=0).sum()
    else:
        raters &= np.isin(phase.marks.raters, phase.settings.icc_raters)
    return raters, reads[raters].sum(axis=0) == max(1, raters.sum())


def icc_of(phase: Phase, among: Bools) -> dict[str, Estimate]:
    raters, cases = icc_reads(phase, among)
    return icc(_comparable(phase, cases)[0][np.ix_(raters, cases)].T)


def icc_basis(phase: Phase) -> IccBasis:
    marks = phase.marks
    raters, cases = icc_reads(phase, phase.finished)
    scaled = _comparable(phase, cases)[1]
    areas_differ = scaled and np.ptp(_scale(phase)[cases]) > 0
    return IccBasis(
        names_where(marks.raters, raters),
        names_where(marks.cases, cases),
        names_where(marks.raters, phase.finished.any(axis=1) & ~raters),
        names_where(marks.cases, (phase.readers > 0) & ~cases),
        scaled,
        icc(phase.counts[np.ix_(raters, cases)].T)[HEADLINE] if areas_differ else None,
    )


def icc_without_each_case(phase: Phase) -> Floats:
    raters, cases = icc_reads(phase, phase.finished)
    values = np.full(len(cases), np.nan)
    values[cases] = headline_without_each_case(_comparable(phase, cases)[0][np.ix_(raters, cases)].T)
    return values


def grading(phase: Phase, cutoff: float) -> Grading:
    """A cut-off is per 2.37 mm², so where some cases have an area, those without are left out."""
    cases = phase.readers >= 2
    with_area = cases & ~np.isnan(_scale(phase))
    cases = with_area if with_area.any() else cases
    counts, scaled = _comparable(phase, cases)
    high = ((counts >= cutoff - 1e-9) & phase.finished).sum(axis=0)
    discordant = high * (phase.readers - high) * cases
    return Grading(
        cutoff,
        scaled,
        int(cases.sum()),
        names_where(phase.marks.cases, discordant > 0),
        int((phase.readers * (phase.readers - 1) // 2)[cases].sum()),
        int(discordant.sum()),
        names_where(phase.marks.cases, (phase.readers > 0) & ~cases),
    )


def bland_altman(earlier: Phase, later: Phase) -> BlandAltman:
    """Both phases are on the same reads."""
    (before, scaled), (after, _) = (_comparable(phase, phase.readers > 0) for phase in (earlier, later))
    differences = (after - before)[earlier.finished]
    if len(differences) < 2:
        return BlandAltman(len(differences), scaled, float(differences[0]) if len(differences) else None, None)
    bias, spread = float(differences.mean()), 1.96 * float(differences.std(ddof=1))
    return BlandAltman(len(differences), scaled, bias, (bias - spread, bias + spread))
