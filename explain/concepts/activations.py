"""The activations that mapping networks may read: every layer's, with large ones pooled."""

from collections import defaultdict
from collections.abc import Sequence
from math import sqrt

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from ...controllers.nn.layers import Floats
from ...controllers.nn.torch_layers import TorchNetwork

Activations = NDArray[np.float16]  # (frames, units)

WIDTH = 768  # about the most units of one layer, over all members
LARGEST = 6e4  # half precision holds little more


def summarise(values: Tensor, width: int) -> Activations:
    """A large convolution becomes its channels' means over a coarse grid, and each channel's peak."""
    if values.ndim == 4 and values[0].numel() > width:
        channels, rows, columns = values.shape[1:]
        cells = max(width // channels, 1)
        down = min(max(round(sqrt(cells * rows / columns)), 1), rows)
        across = min(max(cells // down, 1), columns)
        means = functional.adaptive_avg_pool2d(values, (down, across))
        peaks = functional.max_pool2d(values, (rows, columns))
        values = torch.cat([means.flatten(1), peaks.flatten(1)], 1)
    return values.detach().flatten(1).clamp(-LARGEST, LARGEST).half().numpy()


def read_activations(members: Sequence[TorchNetwork], inputs: Floats) -> tuple[dict[str, Activations], Floats]:
    """Each layer's activations by name, from first to last, and the last layer's in full. Members lie side by side."""
    values = batch = torch.from_numpy(inputs).contiguous(memory_format=torch.channels_last)
    found = defaultdict(list)
    last = []
    for member in members:
        for depth, values in enumerate(member.activations(batch), 1):
            kind = "conv" if values.ndim == 4 else "dense"
            found[f"{kind}{depth}"].append(summarise(values, WIDTH // len(members)))
        last.append(values.flatten(1).numpy())
    return {name: np.hstack(parts) for name, parts in found.items()}, np.hstack(last)
