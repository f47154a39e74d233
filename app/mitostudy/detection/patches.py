"""Drawing augmented training patches from labelled cases."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator

from mitostudy.detection.cases import Case, Labels, Scan
from mitostudy.detection.pixels import is_glass, resample, stacked, stains_of
from mitostudy.detection.settings import Architecture, TrainingSettings
from mitostudy.imaging.arrays import Floats, Pixels
from mitostudy.imaging.region import Region

BLOCK = 512  # as a pyramid's tiles, so that a block is decoded from one of them
CACHED_BLOCKS = 2048  # 1.6 GB
JITTER_UM = 1.0  # of the PHH3 against the H&E, for the error of registration
ZOOM = 0.15
INSET_UM = 3.5  # from a crop's border; with more, the network would learn that no figure lies near a mosaic's seams
TRIES_FOR_TISSUE = 8
MOST_HARD_PLACES = 4096


@dataclass(frozen=True)
class Place:
    case: int
    case_x: float
    case_y: float


@dataclass(frozen=True, eq=False)
class Crop:
    """A square of a patch, and where it came from."""

    patch: int
    patch_region: Region
    case: int
    to_case: Floats  # 2 × 3, from the patch's pixels


@dataclass(frozen=True, eq=False)
class Batch:
    pixels: Pixels  # patches × rows × columns × the channels of all stains
    figures: list[Floats]  # (x, y) in each patch
    crops: list[Crop]


class HardPlaces:
    """Where the model has lately seen a figure that the labels do not have, and how sure it was."""

    def __init__(self, rows: Sequence[Sequence[float]] = ()) -> None:
        self._chances = {Place(int(case), x, y): chance for case, x, y, chance in rows}

    def note(self, case: int, case_xy: Floats, chance: float) -> None:
        # On a coarse grid, so that one cell has few entries.
        self._chances[Place(case, *(np.round(case_xy / 16) * 16).tolist())] = chance
        if len(self._chances) > MOST_HARD_PLACES:
            del self._chances[min(self._chances, key=self._chances.__getitem__)]

    def draw(self, rng: Generator, count: int) -> list[Place]:
        """A place that is drawn fades, unless the model falls for it again."""
        # The focal loss of a false alarm grows about as the cube of its chance.
        places, weights = list(self._chances), np.array(list(self._chances.values())) ** 3
        if len(places) <= count:
            return []
        drawn = [places[index] for index in rng.choice(len(places), count, False, weights / weights.sum())]
        for place in drawn:
            self._chances[place] = max(self._chances[place] / 2, 1e-3)
        return drawn

    def rows(self) -> list[tuple[int, float, float, float]]:
        return [(place.case, place.case_x, place.case_y, chance) for place, chance in self._chances.items()]


@dataclass(frozen=True, eq=False)
class _CaseScan:
    """A scan read through a cache, and blank outside the case, where nobody has marked the figures."""

    scan: Scan
    region: Region
    block: Callable[["_CaseScan", Region], Pixels]

    def read(self, scan_region: Region, /) -> Pixels:
        pixels = np.full((scan_region.height, scan_region.width, 3), 255, np.uint8)
        inside = scan_region.intersection(self.region)
        for cell in inside.cells(BLOCK, BLOCK) if inside else ():
            if inside and (shared := cell.intersection(inside)):
                pixels[shared.within(scan_region)] = self.block(self, cell)[shared.within(cell)]
        return pixels


class Sampler:
    """A batch depends on the seed, the step and the hard places alone, so a resumed run draws what it would have."""

    def __init__(
        self, cases: Sequence[Case], labels: Labels, architecture: Architecture, settings: TrainingSettings
    ) -> None:
        self._cases, self._settings = cases, settings
        block = lru_cache(CACHED_BLOCKS)(lambda stain, cell: stain.scan.read(cell))
        self._stains = [
            [_CaseScan(scan, case.region, block) for scan in stains_of(case, architecture)] for case in cases
        ]
        self._points = [np.reshape(labels[case.name], (-1, 2)) for case in cases]
        self._figures = [Place(case, x, y) for case, points in enumerate(self._points) for x, y in points.tolist()]
        areas = np.array([math.prod(case.size) * math.prod(case.mpp) for case in cases])
        self._area_shares = areas / areas.sum()
        self._channels = 3 * architecture.stains

    def choose_places(self, step: int, hard: HardPlaces) -> list[Place | None]:
        """What each crop of a step must show: a figure, a hard place, or (None) any tissue."""
        settings, rng = self._settings, np.random.default_rng([self._settings.seed, step, 0])
        crops = settings.batch_size * settings.mosaic**2
        # Rounded over the steps, which keeps the share also where a batch is a single crop.
        before, after = (math.ceil(crops * settings.figure_share * steps) for steps in (step, step + 1))
        places: list[Place | None] = [self._figures[i] for i in rng.integers(len(self._figures), size=after - before)]
        places += hard.draw(rng, rng.binomial(crops - len(places), settings.hard_share))
        places += [None] * (crops - len(places))
        return [places[index] for index in rng.permutation(crops)]

    def batch(self, step: int, places: Sequence[Place | None]) -> Batch:
        settings, rng = self._settings, np.random.default_rng([self._settings.seed, step, 1])
        whole = Region(0, 0, settings.patch_size, settings.patch_size)
        squares = [
            (patch, square) for patch in range(settings.batch_size) for square in whole.pieces(settings.crop_size)
        ]
        pixels = np.empty((settings.batch_size, whole.height, whole.width, self._channels), np.uint8)
        figures: list[list[Floats]] = [[] for _ in pixels]
        crops = []
        for (patch, square), place in zip(squares, places, strict=True):
            case, to_case, stains = self._crop(rng, place)
            pixels[patch][square.within(whole)] = stacked([vary_colour(rng, stain) for stain in stains])
            linear, corner = to_case[:, :2], np.array([square.x, square.y])
            crop_xy = (self._points[case] - to_case[:, 2]) @ np.linalg.inv(linear).T
            figures[patch].append(crop_xy[((crop_xy >= 0) & (crop_xy < square.width)).all(axis=1)] + corner)
            crops.append(Crop(patch, square, case, np.column_stack([linear, to_case[:, 2] - linear @ corner])))
        return Batch(pixels, [np.concatenate(parts) for parts in figures], crops)

    def _crop(self, rng: Generator, place: Place | None) -> tuple[int, Floats, list[Pixels]]:
        """The case, the map from the crop to it, and the stains."""
        for _ in range(TRIES_FOR_TISSUE):
            shown = place or self._anywhere(rng)
            to_case = self._pose(rng, shown)
            he = self._read(shown.case, 0, to_case)
            if place or not is_glass(he):
                break
        stains = [he]
        if len(self._stains[shown.case]) == 2:
            jitter = rng.uniform(-JITTER_UM, JITTER_UM, 2) / self._cases[shown.case].mpp
            stains.append(self._read(shown.case, 1, to_case, jitter))
        return shown.case, to_case, stains

    def _anywhere(self, rng: Generator) -> Place:
        case = int(rng.choice(len(self._cases), p=self._area_shares))
        return Place(case, *rng.uniform(0, self._cases[case].size))

    def _pose(self, rng: Generator, place: Place) -> Floats:
        """Turned, perhaps mirrored and a little zoomed, with the place almost anywhere in the crop."""
        angle, zoom = rng.uniform(0, 2 * math.pi), math.exp(rng.uniform(-ZOOM, ZOOM))
        turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        linear = np.diag(zoom * self._settings.mpp / np.array(self._cases[place.case].mpp)) @ turn
        linear[:, 0] *= rng.choice([-1, 1])
        inset = INSET_UM / self._settings.mpp
        crop_xy = rng.uniform(inset, self._settings.crop_size - inset, 2)
        return np.column_stack([linear, np.array([place.case_x, place.case_y]) - linear @ crop_xy])

    def _read(self, case: int, stain: int, to_case: Floats, shift: Floats | float = 0) -> Pixels:
        region, size = self._cases[case].region, self._settings.crop_size
        to_scan = np.column_stack([to_case[:, :2], to_case[:, 2] + (region.x, region.y) + shift])
        return resample(self._stains[case][stain], to_scan, size, size)


def vary_colour(rng: Generator, pixels: Pixels) -> Pixels:
    """As another laboratory and scanner might show it: stain strength, hue, saturation, brightness and focus."""
    # A power of the transmitted light is a factor on the optical density.
    strength = np.exp(rng.normal(0, 0.18) + rng.normal(0, 0.06, 3))
    table = (np.linspace(0, 1, 256)[:, None, None] ** strength * 255).round().astype(np.uint8)
    grey = np.full((3, 3), 1 / 3)
    hue = cv2.Rodrigues(np.full(3, rng.normal(0, 0.12) / math.sqrt(3)))[0]
    mixing = rng.uniform(0.88, 1.12) * (grey + math.exp(rng.normal(0, 0.15)) * (hue - grey))
    pixels = cv2.transform(cv2.LUT(pixels, table), np.column_stack([mixing, np.full(3, rng.normal(0, 6))]))
    return cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.3, 0.9)) if rng.random() < 0.2 else pixels
