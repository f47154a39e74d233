"""One phase on a given set of reads: its marks in µm, its thresholds, its consensus and its raters' scores."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mitostudy.agreement.inputs import Settings
from mitostudy.agreement.intervals import Replicates
from mitostudy.agreement.matching import Bools, Floats, Ints
from mitostudy.agreement.results import RaterScore, Scoring
from mitostudy.agreement.sites import Points, Sites, centres
from mitostudy.agreement.tallies import Tally, against_others, count_by_read, default_k, without_each_rater
from mitostudy.errors import InputError
from mitostudy.exchange.marks import LabelSet, Marks


def counting(marks: Marks, settings: Settings) -> Bools:
    """Which marks count as mitotic figures."""
    if settings.labels is None:
        return marks.counts
    chosen = {label.casefold() for label in settings.labels}
    by_label = np.array([label.casefold() in chosen for label in marks.labels], bool)
    unlabelled = np.array([not label for label in marks.labels], bool)
    return np.where(unlabelled[marks.label], marks.counts, by_label[marks.label])


def defined(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def names_where(names: tuple[str, ...], chosen: Bools) -> list[str]:
    return [names[index] for index in np.flatnonzero(chosen)]


@dataclass(frozen=True, eq=False)
class Phase:
    marks: Marks
    index: int
    settings: Settings
    finished: Bools
    """The reads that take part, by rater and case."""

    @classmethod
    def named(cls, marks: Marks, name: str, settings: Settings) -> "Phase":
        if name not in marks.phases:
            raise InputError(f"There is no phase “{name}”. The phases are: {', '.join(marks.phases)}.")
        index = marks.phases.index(name)
        return cls(marks, index, settings, marks.finished[index])

    def on(self, reads: Bools) -> "Phase":
        return self if np.array_equal(reads, self.finished) else Phase(self.marks, self.index, self.settings, reads)

    @property
    def name(self) -> str:
        return self.marks.phases[self.index]

    @cached_property
    def rows(self) -> Bools:
        """Which of all the marks belong here, counting or not."""
        rows: Bools = (self.marks.phase == self.index) & self.finished[self.marks.rater, self.marks.case]
        return rows

    @cached_property
    def sites(self) -> Sites:
        marks, rows = self.marks, self.rows & counting(self.marks, self.settings)
        case = marks.case[rows]
        return Sites.of(Points(marks.case_xy[rows] * marks.mpp[case], marks.rater[rows], case), self.settings.radius_um)

    @cached_property
    def counts(self) -> Floats:
        return count_by_read(self.sites.points.rater, self.sites.points.case, self.finished.shape)

    @cached_property
    def readers(self) -> Ints:
        """How many raters finished each case."""
        readers: Ints = self.finished.sum(axis=0)
        return readers

    @cached_property
    def k(self) -> Ints:
        fixed = self.settings.min_raters
        return default_k(self.readers) if fixed is None else np.full_like(self.readers, fixed)

    @cached_property
    def clusters(self) -> tuple[Floats, Ints, Ints]:
        """Each cluster's centre in µm, case and votes, with every rater taking part."""
        sites = self.sites
        case = sites.points.case[sites.cluster_start]
        return centres(sites.points.xy_um, sites.clusters), case, np.bincount(sites.clusters)

    def figures(self, k: Ints) -> Bools:
        """Which clusters are in the consensus of all raters: k votes, and two unless one rater alone read the case."""
        _, case, votes = self.clusters
        figures: Bools = votes >= np.maximum(k, np.minimum(self.readers, 2))[case]
        return figures

    def consensus_count(self, k: Ints) -> int | None:
        return int(self.figures(k).sum()) if (self.readers >= k).any() else None

    def consensus(self) -> LabelSet:
        figures = self.figures(self.k)
        xy_um, case = self.clusters[0][figures], self.clusters[1][figures]
        case_xy = xy_um / self.marks.mpp[case]
        order = np.lexsort((case_xy[:, 1], case_xy[:, 0], case))
        by_case = np.split(case_xy[order], np.searchsorted(case[order], np.arange(1, len(self.k))))
        covered = np.flatnonzero(self.readers >= self.k)
        return LabelSet(self.name, {self.marks.cases[index]: by_case[index] for index in covered})

    @cached_property
    def tallies(self) -> list[Tally]:
        """At the phase's own k, then at each k of the sweep. One clustering serves them all."""
        thresholds = np.array([self.k, *(np.full_like(self.k, k) for k in self.settings.sweep)])
        return against_others(self.sites, self.finished, thresholds)

    @property
    def tally(self) -> Tally:
        return self.tallies[0]

    @cached_property
    def jackknife(self) -> tuple[Replicates, bool]:
        """The replicates, and whether the marks were clustered again for them."""
        without_rater, reclustered = without_each_rater(self.sites, self.tally.scored, self.k)
        obstacle = None if (self.readers - 2 >= self.k).any() else "without one more rater, fewer than k others remain"
        return Replicates.of(self.tally, without_rater, obstacle), reclustered

    def why_unscored(self, k: Ints) -> str:
        most = int(self.readers.max(initial=0))
        if most < 2:
            return "no case was finished by two raters" if most else "there are no finished reads"
        return (
            f"k = {k.min()} takes {k.min() + 1} raters, one to score and {k.min()} others, and no case has over {most}"
        )

    def scoring(self, tally: Tally, replicates: Replicates, unscored: str) -> Scoring:
        totals = np.array([part.sum(axis=1) for part in (tally.scored, tally.marks, tally.figures, tally.hits)], int)
        raters = {
            self.marks.raters[index]: RaterScore(*totals[:, index].tolist(), *map(defined, replicates.whole[:, index]))
            for index in np.flatnonzero(tally.scored.any(axis=1))
        }
        return Scoring(*replicates.summaries(unscored), raters, int(tally.scored.any(axis=0).sum()))

    def against_the_others(self) -> Scoring:
        return self.scoring(self.tally, self.jackknife[0], self.why_unscored(self.k))


def consensus(marks: Marks, phase: str, settings: Settings | None = None) -> LabelSet:
    """A phase's consensus of all raters, in case pixels. A case with fewer than k raters is no part of it."""
    return Phase.named(marks, phase, settings or Settings()).consensus()
