"""The consensus clustering: merge the nearest two clusters that share no rater, until none are within the radius.

Marks come sorted by position, and a cluster goes by the index of its first mark. Of equally near pairs the one with
the lowest indices merges first, so neither the order of the rows nor the raters' names can change the result.
"""

import heapq
import math
from collections import defaultdict
from itertools import product

import numpy as np

from mitostudy.agreement.matching import Bools, Floats, Ints

LARGEST_DENSE = 400
"""Up to this many marks a matrix of all distances is quickest; beyond it, a grid and a heap."""

# Squared distances are compared in whole steps, so that a tie stays a tie after a shift of all points. The odd factor
# keeps the distances between whole pixels away from the middle between two steps.
_STEPS_PER_UM2 = 1_000_003.14159


def cluster(xy_um: Floats, rater: Ints, present: Bools, radius_um: float) -> Ints:
    """Cluster each row of marks on its own, using only those `present`. Gives each mark its cluster's first mark."""
    limit = round(radius_um**2 * _STEPS_PER_UM2)
    if rater.shape[1] <= LARGEST_DENSE:
        return _cluster_dense(xy_um, rater, present, limit)
    rows = zip(xy_um, rater, present, strict=True)
    return np.array([_cluster_sparse(*row, radius_um, limit) for row in rows])


def _cluster_dense(xy_um: Floats, rater: Ints, present: Bools, limit: int) -> Ints:
    """All rows take their next merge together. An infinite distance means that two clusters can never merge."""
    count, size = rater.shape
    x, y = xy_um[..., 0].copy(), xy_um[..., 1].copy()
    votes = np.ones((count, size))
    parent = np.tile(np.arange(size), (count, 1))
    distance = np.rint(((x[:, :, None] - x[:, None]) ** 2 + (y[:, :, None] - y[:, None]) ** 2) * _STEPS_PER_UM2)
    distance[(rater[:, :, None] == rater[:, None]) | ~present[:, :, None] | ~present[:, None]] = np.inf
    flat = distance.reshape(count, -1)
    rows = np.arange(count)
    while True:
        nearest = flat.argmin(axis=1)[rows]
        merging = flat[rows, nearest] <= limit
        rows = rows[merging]
        if not len(rows):
            break
        kept, gone = np.divmod(nearest[merging], size)
        share = votes[rows, gone] / (votes[rows, kept] + votes[rows, gone])
        x[rows, kept] += (x[rows, gone] - x[rows, kept]) * share
        y[rows, kept] += (y[rows, gone] - y[rows, kept]) * share
        votes[rows, kept] += votes[rows, gone]
        parent[rows, gone] = kept
        new = np.rint(((x[rows] - x[rows, kept, None]) ** 2 + (y[rows] - y[rows, kept, None]) ** 2) * _STEPS_PER_UM2)
        new[np.isinf(distance[rows, kept] + distance[rows, gone])] = np.inf
        distance[rows, kept] = distance[rows, :, kept] = new
        distance[rows, gone] = distance[rows, :, gone] = np.inf
    for _ in range(size.bit_length()):
        parent = np.take_along_axis(parent, parent, axis=1)
    return parent


def _cluster_sparse(xy_um: Floats, rater: Ints, present: Bools, radius_um: float, limit: int) -> list[int]:
    """The same merges for one long row, looking only at neighbours. A cluster's raters are the bits of a number."""
    x, y = xy_um[:, 0].tolist(), xy_um[:, 1].tolist()
    raters = [1 << code for code in rater.tolist()]
    parent = list(range(len(x)))
    grid: defaultdict[tuple[int, int], set[int]] = defaultdict(set)
    heap: list[tuple[int, int, int, int, int]] = []

    def cell(index: int) -> tuple[int, int]:
        return math.floor(x[index] / (radius_um * 1.01)), math.floor(y[index] / (radius_um * 1.01))

    def enter(index: int) -> None:
        column, row = cell(index)
        for neighbour in product((column - 1, column, column + 1), (row - 1, row, row + 1)):
            for other in grid.get(neighbour, ()):
                if not raters[index] & raters[other]:
                    distance = round(((x[index] - x[other]) ** 2 + (y[index] - y[other]) ** 2) * _STEPS_PER_UM2)
                    if distance <= limit:
                        low, high = min(index, other), max(index, other)
                        heapq.heappush(heap, (distance, low, high, raters[low], raters[high]))
        grid[column, row].add(index)

    for index in np.flatnonzero(present).tolist():
        enter(index)
    while heap:
        _, kept, gone, kept_raters, gone_raters = heapq.heappop(heap)
        if raters[kept] != kept_raters or raters[gone] != gone_raters:
            continue
        grid[cell(kept)].remove(kept)
        grid[cell(gone)].remove(gone)
        share = gone_raters.bit_count() / (kept_raters | gone_raters).bit_count()
        x[kept] += (x[gone] - x[kept]) * share
        y[kept] += (y[gone] - y[kept]) * share
        raters[kept], raters[gone], parent[gone] = kept_raters | gone_raters, 0, kept
        enter(kept)
    for index, above in enumerate(parent):
        parent[index] = parent[above]
    return parent
