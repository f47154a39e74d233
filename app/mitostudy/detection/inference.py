"""Finding the mitotic figures of a whole case, tile by tile."""

import math
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise

import numpy as np
import torch
from scipy.spatial import KDTree

from mitostudy.detection.cases import Case, Detections
from mitostudy.detection.devices import choose_device, fast_precision, is_out_of_memory
from mitostudy.detection.frozen import frozen
from mitostudy.detection.model import Model
from mitostudy.detection.networks import STRIDE, Network
from mitostudy.detection.pixels import check_cases, is_glass, resample, stacked, stains_of
from mitostudy.detection.settings import GRID, MIN_SCORE, RADIUS_UM, Architecture
from mitostudy.errors import InputError
from mitostudy.imaging.arrays import Floats, Mask, Pixels
from mitostudy.imaging.region import Region
from mitostudy.imaging.workers import Progress, in_parallel

TILE = 1920  # the most model pixels a side that one pass answers for
SMALLEST_TILE = 128
MARGIN = 64  # around a tile, seen but left to its neighbours
CONTEXT = GRID  # around the case


class Detector:
    """A model made ready to run. Keep it for many cases.

    On a CPU the head runs only where the scout points, unless `exhaustive` is set. A GPU always runs it everywhere.
    """

    def __init__(self, model: Model, device: str | None = None, *, exhaustive: bool = False, tile: int = TILE) -> None:
        self.record = model.record
        chosen = choose_device(device)
        cutoff = None if exhaustive or chosen.type != "cpu" else model.record.scout_cutoff
        self._search = Search(model.network, model.record.kind, model.record.mpp, chosen, cutoff, tile)

    def detect(self, case: Case, min_score: float = MIN_SCORE, progress: Progress | None = None) -> Detections:
        """Pass `record.threshold` for the detections that count. No score under `MIN_SCORE` is given."""
        return self._search.run(case, progress, max(min_score, MIN_SCORE))[0]


class Search:
    """A frozen copy of a network, run over cases."""

    def __init__(
        self,
        network: Network,
        architecture: Architecture,
        mpp: float,
        device: torch.device,
        scout_cutoff: float | None = None,
        tile: int = TILE,
    ) -> None:
        self._network = frozen(network, device)
        self._architecture, self._mpp, self._device = architecture, mpp, device
        self._scout_cutoff, self._tile = scout_cutoff, tile

    def run(self, case: Case, progress: Progress | None, min_score: float = MIN_SCORE) -> tuple[Detections, Floats]:
        """The detections, and the scout's logit at each. If memory runs out, it starts again with smaller tiles."""
        check_cases([case], self._architecture, self._mpp)
        while True:
            try:
                return self._run(case, progress, min_score)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                if self._tile <= SMALLEST_TILE:
                    raise InputError("There is too little free memory to run this model.") from error
            self._tile = max(SMALLEST_TILE, self._tile // 2)

    def _run(self, case: Case, progress: Progress | None, min_score: float) -> tuple[Detections, Floats]:
        canvas = canvas_of(case, self._mpp)
        tiles = list(_tiles(canvas, self._tile))

        def read(tile: Region) -> tuple[Region, Region, Pixels | None]:
            window = tile.grown(MARGIN).intersection(canvas) or tile
            stains = read_stains(case, self._architecture, self._mpp, window)
            return tile, window, None if all(map(is_glass, stains)) else stacked(stains)

        found = [np.empty((0, 4))]
        with closing(in_parallel(read, tiles)) as read_tiles:
            for done, (tile, window, pixels) in enumerate(read_tiles, 1):
                if pixels is not None:
                    found.append(merge_doubles(self._candidates(pixels, tile, window, min_score), self._mpp))
                if progress:
                    progress(done / len(tiles))
        kept = in_case(merge_doubles(np.concatenate(found), self._mpp), case, self._mpp)
        return Detections(kept[:, :2], kept[:, 2]), kept[:, 3]

    @torch.inference_mode()
    def _candidates(self, pixels: Pixels, tile: Region, window: Region, min_score: float) -> Floats:
        """Rows of model_x, model_y, score and the scout's logit, for the places of P3 that lie in the tile."""
        network, p3_layers = self._network, self._network.p3_layers()
        with fast_precision(self._device, training=False):
            merged = network.backbone.merged(
                network.backbone.stages(network.normalised(torch.from_numpy(pixels)[None]))
            )
            scouted = network.scout(merged)[:, 0].float()
            places = torch.zeros_like(scouted, dtype=torch.bool)
            rows, columns = (slice(side.start // STRIDE, side.stop // STRIDE) for side in tile.within(window))
            places[:, rows, columns] = True
            if self._scout_cutoff is None:
                head = network.head.classification_head
                logits = head.cls_logits(head.conv(p3_layers[0](merged)))[:, 0][places]
            else:
                places &= scouted >= self._scout_cutoff
                logits = network.logits_at(places, merged, p3_layers)

            # A score is the geometric mean of this and the centre-ness, which is 1 at most.
            chances = logits.float().sigmoid()
            likely = chances >= min_score**2
            places = places.masked_scatter(places, likely)
            sides, centreness = network.boxes_at(places, merged, p3_layers)
        if not (scouted.isfinite().all() & logits.isfinite().all() & sides.isfinite().all()):
            raise InputError("The model gives values that are not numbers. Its file is damaged, or it has diverged.")
        scores = (chances[likely] * centreness.sigmoid()).sqrt()
        window_xy = (places.nonzero()[:, [2, 1]] + (sides[:, 2:] - sides[:, :2]) / 2) * STRIDE
        candidates = torch.column_stack([window_xy, scores, scouted[places]])[scores >= min_score]
        return np.asarray(candidates.cpu().numpy() + np.array([window.x, window.y, 0.0, 0.0]))


def canvas_of(case: Case, mpp: float) -> Region:
    """What the network sees of a case, in model pixels."""
    width, height = (math.ceil(size * own / mpp / GRID) * GRID for size, own in zip(case.size, case.mpp, strict=True))
    return Region(0, 0, width, height).grown(CONTEXT)


def read_stains(case: Case, architecture: Architecture, mpp: float, model_region: Region) -> list[Pixels]:
    scale = mpp / np.array(case.mpp)
    to_scan = np.column_stack([np.diag(scale), scale * (model_region.x, model_region.y)])
    to_scan[:, 2] += case.region.x, case.region.y
    return [resample(scan, to_scan, model_region.width, model_region.height) for scan in stains_of(case, architecture)]


def merge_doubles(candidates: Floats, mpp: float) -> Floats:
    """Of rows that begin with model_x, model_y and score, those with no surer one kept nearby, the surest first."""
    candidates = candidates[np.argsort(-candidates[:, 2], kind="stable")]
    tree, kept = KDTree(candidates[:, :2]), np.ones(len(candidates), bool)
    for index, (x, y) in enumerate(candidates[:, :2].tolist()):
        if kept[index]:
            kept[list(tree.query_ball_point((x, y), RADIUS_UM / mpp))] = False
            kept[index] = True
    return candidates[kept]


def in_case(candidates: Floats, case: Case, mpp: float) -> Floats:
    """The same rows in case pixels, without those in the context around the case."""
    case_xy = candidates[:, :2] * mpp / case.mpp
    inside: Mask = ((case_xy >= 0) & (case_xy < case.size)).all(axis=1)
    return np.column_stack([case_xy, candidates[:, 2:]])[inside]


def _tiles(canvas: Region, most: int) -> Iterator[Region]:
    """Tiles of nearly one size that start on the backbone's grid, so that each computes what a single pass would."""

    def cuts(start: int, length: int) -> list[int]:
        count = math.ceil(length / max(GRID, most // GRID * GRID))
        return [start + length // GRID * part // count * GRID for part in range(count + 1)]

    for top, bottom in pairwise(cuts(canvas.y, canvas.height)):
        for left, right in pairwise(cuts(canvas.x, canvas.width)):
            yield Region(left, top, right - left, bottom - top)
