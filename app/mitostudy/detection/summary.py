"""An experiment's figure."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mitostudy.detection.experiment import Cell
from mitostudy.detection.settings import ARCHITECTURES

COLOURS = ("#0072b2", "#d55e00", "#009e73")  # apart also for the colour-blind
MARKERS = ("o", "s", "^")
DASHES = ("-", "--", ":", "-.")


def draw_sweep(cells: Sequence[Cell]) -> Figure:
    """AP against the consensus threshold, with a panel for each of the study's phases and bars of one SD."""
    phases = list(dict.fromkeys(cell.scored_on for cell in cells))
    label_sets = list(dict.fromkeys(cell.trained_on for cell in cells))
    figure = Figure(figsize=(3 + 3.5 * len(phases), 3.6), layout="constrained")
    panels = figure.subplots(1, len(phases), sharey=True, squeeze=False)[0]
    for panel, phase in zip(panels, phases, strict=True):
        for architecture, label_set in dict.fromkeys((cell.architecture, cell.trained_on) for cell in cells):
            line = [
                cell
                for cell in cells
                if (cell.architecture, cell.trained_on, cell.scored_on) == (architecture, label_set, phase)
                and cell.runs
            ]
            number = list(ARCHITECTURES).index(architecture)
            panel.errorbar(
                [cell.min_raters for cell in line],
                [cell.mean for cell in line],
                [cell.sd or 0 for cell in line],
                color=COLOURS[number],
                marker=MARKERS[number],
                linestyle=DASHES[label_sets.index(label_set) % len(DASHES)],
                capsize=2,
                label=f"{ARCHITECTURES[architecture].title}, trained on {label_set}",
            )
        panel.set_title(phase, parse_math=False)
        panel.set(xlabel="Raters needed for the consensus", ylim=(0, 1.02))
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("AP")
    legend = figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False, fontsize=8
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    if any(cell.seen for cell in cells):
        figure.supxlabel("The models were trained on some of these cases or their patients.", size=8)
    return figure
