"""The few figures of a result that pages show beside the report, under the names that the result gives them."""

from mitostudy.core.inputs import Output


class Estimate(Output):
    value: float | None
    ci: tuple[float, float] | None
    reason: str | None


class Mean(Output):
    mean: float | None
    n: int
    ci: tuple[float, float] | None
    reason: str | None


class RaterScore(Output):
    """Against the consensus of the others, summed over `cases`. `hits` are the marks that met one of its `figures`."""

    cases: int
    marks: int
    figures: int
    hits: int
    f1: float | None
    precision: float | None
    recall: float | None


class PhaseHeadlines(Output):
    n_raters: int
    n_reads: int
    consensus_count: int | None
    f1: Mean
    precision: Mean
    recall: Mean
    icc: dict[str, Estimate]
    raters: dict[str, RaterScore]


class Headlines(Output):
    phases: dict[str, PhaseHeadlines]
