"""Read a network from a torch module."""

from collections.abc import Sequence

from torch import nn

from ..controllers.imported.exporting import exported
from ..controllers.imported.graphs import steering_output
from .networks.network import Network
from .networks.onnx_file import network_of


def from_torch(module: nn.Module, shape: Sequence[int]) -> Network:
    """`shape` is that of one input, without the batch. The module may have any layer that an ONNX file may.

    torch's exporter folds a batch norm into the convolution before it, and proofs are about those rounded weights.
    """
    model = exported(module, shape)
    return network_of(model, [steering_output(model.graph)], "The module")
