"""The report's figures, as SVG and PNG. Phases differ in shape as well as colour, so they survive a grey print."""

import io
import math
import re
import threading
import warnings
from collections.abc import Callable, Iterable
from statistics import fmean
from typing import Any
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from mitostudy.agreement.report.blocks import Figure, number, spoken
from mitostudy.agreement.report.sections import plotted_scores
from mitostudy.agreement.report.tables import METRICS, PER_AREA, metrics, per_area
from mitostudy.agreement.results import Analysis, Comparison

WIDTH_IN = 7.0
PNG_DPI = 300
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444")
_SHAPES = "os^vPX"
_INK, _GREY = "#222222", "#8a8f98"
_STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "mitostudy",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9.5,
    "axes.titley": 1.0,
    "axes.linewidth": 0.7,
    "axes.axisbelow": True,
    "grid.color": "#e6e8ec",
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "legend.handletextpad": 0.5,
}
_SETTINGS_IN_USE = threading.Lock()  # matplotlib's settings are global


def draw(figure: Figure, analysis: Analysis) -> tuple[bytes, bytes]:
    with _SETTINGS_IN_USE, mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the SVG's text is drawn in the reader's own fonts
        if figure.comparison is None:
            canvas = _OF_STUDY[figure.plot](analysis)
        else:
            canvas = _OF_COMPARISON[figure.plot](analysis, analysis.comparisons[figure.comparison])
        warning = [analysis.study.notice, "Exploratory settings" if analysis.role == "exploratory" else None]
        canvas.text(0.995, 0.01, " · ".join(filter(None, warning)), ha="right", va="bottom", size=6.5, color="#666666")
        svg, png = io.BytesIO(), io.BytesIO()
        canvas.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        canvas.savefig(png, format="png", dpi=PNG_DPI, pil_kwargs={"compress_level": 2})
    return _without_styles(svg.getvalue()), png.getvalue()


def _without_styles(svg: bytes) -> bytes:
    """Turn styles into attributes, so that the file also draws under a policy that forbids inline styles."""
    ElementTree.register_namespace("", "http://www.w3.org/2000/svg")
    ElementTree.register_namespace("xlink", "http://www.w3.org/1999/xlink")
    root = ElementTree.fromstring(svg)
    root.attrib |= {"stroke-linejoin": "round", "stroke-linecap": "butt"}
    for element in root.iter():
        element[:] = [child for child in element if not child.tag.endswith("}style")]
        element.attrib |= dict(re.findall(r"([\w-]+): *([^;]+)", element.attrib.pop("style", "")))
    drawing: bytes = ElementTree.tostring(root, encoding="utf-8")
    return drawing


def _panels(
    height: float,
    columns: int = 1,
    rows: int = 1,
    *,
    left: float = 0.65,
    right: float = 0.15,
    top: float = 0.35,
    bottom: float = 0.6,
    gap: float = 0.12,
) -> tuple[Canvas, list[Axes]]:
    """Margins are in inches and fixed: an automatic layout would draw every figure twice more."""
    canvas = Canvas((WIDTH_IN, height), facecolor="white")
    edges = {"left": left / WIDTH_IN, "right": 1 - right / WIDTH_IN, "top": 1 - top / height, "bottom": bottom / height}
    grid = canvas.subplots(rows, columns, squeeze=False, gridspec_kw={**edges, "wspace": gap, "hspace": 0.4})
    return canvas, list(grid.flat)


def _short(name: str, width: int) -> str:
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    return name if len(name) <= width else f"{name[: width // 2]}…{name[-((width - 1) // 2) :]}"


def _look(analysis: Analysis, phase: str) -> dict[str, Any]:
    index = list(analysis.phases).index(phase)
    return {"color": _COLOURS[index % len(_COLOURS)], "marker": _SHAPES[index % len(_SHAPES)]}


def _legend(canvas: Canvas, entries: Iterable[tuple[Any, str]], **placing: Any) -> None:
    handles, names = zip(*entries, strict=True)
    placing = placing or {"loc": "upper center", "ncols": min(len(names), 5)}
    canvas.legend(handles, [_short(spoken(name), 100 // max(3, placing.get("ncols", 4))) for name in names], **placing)


def _score_axis(axes: Axes, title: str, first: bool) -> None:
    axes.set(ylim=(-0.02, 1.03), title=title, yticks=np.linspace(0, 1, 6))
    axes.grid(axis="y")
    if not first:
        axes.spines.left.set_visible(False)
        axes.tick_params(left=False, labelleft=False)


def _precision_recall(analysis: Analysis) -> Canvas:
    canvas, (axes,) = _panels(4.6, left=1.15, right=2.0, top=0.15)
    scores = plotted_scores(analysis)[0]
    points = {
        name: {
            rater: (own.recall, own.precision)
            for rater, own in scoring.raters.items()
            if own.recall is not None and own.precision is not None
        }
        for name, scoring in scores.items()
    }
    stars = [
        (name, (own.recall, own.precision), bool(own.seen_cases))
        for name in scores
        for own in analysis.phases[name].detector
        if own.recall is not None and own.precision is not None
    ]
    lowest = min(min(point) for phase in points.values() for point in phase.values())
    lowest = min([lowest, *(min(point) for _, point, _ in stars)])
    start = min(0.5, max(0, math.floor(lowest * 10 - 0.5) / 10)) - 0.015
    for f1 in np.arange(0.2, 0.95, 0.1):
        if (end := f1 / (2 - f1)) > start or f1 > start + 0.05:
            recall = np.linspace(end, 1, 60)
            axes.plot(recall, f1 * recall / (2 * recall - f1), color="#d5d8de", lw=0.6, zorder=0)
        if end > start:
            axes.text(1.02, end, f"F1 {f1:.1f}", size=7, color="#666666", va="center")
    paths = [[phase[rater] for phase in points.values() if rater in phase] for rater in analysis.raters]
    few = len(analysis.raters) <= 15
    axes.add_collection(
        LineCollection([path for path in paths if path], color=_GREY, lw=0.7, alpha=0.9 if few else 0.3)
    )
    entries = []
    for name, phase in points.items():
        x, y = np.reshape(list(phase.values()), (-1, 2)).T
        look = _look(analysis, name)
        entries.append((axes.scatter(x, y, s=36 if few else 16, edgecolor="white", lw=0.5, zorder=3, **look), name))
    entries += _draw_stars(axes, analysis, stars)
    if few:
        firsts = {rater: path[0] for rater, path in zip(analysis.raters, paths, strict=True) if path}
        _name_points(axes, firsts, [point for _, point, _ in stars], start)
    axes.set(xlim=(start, 1.015), ylim=(start, 1.015), xlabel="Recall", ylabel="Precision")
    _legend(canvas, entries, loc="upper left", bbox_to_anchor=(0.775, 0.98))
    return canvas


def _draw_stars(
    axes: Axes, analysis: Analysis, stars: Iterable[tuple[str, tuple[float, float], bool]]
) -> list[tuple[Any, str]]:
    """A detector's scores by phase, hollow where it was trained on the cases. Gives their entries in the legend."""
    entries = {}
    for phase, point, is_seen in stars:
        look: dict[str, Any] = {"marker": "*", "ms": 13, "ls": "", "mfc": "white" if is_seen else None}
        axes.plot(*point, color=_look(analysis, phase)["color"], zorder=5, clip_on=False, **look)
        entries["Model (seen cases)" if is_seen else "Model (unseen)"] = Line2D([], [], color=_INK, **look)
    return [(star, name) for name, star in entries.items()]


def _name_points(
    axes: Axes, points: dict[str, tuple[float, float]], avoided: Iterable[tuple[float, float]], start: float
) -> None:
    """Write the names at each point on the side of it where there is most room."""
    taken = [*points.values(), *avoided]
    unit = (1 - start) / 100
    for x, y in dict.fromkeys(points.values()):
        first, *more = (_short(name, 9) for name, point in points.items() if point == (x, y))
        text = ", ".join([first, *more]) if len(more) < 3 else f"{first} and {len(more)} more"
        reach = 1.6 + 0.8 * len(text)
        sides = [(x + dx * unit, y + dy * unit) for dx, dy in ((-reach, 0), (0, -2.6), (reach, 0), (0, 2.6))]
        others = [point for point in taken if point != (x, y)]

        def room(side: tuple[float, float], reach: float = reach, others: list[tuple[float, float]] = others) -> float:
            gaps = (max(abs(side[0] - ox) / reach / 1.5, abs(side[1] - oy) / 2.6) / unit for ox, oy in others)
            return min([1.0, *gaps]) if start + 2 * unit < min(side) and max(side) < 1 else 0

        taken.append(max(sides, key=room))
        axes.text(*taken[-1], text, size=6.5, ha="center", va="center", color="#444444", zorder=4)


def _scores(analysis: Analysis) -> Canvas:
    scores = plotted_scores(analysis)[0]
    canvas, panels = _panels(3.1, 3, left=0.5, top=0.55, bottom=0.4)
    entries = {}
    for index, (axes, metric) in enumerate(zip(panels, METRICS, strict=True)):
        for place, (name, scoring) in enumerate(scores.items()):
            every = ((own.f1, own.precision, own.recall)[index] for own in scoring.raters.values())
            values, look = [value for value in every if value is not None], _look(analysis, name)
            if len(values) >= 4:
                line = {"color": look["color"], "linewidth": 0.9}
                box = {"facecolor": (look["color"], 0.15), "edgecolor": look["color"], "linewidth": 0.9}
                parts: dict[str, Any] = {
                    "boxprops": box,
                    "whiskerprops": line,
                    "medianprops": {**line, "linewidth": 1.6},
                }
                plain: dict[str, Any] = {"showfliers": False, "showcaps": False, "manage_ticks": False}
                axes.boxplot(values, positions=[place], widths=0.55, patch_artist=True, **parts, **plain)
            spread = place + 0.4 * ((np.arange(len(values)) * 0.618 + 0.5) % 1 - 0.5)
            size = 11 if len(values) <= 30 else 4
            entries[name] = axes.scatter(spread, values, s=size, lw=0, alpha=0.8, zorder=3, **look)
            if values:
                axes.plot(place, fmean(values), "D", ms=5, mfc="white", mec=_INK, mew=0.9, zorder=4)
        means = [metrics(scoring)[index].mean for scoring in scores.values()]
        axes.set_xticks(range(len(scores)), ["–" if mean is None else number(mean, 2) for mean in means])
        axes.tick_params("x", length=0, pad=5, labelsize=min(8.5, 40 / len(scores)))
        axes.set_xlim(-0.6, len(scores) - 0.4)
        _score_axis(axes, metric, index == 0)
    panels[0].annotate(
        "Mean", (0, 0), (-4, -5), xycoords="axes fraction", textcoords="offset points", ha="right", va="top"
    )
    _legend(
        canvas,
        ((handle, name) for name, handle in entries.items()),
        loc="upper center",
        ncols=min(len(entries), 5),
        markerscale=(36 / size) ** 0.5,
    )
    return canvas


def _sweep(analysis: Analysis) -> Canvas:
    canvas, panels = _panels(3.1, 3, left=0.5, top=0.55)
    entries = {}
    thresholds = analysis.settings.sweep
    for index, (axes, metric) in enumerate(zip(panels, METRICS, strict=True)):
        for name, phase in analysis.phases.items():
            cells = [metrics(step)[index] for step in phase.sweep]
            mean, sd = np.array([(cell.mean, cell.sd or 0) for cell in cells], float).T
            if not np.isnan(mean).all():
                look = _look(analysis, name)
                low, high = np.clip(mean - sd, 0, 1), np.clip(mean + sd, 0, 1)
                axes.fill_between(thresholds, low, high, color=look["color"], alpha=0.16, lw=0)
                entries[name] = axes.plot(thresholds, mean, ms=4, lw=1.2, **look)[0]
        axes.set(xticks=thresholds, xlim=(min(thresholds) - 0.4, max(thresholds) + 0.4))
        _score_axis(axes, metric, index == 0)
    panels[1].set_xlabel("Consensus threshold k")
    _legend(canvas, ((handle, name) for name, handle in entries.items()))
    return canvas


def _pairwise_f1(analysis: Analysis) -> Canvas:
    phases = {name: phase.pairwise_f1 for name, phase in analysis.phases.items() if phase.n_raters > 2}
    columns, rows = min(2, len(phases)), math.ceil(len(phases) / 2)
    canvas, panels = _panels(3.4 * rows, columns, rows, left=0.65, right=0.85, top=0.3, bottom=0.7, gap=0.25)
    for axes in panels[len(phases) :]:
        axes.set_visible(False)
    for axes, (name, matrix) in zip(panels, phases.items(), strict=False):
        values, count = np.array([list(row.values()) for row in matrix.values()], float), len(matrix)
        values[np.triu_indices(count)] = np.nan
        image = axes.imshow(values, cmap="YlGnBu", vmin=0, vmax=1, interpolation="none")
        named = range(0, count, math.ceil(count / 20))
        names = [_short(list(matrix)[place], 8) for place in named]
        axes.set_xticks(named, names, rotation=90, size=7)
        axes.set_yticks(named, names, size=7)
        axes.set(xlim=(-0.5, count - 1.5), ylim=(count - 0.5, 0.5))
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        axes.set_title(_short(spoken(name), 36))
        for row, column in np.argwhere(~np.isnan(values)).tolist() if count <= 13 else ():
            value = values[row, column]
            colour = "white" if value > 0.6 else _INK
            text = f"{value:.2f}".removeprefix("0")
            axes.text(column, row, text, ha="center", va="center", size=min(9, 75 / count), color=colour)
    bar = panels[columns - 1].inset_axes((1.06, 0, 0.045, 1))
    canvas.colorbar(image, cax=bar, label="F1", values=np.linspace(0.0125, 0.9875, 40), ticks=np.linspace(0, 1, 6))
    return canvas


def _count(analysis: Analysis, case: str, count: int, scaled: bool) -> float:
    return (per_area(analysis, case, count) or 0) if scaled else count


def _counts(analysis: Analysis) -> Canvas:
    scaled = all(analysis.areas_mm2.values())
    phases = {
        name: {
            case: [_count(analysis, case, n, scaled) for n in own.counts.values()] for case, own in phase.cases.items()
        }
        for name, phase in analysis.phases.items()
        if phase.n_reads
    }
    cases = sorted(analysis.areas_mm2, key=lambda case: fmean(n for own in phases.values() for n in own.get(case, ())))
    places, few = {case: place for place, case in enumerate(cases)}, len(cases) <= 45
    room = 0.55 + 0.062 * min(13, max(map(len, cases))) if few else 0.6
    canvas, (axes,) = _panels(2.9 + room, left=0.8, bottom=room)
    entries: list[tuple[Any, str]] = []
    for index, (name, counts) in enumerate(phases.items()):
        shift, look = 0.7 * ((index + 0.5) / len(phases) - 0.5), _look(analysis, name)
        spans = np.array([(places[case] + shift, min(own), max(own)) for case, own in counts.items()]).T
        axes.vlines(*spans, color=look["color"], lw=0.7 if few else 0.3, alpha=0.5)
        x, y = np.array(sorted({(places[case] + shift, count) for case, own in counts.items() for count in own})).T
        dots = axes.scatter(x, y, s=12 if few else 1.5, lw=0, alpha=0.7, rasterized=len(x) > 3000, **look)
        entries.append((dots, name))
    cutoff = analysis.settings.cutoff
    if cutoff is not None and (scaled or not any(analysis.areas_mm2.values())):
        entries.append((axes.axhline(cutoff, color=_INK, lw=0.8, ls="--"), f"cut-off {cutoff:g}"))
    axes.set_xticks(range(len(cases) * few), [_short(case, 13) for case in cases if few], rotation=90, size=7)
    unit = f"Mitotic count {PER_AREA}" if scaled else "Mitotic count"
    axes.set(xlabel="Case" if few else f"{len(cases):,} cases", ylabel=unit, xlim=(-0.7, len(cases) - 0.3))
    top = max(1, axes.get_ylim()[1])
    if top > 60:  # the low counts, which decide the grade, would otherwise lie flat on the axis
        axes.set_yscale("function", functions=(lambda n: np.sign(n) * np.sqrt(np.abs(n)), lambda n: n * np.abs(n)))
        rounds = [step * 10**power for power in range(7) for step in (1, 2, 5)]
        axes.set(yticks=[0, *(n for n in rounds if top / 80 < n < top)], ylabel=f"{unit}\n(square-root scale)")
        axes.set_ylim(-0.0004 * top, top)
    else:
        axes.set_ylim(-0.02 * top, top)
        axes.yaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    axes.grid(axis="y")
    _legend(canvas, entries, loc="upper center", ncols=min(len(entries), 5), markerscale=1.7 if few else 5)
    return canvas


def _bland_altman(analysis: Analysis, pair: Comparison) -> Canvas:
    canvas, (axes,) = _panels(3.4, left=0.85, right=1.35, top=0.15)
    own, later = pair.bland_altman, analysis.phases[pair.later].cases
    before, after = np.array(
        [
            [_count(analysis, case, n, own.per_standard_area) for n in (count, later[case].counts[rater])]
            for case, result in analysis.phases[pair.earlier].cases.items()
            for rater, count in result.counts.items()
            if case in later and rater in later[case].counts
        ]
    ).T
    many = len(before) > 3000
    axes.axhline(0, color="#c4c8cf", lw=0.7, zorder=0)
    size, alpha = (5, 0.25) if many else (16, 0.5)
    axes.scatter((before + after) / 2, after - before, s=size, alpha=alpha, lw=0, color=_COLOURS[0], rasterized=many)
    lines = [("Mean", own.bias or 0, "-")]
    if own.limits and own.limits[0] < own.limits[1]:
        lines += [("−1.96 SD", own.limits[0], "--"), ("+1.96 SD", own.limits[1], "--")]
    for name, value, dashes in lines:
        axes.axhline(value, color=_INK, lw=0.8, ls=dashes)
        axes.text(
            1.015, value, f"{name}: {number(value, 1)}", transform=axes.get_yaxis_transform(), va="center", size=8
        )
    unit = f" {PER_AREA}" if own.per_standard_area else ""
    change = f"Change in count{unit}\n({_short(spoken(pair.later), 18)} − {_short(spoken(pair.earlier), 18)})"
    axes.set(xlabel=f"Mean of the two counts{unit}", ylabel=change)
    low, high = axes.get_ylim()
    axes.set_ylim(low - 0.04 * (high - low), high + 0.04 * (high - low))
    return canvas


def _gained_figures(_: Analysis, pair: Comparison) -> Canvas:
    canvas, (axes,) = _panels(1.9, left=1.45, right=0.3, top=0.12)
    own = pair.figures
    counts = (own.marked_before_by_none, own.marked_before_by_few, own.marked_before_by_most)
    bars = axes.barh(("no rater", "few raters", "most raters"), counts, 0.65, color=_COLOURS[0])
    axes.bar_label(bars, [f"{count:,} ({100 * count / sum(counts):.0f} %)" for count in counts], padding=4)
    axes.set(xlim=(0, 1.22 * max(counts)), xlabel=f"Consensus figures of {_short(spoken(pair.later), 50)}")
    axes.set_ylabel(f"Marked in\n{_short(spoken(pair.earlier), 18)} by")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    axes.tick_params("y", length=0)
    axes.invert_yaxis()
    return canvas


_OF_STUDY: dict[str, Callable[[Analysis], Canvas]] = {
    "precision_recall": _precision_recall,
    "scores": _scores,
    "sweep": _sweep,
    "pairwise_f1": _pairwise_f1,
    "counts": _counts,
}
_OF_COMPARISON = {"bland_altman": _bland_altman, "gained_figures": _gained_figures}
