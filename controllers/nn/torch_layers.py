"""The project's layers in torch, for gradients and for large batches."""

from collections.abc import Iterable, Iterator, Sequence

import torch
from torch import Tensor, nn

from .layers import Conv, Layer


class TorchNetwork(nn.Module):
    """Fixed layers as a module over a batch, with a ReLU between each two."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        super().__init__()
        self.chain = nn.ModuleList()
        for layer in layers:
            outputs, inputs, *kernel = layer.weight.shape
            if isinstance(layer, Conv):
                size = kernel[0], kernel[1]
                module = nn.Conv2d(inputs, outputs, size, layer.stride, layer.padding, layer.dilation, device="meta")
            else:
                module = nn.Linear(inputs, outputs, device="meta")
            module.weight = nn.Parameter(torch.tensor(layer.weight), requires_grad=False)
            module.bias = nn.Parameter(torch.tensor(layer.bias), requires_grad=False)
            self.chain.extend([nn.ReLU(), module] if self.chain else [module])

    def forward(self, values: Tensor) -> Tensor:
        for module in self.chain:
            values = _apply(module, values)
        return values

    def activations(self, values: Tensor) -> Iterator[Tensor]:
        """Each layer's output after a ReLU, the last layer's too. Not for gradients: the ReLUs work in place."""
        for module in list(self.chain)[::2]:
            values = _apply(module, values).relu_()
            yield values


def _apply(module: nn.Module, values: Tensor) -> Tensor:
    return module(values.flatten(1) if isinstance(module, nn.Linear) else values)


def run_dense_tensors(layers: Iterable[tuple[Tensor, Tensor]], values: Tensor) -> Tensor:
    """The logits of a batch, through weights and biases that are being learnt. Those may be stacks of samples."""
    for depth, (weight, bias) in enumerate(layers):
        values = values.relu() if depth else values
        values = values @ weight.mT + bias[..., None, :]
    return values
