"""Simulated raters, who mark the planted cells of synthetic tissue with habits of their own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from mitostudy.demo.tissue import Kind, PlantedCell
from mitostudy.demo.tissue.figures import REACH

HE_AND_PHH3, HE_ONLY, PHH3_ONLY = range(3)  # the labels of a phase with PHH3, in the paper's order


@dataclass(frozen=True)
class SimulatedMark:
    x: float
    y: float
    label: int  # an index into the phase's labels


def simulate_marks(cells: Sequence[PlantedCell], rater_seed: int, *, with_phh3: bool) -> list[SimulatedMark]:
    """One rater's marks on one case. They lie inside its image, and the same arguments give the same marks.

    Without PHH3 there is one label, 0. The seed fixes the rater's habits, which stay the same from case to case.
    """
    habits = np.random.default_rng(rater_seed)
    threshold = habits.uniform(0.28, 0.68)  # the visibility at which they call every second cell a figure
    attention = habits.uniform(0.75, 0.97)  # the share of cells that they look at when no brown leads them there
    stray_rate = habits.uniform(0.02, 0.14)
    jitter = habits.uniform(2, 5)
    rng = np.random.default_rng([rater_seed, with_phh3, *(int(value) for cell in cells for value in (cell.x, cell.y))])

    def convinced(visibility: float) -> bool:
        return bool(rng.random() < expit((visibility - threshold) / 0.14))

    def label_of(cell: PlantedCell) -> int | None:
        if with_phh3 and cell.kind in (Kind.BOTH, Kind.PHH3_ONLY):
            if rng.random() > 0.96:
                return None
            # Having seen the brown, a rater is readier to find the figure in the H&E as well.
            return HE_AND_PHH3 if convinced(cell.visibility + 0.25) else PHH3_ONLY
        if rng.random() > attention or not convinced(cell.visibility - 0.2 * with_phh3):
            return None
        return HE_ONLY if with_phh3 else 0

    marks = []
    for cell in cells:
        if (label := label_of(cell)) is not None:
            dx, dy = rng.normal(0, jitter, 2).clip(-REACH / 2, REACH / 2).tolist()
            marks.append(SimulatedMark(cell.x + dx, cell.y + dy, label))
    # Marks that nobody shares fall between two planted cells, which keeps them in the image.
    for _ in range(rng.poisson(stray_rate * len(cells) * (0.3 if with_phh3 else 1)) if len(cells) > 1 else 0):
        first, second = (cells[index] for index in rng.choice(len(cells), 2, replace=False).tolist())
        share = rng.uniform(0.3, 0.7)
        x, y = first.x + share * (second.x - first.x), first.y + share * (second.y - first.y)
        marks.append(SimulatedMark(x, y, HE_ONLY if with_phh3 else 0))
    return marks
