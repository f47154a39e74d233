"""Synthetic images and known movements for the imaging tests."""

from functools import cache

import cv2
import numpy as np
import tifffile

from mitostudy.demo.tissue import generate

GLASS = (240, 240, 240)


@cache
def tissue(seed=1, width=900, height=700):
    return generate(width, height, seed)


def noise(width, height, seed=0):
    """Smooth enough to survive JPEG, and different everywhere."""
    coarse = np.random.default_rng(seed).integers(30, 226, (height // 16 + 2, width // 16 + 2, 3), np.uint8)
    return np.ascontiguousarray(cv2.resize(coarse, None, fx=16, fy=16)[:height, :width])


def save(path, pixels, **options):
    tifffile.imwrite(path, pixels, **options)
    return path


def difference(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(int) - second).mean()


def moved(pixels, *, angle=0, scale=1, mirrored=False, wave=0):
    """An image after a known movement, and rows of (he_x, he_y, phh3_x, phh3_y) that hold exactly."""
    size = np.array(pixels.shape[1::-1])
    new_size = np.round(size * scale).astype(int)

    def to_original(points):
        centred = (points - new_size / 2) @ (-1 if mirrored else 1, 1j) * np.exp(1j * np.radians(angle)) / scale
        x, y = centred.real + size[0] / 2, centred.imag + size[1] / 2
        return np.stack([x + wave * np.sin(y / 130), y + wave * np.cos(x / 150)], axis=-1)

    centres = np.stack(np.meshgrid(*map(np.arange, new_size)), axis=-1) + 0.5
    sources = to_original(centres)
    image = cv2.remap(pixels, (sources - 0.5).astype(np.float32), None, cv2.INTER_LINEAR, borderValue=GLASS)
    pairs = np.concatenate([sources, centres], axis=-1)[30:-30:23, 30:-30:23].reshape(-1, 4)
    return image, pairs[((pairs[:, :2] > 30) & (pairs[:, :2] < size - 30)).all(axis=1)]


def errors(transform, pairs):
    """The median and 95th percentile of the miss, in PHH3 pixels."""
    return np.percentile(np.linalg.norm(transform.map(pairs[:, :2]) - pairs[:, 2:], axis=1), [50, 95])
