"""The paper's comparison in small, on synthetic pairs in which some figures show in PHH3 alone.

The H&E-only labels are the planted figures that are plain enough in H&E. The PHH3-assisted labels are all planted
figures, also the faint ones and those that are an ordinary nucleus in H&E. The separate study is read by simulated
raters. A result says nothing about real tissue. It takes a quarter of an hour of one core, and resumes if interrupted.

    python benchmarks/synthetic_experiment.py FOLDER [further options of `mitostudy experiment`]
"""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from PIL import Image

from mitostudy.demo import tissue
from mitostudy.demo.raters import simulate_marks
from mitostudy.exchange.tables import Cell, csv_chunks

SIDE = 896
FIGURES_PER_MM2 = 250
CASE_SEEDS, STUDY_SEEDS = range(20), range(100, 104)
PLAIN_IN_HE = 0.4  # visibility
RATERS = 7
LABELS = {"1 H&E": ["Mitotic figure"], "2 with PHH3": ["H&E and PHH3", "H&E only", "PHH3 only"]}


def write(path: Path, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> Path:
    path.write_bytes(b"".join(csv_chunks(header, rows)))
    return path


def draw_cases(path: Path, seeds: range) -> dict[str, tuple[tissue.PlantedCell, ...]]:
    cells = {}
    for seed in seeds:
        section = tissue.generate(SIDE, SIDE, seed, figures_per_mm2=FIGURES_PER_MM2)
        for stain, pixels in (("he", section.he), ("phh3", section.phh3)):
            Image.fromarray(pixels).save(path.with_name(f"{seed}_{stain}.jpg"), quality=90, subsampling=0)
        cells[str(seed)] = section.cells
    rows = [(name, f"{name}_he.jpg", f"{name}_phh3.jpg", tissue.MPP, True) for name in cells]
    write(path, ["case", "he", "phh3", "mpp", "aligned"], rows)
    return cells


def main(folder: Path, options: Sequence[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    cases, study = draw_cases(folder / "cases.csv", CASE_SEEDS), draw_cases(folder / "study.csv", STUDY_SEEDS)
    figures = [(name, cell) for name, cells in cases.items() for cell in cells if cell.kind != tissue.Kind.LOOKALIKE]
    plain = [(name, cell) for name, cell in figures if cell.visibility >= PLAIN_IN_HE]
    print(f"{len(figures)} figures, of which {len(plain)} are plain in H&E", flush=True)
    he_only, assisted = (
        write(folder / f"{title}.csv", ["case", "x", "y"], [(name, cell.x, cell.y) for name, cell in chosen])
        for title, chosen in (("H&E-only", plain), ("PHH3-assisted", figures))
    )
    marks: list[Sequence[Cell]] = []
    for phase, labels in LABELS.items():
        for rater in range(RATERS):
            for name, cells in study.items():
                made = simulate_marks(cells, rater, with_phh3=len(labels) > 1)
                marks += [(phase, rater, name, None, None, None)]
                marks += [(phase, rater, name, mark.x, mark.y, labels[mark.label]) for mark in made]
    write(folder / "study_marks.csv", ["phase", "rater", "case", "x", "y", "label"], marks)

    arguments = [
        *("experiment", folder / "cases.csv", "--marks", he_only, "--marks", assisted, "--out", folder / "results"),
        *("--study-cases", folder / "study.csv", "--study-marks", folder / "study_marks.csv"),
        *("--arch", "fcos-resnet18", "--arch", "di-fcos", "--splits", "3", "--recipe", "trial"),
        *("--patches", "240", "--set", "validate_every=240", *options),
    ]
    os.execv(sys.executable, [sys.executable, "-m", "mitostudy", *map(str, arguments)])


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
