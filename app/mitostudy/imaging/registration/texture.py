"""What the two stains have in common: the pattern of the nuclei."""

from dataclasses import dataclass

import cv2
import numpy as np

from mitostudy.imaging.arrays import Floats, Pixels

NOISE = 1.5  # grey levels of detail that glass and JPEG artefacts have
REACH = 12  # pixels from the edge of an array within which its texture depends on what lies beyond


@dataclass(frozen=True)
class Texture:
    pattern: Floats  # mean 0, and about the same spread wherever there is tissue; 0 where nothing was scanned
    contrast: Floats  # the spread before it was evened out, in grey levels
    scanned: Floats  # 0 or 1


def texture(pixels: Pixels, scale: float = 4) -> Texture:
    """Detail finer than `scale` pixels in the red channel, which haematoxylin and DAB absorb and eosin hardly does."""
    red = cv2.extractChannel(pixels, 0).astype(np.float32)
    scanned = np.ones_like(red) if pixels.shape[2] == 3 else (pixels[..., 3] > 240).astype(np.float32)
    if scanned.all():
        surround = _blur(red, scale)
    else:
        surround = _blur(red * scanned, scale) / np.maximum(_blur(scanned, scale), 1e-3)
    detail = cv2.GaussianBlur((red - surround) * scanned, (5, 5), 0.8)
    contrast = _blur(np.abs(detail), 1.5 * scale)
    # Evening out the contrast keeps one dark brown cell from outweighing the pale nuclei around it.
    return Texture(detail / (contrast + NOISE), contrast, scanned)


def _blur(image: Floats, sigma: float) -> Floats:
    """Two box filters, which come near to a Gaussian at a fraction of its cost."""
    side = round(2.45 * sigma) | 1
    return cv2.blur(cv2.blur(image, (side, side)), (side, side))
