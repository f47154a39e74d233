"""The speed of the agreement analysis. Its peer is the plain NumPy loop below, so there is nothing to install.

- The ten-rater data (../shared/data/ten_raters), scored at thresholds 2 to 7, against that loop.
- `mitostudy analyze --out` on the same data, from start to exit, against the target of 5 s. The libraries'
  bytecode is cached, as it is after `pip install`.
- Ten times the marks against ten times the time: in more cases, and all in one case.
- With `--large`: a synthetic study of 100 raters and 500 cases, which takes minutes.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from harness import DATA, record
from interval_coverage import synthetic_study
from mitostudy.agreement import Settings, analyze
from mitostudy.agreement.phase import Phase
from mitostudy.agreement.tallies import ratios
from mitostudy.exchange.marks import Marks, read_marks

TEN_RATERS = DATA / "ten_raters" / "marks.csv"
SETTINGS = Settings()


def plain_consensus(xy_um: np.ndarray, raters: np.ndarray, k: int) -> np.ndarray:
    """Each mark joins the nearest cluster within the radius that lacks its rater, or starts one."""
    centres, votes = np.zeros((len(xy_um), 2)), np.zeros(len(xy_um))
    voted = np.zeros((raters.max(initial=0) + 1, len(xy_um)), bool)
    count = 0
    for point, rater in zip(xy_um, raters, strict=True):
        distances = np.where(voted[rater, :count], np.inf, np.linalg.norm(centres[:count] - point, axis=1))
        nearest = distances.argmin() if count else 0
        if not count or distances[nearest] > SETTINGS.radius_um:
            nearest, count = count, count + 1
        votes[nearest] += 1
        centres[nearest] += (point - centres[nearest]) / votes[nearest]
        voted[rater, nearest] = True
    return centres[votes >= k]


def plain_sweep(marks: Marks) -> np.ndarray:
    xy_um = marks.case_xy * marks.mpp[marks.case]
    totals = np.zeros((len(marks.phases), len(SETTINGS.sweep), len(marks.raters), 2))
    for phase, case in np.ndindex(len(marks.phases), len(marks.cases)):
        rows = (marks.phase == phase) & (marks.case == case)
        points, raters = xy_um[rows], marks.rater[rows]
        for step, rater in np.ndindex(totals.shape[1:3]):
            own = raters == rater
            figures = plain_consensus(points[~own], raters[~own], SETTINGS.sweep[step])
            near = np.linalg.norm(points[own, None] - figures, axis=2) <= SETTINGS.radius_um
            totals[phase, step, rater] += 2 * near[linear_sum_assignment(near, True)].sum(), sum(near.shape)
    return (totals[..., 0] / totals[..., 1]).mean(axis=2)


def our_sweep(marks: Marks) -> np.ndarray:
    means = []
    for name in marks.phases:
        tallies = Phase.named(marks, name, SETTINGS).tallies[1:]
        means.append([ratios(t.hits.sum(1), t.marks.sum(1), t.figures.sum(1))[0].mean() for t in tallies])
    return np.array(means)


def timed(work: Callable[[], object], repeats: int = 3) -> tuple[float, object]:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def in_one_case(marks: Marks) -> Marks:
    """The cases side by side in a single one, as on a whole slide."""
    case_xy = marks.case_xy + 7200 * np.column_stack(np.divmod(marks.case, 15))
    one = {"cases": marks.cases[:1], "case_info": marks.case_info[:1], "finished": marks.finished[:, :, :1]}
    return replace(marks, case=0 * marks.case, case_xy=case_xy, **one)


def main() -> None:
    marks = read_marks(TEN_RATERS, 0.25)
    (ours, our_f1), (plain, plain_f1) = timed(lambda: our_sweep(marks)), timed(lambda: plain_sweep(marks), 1)
    print(f"The two differ by at most {np.abs(our_f1 - plain_f1).max():.4f} in mean F1")
    record("analysis", ours, plain, "s")
    record("analysis: whole analysis against the plain sweep", timed(lambda: analyze(marks))[0], plain, "s")
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "mitostudy", "analyze", TEN_RATERS, "--mpp", "0.25", "--out", folder]
        cached = os.environ | {"PYTHONPYCACHEPREFIX": f"{folder}/bytecode", "PYTHONDONTWRITEBYTECODE": ""}
        seconds = timed(lambda: subprocess.run(command, check=True, capture_output=True, env=cached))[0]
    record("analysis: full report against its target", seconds, 5, "s")

    random = np.random.default_rng(1)
    small, large = synthetic_study(random, 13, 30), synthetic_study(random, 13, 300)
    crowded = [synthetic_study(np.random.default_rng(2), 13, 1, cells) for cells in (300, 3000)]
    pairs = {"more cases": (small, large), "one case": map(in_one_case, (small, large)), "one crowded case": crowded}
    for name, (few, many) in pairs.items():
        print(f"{len(few):,} and {len(many):,} synthetic marks")
        in_proportion = timed(lambda few=few: analyze(few))[0] * len(many) / len(few)
        record(
            f"analysis: ten times the marks, {name}", timed(lambda many=many: analyze(many), 1)[0], in_proportion, "s"
        )

    if "--large" in sys.argv:
        huge = synthetic_study(random, 100, 500)
        seconds, memory = timed(lambda: analyze(huge), 1)[0], resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(f"100 raters, 500 cases, {len(huge):,} synthetic marks: {seconds:.0f} s, {memory / 2**20:.1f} GB")


if __name__ == "__main__":
    main()
