"""Synthetic H&E and PHH3 images of one tumour section, drawn from noise and geometry alone.

Every length is in pixels at 0.25 µm/px.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mitostudy.demo.tissue import figures, layout, matrix, nuclei, stains
from mitostudy.demo.tissue.figures import Kind, PlantedCell
from mitostudy.demo.tissue.looks import LOOKS
from mitostudy.errors import InputError

__all__ = ["LOOKS", "MPP", "Kind", "PlantedCell", "Tissue", "generate"]

MPP = 0.25
MIN_SIDE = 64


@dataclass(frozen=True, eq=False)
class Tissue:
    """Two aligned RGB images of shape (height, width, 3), and the cells of interest that were planted in them."""

    he: NDArray[np.uint8]
    phh3: NDArray[np.uint8]
    cells: tuple[PlantedCell, ...]
    look: str


def generate(width: int, height: int, seed: int, *, figures_per_mm2: float = 60, look: str | None = None) -> Tissue:
    """Draw a section; the same arguments give the same pixels.

    `figures_per_mm2` counts the mitotic figures that show in H&E, as far as the tumour has room for them. Cells that
    show in PHH3 alone, and look-alikes, come on top in proportion. `look` is a key of `LOOKS`; by default, successive
    seeds take the looks in turn.
    """
    look = look or list(LOOKS)[seed % len(LOOKS)]
    if look not in LOOKS:
        raise InputError(f"There is no tumour look called {look!r}. Choose from: {', '.join(LOOKS)}.")
    if min(width, height) < MIN_SIDE:
        raise InputError(f"Synthetic tissue needs at least {MIN_SIDE} px a side, not {width} × {height}.")
    if figures_per_mm2 < 0:
        raise InputError(f"The density of figures cannot be negative, and is {figures_per_mm2}.")

    rng = np.random.default_rng(seed)
    tumour = LOOKS[look]
    plan = layout.lay_out(rng, (height, width), tumour)
    cells, others = figures.choose(rng, plan, figures_per_mm2 * width * height * (MPP / 1000) ** 2)
    section = matrix.paint(rng, plan, tumour)
    nuclei.paint(rng, section, others, plan.stromal_nuclei, tumour)
    figures.paint(rng, section, cells, tumour)
    return Tissue(stains.he(rng, section, tumour), stains.phh3(rng, section), cells, look)
