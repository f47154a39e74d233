"""Running a stack of 3 × 3 convolutions at a few places of a feature map, with the result that a full run has there."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

CHUNK = 2048  # places whose neighbourhoods are held at once


def at_places(places: Tensor, features: Tensor, layers: Sequence[nn.Module], outputs: Sequence[nn.Conv2d]) -> Tensor:
    """One row for each true place, holding the channels of all `outputs`, which follow `layers` side by side.

    `places` is images × rows × columns. Layers that are not convolutions must treat each position on its own.
    """
    # Each convolution needs the one before it on a border of one more place.
    needed = [places]
    for _ in range(sum(isinstance(layer, nn.Conv2d) for layer in layers)):
        needed.append(grown(needed[-1]))

    rows = features.permute(0, 2, 3, 1).flatten(0, 2)
    held = torch.ones_like(places)
    for layer in layers:
        if isinstance(layer, nn.Conv2d):
            rows, held = _convolve(rows, held, needed[-1], [layer]), needed.pop()
        else:
            rows = layer(rows[:, :, None, None]).flatten(1)
    return _convolve(rows, held, places, outputs)


def grown(places: Tensor) -> Tensor:
    """With their eight neighbours."""
    padded = functional.pad(places, (1, 1, 1, 1))
    across = padded[:, :, :-2] | padded[:, :, 1:-1] | padded[:, :, 2:]
    return across[:, :-2] | across[:, 1:-1] | across[:, 2:]


def _convolve(rows: Tensor, held: Tensor, wanted: Tensor, convolutions: Sequence[nn.Conv2d]) -> Tensor:
    """From one row for each place that is held to one for each that is wanted."""
    # Row 0 is the padding.
    rows = functional.pad(rows, (0, 0, 1, 0))
    numbers = functional.pad(held.flatten().cumsum(0).view_as(held), (1, 1, 1, 1))
    neighbours = numbers.unfold(1, 3, 1).unfold(2, 3, 1)[wanted]
    weight = torch.cat([convolution.weight.permute(0, 2, 3, 1).flatten(1) for convolution in convolutions])
    bias = torch.cat([convolution.get_parameter("bias") for convolution in convolutions])
    return torch.cat(
        [
            functional.linear(rows.index_select(0, part.flatten()).view(len(part), weight.shape[1]), weight, bias)
            for part in torch.split(neighbours, CHUNK if rows.is_cpu else 64 * CHUNK)
        ]
    )
