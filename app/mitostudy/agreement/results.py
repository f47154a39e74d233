"""The result of an analysis, as plain frozen values. Its JSON has these same names.

What is not defined is None, never NaN, and a `reason` beside it completes the sentence “not defined, because …”.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from pydantic import TypeAdapter

from mitostudy.agreement.inputs import Settings, StudyContext


@dataclass(frozen=True)
class Estimate:
    value: float | None
    ci: tuple[float, float] | None
    reason: str | None = None
    """Why the value or, if there is one, its interval is not defined."""


@dataclass(frozen=True)
class Summary:
    """Over the `n` raters for whom a score is defined."""

    mean: float | None
    sd: float | None
    n: int
    ci: tuple[float, float] | None
    reason: str | None = None


@dataclass(frozen=True)
class Scores:
    f1: Summary
    precision: Summary
    recall: Summary


@dataclass(frozen=True)
class RaterScore:
    """Counts summed over a rater's scored cases, and their ratios."""

    cases: int
    marks: int
    figures: int
    hits: int
    f1: float | None
    precision: float | None
    recall: float | None


@dataclass(frozen=True)
class DetectorScore(RaterScore):
    """A detector against the consensus of all raters."""

    name: str
    seen_cases: list[str]
    """Those of the scored cases that it was trained on, or whose patients it was. They flatter it."""


@dataclass(frozen=True)
class Scoring(Scores):
    raters: dict[str, RaterScore]
    n_cases: int


@dataclass(frozen=True)
class SweepStep(Scoring):
    k: int
    consensus_count: int | None


@dataclass(frozen=True)
class ReferenceScoring(Scoring):
    name: str
    kind: Literal["label set", "consensus"]
    points: int
    cases_outside: list[str]
    """Read in the phase, but no part of the reference: not scored."""


@dataclass(frozen=True)
class Group(Scores):
    """The scores of some cases or some raters, against the same consensus as everyone's."""

    column: str
    value: str
    n_cases: int
    icc: Estimate


@dataclass(frozen=True)
class IccBasis:
    raters: list[str]
    cases: list[str]
    raters_left_out: list[str]
    cases_left_out: list[str]
    per_standard_area: bool
    unscaled: Estimate | None
    """ICC(2,1) of the counts as they were marked, where the cases' areas differ."""


@dataclass(frozen=True)
class CaseResult:
    k: int
    consensus_count: int | None
    counts: dict[str, int]
    """By rater; one who did not finish the case is absent."""
    f1_without: float | None
    precision_without: float | None
    recall_without: float | None
    icc_without: float | None


@dataclass(frozen=True)
class Grading:
    cutoff: float
    per_standard_area: bool
    n_cases: int
    split_cases: list[str]
    """Where raters fall on both sides of the cut-off."""
    pairs: int
    discordant_pairs: int
    cases_left_out: list[str]


@dataclass(frozen=True)
class PhaseResult(Scoring):
    n_raters: int
    n_reads: int
    n_marks: int
    n_marks_not_counted: int
    missing_reads: dict[str, list[str]]
    cases_left_out: list[str]
    """Finished by too few raters to score any against the others."""
    consensus_count: int | None
    mean_over_cases: Scores
    icc: dict[str, Estimate]
    icc_basis: IccBasis
    cases: dict[str, CaseResult]
    sweep: list[SweepStep]
    pairwise_f1: dict[str, dict[str, float | None]]
    grading: Grading | None
    by_case_column: list[Group]
    by_experience: list[Group]
    references: list[ReferenceScoring]
    detector: list[DetectorScore]
    """On all of its cases and, where it has seen only some of them, again on the others. Empty without a detector."""
    marks_by_label: dict[str, int]


@dataclass(frozen=True)
class BlandAltman:
    """Later minus earlier count, over the reads that both phases have."""

    n_reads: int
    per_standard_area: bool
    bias: float | None
    limits: tuple[float, float] | None


@dataclass(frozen=True)
class FigureChanges:
    """The consensus figures of two phases; and the later ones by how many raters had marked them before."""

    kept: int
    gained: int
    lost: int
    marked_before_by_none: int
    marked_before_by_few: int
    marked_before_by_most: int


@dataclass(frozen=True)
class MarkChange:
    """How many of a rater's own marks went from one label to another. None: not marked in that phase."""

    rater: str
    earlier_label: str | None
    later_label: str | None
    marks: int


@dataclass(frozen=True)
class Comparison:
    """Two phases on the reads that both have. Changes are later minus earlier."""

    earlier: str
    later: str
    n_reads: int
    before: Scoring
    after: Scoring
    change: Scores
    change_by_arm: dict[str, Scores]
    f1_change_without_case: dict[str, float | None]
    icc_before: Estimate
    icc_after: Estimate
    bland_altman: BlandAltman
    figures: FigureChanges
    own_marks: list[MarkChange]


@dataclass(frozen=True)
class Analysis:
    settings: Settings
    role: Literal["primary", "exploratory"] | None
    input_digest: str
    raters: list[str]
    areas_mm2: dict[str, float | None]
    """Of every case."""
    mpp_range: tuple[float, float] | None
    labels_not_counted: list[str]
    phases: dict[str, PhaseResult]
    comparisons: list[Comparison]
    reclustered: bool
    """False where the study was too large to cluster again without each pair of raters for the intervals."""
    notes: list[str]
    study: StudyContext

    def to_json(self) -> dict[str, Any]:
        document: dict[str, Any] = _adapter().dump_python(self, mode="json")
        return document

    @staticmethod
    def from_json(document: dict[str, Any]) -> "Analysis":
        """The inverse of `to_json`. The order of the keys is the order of phases, raters and cases."""
        return _adapter().validate_python(document)


@cache
def _adapter() -> TypeAdapter[Analysis]:
    return TypeAdapter(Analysis)
