"""Names for the arrays that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]  # uint8, rows × columns, with a last axis of RGB or RGBA unless grey
Floats = NDArray[Any]
Mask = NDArray[np.bool_]


def paste(target: Pixels, where: tuple[slice, slice], piece: Pixels) -> None:
    """Copy a piece into a larger image. An RGB piece is opaque in an RGBA target."""
    if piece.shape[2] == target.shape[2]:
        target[where] = piece
    else:
        target[where][..., :3] = piece
        target[where][..., 3] = 255
