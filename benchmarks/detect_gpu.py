"""Detection and training on a GPU.

Detection: a synthetic 7200 × 5400 pair, from JPEG tiles to points, against torchvision's eager fp32 forward with the
same weights over overlapping patches of 512 px. Training: the patches a second that the loader can supply from such
tiles, against those that the GPU takes in the paper's recipe; above 1, the GPU never waits.

It needs torch, torchvision, timm, safetensors, SciPy and OpenCV, and no installed Mitostudy. Without the hub, name a
folder with ImageNet weights in MITOSTUDY_WEIGHTS_FOLDER, or give a trained DI-FCOS.

    PYTHONPATH=app python benchmarks/detect_gpu.py [MODEL]
"""

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch

from detector_support import HEIGHT, WIDTH, baseline, compare, figures_of, synthetic_model
from harness import record
from mitostudy.demo import tissue
from mitostudy.detection.cases import Case, Detections
from mitostudy.detection.inference import Detector
from mitostudy.detection.losses import compute_losses
from mitostudy.detection.model import Model, load_model
from mitostudy.detection.patches import HardPlaces, Sampler
from mitostudy.detection.settings import TrainingSettings
from mitostudy.imaging.region import Region
from mitostudy.imaging.workers import in_parallel

TILE = 512
JPEG = [cv2.IMWRITE_JPEG_QUALITY, 90, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
TRAINING_CASES = 60  # as in the paper, and far more than the loader's cache holds
STEPS = 40


class JpegTiles:
    """Tiles like those of a stored pyramid, decoded by OpenCV."""

    def __init__(self, pixels: np.ndarray) -> None:
        self._whole = Region(0, 0, pixels.shape[1], pixels.shape[0])
        self._tiles = {
            (tile.x, tile.y): (tile, cv2.imencode(".jpg", pixels[tile.within(self._whole)][..., ::-1], JPEG)[1])
            for tile in self._whole.pieces(TILE)
        }

    def read(self, region: Region, /) -> np.ndarray:
        pixels = np.full((region.height, region.width, 3), 255, np.uint8)
        for cell in region.cells(TILE, TILE):
            tile, jpeg = self._tiles.get((cell.x, cell.y), (None, None))
            if tile and (shared := tile.intersection(region)):
                pixels[shared.within(region)] = cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB)[shared.within(tile)]
        return pixels


def timed(work: Callable[[], Detections]) -> tuple[Detections, float]:
    """The median of three runs, after one to warm up. Detections come back to the CPU, so nothing is still running."""
    found, seconds = work(), []
    for _ in range(3):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return found, sorted(seconds)[1]


def training_rates(model: Model, case: Case, figures: np.ndarray, device: str) -> tuple[float, float]:
    settings = TrainingSettings()
    cases = [replace(case, name=str(number)) for number in range(TRAINING_CASES)]
    sampler = Sampler(cases, {one.name: figures for one in cases}, model.record.kind, settings)
    start = time.perf_counter()
    batches = list(
        in_parallel(lambda step: sampler.batch(step, sampler.choose_places(step, HardPlaces())), range(STEPS))
    )
    loading = time.perf_counter() - start

    network = model.network.to(device, memory_format=torch.channels_last).train()
    optimiser = torch.optim.AdamW(network.parameters(), settings.learning_rate, fused=True)
    for _ in ("warming up", "timed"):
        start = time.perf_counter()
        for batch in batches:
            optimiser.zero_grad()
            images = network.normalised(torch.from_numpy(batch.pixels))
            losses = compute_losses(network, images, batch.figures, settings)
            (losses.detector + losses.scout).backward()
            optimiser.step()
            losses.detector.item()
        learning = time.perf_counter() - start
    return STEPS * settings.batch_size / loading, STEPS * settings.batch_size / learning


def main() -> None:
    if not torch.cuda.is_available():
        print("Skipped: this benchmark needs a CUDA GPU.")
        return
    print(torch.cuda.get_device_name())
    model = load_model(Path(sys.argv[1])) if sys.argv[1:] else synthetic_model()
    section = tissue.generate(WIDTH, HEIGHT, seed=100, figures_per_mm2=150)
    case = Case("benchmark", JpegTiles(section.he), JpegTiles(section.phh3), Region(0, 0, WIDTH, HEIGHT), 0.25, 0.25)

    detector = Detector(model, "cuda")
    ours, our_seconds = timed(lambda: detector.detect(case))
    theirs, their_seconds = timed(lambda: baseline(model, case, "cuda", batch_size=16))
    compare(ours, theirs, figures_of(section), case, model.record.threshold)
    record("detect_gpu", our_seconds, their_seconds, "s")
    supplied, taken = training_rates(model, case, figures_of(section), "cuda")
    record("training_loader_gpu", supplied, taken, "patches/s", higher_is_better=True)


if __name__ == "__main__":
    main()
