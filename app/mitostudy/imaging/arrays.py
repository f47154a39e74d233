"""Names for the arrays that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]  # uint8, rows × columns, with a last axis of RGB or RGBA unless grey
Floats = NDArray[Any]
Mask = NDArray[np.bool_]
