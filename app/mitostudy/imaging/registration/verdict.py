"""Judging a transform by the offsets that are left."""

import numpy as np
from scipy import ndimage

from mitostudy.imaging.arrays import Mask
from mitostudy.imaging.quality import Quality, QualityMap
from mitostudy.imaging.region import Region
from mitostudy.imaging.registration.blocks import Blocks
from mitostudy.imaging.registration.fit import MAX_STRETCH
from mitostudy.imaging.transform import Transform

TOLERANCE_UM = 2.5  # a third of a nucleus
TOLERANCE_PX = 5  # where the resolution is unknown: the same at 20x, and stricter at 40x
MAX_MPP = 2.0
MIN_BLOCKS = 12
MIN_MATCHED = 0.8
MAX_POOR_PATCH = 0.05  # the share of the tissue in one connected patch
MIN_COVERED = 0.5
SAME_TISSUE = 0.3  # the share of blocks that match at low power


def judge(blocks: Blocks, transform: Transform, region: Region, mpp: float | None, low_power_share: float) -> Quality:
    errors = np.linalg.norm(blocks.offsets, axis=1)
    good = blocks.matched & (errors <= (TOLERANCE_UM / mpp if mpp else TOLERANCE_PX))
    compared = max(1, int(blocks.compared.sum()))
    matched, found = float(good.sum() / compared), blocks.matched.sum() / compared
    covered = float(blocks.compared.sum() / max(1, int(blocks.tissue.sum())))
    stretch = transform.field.stretch() if transform.field else 0.0
    # A few chance matches would give a figure that looks precise and means nothing.
    median, p95 = np.percentile(errors[blocks.matched], [50, 95]).tolist() if found >= SAME_TISSUE else (None, None)

    reason = None
    if blocks.tissue.sum() < MIN_BLOCKS:
        reason = "The H&E has too little tissue here to check the registration."
    elif max(found, low_power_share) < SAME_TISSUE:
        reason = (
            "No match was found between the images. Check that they show the same section; if they do, place landmarks."
        )
    elif covered < MIN_COVERED or blocks.compared.sum() < MIN_BLOCKS:
        reason = f"The PHH3 shows only {covered:.0%} of this tissue: the rest was not scanned, or was lost."
    elif mpp and mpp > MAX_MPP:
        reason = (
            f"The outlines match, but at {mpp:.3g} µm/px single cells cannot be compared. Use a scan at 20x or 40x."
        )
    elif found < MIN_MATCHED:
        reason = (
            f"The outlines match, but single cells do in only {matched:.0%} of the tissue. These may be serial "
            "sections and not one re-stained section, or part of the tissue is torn, folded or out of focus."
        )
    elif matched < MIN_MATCHED:
        reason = f"The same cells were found, but they coincide in only {matched:.0%} of the tissue."
    elif (patch := _largest_patch((blocks.compared & ~good).reshape(blocks.shape))) > max(
        MIN_BLOCKS, MAX_POOR_PATCH * compared
    ):
        reason = (
            f"The cells coincide except in one patch, which is {patch / compared:.0%} of the tissue. "
            "It may be torn, folded or out of focus."
        )
    elif stretch > MAX_STRETCH:
        reason = f"The transform stretches the tissue by {stretch:.0%}, which would reshape cells."

    states = np.select(
        [good, blocks.matched, blocks.compared, blocks.tissue], ["good", "off", "unmatched", "absent"], "blank"
    )
    rows, columns = blocks.shape
    return Quality(
        ok=reason is None,
        reason=reason,
        median_um=_rounded(median, mpp),
        p95_um=_rounded(p95, mpp),
        median_px=_rounded(median, 1),
        p95_px=_rounded(p95, 1),
        matched=round(matched, 3),
        covered=round(covered, 3),
        stretch=round(stretch, 3),
        map=QualityMap(
            x=region.x,
            y=region.y,
            cell_width=region.width / columns,
            cell_height=region.height / rows,
            states=states.reshape(rows, columns).tolist(),
            errors_px=[
                [error if error >= 0 else None for error in row]
                for row in np.where(blocks.matched, errors.round(1), -1).reshape(rows, columns).tolist()
            ],
        ),
    )


def _largest_patch(cells: Mask) -> int:
    labels, _ = ndimage.label(cells)
    return int(np.bincount(labels[cells], minlength=1).max())


def _rounded(pixels: float | None, unit: float | None) -> float | None:
    return None if pixels is None or unit is None else round(pixels * unit, 3)
