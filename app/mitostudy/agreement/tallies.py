"""Hits, marks and figures of each rater in each case: the counts that precision, recall and F1 are made of."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from mitostudy.agreement.clustering import LARGEST_DENSE, cluster
from mitostudy.agreement.matching import ROUNDING_UM, Bools, Floats, Ints, largest_pairing, layered_tree, near_pairs
from mitostudy.agreement.sites import Points, Sites, centres

RECLUSTERING_BUDGET = 3e10
"""Steps that the jackknife may spend on clustering again without each pair of raters: some tens of seconds."""


@dataclass(frozen=True, eq=False)
class Tally:
    """Counts by rater and case, zero where a read is not scored."""

    scored: Bools
    hits: Floats
    marks: Floats
    figures: Floats

    def only(self, reads: Bools) -> "Tally":
        return Tally(self.scored & reads, self.hits * reads, self.marks * reads, self.figures * reads)


def ratios(hits: Floats, marks: Floats, figures: Floats) -> Floats:
    """F1, precision and recall along a new first axis. 0/0 is NaN."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.array([2 * hits / (marks + figures), hits / marks, hits / figures])


def default_k(raters: Ints) -> Ints:
    """Half of the other raters who finished a case, rounded up; at least 2 when three or more did."""
    return np.maximum(raters // 2, np.where(raters >= 3, 2, 1))


def count_by_read(rater: Ints, case: Ints, shape: tuple[int, ...], weights: Floats | None = None) -> Floats:
    counts = np.bincount(rater * shape[1] + case, weights, shape[0] * shape[1])
    return counts.reshape(shape).astype(np.float64)


def against_others(sites: Sites, finished: Bools, thresholds: Ints) -> list[Tally]:
    """Each rater against the consensus of the others, for each row of `thresholds`, which gives every case its k."""
    points, shape = sites.points, finished.shape
    site_case = points.case[sites.start]
    plain = points.take(sites.plain[sites.site])
    plain_votes = sites.size[sites.site][sites.plain[sites.site]]
    site, rater = _raters_at(sites, ~sites.plain & (sites.size >= thresholds.min(axis=0)[site_case]))
    case = site_case[site]
    figures_left, hits_left = _without(sites, site, rater[:, None], thresholds)
    marks = count_by_read(points.rater, points.case, shape)
    tallies = []
    for k, figures_without, hits_without in zip(thresholds, figures_left, hits_left, strict=True):
        at_site = sites.figures(k)
        hits = count_by_read(plain.rater, plain.case, shape, 1.0 * (plain_votes > k[plain.case]))
        hits += count_by_read(rater, case, shape, hits_without[:, 0])
        figures = np.bincount(site_case, at_site, shape[1]) + count_by_read(
            rater, case, shape, figures_without - at_site[site]
        )
        figures -= count_by_read(plain.rater, plain.case, shape, 1.0 * (plain_votes == k[plain.case]))
        tallies.append(Tally(finished, hits, marks, figures).only(finished & (finished.sum(axis=0) > k)))
    return tallies


def without_each_rater(sites: Sites, scored: Bools, k: Ints) -> tuple[Floats, bool]:
    """The ratios by dropped rater and scored rater, k unchanged; and whether the marks were clustered again for it.

    A rater's absence changes only the sites that they marked, so the totals without two raters are the totals with
    all, plus what each one's absence changes, plus a correction at the sites that both marked.
    """
    site_case = sites.points.case[sites.start]
    deciding = (sites.size >= k[site_case]) & (scored.sum(axis=0) > 0)[site_case]
    site, rater = _raters_at(sites, deciding & ~sites.plain)
    size = sites.size.astype(np.float64)
    steps = np.where(size <= LARGEST_DENSE, size**2 * (size + 60), size * 50_000)
    if (np.bincount(site, minlength=len(size)) ** 2 / 2 * steps).sum() > RECLUSTERING_BUDGET:
        return without_each_rater(sites.as_clustered(), scored, k)[0], False

    count = len(scored)
    tally = against_others(sites, scored, k[None])[0]
    at_site = sites.figures(k)
    absence = (tally.figures - np.bincount(site_case, at_site, len(k))) * scored
    figures = tally.figures.sum(axis=1) + absence @ scored.T
    hits = np.tile(tally.hits.sum(axis=1), (count, 1))

    for spare in (0, 1):
        narrow = (deciding & sites.plain & (sites.size == k[site_case] + spare))[sites.site]
        row = np.unique(sites.site[narrow], return_inverse=True)[1]
        voted = np.zeros((row.max(initial=0) + 1, count))
        voted[row, sites.points.rater[narrow]] = 1
        both = voted.T @ voted
        figures += -both if spare else both
        hits -= spare * both

    (figures_one,), (hits_one,) = _without(sites, site, rater[:, None], k[None])
    groups = np.split(np.arange(len(site)), np.flatnonzero(np.diff(site)) + 1)
    pairs = np.array([pair for group in groups for pair in combinations(group.tolist(), 2)], np.intp).reshape(-1, 2)
    (figures_two,), (hits_two,) = _without(sites, site[pairs[:, 0]], rater[pairs], k[None])
    correction = figures_two - figures_one[pairs].sum(axis=1) + at_site[site[pairs[:, 0]]]
    for side in (0, 1):
        dropped_and_scored = rater[pairs[:, 1 - side]], rater[pairs[:, side]]
        np.add.at(figures, dropped_and_scored, correction)
        np.add.at(hits, dropped_and_scored, hits_two[:, side] - hits_one[pairs[:, side], 0])

    result = ratios(hits, tally.marks.sum(axis=1), figures)
    result[:, np.arange(count), np.arange(count)] = np.nan
    return result, True


def _raters_at(sites: Sites, chosen: Bools) -> tuple[Ints, Ints]:
    """Each chosen site with each rater who marked there, sorted by site."""
    marks = chosen[sites.site]
    span = sites.points.rater.max(initial=0) + 1
    site, rater = np.divmod(np.unique(sites.site[marks] * span + sites.points.rater[marks]), span)
    return site, rater


def _without(sites: Sites, site: Ints, absent: Ints, thresholds: Ints) -> tuple[Floats, Floats]:
    """Cluster each listed site without its row of `absent` raters.

    Gives, for each row of thresholds, the figures that remain and the hits of each absent rater on them.
    """
    figures = np.zeros((len(thresholds), len(site)))
    hits = np.zeros((len(thresholds), *absent.shape))
    for batch, marks in sites.batches(site):
        xy_um, rater = sites.points.xy_um[marks], sites.points.rater[marks]
        is_absent = rater[:, :, None] == absent[batch, None]
        present = ~is_absent.any(axis=2)
        first = cluster(xy_um, rater, present, sites.radius_um) + np.arange(len(batch))[:, None] * marks.shape[1]
        ids, member, votes = np.unique(first[present], return_inverse=True, return_counts=True)
        cluster_row = ids // marks.shape[1]
        row, place, side = np.nonzero(is_absent)
        mark, near = near_pairs(xy_um[row, place], row, centres(xy_um[present], member), cluster_row, sites.radius_um)
        own_copy = near * absent.shape[1] + side[mark]
        for index, k in enumerate(thresholds[:, sites.points.case[marks[:, 0]]]):
            is_figure = votes >= k[cluster_row]
            figures[index, batch] = np.bincount(cluster_row, is_figure, len(batch))
            matched = largest_pairing(mark[is_figure[near]], own_copy[is_figure[near]])
            hits[index, batch] = count_by_read(row[matched], side[matched], absent[batch].shape)
    return figures, hits


def against_points(points: Points, scored: Bools, xy_um: Floats, case: Ints, radius_um: float) -> Tally:
    """Each rater against fixed points, on the `scored` reads."""
    mark, near = near_pairs(points.xy_um, points.case, xy_um, case, radius_um)
    matched = points.take(largest_pairing(mark, near * len(scored) + points.rater[mark]))
    figures = np.bincount(case, minlength=scored.shape[1]) * np.ones(scored.shape)
    hits, marks = (count_by_read(part.rater, part.case, scored.shape) for part in (matched, points))
    return Tally(scored, hits, marks, figures).only(scored)


def pairwise_f1(sites: Sites, finished: Bools) -> Floats:
    """F1 of every rater's marks against every other's, on the cases that both finished."""
    count = len(finished)
    hits = np.zeros((count, count))
    for points in _in_portions(sites):
        tree = layered_tree(points.xy_um, points.case, 4 * sites.radius_um)
        a, b = tree.query_pairs(sites.radius_um + ROUNDING_UM, output_type="ndarray").T
        a, b = np.where(points.rater[a] < points.rater[b], (a, b), (b, a))[:, points.rater[a] != points.rater[b]]
        matched = largest_pairing(a * count + points.rater[b], b * count + points.rater[a])
        hits += count_by_read(points.rater[matched // count], matched % count, hits.shape)
    marks = count_by_read(sites.points.rater, sites.points.case, finished.shape) @ finished.T
    f1: Floats = ratios(hits + hits.T, marks, marks.T)[0]
    np.fill_diagonal(f1, np.nan)
    return f1


def _in_portions(sites: Sites, marks: int = 5000) -> Iterator[Points]:
    """Whole sites, a few thousand marks at a time, which bounds the memory for their pairs."""
    cuts = sites.start[np.unique(sites.start // marks, return_index=True)[1]]
    for portion in np.split(np.arange(len(sites.site)), cuts[1:]):
        yield sites.points.take(portion)
