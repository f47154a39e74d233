"""Stored samples of any depth and number to 8-bit RGB or RGBA, and a place to keep them."""

import os
import tempfile
import threading
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mitostudy.imaging.arrays import Pixels
from mitostudy.imaging.region import Region

IN_MEMORY_BYTES = 128 * 2**20


def white_level(brightest: int) -> int:
    """Cameras save 10, 12 or 14 bits in 16-bit files. Brightfield nearly fills its range, which tells the depth."""
    return next(white for white in (2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1) if brightest <= white)


def to_colour(samples: NDArray[Any], white: int) -> Pixels:
    """Rows × columns × (grey, grey and alpha, RGB or RGBA) to RGB or RGBA."""
    if samples.dtype != np.uint8 or white != 255:
        samples = cv2.convertScaleAbs(samples, alpha=255 / white).reshape(samples.shape)
    return samples if samples.shape[2] >= 3 else samples[..., [0, 0, 0, 1][: samples.shape[2] + 2]]


class Rows:
    """Decoded rows of an image that cannot be decoded by tiles. A large one is kept in a temporary file."""

    def __init__(self, shape: tuple[int, int, int], dtype: np.dtype[Any]) -> None:
        self._shape, self._dtype = shape, dtype
        self._row_bytes = shape[1] * shape[2] * dtype.itemsize
        self._file = self._array = None
        self._lock = threading.Lock()
        if shape[0] * self._row_bytes <= IN_MEMORY_BYTES:
            self._array = np.empty(shape, dtype)
        else:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115

    @classmethod
    def of(cls, samples: NDArray[Any]) -> "Rows":
        rows = cls((samples.shape[0], samples.shape[1], samples.shape[2]), samples.dtype)
        if rows._file:
            rows.write(0, samples)
        else:
            rows._array = samples
        return rows

    def write(self, y: int, samples: NDArray[Any]) -> None:
        if self._file:
            with self._lock:
                self._file.seek(y * self._row_bytes)
                self._file.write(np.ascontiguousarray(samples).data)
                self._file.flush()
        elif self._array is not None:
            self._array[y : y + len(samples)] = samples

    def read(self, region: Region) -> NDArray[Any]:
        if self._file:
            return read_raw(self._file.fileno(), 0, self._shape, self._dtype, region)
        assert self._array is not None
        return self._array[region.y : region.bottom, region.x : region.right].copy()

    def close(self) -> None:
        self._array = None
        if self._file:
            self._file.close()


def read_raw(
    descriptor: int, offset: int, shape: tuple[int, int, int], dtype: np.dtype[Any], region: Region
) -> NDArray[Any]:
    """A region of an uncompressed image in a file."""
    samples = np.empty((region.height, region.width, shape[2]), dtype)
    pixel_bytes = shape[2] * dtype.itemsize
    for y, row in enumerate(samples.view(np.uint8), region.y):
        os.preadv(descriptor, [row.data], offset + (y * shape[1] + region.x) * pixel_bytes)
    return samples.astype(dtype.newbyteorder("="), copy=False)
