"""The plan of an experiment, and its tables from the runs that have finished."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any

from mitostudy.detection.cases import Labels
from mitostudy.detection.plain import from_data
from mitostudy.detection.settings import TrainingSettings, find_architecture
from mitostudy.detection.splits import Patients, Split, split_cases
from mitostudy.errors import InputError

REPEATS = 5
MAX_RUNS = 500
MAX_DRAWS = 200  # in search of splits that differ


@dataclass(frozen=True)
class Run:
    """One model to train and score. It needs no other run."""

    architecture: str
    label_set: str
    split: int  # an index into the plan's splits


@dataclass(frozen=True)
class Plan:
    architectures: tuple[str, ...]
    label_sets: tuple[str, ...]
    splits: tuple[Split, ...]
    settings: TrainingSettings

    @property
    def runs(self) -> list[Run]:
        """Split by split, so that every cell of the table has a value early."""
        combinations = product(range(len(self.splits)), self.architectures, self.label_sets)
        return [Run(architecture, label_set, split) for split, architecture, label_set in combinations]

    def to_data(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_data(cls, data: Any) -> "Plan":
        return from_data(cls, data)


@dataclass(frozen=True, eq=False)
class Reference:
    """A consensus of a separate study. With `min_raters` it is one step of the sweep over the consensus threshold."""

    name: str
    labels: Labels
    min_raters: int | None = None


@dataclass(frozen=True)
class Score:
    labels: str
    ap: float | None  # None where the labels hold no figure
    of_study: bool = False  # on the separate study, not on the split's test cases
    min_raters: int | None = None
    seen: bool = False  # some of the cases or their patients were trained on


@dataclass(frozen=True)
class RunResult:
    run: Run
    scores: tuple[Score, ...]

    def to_data(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_data(cls, data: Any) -> "RunResult":
        return from_data(cls, data)


@dataclass(frozen=True)
class Cell:
    """AP over the splits, for one architecture, its training labels and the labels that it is scored on."""

    architecture: str
    trained_on: str
    scored_on: str
    of_study: bool
    min_raters: int | None
    runs: int
    mean: float | None
    sd: float | None  # of a sample, so None for one run
    seen: bool

    @property
    def text(self) -> str:
        if self.mean is None:
            return "–"
        return f"{self.mean:.2f}" if self.sd is None else f"{self.mean:.2f} ± {self.sd:.2f}"


def plan_experiment(
    patients: Patients,
    label_sets: Mapping[str, Labels],
    architectures: Sequence[str],
    settings: TrainingSettings,
    repeats: int = REPEATS,
) -> Plan:
    """Every architecture on every label set, on the same 70/15/15 splits of the cases that all label sets cover."""
    names = tuple(dict.fromkeys(find_architecture(name).name for name in architectures))
    if not 1 <= len(names) * len(label_sets) * repeats <= MAX_RUNS:
        raise InputError(
            f"An experiment needs an architecture, a label set and a split, and has {MAX_RUNS} runs at most."
        )
    splits: dict[Split, None] = {}
    for draw in range(repeats + MAX_DRAWS):
        split = split_cases(patients, *label_sets.values(), seed=settings.seed + draw)
        if not split.test:
            raise InputError(
                "An experiment needs three patients (or cases, where patients are not given) "
                "that have mitotic figures in every label set."
            )
        splits[split] = None
        if len(splits) == repeats:
            return Plan(names, tuple(label_sets), tuple(splits), settings)
    raise InputError(f"These cases can be split in only {len(splits)} ways. Ask for fewer splits.", "repeats")


def table(plan: Plan, results: Iterable[RunResult]) -> list[Cell]:
    """The paper's Table 1, row by row. A row appears once one of its runs has finished."""
    return [cell for cell in _cells(plan, results) if cell.min_raters is None]


def sweep(plan: Plan, results: Iterable[RunResult]) -> list[Cell]:
    """AP against the number of raters that the study's consensus asks for: the paper's Fig. S3."""
    return [cell for cell in _cells(plan, results) if cell.min_raters is not None]


def _cells(plan: Plan, results: Iterable[RunResult]) -> list[Cell]:
    finished = {result.run: result for result in results}
    rows = list(product(plan.architectures, plan.label_sets))
    grouped: dict[tuple[str, str, str, bool, int | None], list[Score]] = defaultdict(list)
    for run in sorted(finished, key=lambda run: (rows.index((run.architecture, run.label_set)), run.split)):
        for score in finished[run].scores:
            grouped[run.architecture, run.label_set, score.labels, score.of_study, score.min_raters].append(score)
    cells = []
    for key, scores in grouped.items():
        aps = [score.ap for score in scores if score.ap is not None]
        mean, sd = statistics.fmean(aps) if aps else None, statistics.stdev(aps) if len(aps) > 1 else None
        cells.append(Cell(*key, len(aps), mean, sd, any(score.seen for score in scores)))
    return cells
