"""What an analysis is given besides the marks: its settings, and what only a study run on the server knows."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from mitostudy.errors import InputError
from mitostudy.exchange.marks import LabelSet

STANDARD_AREA_MM2 = 2.37
MAX_RADIUS_UM = 50.0
MAX_K = 10_000


def to_standard_area(area_mm2: float) -> float:
    """What turns a count in this area into one per 2.37 mm².

    A region is cut in whole pixels, so an area that rounds to 2.37 mm² is taken as that. Otherwise 7 figures in
    2.3702 mm² would fall below a cut-off of 7.
    """
    return 1.0 if round(area_mm2, 2) == STANDARD_AREA_MM2 else STANDARD_AREA_MM2 / area_mm2


@dataclass(frozen=True)
class Settings:
    radius_um: float = 7.5
    min_raters: int | None = None
    """k. None: in each case, half of the other raters who finished it."""
    labels: tuple[str, ...] | None = None
    """The labels that count. None: as the marks say. A mark without a label is not affected."""
    cutoff: float | None = None
    """The mitotic count from which a case is in the higher grade."""
    sweep: tuple[int, ...] = (2, 3, 4, 5, 6, 7)
    icc_raters: tuple[str, ...] | None = None
    """None: the raters who finished at least half of the cases."""

    def __post_init__(self) -> None:
        if not 0.01 <= self.radius_um <= MAX_RADIUS_UM:
            raise InputError(f"The radius must be from 0.01 to {MAX_RADIUS_UM:g} µm; 7.5 is usual.", "radius_um")
        if any(k is not None and not 1 <= k <= MAX_K for k in (self.min_raters, *self.sweep)):
            raise InputError(f"The raters needed for a consensus must be from 1 to {MAX_K:,}.", "min_raters")
        if self.cutoff is not None and not 0 < self.cutoff < math.inf:
            raise InputError("The grading cut-off must be a count above 0.", "cutoff")

    def same_analysis_as(self, other: "Settings") -> bool:
        """Whether the headline figures are the same; the cut-off and the sweep only add to them."""

        def deciding(settings: Settings) -> tuple[object, ...]:
            lists = (None if names is None else set(names) for names in (settings.labels, settings.icc_raters))
            return settings.radius_um, settings.min_raters, *lists

        return deciding(self) == deciding(other)


@dataclass(frozen=True)
class Detector:
    """A model that is scored as one more rater. It has no vote in any consensus."""

    detections: LabelSet
    seen: Collection[str] = ()
    """The cases that it was trained on, or whose patients it was."""


@dataclass(frozen=True)
class Washout:
    """The time that one rater really had before a phase."""

    rater: str
    before_phase: str
    days: float
    planned_days: float | None = None


@dataclass(frozen=True)
class Deviation:
    date: str
    what: str
    reason: str


@dataclass(frozen=True)
class ReadEffort:
    phase: str
    rater: str
    case: str
    seconds: float | None = None
    coverage: float | None = None
    """The share of the case that the rater had on screen, from 0 to 1."""


@dataclass(frozen=True)
class StudyContext:
    """Raters are named by their codes, as in the marks. Where a field is None, the report says nothing of it."""

    title: str = "Agreement on mitotic figures"
    notice: str | None = None
    """Shown at the top and on every figure, such as “Synthetic tissue, simulated raters”."""
    primary: Settings | None = None
    """The protocol's own settings. Any others are reported as exploratory."""
    flow: tuple[tuple[str, int], ...] = ()
    """Lines such as (“Raters invited”, 14), in order."""
    washouts: tuple[Washout, ...] = ()
    viewer_aids: Mapping[str, tuple[str, ...]] | None = None
    """By phase."""
    deviations: tuple[Deviation, ...] | None = None
    exposures: Mapping[str, str] | None = None
    """By rater, what they declared to have seen of the slides."""
    arms: Mapping[str, str] = field(default_factory=dict)
    """By rater, in a crossover."""
    fixed_order: bool | None = None
    """Whether every rater met the phases in the same order."""
    experience: Mapping[str, str] = field(default_factory=dict)
    efforts: tuple[ReadEffort, ...] = ()
    case_columns: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By case, then by column."""
    imported: bool = False
    """The marks were made with another tool, so nothing of how the study was run is known."""
