"""FCOS's loss on a batch of patches, and the scout's."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.models.detection.image_list import ImageList

from mitostudy.detection.devices import fast_precision
from mitostudy.detection.networks import STRIDE, Network
from mitostudy.detection.settings import BOX_UM, TrainingSettings
from mitostudy.detection.sparse import grown
from mitostudy.imaging.arrays import Floats

WORTH_A_LOOK = 0.2  # the scout learns where the head's chance of a figure is higher


@dataclass(frozen=True, eq=False)
class Losses:
    detector: Tensor
    scout: Tensor
    false_alarms: Tensor  # the chance of a figure at each place of P3, or 0 near a true one


def compute_losses(network: Network, images: Tensor, figures: Sequence[Floats], settings: TrainingSettings) -> Losses:
    """What torchvision's forward gives in training, but the regression runs only where its loss is taken."""
    centres = [torch.tensor(xy, dtype=torch.float32, device=images.device) for xy in figures]
    with fast_precision(images.device, training=True):
        stages = network.backbone.stages(images)
        levels = list(network.backbone.pyramid(stages).values())
        logits = network.logits(levels).float()
        near = _near_figures(centres, levels[0], network.center_sampling_radius)
        sides, centreness = network.boxes_at(near, levels[0])
        with torch.no_grad():
            merged = network.backbone.merged(stages)
        scouted = network.scout(merged)[:, 0].float()

    counts = [level.shape[2] * level.shape[3] for level in levels]
    regressed = logits.new_zeros((*logits.shape[:2], 5))
    regressed[:, : counts[0]][near.flatten(1)] = torch.column_stack([sides, centreness])
    outputs = {"cls_logits": logits, "bbox_regression": regressed[..., :4], "bbox_ctrness": regressed[..., 4:]}
    half = BOX_UM / settings.mpp / 2
    targets = [
        {"boxes": torch.cat([xy - half, xy + half], dim=1), "labels": xy.new_zeros(len(xy), dtype=torch.int64)}
        for xy in centres
    ]
    anchors = network.anchor_generator(
        ImageList(images, [images.shape[2:]] * len(images)),
        [logits.new_empty((0, 0, *level.shape[2:])) for level in levels],
    )
    parts = network.compute_loss(targets, outputs, anchors, counts)
    detector = parts["classification"] + settings.box_weight * (parts["bbox_regression"] + parts["bbox_ctrness"])

    chances = logits.detach()[:, : counts[0], 0].sigmoid().view_as(near)
    scout = functional.binary_cross_entropy_with_logits(scouted, (near | (chances > WORTH_A_LOOK)).float())
    return Losses(detector, scout, chances * ~grown(grown(near)))


def _near_figures(centres: Sequence[Tensor], p3: Tensor, radius: float) -> Tensor:
    """The places of P3 that FCOS may assign to a figure: those within `radius` strides of it, along both axes."""
    rows, columns = (torch.arange(size, device=p3.device) for size in p3.shape[2:])
    near = []
    for xy in centres:
        down, across = ((line - xy[:, axis, None] / STRIDE).abs() <= radius for line, axis in ((rows, 1), (columns, 0)))
        near.append((down[:, :, None] & across[:, None]).any(dim=0))
    return torch.stack(near)
