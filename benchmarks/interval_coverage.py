"""How often the 95 % intervals hold the true value, in synthetic two-phase studies. Needs no peer.

Cases and raters are drawn anew for each study. The true value is the mean of the estimates over all the studies of a
design: what a study of that size finds on average. `python benchmarks/interval_coverage.py [STUDIES]`
"""

import sys

import numpy as np

from harness import record
from mitostudy.agreement import Settings
from mitostudy.agreement.phase import Phase
from mitostudy.exchange.marks import CaseInfo, Marks

FIELD_UM = (1780, 1330)
DESIGNS = ((13, 20), (6, 12))
"""Raters and cases."""


def synthetic_study(random: np.random.Generator, raters: int, cases: int, cells: float = 40) -> Marks:
    """Cells are more or less convincing, cases more or less hard, raters more or less strict; phase 2 is easier."""
    strictness = random.normal(0, 0.6, raters) + random.normal(0, 0.3, (2, raters))
    rows = []
    for case in range(cases):
        count = random.poisson(random.gamma(2, cells / 2))
        xy_um = random.uniform(0, FIELD_UM, (count, 2))
        evidence = random.normal(random.normal(-0.5, 0.5), 1.6, count)
        for phase, clarity in enumerate((1, random.uniform(1.4, 2.4))):
            for rater in range(raters):
                seen = xy_um[clarity * evidence + random.logistic(size=count) > strictness[phase, rater]]
                stray = random.uniform(0, FIELD_UM, (random.poisson(1), 2))
                clicks = np.vstack([seen + random.normal(0, 1.3, seen.shape), stray]) / 0.25
                read = (str(phase + 1), f"R{rater + 1:02}", f"C{case + 1:02}")
                rows += [(*read, x, y, None, None) for x, y in [(None, None), *clicks.tolist()]]
    return Marks.from_rows(rows, {f"C{case + 1:02}": CaseInfo(0.25, 0.25, 2.37) for case in range(cases)})


def main(studies: int = 400) -> None:
    random = np.random.default_rng(1)
    for raters, cases in DESIGNS:
        found = []
        for _ in range(studies):
            marks = synthetic_study(random, raters, cases)
            first, second = (Phase.named(marks, name, Settings()).jackknife[0] for name in marks.phases)
            found.append([[(s.mean, *s.ci) for s in part.summaries("")] for part in (first, second, second - first)])
        estimate, low, high = np.moveaxis(np.array(found), -1, 0)
        truth = estimate.mean(axis=0)
        coverage = 100 * ((low <= truth) & (truth <= high)).mean(axis=0)
        print(f"{raters} raters, {cases} cases, {studies} synthetic studies; % covered for F1, precision, recall")
        for name, row in zip(("phase 1", "phase 2", "change"), coverage, strict=True):
            print(f"  {name:8}", *(f"{value:6.1f}" for value in row))
        record(f"lowest interval coverage, {raters} raters", coverage.min(), 93, "%", higher_is_better=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
