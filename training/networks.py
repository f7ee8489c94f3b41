"""The way between torch's layers and plain arrays."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from ..controllers.nn.layers import Conv, Dense, Floats, Layer


def to_array(tensor: Tensor) -> Floats:
    return tensor.detach().cpu().contiguous().numpy().copy()


def to_conv(module: nn.Conv2d) -> Conv:
    assert module.bias is not None
    geometry = module.stride[0], int(module.padding[0]), module.dilation[0]
    return Conv(to_array(module.weight), to_array(module.bias), *geometry)


def to_dense(module: nn.Linear) -> Dense:
    return Dense(to_array(module.weight), to_array(module.bias))


def load_layers(modules: Iterable[nn.Module], layers: Sequence[Layer]) -> None:
    for module, layer in zip(modules, layers, strict=True):
        module.load_state_dict({"weight": torch.tensor(layer.weight), "bias": torch.tensor(layer.bias)})
