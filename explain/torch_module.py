"""Read a network from a torch module."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import nn
from torch.fx.proxy import TraceError

from ..errors import SteerwatchError
from .networks.network import Network


def from_torch(module: nn.Module, shape: Sequence[int]) -> Network:
    """`shape` is that of one input, without the batch. The module is traced, so it need not be a Sequential."""
    try:
        traced = torch.fx.symbolic_trace(nn.Sequential(module))
    except TraceError as error:
        raise SteerwatchError(f"The module cannot be traced ({error}). Rewrite it as a chain of layers.") from error
    network = Network.taking(*shape)
    nodes = list(traced.graph.nodes)
    for before, node in pairwise(nodes):
        layer = _as_module(traced, node)
        over_classes = isinstance(layer, nn.Softmax | nn.LogSoftmax) and layer.dim != 0 and network.output.ndim == 1
        if node.op != "output" and not (over_classes and node is nodes[-2]):
            network = _append(network, layer)
        if node.all_input_nodes != [before]:
            raise SteerwatchError(f"{node.name} does not take just the layer before it. Skips are not supported.")
    return network


def _as_module(traced: torch.fx.GraphModule, node: torch.fx.Node) -> nn.Module | str:
    if node.op == "call_module":
        return traced.get_submodule(str(node.target))
    name = str(getattr(node.target, "__name__", node.target))
    if name == "flatten" and (*node.args[1:], *node.kwargs.values()) == (1,):
        return nn.Flatten()
    return nn.ReLU() if name == "relu" else name


def _append(network: Network, layer: nn.Module | str) -> Network:
    match layer:
        case nn.Linear() if network.output.ndim == 1:
            return network.dense(layer.weight.numpy(force=True), _bias(layer))
        case nn.Conv2d(groups=1, padding_mode="zeros", padding=(int(), int()) as padding):
            return network.conv(layer.weight.numpy(force=True), _bias(layer), layer.stride, padding * 2, layer.dilation)
        case nn.MaxPool2d(ceil_mode=False):
            kernel, stride, padding, dilation = map(
                _pair, (layer.kernel_size, layer.stride, layer.padding, layer.dilation)
            )
            return network.max_pool(kernel, stride, padding * 2, dilation)
        case nn.ReLU():
            return network.relu()
        case nn.Flatten(start_dim=1, end_dim=-1):
            return network.arranged(network.output.ravel())
        case nn.Identity() | nn.Dropout() | nn.Dropout2d():
            return network
    raise SteerwatchError(
        f"The layer {layer} cannot be verified. Use Linear after Flatten, Conv2d (one group, zero padding given "
        "in numbers), MaxPool2d (without ceil_mode), ReLU and Dropout."
    )


def _bias(layer: nn.Linear | nn.Conv2d) -> list[float] | float:
    return 0.0 if layer.bias is None else layer.bias.tolist()


def _pair(value: int | Sequence[int]) -> tuple[int, ...]:
    return (value, value) if isinstance(value, int) else tuple(value)
