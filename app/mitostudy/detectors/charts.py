"""The geometry of the pages' line charts. A template draws them as SVG, in the page's own colours."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mitostudy.detection.record import Measurement
from mitostudy.detection.scoring import CurvePoint

# The plotting area, in the SVG's units.
WIDTH, HEIGHT = 300, 180


@dataclass(frozen=True)
class Axis:
    title: str
    top: float
    step: float

    @classmethod
    def reaching(cls, title: str, value: float) -> Axis:
        """From 0, in at most five round steps."""
        value = min(max(value, 1e-3), 1e15)
        power = 10.0 ** math.floor(math.log10(value / 5))
        step = next(step for step in (power, 2 * power, 5 * power, 10 * power) if value <= 5 * step)
        return cls(title, step * math.ceil(value / step - 1e-9), step)

    def share(self, value: float) -> float:
        return min(max(value / self.top, 0), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Each as its share of the axis and its text."""
        values = (number * self.step for number in range(round(self.top / self.step) + 1))
        return [(self.share(value), f"{value:,.0f}" if self.step >= 1 else f"{value:g}") for value in values]


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    lines: dict[str, list[tuple[float, float]]]
    width: int = WIDTH
    height: int = HEIGHT

    def place(self, x: float, y: float) -> tuple[float, float]:
        return round(self.x.share(x) * self.width, 1), round((1 - self.y.share(y)) * self.height, 1)

    def points(self, name: str) -> str:
        return " ".join("{},{}".format(*self.place(x, y)) for x, y in self.lines[name])


def over_training(title: str, measured: Sequence[Measurement], patches: int, top: float | None = None) -> Chart:
    x = Axis.reaching("Patches", max(5, patches))
    y = Axis.reaching(title, top or max((point.value for point in measured), default=1))
    return Chart(x, y, {title: [(point.patches, point.value) for point in measured]})


def precision_recall(curves: dict[str, Iterable[CurvePoint]]) -> Chart:
    lines = {name: [(point.recall, point.precision) for point in points] for name, points in curves.items()}
    from_the_left = {name: [(0.0, line[0][1]), *line] if line else [] for name, line in lines.items()}
    return Chart(Axis.reaching("Recall", 1), Axis.reaching("Precision", 1), from_the_left)
