"""A `Network` as a torch module, so that gradients can be taken through any network that can be proved."""

import numpy as np
import torch
from torch import Tensor, nn

from .networks.curves import ELU, LEAKY_RELU, SIGMOID, TANH
from .networks.network import AffineLayer, Network


class WindowModule(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self._network = network
        self.activations = nn.ModuleList(map(_activation, network.layers))

    def forward(self, inputs: Tensor) -> Tensor:
        values = inputs.flatten(1)
        for layer, activation in zip(self._network.layers, self.activations, strict=True):
            padded = nn.functional.pad(values, (0, 1))  # the last entry serves as PADDING
            weight, bias = (torch.from_numpy(part.astype(np.float32)) for part in (layer.columns, layer.bias))
            sums = padded[:, layer.windows.source] @ weight + bias
            is_activated = torch.from_numpy(layer.rectified | bool(layer.curve))
            activated = activation(sums.clone())  # DeepLIFT replaces the whole gradient of an activation's input
            values = torch.cat([values, torch.where(is_activated, activated, sums).flatten(1)], 1)
        return values[:, self._network.output.ravel()]


def _activation(layer: AffineLayer) -> nn.Module:
    if not layer.curve:
        return nn.ReLU()
    kind, alpha = layer.curve
    return {LEAKY_RELU: nn.LeakyReLU(alpha), ELU: nn.ELU(alpha), TANH: nn.Tanh(), SIGMOID: nn.Sigmoid()}[kind]
