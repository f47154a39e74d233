"""FCOS and DI-FCOS, as torchvision detectors with a few more ways in."""

from collections import OrderedDict
from collections.abc import Sequence

import timm
import torch
from timm.layers.norm import LayerNorm2d
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.detection.fcos import FCOS, FCOSClassificationHead, FCOSRegressionHead
from torchvision.ops.feature_pyramid_network import FeaturePyramidNetwork, LastLevelP6P7

from mitostudy.detection.settings import BOX_UM, MIN_SCORE, Architecture
from mitostudy.detection.sparse import at_places

WIDTH = 256  # channels of the feature pyramid and the head
STRIDE = 8  # of P3, the only level to which FCOS assigns boxes of a mitotic figure's size
IMAGENET_MEAN = [0.485, 0.456, 0.406]
IMAGENET_SD = [0.229, 0.224, 0.225]


class Fusion(nn.Module):
    """F = ReLU(Conv1x1(LayerNorm(Cat(H, P)))), normalised over the channels of each position."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = LayerNorm2d(2 * channels)
        self.conv = nn.Conv2d(2 * channels, channels, 1)

    def forward(self, he: Tensor, phh3: Tensor) -> Tensor:
        return functional.relu(self.conv(self.norm(torch.cat([he, phh3], dim=1))))


class CoarsestLevels(LastLevelP6P7):  # type: ignore[misc]
    """P6 and P7 in fp32. On a CPU in bf16, the gradient of a strided convolution of one pixel is uninitialised."""

    def forward(self, levels: list[Tensor], stages: list[Tensor], names: list[str]) -> tuple[list[Tensor], list[str]]:
        with torch.autocast(levels[-1].device.type, enabled=False):
            (_, p6, p7), names = super().forward([levels[-1].float()], stages, names)
        return [*levels, p6, p7], names


class Backbone(nn.Module):
    """One ResNet for each stain, fused at stages 2, 3 and 4, under a feature pyramid from P3 to P7."""

    out_channels = WIDTH

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        resnets = [
            timm.create_model(architecture.backbone, features_only=True, out_indices=(2, 3, 4))
            for _ in range(architecture.stains)
        ]
        channels = resnets[0].feature_info.channels()  # type: ignore[union-attr, operator]
        self.resnets = nn.ModuleList(resnets)
        self.fusions = nn.ModuleList(map(Fusion, channels) if architecture.needs_phh3 else ())
        self.fpn = FeaturePyramidNetwork(channels, WIDTH, CoarsestLevels(WIDTH, WIDTH))
        # As in torchvision's detectors, the scales and shifts stay ImageNet's. The statistics do follow the tissue.
        for module in self.resnets.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.requires_grad_(False)

    def stages(self, images: Tensor) -> list[Tensor]:
        """The channels of `images` are the H&E's three, then the PHH3's."""
        by_stain = [
            [_channels_last(stage) for stage in resnet(_channels_last(stain))]
            for resnet, stain in zip(self.resnets, torch.split(images, 3, dim=1), strict=True)
        ]
        if not self.fusions:
            return by_stain[0]
        return [fusion(he, phh3) for fusion, he, phh3 in zip(self.fusions, *by_stain, strict=True)]

    def pyramid(self, stages: Sequence[Tensor]) -> OrderedDict[str, Tensor]:
        levels: OrderedDict[str, Tensor] = self.fpn(OrderedDict(zip(("p3", "p4", "p5"), stages, strict=True)))
        return levels

    def merged(self, stages: Sequence[Tensor]) -> Tensor:
        """P3 before its last convolution."""
        merged: Tensor = self.fpn.inner_blocks[2](stages[2])
        for level in (1, 0):
            merged = self.fpn.inner_blocks[level](stages[level]) + functional.interpolate(merged, scale_factor=2)
        return merged

    def forward(self, images: Tensor) -> OrderedDict[str, Tensor]:
        return self.pyramid(self.stages(images))


class Network(FCOS):  # type: ignore[misc]
    """Calling it is torchvision's own forward, which takes images of 512 px as they are.

    GroupNorm takes statistics over the whole patch, so a cell's score would depend on where the patch's borders fall.
    The head has other norms with as many parameters: batch norms to classify, and to regress, which it learns at too
    few places for those, norms over each position's channels.

    The scout is a small addition that learns where the head will see something, so that on a CPU the head can skip the
    rest. No gradient flows from it into the detector.
    """

    def __init__(self, architecture: Architecture, mpp: float) -> None:
        super().__init__(
            Backbone(architecture),
            num_classes=1,
            min_size=512,
            max_size=512,
            image_mean=IMAGENET_MEAN * architecture.stains,
            image_std=IMAGENET_SD * architecture.stains,
            score_thresh=MIN_SCORE,
        )
        self.head.classification_head = FCOSClassificationHead(WIDTH, 1, 1, norm_layer=nn.BatchNorm2d)
        self.head.regression_head = FCOSRegressionHead(WIDTH, 1, norm_layer=LayerNorm2d)
        # All boxes have one size, so the regression may as well start there.
        nn.init.constant_(self.head.regression_head.bbox_reg.bias, BOX_UM / mpp / 2 / STRIDE)
        # Starting near the identity, the classifier sees ImageNet's features from the first step.
        for layer in (*self.p3_layers(), *self.head.classification_head.conv):
            if isinstance(layer, nn.Conv2d):
                layer.weight.data.normal_(0, 0.005)[:, :, 1, 1] += torch.eye(WIDTH) / 2
        self.scout = nn.Sequential(nn.Conv2d(WIDTH, 16, 3, padding=1), nn.GELU(), nn.Conv2d(16, 1, 3, padding=1))
        self.to(memory_format=torch.channels_last)

    def normalised(self, pixels: Tensor) -> Tensor:
        """The network's input, on its device, from bytes as images × rows × columns × channels."""
        device = next(self.parameters()).device
        mean, sd = (torch.tensor(values) * 255 for values in (self.transform.image_mean, self.transform.image_std))
        return pixels.to(device).float().sub_(mean.to(device)).div_(sd.to(device)).permute(0, 3, 1, 2)

    def p3_layers(self) -> list[nn.Module]:
        """What turns `backbone.merged` into P3."""
        return list(self.backbone.fpn.layer_blocks[0])

    def logits(self, levels: Sequence[Tensor]) -> Tensor:
        """The classification logits of all levels. The statistics of the batch norms come from P3 alone."""
        head = self.head.classification_head
        p3, training = head(levels[:1]), head.training
        coarser = head.eval()(levels[1:])
        head.train(training)
        return torch.cat([p3, coarser], dim=1)

    def logits_at(self, places: Tensor, features: Tensor, before: Sequence[nn.Module] = ()) -> Tensor:
        """The classification logit at some places of P3, or of what `before` turns into P3."""
        head = self.head.classification_head
        return at_places(places, features, [*before, *head.conv], [head.cls_logits])[:, 0]

    def boxes_at(self, places: Tensor, features: Tensor, before: Sequence[nn.Module] = ()) -> tuple[Tensor, Tensor]:
        """Likewise the distances to the box's left, top, right and bottom in strides, and the centre-ness logit."""
        head = self.head.regression_head
        values = at_places(places, features, [*before, *head.conv], [head.bbox_reg, head.bbox_ctrness]).float()
        return functional.relu(values[:, :4]), values[:, 4]


def _channels_last(features: Tensor) -> Tensor:
    return features.contiguous(memory_format=torch.channels_last)
