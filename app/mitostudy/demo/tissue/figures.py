"""The cells that a study is about: mitotic figures, cells that only PHH3 reveals, and look-alikes."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mitostudy.demo.tissue.drawing import Plane, Section, blur, fill, fixed_point, noise, outlines, ramp, stroke
from mitostudy.demo.tissue.layout import Layout
from mitostudy.demo.tissue.looks import Look

REACH = 32  # a planted cell is drawn within this distance of its centre
SEPARATION = 80  # well over twice the 7.5 µm within which marks are matched
_PATCH = (2 * REACH, 2 * REACH)
_CENTRE = complex(REACH, REACH)


class Kind(StrEnum):
    BOTH = "both"  # a mitotic figure in H&E, and brown in PHH3
    HE_ONLY = "he_only"  # a late figure, whose histone has lost its phosphate
    PHH3_ONLY = "phh3_only"  # brown, but an ordinary nucleus in H&E
    LOOKALIKE = "lookalike"  # a dying cell, and no mitosis


@dataclass(frozen=True)
class PlantedCell:
    x: float
    y: float
    kind: Kind
    visibility: float  # how much it looks like a mitotic figure in H&E, from 0 (not at all) to 1 (unmistakably)


# For each kind: how many there are to each figure that shows in H&E, and the range of their visibility.
_MIX = {
    Kind.BOTH: (0.88, 0.2, 1.0),
    Kind.HE_ONLY: (0.12, 0.55, 1.0),
    Kind.PHH3_ONLY: (0.3, 0.0, 0.1),
    Kind.LOOKALIKE: (0.7, 0.1, 0.5),
}


def choose(rng: Generator, layout: Layout, figures: float) -> tuple[tuple[PlantedCell, ...], NDArray[np.float64]]:
    """Pick tumour cells to plant. Returns them, and the nuclei that are still to be drawn at rest."""
    nuclei = layout.tumour_nuclei
    sites = nuclei[:, 0] + 1j * nuclei[:, 1]
    free = ((nuclei[:, :2] > REACH) & (nuclei[:, :2] < np.flip(layout.shape) - REACH)).all(axis=1)
    at_rest = np.ones(len(nuclei), bool)
    kinds = [kind for kind, (share, _, _) in _MIX.items() for _ in range(int(figures * share + rng.random()))]
    cells = []
    for turn in rng.permutation(len(kinds)):
        if not free.any():
            break
        kind, site = kinds[turn], rng.choice(sites[free])
        distance = np.abs(sites - site)
        free &= distance > SEPARATION
        if kind is not Kind.PHH3_ONLY:
            at_rest &= distance > 0.8 * REACH
        cells.append(PlantedCell(float(int(site.real)), float(int(site.imag)), kind, rng.uniform(*_MIX[kind][1:])))
    return tuple(cells), nuclei[at_rest]


def paint(rng: Generator, section: Section, cells: tuple[PlantedCell, ...], look: Look) -> None:
    for cell in cells:
        window = np.s_[int(cell.y) - REACH : int(cell.y) + REACH, int(cell.x) - REACH : int(cell.x) + REACH]
        nuclear, cytoplasmic, eosin = section.nuclear[window], section.cytoplasmic[window], section.eosin[window]
        speckle = noise(rng, _PATCH, 1.8)
        if cell.kind is Kind.PHH3_ONLY:
            nucleus = _disc(rng, look.nucleus_radius, 2) * ramp(nuclear, 0.1, 0.4)
            section.dab[window] += nucleus * (0.45 + ramp(speckle, -0.2, 1.2)) * rng.uniform(0.7, 1.2)
            continue

        body = _disc(rng, 22, 1.6)
        if cell.kind is Kind.LOOKALIKE:
            chromatin = _pyknotic(rng, cell.visibility)
            # Deep pink cytoplasm in a clear halo gives a dying cell away; the deceptive ones have little of either.
            halo = (1 - 1.8 * cell.visibility) * (1.3 * _disc(rng, 17, 1) - 0.6)
            tint = (0.8 * look.cytoplasm[0], look.cytoplasm[1] * (1 + halo))
        else:
            chromatin = _chromosomes(rng, cell)
            pallor = 1.1 - 0.45 * cell.visibility
            tint = (pallor * look.cytoplasm[0], np.full(_PATCH, pallor * look.cytoplasm[1]))
        for plane, dye in ((nuclear, 0), (cytoplasmic, tint[0]), (eosin, tint[1])):
            plane += body * (dye * (1 + 0.12 * speckle) - plane)
        nuclear += chromatin * (1.35 + 0.75 * max(cell.visibility, cell.kind is Kind.LOOKALIKE)) * (1 + 0.07 * speckle)
        if cell.kind is Kind.BOTH:
            brown = ramp(blur(chromatin, 1.5), 0, 0.7) * (1.7 + 0.3 * speckle) + 0.3 * _disc(rng, 20, 3.5)
            section.dab[window] += brown * rng.uniform(0.75, 1.2)


def _disc(rng: Generator, radius: float, softness: float) -> Plane:
    canvas = np.zeros(_PATCH, np.uint8)
    body = [REACH, REACH, radius, rng.uniform(1, 1.25), rng.uniform(0, np.pi)]
    fill(canvas, outlines(rng, np.array([body]), 0.04)[0], 1)
    return blur(canvas, softness)


def _chromosomes(rng: Generator, cell: PlantedCell) -> Plane:
    """Short bent rods, which blur into a clump as the figure gets harder to see."""
    count = 40
    along = rng.uniform(-1, 1, count)
    side = rng.choice([-1, 1], count)
    stage = "anaphase" if cell.kind is Kind.HE_ONLY else rng.choice(["plate", "plate", "rosette", "clump", "anaphase"])
    if stage == "plate":
        roots, directions = 15 * along + 1j * rng.normal(0, 1.3, count), side * np.pi / 2 + rng.normal(0, 0.6, count)
    elif stage == "anaphase":
        roots, directions = 8 * along + 1j * side * (13 - 3 * along**2), -side * np.pi / 2 + rng.normal(0, 0.5, count)
    elif stage == "rosette":
        roots, directions = (
            rng.normal(8, 1.2, count) * np.exp(1j * np.pi * along),
            np.pi * along + rng.normal(0, 0.4, count),
        )
    else:
        roots, directions = rng.uniform(-9, 9, count) + 7j * along, rng.uniform(0, 2 * np.pi, count)
    arm = rng.uniform(1, 2 + 2.2 * cell.visibility, count)
    bends = roots + arm * np.exp(1j * directions)
    tips = bends + arm * np.exp(1j * (directions + rng.normal(0, 0.6, count)))
    rods = np.column_stack([roots, bends, tips]) * np.exp(1j * rng.uniform(0, np.pi)) + _CENTRE
    canvas = np.zeros(_PATCH, np.uint8)
    for rod in fixed_point(rods):
        stroke(canvas, rod, rng.uniform(190, 255), 2, closed=False)
    return blur(canvas, 1.7 - cell.visibility) / np.float32(255)


def _pyknotic(rng: Generator, visibility: float) -> Plane:
    """A shrunken nucleus: one smooth ball, or fragments that the eye can take for chromosomes."""
    count = 1 + int(visibility * 9)
    places = REACH + rng.uniform(-1, 1, (count, 2)) * (2 + 13 * visibility)
    sizes = rng.uniform((6.5 / count**0.4, 1, 0), (9 / count**0.4, 1 + 3 * visibility, np.pi), (count, 3))
    canvas = np.zeros(_PATCH, np.uint8)
    for outline in outlines(rng, np.column_stack([places, sizes]), 0.06):
        fill(canvas, outline, 1)
    return blur(canvas, 0.9)
