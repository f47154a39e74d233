"""How well a transform lays the PHH3's cells on the H&E's, as plain values."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

# good: the cells coincide. off: they match, but too far apart. unmatched: no match was found nearby.
# absent: the PHH3 has no scan or no tissue here. blank: the H&E has nothing to match.
State = Literal["good", "off", "unmatched", "absent", "blank"]


@dataclass(frozen=True)
class QualityMap:
    """A grid over the region that was checked. Its corner and a cell's size are in H&E slide pixels."""

    x: float
    y: float
    cell_width: float
    cell_height: float
    states: list[list[State]]  # row by row
    errors_px: list[list[float | None]]  # in H&E pixels, where a match was found


@dataclass(frozen=True)
class Quality:
    ok: bool
    reason: str | None  # why it is not ok, for the organiser
    median_um: float | None  # of the distance that is left where a match was found; None without a µm/px or a match
    p95_um: float | None
    median_px: float | None  # the same in H&E pixels
    p95_px: float | None
    matched: float  # the share of the tissue that both stains show in which the cells coincide
    covered: float  # the share of the H&E's tissue that the PHH3 shows
    stretch: float  # the most that the local field changes any length, as a share
    map: QualityMap

    def to_data(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> "Quality":
        return cls(**{**data, "map": QualityMap(**data["map"])})
