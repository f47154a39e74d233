"""What the ingest and registration benchmarks share: synthetic slides on disk, and the cost of a command."""

import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import tifffile

from mitostudy.imaging.tiles import encode_jpeg

WIDTH, HEIGHT = 7200, 5400
SIDE = 512
RESOLUTION = {"resolution": (40_000, 40_000), "resolutionunit": "CENTIMETER"}  # 0.25 µm/px

# A child starts with its parent's peak memory on record, so a small process stands between.
_METER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
output = subprocess.run(sys.argv[1:], check=True, stdout=subprocess.PIPE, text=True).stdout
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6, output]))
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str


def run(*command: object) -> Run:
    metered = [sys.executable, "-c", _METER, *map(str, command)]
    return Run(*json.loads(subprocess.run(metered, check=True, stdout=subprocess.PIPE).stdout))


def write_slide(path: Path, pixels: np.ndarray, description: str | None = None) -> None:
    """A pyramidal TIFF of JPEG tiles, as scanners write them."""
    options = {"tile": (256, 256), "compression": "jpeg", "compressionargs": {"level": 90}, "metadata": None}
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(pixels, description=description, **options, **RESOLUTION)
        while max(pixels.shape) > 1024:
            pixels = cv2.resize(pixels, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
            tiff.write(pixels, subfiletype=0 if description else 1, **options)


def write_mosaic(path: Path, pixels: np.ndarray, width: int, height: int, *, transposed: bool = False) -> None:
    """A slide of any size, made of squares of an image in a random order that depends on the size alone.

    Transposing it is a mirror and a quarter turn, which takes (x, y) to (y, x).
    """
    rows, columns = pixels.shape[0] // SIDE, pixels.shape[1] // SIDE
    squares = [pixels[r * SIDE : (r + 1) * SIDE, c * SIDE : (c + 1) * SIDE] for r, c in np.ndindex(rows, columns)]
    order = np.random.default_rng(0).integers(len(squares), size=(height // SIDE + 64, width // SIDE + 64))
    if transposed:
        squares, order, width, height = [square.swapaxes(0, 1).copy() for square in squares], order.T, height, width

    def tiles(factor: int, across: int, down: int) -> Iterator[bytes]:
        small = [cv2.resize(square, (SIDE // factor,) * 2, interpolation=cv2.INTER_AREA) for square in squares]
        encoded = [encode_jpeg(square) for square in small]
        for row, column in np.ndindex(down, across):
            chosen = order[row * factor : (row + 1) * factor, column * factor : (column + 1) * factor]
            if factor == 1:
                yield encoded[chosen[0, 0]]
            else:
                yield encode_jpeg(np.vstack([np.hstack([small[index] for index in line]) for line in chosen]))

    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for factor in (1, 4, 16, 64):
            shape = (height // factor, width // factor, 3)
            tiff.write(
                tiles(factor, -(-shape[1] // SIDE), -(-shape[0] // SIDE)),
                shape=shape,
                dtype="uint8",
                tile=(SIDE, SIDE),
                compression="jpeg",
                subsampling=(1, 1),
                subfiletype=int(factor > 1),
                metadata=None,
                **RESOLUTION,
            )
