"""A copy of a network that gives the same results faster, and can no longer learn."""

import copy
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from mitostudy.detection.devices import has_bf16
from mitostudy.detection.networks import Network


class Winograd(nn.Module):
    """A 3 × 3 convolution through NNPACK, which needs far fewer multiplications than torch's own on a CPU in fp32."""

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        self.weight, self.bias = convolution.weight.contiguous(), convolution.bias

    def forward(self, features: Tensor) -> Tensor:
        return torch._nnpack_spatial_convolution(features.contiguous(), self.weight, self.bias, 1)


def frozen(network: Network, device: torch.device) -> Network:
    network = copy.deepcopy(network)
    network.eval().requires_grad_(False)
    for parent in list(network.modules()):
        for (name, layer), (next_name, next_layer) in pairwise(list(parent.named_children())):
            if isinstance(layer, nn.Conv2d) and isinstance(next_layer, nn.BatchNorm2d):
                setattr(parent, name, fuse_conv_bn_eval(layer, next_layer))
                setattr(parent, next_name, nn.Identity())
    network.to(device, memory_format=torch.channels_last)

    for resnet in network.backbone.resnets:
        # The order makes no difference, and after the pooling there is a quarter as much to do.
        resnet.act1, resnet.maxpool = resnet.maxpool, resnet.act1
    if device.type == "cpu" and not has_bf16() and torch.backends.nnpack.is_available():  # type: ignore[no-untyped-call]
        for resnet in network.backbone.resnets:
            # NNPACK's layout from here on, so that the skip connections need no second copy.
            resnet.get_submodule("layer1").register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())
        for parent in list(network.backbone.resnets.modules()):
            for name, layer in list(parent.named_children()):
                if isinstance(layer, nn.Conv2d) and (layer.kernel_size, layer.stride) == ((3, 3), (1, 1)):
                    setattr(parent, name, Winograd(layer))
    return network
