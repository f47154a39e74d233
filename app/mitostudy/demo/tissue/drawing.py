"""Noise, outlines and the planes of dye on which everything is drawn."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Plane = NDArray[np.float32]
Shape = tuple[int, ...]

SUBPIXEL_BITS = 4


@dataclass
class Section:
    """How much of each dye lies at each pixel. Nuclei are kept apart because they hold their stain in both images."""

    nuclear: Plane
    cytoplasmic: Plane  # haematoxylin outside the nuclei
    eosin: Plane
    blood: Plane
    dab: Plane


def resize(plane: cv2.typing.MatLike, shape: Shape) -> Plane:
    return np.asarray(cv2.resize(plane, (shape[1], shape[0]), interpolation=cv2.INTER_LINEAR), np.float32)


def blur(plane: cv2.typing.MatLike, sigma: float) -> Plane:
    return np.asarray(cv2.GaussianBlur(plane.astype(np.float32, copy=False), (0, 0), sigma), np.float32)


def ramp(plane: Plane, low: float, high: float) -> Plane:
    """0 at `low`, 1 at `high`, and level beyond them."""
    scaled = (plane - np.float32(low)) / np.float32(high - low)
    return scaled.clip(0, 1, out=scaled)


def noise(rng: Generator, shape: Shape, grain: float) -> Plane:
    """Smooth noise of mean 0 and SD about 1, whose blobs are some `grain` pixels in radius."""
    rows, columns = int(shape[0] / grain) + 3, int(shape[1] / grain) + 3
    # A Gaussian of this width leaves uniform noise with an SD of 0.1.
    coarse = (blur(rng.random((rows, columns), np.float32), 0.8) - 0.5) * 10
    return np.asarray(cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC), np.float32)


def outlines(rng: Generator, bodies: NDArray[np.float64], roughness: float) -> NDArray[np.int32]:
    """An uneven ellipse for each row of (x, y, radius, elongation, angle), in OpenCV's fixed-point coordinates."""
    x, y, radius, elongation, angle = bodies.T[:, :, None]
    around = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    for harmonic in (2, 3, 4, 5):
        swell = rng.normal(0, 2 * roughness / harmonic, x.shape)
        radius = radius * (1 + swell * np.cos(harmonic * around + rng.uniform(0, 2 * np.pi, x.shape)))
    edge = radius * (np.cos(around) * np.sqrt(elongation) + 1j * np.sin(around) / np.sqrt(elongation))
    return fixed_point(x + 1j * y + edge * np.exp(1j * angle))


def fixed_point(points: NDArray[np.complex128]) -> NDArray[np.int32]:
    return np.asarray(np.stack([points.real, points.imag], axis=-1) * 2**SUBPIXEL_BITS, np.int32)


def fill(canvas: NDArray[np.uint8], outline: NDArray[np.int32], value: float) -> None:
    cv2.fillPoly(canvas, [outline], value, shift=SUBPIXEL_BITS)


def stroke(canvas: NDArray[np.uint8], line: NDArray[np.int32], value: float, width: int, *, closed: bool) -> None:
    cv2.polylines(canvas, [line], closed, value, width, shift=SUBPIXEL_BITS)
