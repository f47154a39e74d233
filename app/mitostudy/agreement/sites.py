"""Sites: groups of marks so far from all others that each can be clustered and matched on its own.

A cluster's centre lies in the convex hull of its marks, so groups whose hulls are more than the radius apart never
affect each other, whoever is left out. Most sites are one cell that each rater clicked at most once; those need no
clustering at all. This is what keeps the analysis linear in the number of marks.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mitostudy.agreement.clustering import cluster
from mitostudy.agreement.matching import Bools, Floats, Ints, layered_tree

_ANGLES = np.arange(8) * np.pi / 8
_MARGIN_UM = 1e-3
_BATCH_CELLS = 500_000


@dataclass(frozen=True, eq=False)
class Points:
    """The marks of one phase that count, in µm."""

    xy_um: Floats
    rater: Ints
    case: Ints

    def __len__(self) -> int:
        return len(self.rater)

    def take(self, which: Ints | Bools) -> "Points":
        return Points(self.xy_um[which], self.rater[which], self.case[which])


@dataclass(frozen=True, eq=False)
class Sites:
    points: Points
    """Sorted by site, and within it by position."""
    order: Ints
    """Where each of them stood before."""
    site: Ints
    """Each mark's site."""
    start: Ints
    size: Ints
    plain: Bools
    """Whether a site is one cluster, which all its marks match, with up to two raters left out."""
    radius_um: float

    @classmethod
    def of(cls, points: Points, radius_um: float) -> Self:
        site = _separate(points, radius_um)
        order = np.lexsort((points.xy_um[:, 1], points.xy_um[:, 0], site))
        points, site = points.take(order), site[order]
        size = np.bincount(site)
        start = np.cumsum(size) - size
        return cls(points, order, site, start, size, _are_plain(points, site, start, size, radius_um), radius_um)

    def batches(self, sites: Ints) -> Iterator[tuple[Ints, Ints]]:
        """Split a list of sites, which may repeat, into batches of one size: places in the list, and their marks."""
        sizes = self.size[sites]
        for size in np.unique(sizes).tolist():
            places = np.flatnonzero(sizes == size)
            step = max(1, _BATCH_CELLS // size**2)
            for first in range(0, len(places), step):
                batch = places[first : first + step]
                yield batch, self.start[sites[batch], None] + np.arange(size)

    @cached_property
    def clusters(self) -> Ints:
        """Each mark's cluster, numbered from 0, with every rater taking part."""
        first = self.start[self.site]
        for _, marks in self.batches(np.flatnonzero(~self.plain)):
            everyone = np.ones(marks.shape, bool)
            first[marks] += cluster(self.points.xy_um[marks], self.points.rater[marks], everyone, self.radius_um)
        return np.unique(first, return_inverse=True)[1]

    @cached_property
    def cluster_start(self) -> Ints:
        """Each cluster's first mark."""
        return np.unique(self.clusters, return_index=True)[1]

    def figures(self, k: Ints) -> Floats:
        """How many clusters of each site have their case's k votes."""
        is_figure = np.bincount(self.clusters) >= k[self.points.case[self.cluster_start]]
        return np.bincount(self.site[self.cluster_start], is_figure, len(self.size)).astype(np.float64)

    def as_clustered(self) -> "Sites":
        """The same marks with each cluster as a plain site: leaving a rater out then only withdraws their votes."""
        clusters = self.clusters
        order = np.argsort(clusters, kind="stable")
        size = np.bincount(clusters)
        plain = np.ones(len(size), bool)
        start = np.cumsum(size) - size
        return Sites(self.points.take(order), self.order[order], clusters[order], start, size, plain, self.radius_um)


def centres(xy_um: Floats, group: Ints) -> Floats:
    """The mean position of each group; groups are numbered from 0 without gaps."""
    sums = np.column_stack([np.bincount(group, xy_um[:, 0]), np.bincount(group, xy_um[:, 1])])
    return sums / np.bincount(group)[:, None]


def _separate(points: Points, radius_um: float) -> Ints:
    """Start from the cells of a fine grid, and join groups until some direction parts every two by the radius."""
    if not len(points):
        return np.zeros(0, np.intp)
    cell = np.floor(points.xy_um / (0.7 * radius_um))
    order = np.lexsort((cell[:, 1], cell[:, 0], points.case))
    is_first = np.r_[True, np.diff(np.column_stack([cell, points.case])[order], axis=0).any(axis=1)]
    site = np.empty(len(points), np.intp)
    site[order] = np.cumsum(is_first) - 1
    along = points.xy_um[order] @ np.array([np.cos(_ANGLES), np.sin(_ANGLES)])
    starts = np.flatnonzero(is_first)
    low, high, case = np.minimum.reduceat(along, starts), np.maximum.reduceat(along, starts), points.case[order][starts]
    grown = np.arange(len(case))
    while len(grown):
        a, b = _neighbours(low[:, ::4], high[:, ::4], case, grown, radius_um)
        close = np.maximum(low[a] - high[b], low[b] - high[a]).max(axis=1, initial=0) <= radius_um + _MARGIN_UM
        links = coo_array((np.ones(close.sum(), bool), (a[close], b[close])), shape=(len(case), len(case)))
        joined = connected_components(links, directed=False)[1].astype(np.intp)
        order, parts = np.argsort(joined, kind="stable"), np.bincount(joined)
        starts = np.cumsum(parts) - parts
        low, high = np.minimum.reduceat(low[order], starts), np.maximum.reduceat(high[order], starts)
        site, case, grown = joined[site], case[order][starts], np.flatnonzero(parts > 1)
    return site


def _neighbours(low: Floats, high: Floats, case: Ints, grown: Ints, radius_um: float) -> tuple[Ints, Ints]:
    """The pairs of boxes in one case that may lie within the radius, one of which has just grown."""
    reach = np.hypot(*(high - low).T) / 2
    tree = layered_tree((low + high) / 2, case, 4 * (reach.max() + radius_um))
    usual = float(min(reach.max(), 1.5 * radius_um))
    pairs = tree.query_pairs(2 * usual + radius_um + _MARGIN_UM, output_type="ndarray")
    large = np.flatnonzero(reach > usual)
    around = tree.query_ball_point(tree.data[large], 2 * reach[large] + radius_um + _MARGIN_UM)
    a = np.r_[pairs[:, 0], np.repeat(large, [len(found) for found in around])]
    b = np.r_[pairs[:, 1], np.fromiter(chain.from_iterable(around), np.intp)]
    has_grown = np.zeros(len(case), bool)
    has_grown[grown] = True
    wanted = has_grown[a] | has_grown[b]
    return a[wanted], b[wanted]


def _are_plain(points: Points, site: Ints, start: Ints, size: Ints, radius_um: float) -> Bools:
    """Prove, where that is cheap, that a site of distinct raters ends as one cluster that every mark matches.

    It does if no two marks are a radius apart. Otherwise: final clusters lie more than a radius apart, so all but one
    lie beyond half a radius from the site's mean. That limits how many marks they hold, and so how far the remaining
    cluster can drift from the mean. If even the farthest mark is within the radius of it, there were no others.
    """
    if not len(site):
        return np.zeros(0, bool)
    by_rater = np.lexsort((points.rater, site))
    repeated = (np.diff(points.rater[by_rater]) == 0) & (np.diff(site) == 0)
    distinct = np.bincount(site[1:][repeated], minlength=len(size)) == 0
    offset = np.hypot(*(points.xy_um - centres(points.xy_um, site)[site]).T)
    offset = offset[np.lexsort((-offset, site))]
    total = np.r_[0, np.cumsum(offset)]
    mean_of_farthest = (total[1:] - total[start][site]) / (np.arange(len(site)) - start[site] + 1)
    outside = np.bincount(site[mean_of_farthest > radius_um / 2 - _MARGIN_UM], minlength=len(size))
    absent = np.minimum(outside + 2, size)
    drift = (total[start + absent] - total[start]) / np.maximum(size - absent, 1e-12)
    widest = offset[start] + np.where(size > 1, offset[np.minimum(start + 1, len(site) - 1)], 0)
    plain: Bools = distinct & (np.minimum(widest, offset[start] + drift) <= radius_um - _MARGIN_UM)
    return plain
