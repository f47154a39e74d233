"""From pairs of points to a transform that moves cells without reshaping them."""

import math

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from mitostudy.imaging.arrays import Floats
from mitostudy.imaging.region import Region
from mitostudy.imaging.transform import Field, Transform

MAX_STRETCH = 0.25  # by the local field
MAX_ANISOTROPY = 1.1  # of the matrix: its longest axis over its shortest, for square pixels
BENDING = 0.15  # the cost of a bend between three nodes, where missing one pair by as much costs 1
PRIOR_WEIGHT = 0.001


def similarity(he_points: Floats, phh3_points: Floats, *, mirrored: bool) -> Transform:
    """The best turn, scale and shift, after a mirror if asked."""
    flip = -1 if mirrored else 1
    source, target = he_points @ (flip, 1j), phh3_points @ (1, 1j)
    centred = source - source.mean()
    factor = np.vdot(centred, target) / np.vdot(centred, centred)
    shift = target.mean() - factor * source.mean()
    return Transform(
        np.array([[factor.real * flip, -factor.imag, shift.real], [factor.imag * flip, factor.real, shift.imag]])
    )


def fit(
    he_points: Floats,
    phh3_points: Floats,
    weights: Floats,
    *,
    prior: Transform,
    window: Region,
    spacing: float,
    tolerance: float,
    max_anisotropy: float,
) -> Transform:
    """A matrix and a smooth field over a window. Far from any pair, it keeps to the prior transform.

    A pair that the others contradict by much more than `tolerance` H&E pixels loses its weight.
    """
    columns, rows = (max(3, math.ceil(length / spacing) + 1) for length in (window.width, window.height))
    grid = Field(window.x, window.y, spacing, np.zeros((rows, columns, 2)))
    nodes = np.stack(np.meshgrid(*grid.node_lines()), axis=-1).reshape(-1, 2)
    he_points = np.vstack([he_points, nodes])
    phh3_points = np.vstack([phh3_points, prior.map(nodes)])
    weights = np.concatenate([weights, np.full(len(nodes), PRIOR_WEIGHT)])

    matrix = _affine(he_points, phh3_points, weights, max_anisotropy)
    shifts = (phh3_points - matrix[:, 2]) @ np.linalg.inv(matrix[:, :2]).T - he_points
    return Transform(matrix, _smooth_field(grid, he_points, shifts, weights, tolerance))


def _affine(he_points: Floats, phh3_points: Floats, weights: Floats, max_anisotropy: float) -> Floats:
    he_centre, phh3_centre = (np.average(points, axis=0, weights=weights) for points in (he_points, phh3_points))
    weighted = (he_points - he_centre).T * weights
    linear = np.linalg.solve(weighted @ (he_points - he_centre), weighted @ (phh3_points - phh3_centre)).T
    left, axes, right = np.linalg.svd(linear)
    scale, limit = math.sqrt(axes.prod()), math.sqrt(max_anisotropy) * 0.999
    linear = left * np.clip(axes, scale / limit, scale * limit) @ right
    return np.column_stack([linear, phh3_centre - linear @ he_centre])


def _smooth_field(grid: Field, he_points: Floats, shifts: Floats, weights: Floats, tolerance: float) -> Field:
    """A thin plate through the shifts, stiffened wherever it would stretch too far."""
    rows, columns = grid.shifts.shape[:2]
    nodes, shares = grid.neighbours(he_points)
    sample = sparse.csr_array(
        (shares.ravel(), nodes.ravel(), np.arange(0, nodes.size + 1, 4)), (len(nodes), rows * columns)
    )

    def differences(down: int, across: int) -> sparse.csr_array:
        along_y, along_x = np.diff(np.eye(rows), down, axis=0), np.diff(np.eye(columns), across, axis=0)
        return sparse.kron(sparse.csr_array(along_y), sparse.csr_array(along_x), format="csr")

    bends = sparse.vstack([differences(2, 0), differences(0, 2), differences(1, 1) * math.sqrt(2)])
    slopes = sparse.vstack([differences(1, 0), differences(0, 1)]).tocsr()
    plate = BENDING * (bends.T @ bends)
    tension = np.zeros(slopes.shape[0])
    trust = np.ones(len(weights))

    for attempt in range(12):
        pulled = sample.T @ sparse.diags_array(weights * trust)
        system = pulled @ sample + plate + slopes.T @ sparse.diags_array(tension) @ slopes
        solution = splu(sparse.csc_array(system), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0).solve(
            pulled @ shifts
        )
        field = Field(grid.x, grid.y, grid.spacing, solution.reshape(rows, columns, 2).round(2))
        if attempt == 0:
            trust = 1 / (1 + np.square(sample @ solution - shifts).sum(axis=1) / tolerance**2)
        elif field.stretch() <= MAX_STRETCH:
            return field
        else:
            steep = np.linalg.norm(slopes @ solution, axis=1) > 0.6 * MAX_STRETCH * grid.spacing
            tension[steep] = 2 * tension[steep] + 0.2
    return Field(grid.x, grid.y, grid.spacing, field.shifts * (0.99 * MAX_STRETCH / field.stretch()))
