"""Laying a re-stained section's scan on its H&E, cell on cell.

`search` proposes where the PHH3 lies as a whole. `blocks` measures what offset is left at many places, and `fit` turns
those offsets into a better transform; `pipeline` repeats the two from low power to high. `verdict` judges the result.
"""

from mitostudy.imaging.registration.pipeline import Registration, check, register

__all__ = ["Registration", "check", "register"]
