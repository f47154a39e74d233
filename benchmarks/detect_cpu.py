"""Detection on the CPU, from a case's stored tiles to its points, against torchvision's own forward.

The case is a synthetic 7200 × 5400 pair without blank glass, and the model a DI-FCOS that the first run trains. The
baseline has the same weights, and runs in eager fp32 over patches of 512 px that overlap by 64. It takes minutes.

    python benchmarks/detect_cpu.py
    python benchmarks/detect_cpu.py --real MODEL   # an FCOS from train_real.sh, on the real H&E fields side by side
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from detector_support import HEIGHT, WIDTH, baseline, compare, figures_of, synthetic_model
from harness import DATA, record
from imaging_support import write_slide
from mitostudy.demo import tissue
from mitostudy.detection.cases import Case, Detections
from mitostudy.detection.inference import Detector
from mitostudy.detection.model import load_model
from mitostudy.exchange.marks import read_label_set
from mitostudy.imaging.pyramid import cut_he
from mitostudy.imaging.region import Region
from mitostudy.imaging.slide import open_slide
from mitostudy.imaging.tiles import Pyramid


def real_fields() -> tuple[np.ndarray, np.ndarray]:
    """All 35, in 5 rows of 7. Most were trained on, so the AP on them serves only to compare the two ways."""
    pixels, figures = np.empty((5 * 1024, 7 * 1024, 3), np.uint8), []
    whole = Region(0, 0, 7 * 1024, 5 * 1024)
    for square, (name, xy) in zip(
        whole.pieces(1024), read_label_set(DATA / "mitoses/marks.csv").points.items(), strict=True
    ):
        pixels[square.within(whole)] = cv2.imread(DATA / f"mitoses/images/{name}.jpg", cv2.IMREAD_COLOR_RGB)
        figures.append(xy + np.array([square.x, square.y]))
    return pixels, np.concatenate(figures)


def stored(pixels: np.ndarray, path: Path) -> Pyramid:
    write_slide(path.with_suffix(".tif"), pixels)
    with open_slide(path.with_suffix(".tif")) as slide:
        cut_he(slide, slide.info.whole, path)
    return Pyramid(path)


def timed(name: str, work: Callable[[], Detections]) -> tuple[Detections, float]:
    start, cpu_start = time.perf_counter(), time.process_time()
    found = work()
    seconds = time.perf_counter() - start
    print(f"{name}: {seconds:.1f} s, {time.process_time() - cpu_start:.1f} CPU s")
    return found, seconds


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--real", type=Path, metavar="MODEL")
    real = parser.parse_args().real
    model = load_model(real) if real else synthetic_model()
    if real:
        he, figures = real_fields()
        phh3 = None
    else:
        section = tissue.generate(WIDTH, HEIGHT, seed=100, figures_per_mm2=150)
        he, phh3, figures = section.he, section.phh3, figures_of(section)

    with tempfile.TemporaryDirectory() as folder:
        scans = stored(he, Path(folder, "he")), None if phh3 is None else stored(phh3, Path(folder, "phh3"))
        case = Case("benchmark", *scans, Region(0, 0, he.shape[1], he.shape[0]), 0.25, 0.25)
        ours, our_seconds = timed("Ours", lambda: Detector(model, "cpu").detect(case))
        theirs, their_seconds = timed("Baseline", lambda: baseline(model, case, "cpu", batch_size=1))
    compare(ours, theirs, figures, case, model.record.threshold)
    record("detect_cpu_real_fields" if real else "detect_cpu", our_seconds, their_seconds, "s")


if __name__ == "__main__":
    main()
