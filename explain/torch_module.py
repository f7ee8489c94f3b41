"""Read a network from a torch module, and write the project's layers as one."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.fx.proxy import TraceError

from ..controllers.nn.layers import Conv, Layer
from ..errors import SteerwatchError
from .networks.network import Network


def from_torch(module: nn.Module, shape: Sequence[int]) -> Network:
    """`shape` is that of one input, without the batch. The module is traced, so it need not be a Sequential."""
    try:
        traced = torch.fx.symbolic_trace(nn.Sequential(module))
    except TraceError as error:
        raise SteerwatchError(f"The module cannot be traced ({error}). Rewrite it as a chain of layers.") from error
    network, nodes = Network.taking(*shape), list(traced.graph.nodes)
    for before, node in pairwise(nodes):
        layer = _as_module(traced, node)
        over_classes = isinstance(layer, nn.Softmax | nn.LogSoftmax) and layer.dim != 0 and network.output.ndim == 1
        if node.op != "output" and not (over_classes and node is nodes[-2]):
            network = _append(network, layer)
        if node.all_input_nodes != [before]:
            raise SteerwatchError(f"{node.name} does not take just the layer before it. Skips are not supported.")
    return network


class TorchNetwork(nn.Module):
    """The project's layers as a module over a batch, with a ReLU between each two."""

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
            values = module(values.flatten(1) if isinstance(module, nn.Linear) else values)
        return values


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
