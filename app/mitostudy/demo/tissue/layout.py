"""Where the nests of tumour, the stroma, the vessels and each cell lie."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mitostudy.demo.tissue.drawing import SUBPIXEL_BITS, Plane, Shape, blur, fill, noise, outlines, resize
from mitostudy.demo.tissue.looks import Look

COARSE = 4  # the layout is worked out on a grid this much coarser than the image


@dataclass(frozen=True)
class Layout:
    """Nuclei are rows of (x, y, radius, elongation, angle) in the image; the planes are coarse."""

    shape: Shape
    depth: Plane  # distance from the nearest nest's edge: positive in the tumour, negative in the stroma
    lumen: Plane  # distance from the nearest vessel's lining: positive inside the vessel
    flow: Plane  # fibres, and long nuclei, follow the contours of this
    tumour_nuclei: NDArray[np.float64]
    stromal_nuclei: NDArray[np.float64]


def lay_out(rng: Generator, shape: Shape, look: Look) -> Layout:
    coarse = (shape[0] // COARSE, shape[1] // COARSE)
    # Stroma runs in branching bands along the zero line of a smooth field.
    field = np.abs(blur(noise(rng, coarse, 70) + 0.2 * noise(rng, coarse, 14), 2)) + 0.15 * noise(rng, coarse, 40)
    stroma = field < np.quantile(field, look.stroma)
    lumen = blur(_signed_distance(_vessels(rng, stroma)), 1.2)
    depth = blur(_signed_distance(~stroma & (lumen < -22)), 1.5)
    flow = blur(resize(depth, (coarse[0] // 4, coarse[1] // 4)), 1.5)
    flow = blur(resize(flow, coarse), 2) + 2.5 * noise(rng, coarse, 7)
    angle = np.arctan2(*np.gradient(flow)) + np.pi / 2

    def scatter(
        area_each: float, radius: float, spread: float, elongation: float, disorder: float
    ) -> NDArray[np.float64]:
        count = round(shape[0] * shape[1] / area_each)
        x, y = rng.uniform(0, coarse[1], count), rng.uniform(0, coarse[0], count)
        radii = radius * rng.lognormal(0, spread, count)
        lengths = 1 + (elongation - 1) * rng.lognormal(0, 0.45, count)
        angles = at(angle, x * COARSE, y * COARSE) + rng.normal(0, disorder, count)
        return np.column_stack([x * COARSE, y * COARSE, radii, lengths, angles])

    def within(bodies: NDArray[np.float64], plane: Plane, low: float, high: float) -> NDArray[np.float64]:
        values = at(plane, bodies[:, 0], bodies[:, 1])
        return bodies.compress((low < values) & (values < high), axis=0)

    area = (look.nucleus_radius * look.spacing) ** 2
    tumour = scatter(area / 2.5, look.nucleus_radius, look.pleomorphism, look.elongation, 1.2 / look.elongation**2)
    tumour = within(tumour, depth, 0.7 * look.nucleus_radius, np.inf)
    fibroblasts = scatter(1700, 8, 0.2, 4.5, 0.12)
    lymphocytes = within(scatter(500, 8, 0.12, 1.1, 2), noise(rng, coarse, 35) + noise(rng, coarse, 1), 1.2, np.inf)
    stromal = within(within(np.vstack([fibroblasts, lymphocytes]), depth, -np.inf, -6), lumen, -np.inf, -5)
    return Layout(shape, depth, lumen, flow, _packed(rng, shape, tumour, look.spacing), _packed(rng, shape, stromal, 1))


def at(plane: Plane, x: NDArray[np.float64], y: NDArray[np.float64]) -> Plane:
    """A coarse plane's values at points of the image."""
    return np.asarray(plane[(y / COARSE).astype(int), (x / COARSE).astype(int)])


def _vessels(rng: Generator, stroma: NDArray[np.bool_]) -> NDArray[np.bool_]:
    rows, columns = np.nonzero(stroma)
    count = rng.poisson(len(rows) / 9000)
    sites = rng.integers(len(rows), size=count)
    sizes = rng.uniform((4, 1, 0), (13, 2.6, np.pi), (count, 3))
    canvas = np.zeros(stroma.shape, np.uint8)
    for outline in outlines(rng, np.column_stack([columns[sites], rows[sites], sizes]), 0.1):
        fill(canvas, outline, 1)
    return canvas > 0


def _signed_distance(inside: NDArray[np.bool_]) -> Plane:
    inwards, outwards = (cv2.distanceTransform(side.astype(np.uint8), cv2.DIST_L2, 5) for side in (inside, ~inside))
    return np.asarray(np.clip(inwards - outwards, -500, 500) * COARSE, np.float32)


def _packed(rng: Generator, shape: Shape, bodies: NDArray[np.float64], spacing: float) -> NDArray[np.float64]:
    """Take the nuclei in turn, and keep those that find room beside the ones already kept."""
    rooms = outlines(rng, bodies * (1, 1, spacing, 1, 1), 0)
    inner = outlines(rng, bodies * (1, 1, spacing * 0.72, 1, 1), 0)[:, ::3] >> SUBPIXEL_BITS
    probes = np.ravel_multi_index((inner[..., 1], inner[..., 0]), shape, mode="clip")
    taken = np.zeros(shape, np.uint8)
    flat = taken.reshape(-1)
    kept = []
    for index, probe in enumerate(probes):
        if 1 not in flat[probe].tobytes():
            fill(taken, rooms[index], 1)
            kept.append(index)
    return bodies[kept]
