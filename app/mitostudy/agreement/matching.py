"""The largest one-to-one pairing of points within a radius, for many independent sets of points at once."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial import KDTree

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

ROUNDING_UM = 1e-7
"""Points exactly one radius apart stay within it, whatever floating point makes of their difference."""


def layered_tree(xy_um: Floats, layer: Ints, spacing_um: float) -> KDTree:
    """A tree in which points of different layers lie at least `spacing_um` apart, so that one search serves all."""
    return KDTree(np.column_stack([xy_um, layer * spacing_um]), balanced_tree=False, compact_nodes=False)


def near_pairs(a_um: Floats, a_layer: Ints, b_um: Floats, b_layer: Ints, radius_um: float) -> tuple[Ints, Ints]:
    """Every point of a with every point of b that lies in its layer and within the radius."""
    a_tree, b_tree = layered_tree(a_um, a_layer, 4 * radius_um), layered_tree(b_um, b_layer, 4 * radius_um)
    pairs = a_tree.sparse_distance_matrix(b_tree, radius_um + ROUNDING_UM, output_type="ndarray")
    return pairs["i"], pairs["j"]


def largest_pairing(a: Ints, b: Ints) -> Ints:
    """Of the allowed pairs (a[i], b[i]), the a's that a largest one-to-one pairing uses."""
    if not len(a):
        return a
    graph = csr_array((np.ones(len(a), bool), (a, b)))
    return np.flatnonzero(maximum_bipartite_matching(graph, perm_type="column") >= 0)


def count_matches(a_um: Floats, b_um: Floats, radius_um: float = 7.5) -> int:
    """The size of the largest one-to-one pairing of two sets of points."""
    a_layer, b_layer = np.zeros(len(a_um), np.intp), np.zeros(len(b_um), np.intp)
    return len(largest_pairing(*near_pairs(a_um, a_layer, b_um, b_layer, radius_um)))
