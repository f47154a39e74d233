"""Nuclei at rest, with their membranes, chromatin and nucleoli."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mitostudy.demo.tissue.drawing import Section, blur, fill, noise, outlines, stroke
from mitostudy.demo.tissue.looks import Look

LEVELS = 100  # canvas values to one unit of dye


def paint(
    rng: Generator, section: Section, tumour: NDArray[np.float64], stromal: NDArray[np.float64], look: Look
) -> None:
    shape = section.nuclear.shape
    bodies = np.vstack([tumour, stromal])
    # A small nucleus holds the same chromatin in less room.
    densities = look.chromatin * (look.nucleus_radius / bodies[:, 2]) ** 0.55 * rng.lognormal(0, 0.17, len(bodies))
    densities = densities.clip(0, 1.55)
    densities[len(tumour) :] *= np.where(stromal[:, 3] > 2, 0.8, 1.15)
    # The section only grazes some nuclei, which come out pale and without a membrane.
    grazed = rng.random(len(bodies)) < 0.14
    densities[grazed] *= 0.6

    dye, cover = np.zeros(shape, np.uint8), np.zeros(shape, np.uint8)
    for outline, density, faint in zip(outlines(rng, bodies, 0.055), densities, grazed, strict=True):
        fill(dye, outline, density * LEVELS)
        fill(cover, outline, 120 if faint else 255)
        if not faint:
            stroke(dye, outline, (density * 0.85 + 0.55) * LEVELS, 1, closed=True)

    whole = tumour[~grazed[: len(tumour)]]
    for share, radius, density in ((1, 1.1, 1.45), (1, 1.3, 1.4), (0.7, 1.6, 1.4), (look.nucleoli, 2.8, 1.65)):
        spots = whole[rng.random(len(whole)) < share]
        reach = 0.45 * spots[:, 2:3] / np.sqrt(spots[:, 3:4])
        spots[:, :2] += rng.uniform(-1, 1, (len(spots), 2)) * reach
        spots[:, 2:4] = rng.uniform((radius * 0.6, 1), (radius * 1.25, 1.4), (len(spots), 2))
        for outline in outlines(rng, spots, 0.08):
            fill(dye, outline, density * LEVELS)

    chromatin = 1 + 0.14 * noise(rng, shape, 1.6) + 0.11 * noise(rng, shape, 4)
    section.nuclear += blur(dye, 0.9) * chromatin / LEVELS
    covered = blur(cover, 1.1) / 255
    section.eosin *= 1 - 0.55 * covered
    section.cytoplasmic *= 1 - covered
