"""What the detectors' benchmarks share: synthetic pairs, a model trained on them, and the baseline."""

import os
import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import torch

from mitostudy.demo import tissue
from mitostudy.detection.cases import Case, Detections
from mitostudy.detection.inference import canvas_of, in_case, merge_doubles, read_stains
from mitostudy.detection.model import Model, load_model
from mitostudy.detection.pixels import stacked
from mitostudy.detection.scoring import find_hits, precision_recall
from mitostudy.detection.settings import RECIPES
from mitostudy.detection.training import train
from mitostudy.imaging.region import Region

WIDTH, HEIGHT = 7200, 5400
PATCH = 512
OVERLAP = 64
WEIGHTS_FOLDER = Path(folder) if (folder := os.environ.get("MITOSTUDY_WEIGHTS_FOLDER")) else None
KEPT_MODEL = Path(tempfile.gettempdir()) / "mitostudy-benchmark-di-fcos.safetensors"


def figures_of(section: tissue.Tissue) -> np.ndarray:
    return np.array([(cell.x, cell.y) for cell in section.cells if cell.kind != tissue.Kind.LOOKALIKE]).reshape(-1, 2)


def synthetic_cases(count: int, side: int) -> tuple[list[Case], dict[str, np.ndarray]]:
    sections = {f"case {seed}": tissue.generate(side, side, seed, figures_per_mm2=200) for seed in range(count)}
    cases = [Case.from_arrays(name, one.he, one.phh3, mpp=tissue.MPP) for name, one in sections.items()]
    return cases, {name: figures_of(section) for name, section in sections.items()}


def synthetic_model() -> Model:
    """A DI-FCOS at the paper's resolution. It is trained once, and kept in the temporary folder."""
    if not KEPT_MODEL.exists():
        print("Training a DI-FCOS on synthetic pairs, which is not timed")
        settings = replace(RECIPES["cpu"], mpp=0.25, mosaic=3, patch_size=288, batch_size=1, patches=150)
        train(*synthetic_cases(12, 1024), "di-fcos", settings, weights_folder=WEIGHTS_FOLDER).save(KEPT_MODEL)
    return load_model(KEPT_MODEL)


@torch.inference_mode()
def baseline(model: Model, case: Case, device: str, batch_size: int) -> Detections:
    """torchvision's eager fp32 forward over overlapping patches, each of which answers for its middle."""
    network, mpp = model.network.to(device, memory_format=torch.contiguous_format).eval(), model.record.mpp
    canvas = canvas_of(case, mpp)
    pixels = stacked(read_stains(case, model.record.kind, mpp, canvas))

    def spans(length: int) -> list[tuple[int, float, float]]:
        starts = [*range(0, length - PATCH, PATCH - OVERLAP), length - PATCH]
        borders = [0, *(start + OVERLAP / 2 for start in starts[1:]), length]
        return list(zip(starts, borders, borders[1:], strict=False))

    patches, found = list(product(spans(canvas.width), spans(canvas.height))), []
    for first in range(0, len(patches), batch_size):
        batch = patches[first : first + batch_size]
        squares = [Region(across[0], down[0], PATCH, PATCH).within(Region(0, 0, 1, 1)) for across, down in batch]
        images = [torch.from_numpy(pixels[square]).to(device).permute(2, 0, 1).contiguous() / 255 for square in squares]
        for ((x, left, right), (y, top, bottom)), result in zip(batch, network(images), strict=True):
            xy = result["boxes"].view(-1, 2, 2).mean(dim=1).cpu().numpy() + np.array([x, y])
            own = ((xy >= (left, top)) & (xy < (right, bottom))).all(axis=1)
            found.append(np.column_stack([xy + np.array([canvas.x, canvas.y]), result["scores"].cpu()])[own])
    kept = in_case(merge_doubles(np.concatenate(found), mpp), case, mpp)
    return Detections(kept[:, :2], kept[:, 2])


def compare(ours: Detections, theirs: Detections, figures: np.ndarray, case: Case, threshold: float) -> None:
    """The aim: 99 % of the detections above the threshold the same, and AP within 0.005."""
    our_ap, their_ap = (precision_recall([(found, figures, case.mpp)]).ap for found in (ours, theirs))
    ours, theirs = ours.at_least(threshold), theirs.at_least(threshold)
    shared = find_hits((ours, theirs.case_xy, case.mpp)).sum()
    print(f"Above the threshold: {len(ours)} against {len(theirs)} detections, of which {shared} are the same", end=" ")
    print(f"({shared / max(len(ours), len(theirs), 1):.1%})")
    print(f"AP on {len(figures)} figures: {our_ap:.4f} against {their_ap:.4f}")
