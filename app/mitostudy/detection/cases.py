"""What a detector reads, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mitostudy.errors import InputError
from mitostudy.imaging.arrays import Floats, Pixels
from mitostudy.imaging.limits import MAX_MPP, MIN_MPP, is_plausible_mpp
from mitostudy.imaging.region import Region

Labels = Mapping[str, Floats]
"""Mitotic figures by case name, as rows of (x, y) in case pixels. A case with no rows has none; one that is absent is
unknown."""


class Scan(Protocol):
    """One stain at full resolution. A `Slide` and a `Pyramid` are scans as they stand."""

    def read(self, scan_region: Region, /) -> Pixels:
        """RGB pixels, blank where the region leaves the image. Several threads call this at once."""


@dataclass(frozen=True, eq=False)
class ArrayScan:
    pixels: Pixels

    def __post_init__(self) -> None:
        if self.pixels.dtype != np.uint8 or self.pixels.shape[2:] != (3,):
            raise InputError("An image must be an array of rows × columns × RGB, of type uint8.")

    @property
    def whole(self) -> Region:
        return Region(0, 0, self.pixels.shape[1], self.pixels.shape[0])

    def read(self, scan_region: Region, /) -> Pixels:
        pixels = np.full((scan_region.height, scan_region.width, 3), 255, np.uint8)
        if shared := scan_region.intersection(self.whole):
            pixels[shared.within(scan_region)] = self.pixels[shared.within(self.whole)]
        return pixels


@dataclass(frozen=True, eq=False)
class Case:
    """A region of an H&E scan, and of a PHH3 scan on the same grid. What lies around the region is context."""

    name: str
    he: Scan
    phh3: Scan | None
    region: Region
    mpp_x: float
    mpp_y: float
    patient: str | None = None

    def __post_init__(self) -> None:
        for mpp in self.mpp:
            if not is_plausible_mpp(mpp):
                raise InputError(
                    f"Case {self.name}: {mpp} µm/px is not plausible. "
                    f"Give a value from {MIN_MPP:g} to {MAX_MPP:g}; 40x is about 0.25."
                )

    @classmethod
    def from_arrays(
        cls, name: str, he: Pixels, phh3: Pixels | None = None, *, mpp: float, patient: str | None = None
    ) -> "Case":
        if phh3 is not None and phh3.shape != he.shape:
            raise InputError(f"Case {name}: the PHH3 must be registered to the H&E, and so have the same size.")
        scan = ArrayScan(he)
        return cls(name, scan, None if phh3 is None else ArrayScan(phh3), scan.whole, mpp, mpp, patient)

    @property
    def mpp(self) -> tuple[float, float]:
        return self.mpp_x, self.mpp_y

    @property
    def size(self) -> tuple[int, int]:
        return self.region.width, self.region.height


@dataclass(frozen=True, eq=False)
class Detections:
    """The mitotic figures that a model sees in one case, the surest first."""

    case_xy: Floats
    scores: Floats

    def __len__(self) -> int:
        return len(self.scores)

    def at_least(self, score: float) -> "Detections":
        kept = self.scores >= score
        return Detections(self.case_xy[kept], self.scores[kept])
