"""The definitions written as plainly as possible, to check the fast code against; and synthetic studies."""

from itertools import combinations

import numpy as np
from scipy import stats
from scipy.optimize import linear_sum_assignment

from mitostudy.exchange.marks import CaseInfo, MarkRow, Marks

RADIUS = 7.5


def table(rows, phases=(), **cases):
    """Marks at 1 µm/px, but for the cases given."""
    rows = [MarkRow(*row) for row in rows]
    return Marks.from_rows(rows, {row.case: CaseInfo(1, 1) for row in rows} | cases, phases)


def synthetic(seed, raters=6, cases=3, cells=8, field=60, noise=2.5, phases="12", whole=False):
    """Rows of a crowded study: neighbouring cells, double clicks, and ties where `whole` rounds the positions."""
    random = np.random.default_rng(seed)
    rows = []
    for case in range(cases):
        truth = random.uniform(0, field, (cells, 2))
        for phase in phases:
            for rater in range(raters):
                seen = np.vstack([truth[random.random(cells) < 0.7], truth[random.random(cells) < 0.05]])
                clicks = seen + random.normal(0, noise, seen.shape)
                read = (phase, f"r{rater}", f"c{case}")
                rows += [read, *((*read, x, y) for x, y in (clicks.round() if whole else clicks).tolist())]
    return rows


def consensus(marks, k):
    """`marks` are (x, y, rater)."""
    clusters = [[mark] for mark in sorted(marks)]
    while True:
        centres = [complex(*(sum(mark[axis] for mark in c) / len(c) for axis in (0, 1))) for c in clusters]
        allowed = [
            (distance, i, j)
            for i, j in combinations(range(len(clusters)), 2)
            if (distance := round(abs(centres[i] - centres[j]), 8)) <= RADIUS
            and not {mark[2] for mark in clusters[i]} & {mark[2] for mark in clusters[j]}
        ]
        if not allowed:
            return [(z.real, z.imag) for z, c in zip(centres, clusters, strict=True) if len(c) >= k]
        _, i, j = min(allowed)
        clusters[i] += clusters.pop(j)


def matches(a, b):
    if not a or not b:
        return 0
    near = np.linalg.norm(np.array(a)[:, None] - np.array(b), axis=2) <= RADIUS + 1e-8
    return int(near[linear_sum_assignment(near, maximize=True)].sum())


def reads(rows, phase):
    """By case and rater, the points."""
    found = {}
    for row in rows:
        if row[0] == phase:
            points = found.setdefault(row[2], {}).setdefault(row[1], [])
            points += [row[3:5]] if len(row) > 3 else []
    return found


def counts(cases, k, dropped=None):
    """By rater and case: hits, marks and figures. `k` is by case."""
    found = {}
    for case, by_rater in cases.items():
        for rater, own in by_rater.items():
            if rater != dropped and len(by_rater) > k[case]:
                others = [(*p, who) for who, points in by_rater.items() if who not in (rater, dropped) for p in points]
                figures = consensus(others, k[case])
                found.setdefault(rater, {})[case] = (matches(own, figures), len(own), len(figures))
    return found


def mean_f1(found, dropped=None):
    totals = [np.sum([row for case, row in own.items() if case != dropped], axis=0) for own in found.values()]
    return np.mean([2 * hits / (marks + figures) for hits, marks, figures in totals])


def jackknife(cases, k):
    """The mean F1, and its replicates without each case and without each rater."""
    found = counts(cases, k)
    without_rater = [mean_f1(counts(cases, k, rater)) for rater in sorted(found)]
    return mean_f1(found), np.array([mean_f1(found, case) for case in cases]), np.array(without_rater)


def interval(value, *replicates):
    variances = [(len(part) - 1) / len(part) * ((part - part.mean()) ** 2).sum() for part in replicates]
    df = sum(variances) ** 2 / sum(v**2 / (len(part) - 1) for v, part in zip(variances, replicates, strict=True))
    half = stats.t.ppf(0.975, df) * sum(variances) ** 0.5
    return value - half, value + half
