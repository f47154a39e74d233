"""The same cells across phases: each cluster's votes, the figures gained and lost, and raters' own marks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mitostudy.agreement.inputs import Settings
from mitostudy.agreement.matching import Bools, Floats, Ints, near_pairs
from mitostudy.agreement.phase import Phase
from mitostudy.agreement.results import FigureChanges, MarkChange
from mitostudy.agreement.sites import Points, Sites, centres
from mitostudy.exchange.marks import Marks


@dataclass(frozen=True)
class Cluster:
    """One place in a case. The tuples have an entry for each phase asked for, in that order."""

    case: str
    case_x: float
    case_y: float
    raters: int
    """How many finished the case."""
    votes: tuple[int, ...]
    is_figure: tuple[bool, ...]

    @property
    def disputed(self) -> bool:
        """In some phase, at least a quarter of the raters marked it and at least a quarter did not."""
        return any(self.raters <= 4 * votes <= 3 * self.raters for votes in self.votes)

    @property
    def gained(self) -> bool:
        return self.is_figure[-1] and not self.is_figure[0]

    @property
    def lost(self) -> bool:
        return self.is_figure[0] and not self.is_figure[-1]


def clusters(marks: Marks, settings: Settings | None = None, phases: Sequence[str] = ()) -> list[Cluster]:
    """Every cluster of the phases (by default all that have reads), on the reads that they share, by position."""
    names = phases or [name for name, reads in zip(marks.phases, marks.finished, strict=True) if reads.any()]
    chosen = [Phase.named(marks, name, settings or Settings()) for name in names]
    if not chosen:
        return []
    shared = np.logical_and.reduce([phase.finished for phase in chosen])
    xy_um, case, votes, is_figure = _across([phase.on(shared) for phase in chosen])
    case_xy = xy_um / marks.mpp[case]
    order = np.lexsort((case_xy[:, 1], case_xy[:, 0], case))
    columns = (case, case_xy, shared.sum(axis=0)[case], votes, is_figure)
    return [
        Cluster(marks.cases[index], x, y, raters, tuple(cast), tuple(figure))
        for index, (x, y), raters, cast, figure in zip(*(column[order].tolist() for column in columns), strict=True)
    ]


def _link(points: Points, radius_um: float) -> Ints:
    """Number the points so that the nearest of different `rater`s share a number, as the consensus would."""
    sites = Sites.of(points, radius_um)
    linked = np.empty(len(points), np.intp)
    linked[sites.order] = sites.clusters
    return linked


def _across(phases: Sequence[Phase]) -> tuple[Floats, Ints, Ints, Bools]:
    """Join the phases' own clusters into places: centre, case, and by phase the votes and whether it is a figure.

    Figures are joined first, so that a stray click cannot part two of them. A figure then takes, from each phase in
    which it is none, the largest cluster within the radius. What is left is joined among itself.
    """
    radius_um = phases[0].settings.radius_um
    xy_um, case, votes = map(np.concatenate, zip(*(phase.clusters for phase in phases), strict=True))
    is_figure = np.concatenate([phase.figures(phase.k) for phase in phases])
    source = np.repeat(np.arange(len(phases)), [len(phase.clusters[1]) for phase in phases])
    points = Points(xy_um, source, case)

    figures, others = np.flatnonzero(is_figure), np.flatnonzero(~is_figure)
    place = np.full(len(points), -1)
    place[figures] = _link(points.take(figures), radius_um)
    taken = set(zip(place[figures].tolist(), source[figures].tolist(), strict=True))
    near, other = near_pairs(xy_um[figures], case[figures], xy_um[others], case[others], radius_um)
    near, other = figures[near], others[other]
    distance = np.hypot(*(xy_um[near] - xy_um[other]).T).round(6)
    for pair in np.lexsort((*xy_um[near].T, *xy_um[other].T, distance, -votes[other])):
        slot = (int(place[near[pair]]), int(source[other[pair]]))
        if place[other[pair]] < 0 and slot not in taken:
            place[other[pair]] = slot[0]
            taken.add(slot)
    rest = place < 0
    place[rest] = place.max(initial=-1) + 1 + _link(points.take(rest), radius_um)

    shape = (place.max(initial=-1) + 1, len(phases))
    place_case, place_votes, place_is_figure = np.zeros(shape[0], int), np.zeros(shape, int), np.zeros(shape, bool)
    place_case[place], place_votes[place, source], place_is_figure[place, source] = case, votes, is_figure
    centre = centres(np.repeat(xy_um, votes, axis=0), np.repeat(place, votes))
    return centre, place_case, place_votes, place_is_figure


def figure_changes(earlier: Phase, later: Phase) -> FigureChanges:
    """Both phases are on the same reads. “Most” is more than half of a case's raters."""
    _, case, votes, is_figure = _across([earlier, later])
    before, after = is_figure.T
    none, most = votes[:, 0] == 0, 2 * votes[:, 0] > earlier.readers[case]
    kinds = (before & after, ~before & after, before & ~after, after & none, after & ~none & ~most, after & most)
    return FigureChanges(*(int(kind.sum()) for kind in kinds))


def own_mark_changes(earlier: Phase, later: Phase) -> list[MarkChange]:
    """Pair each rater's marks of any label with their own in the other phase, nearest first."""
    marks = earlier.marks
    rows = np.flatnonzero(earlier.rows | later.rows)
    rows = rows[np.argsort(marks.label[rows], kind="stable")]
    case, rater, side = marks.case[rows], marks.rater[rows], later.rows[rows].astype(np.intp)
    read = rater * len(marks.cases) + case
    pair = _link(Points(marks.case_xy[rows] * marks.mpp[case], side, read), earlier.settings.radius_um)
    names = [*marks.labels, None]
    pairs = np.full((3, pair.max(initial=-1) + 1), len(marks.labels))
    pairs[0, pair], pairs[1 + side, pair] = rater, marks.label[rows]
    shape = (len(marks.raters), len(names), len(names))
    kinds, counts = np.unique(np.ravel_multi_index(tuple(pairs), shape), return_counts=True)
    return [
        MarkChange(marks.raters[who], names[before], names[after], int(count))
        for who, before, after, count in zip(*np.unravel_index(kinds, shape), counts, strict=True)
    ]
