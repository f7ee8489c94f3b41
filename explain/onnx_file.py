"""Read a network from an ONNX file."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from ..errors import SteerwatchError
from .network import Network

MAX_FILE_BYTES = 200_000_000


@dataclass(frozen=True)
class Node:
    constants: list[NDArray[Any] | None]  # the node's inputs, None for the data and for those left out
    options: dict[str, Any]

    def constant(self, position: int, default: Any = None) -> Any:
        value = self.constants[position] if position < len(self.constants) else None
        return default if value is None else value

    def require(self, **expected: Any) -> None:
        for name, value in expected.items():
            if self.options.get(name, value) != value:
                raise ValueError(f"{name}={self.options[name]!r} is not supported")


def load_onnx(path: Path | str) -> Network:
    """A chain of the layers in `READERS`, with one input. A final softmax is dropped: it never changes the class."""
    graph = _read(Path(path)).graph
    nodes = list(graph.node)
    for node in nodes:
        last_softmax = node.op_type in ("Softmax", "LogSoftmax") and node is nodes[-1]
        if node.domain not in ("", "ai.onnx") or not (node.op_type in (*READERS, "Constant") or last_softmax):
            raise SteerwatchError(
                f"{path} has a {node.op_type} layer, which cannot be verified. Use only {', '.join(sorted(READERS))}."
            )
    if any(tensor.data_location == onnx.TensorProto.EXTERNAL for tensor in _tensors(graph)):
        raise SteerwatchError(f"{path} keeps its weights in another file. Export it again with external_data=False.")
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in constants]
    if len(inputs) != 1 or len(graph.output) != 1:
        raise SteerwatchError(f"{path} must have one input and one output, not {len(inputs)} and {len(graph.output)}.")
    shape = [size.dim_value for size in inputs[0].type.tensor_type.shape.dim]
    if len(shape) > 1 and shape[0] > 1:
        raise SteerwatchError(f"The input of {path} has shape {shape}. Export it with a batch of one.")
    shape = shape[1:] if len(shape) > 1 else shape
    if not shape or min(shape) < 1:
        raise SteerwatchError(f"The input of {path} has no fixed size. Export it with only the batch size left open.")
    network, current = Network.taking(*shape), inputs[0].name
    for node in nodes:
        options = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        try:
            if node.op_type == "Constant":
                (value,) = options.values()
                constants[node.output[0]] = numpy_helper.to_array(value) if "value" in options else np.array(value)
            elif node.op_type == "Identity" and node.input[0] in constants:
                constants[node.output[0]] = constants[node.input[0]]
            elif [name for name in node.input if name and name not in constants] != [current]:
                raise ValueError("it does not take just the layer before it; branches and skips are not supported")
            elif node.input[0] != current and node.op_type not in ("Add", "Mul"):
                raise ValueError("the data must be its first input")
            else:
                reader = READERS.get(node.op_type, _final_softmax)
                network = reader(network, Node([constants.get(name) for name in node.input], options))
                current = node.output[0]
        except (ValueError, IndexError, KeyError, TypeError, AttributeError) as error:
            raise SteerwatchError(f"Cannot use the {node.op_type} layer {node.name!r} of {path}: {error}.") from error
    if current != graph.output[0].name:
        raise SteerwatchError(f"The output of {path} is not its last layer. Export only the layers up to the logits.")
    return network


def _read(path: Path) -> onnx.ModelProto:
    if not path.is_file():
        raise SteerwatchError(f"There is no network at {path}. Check the path.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise SteerwatchError(f"{path} is larger than {MAX_FILE_BYTES // 10**6} MB. Explain a smaller network.")
    try:
        return onnx.load_model_from_string(path.read_bytes())
    except DecodeError as error:
        raise SteerwatchError(f"{path} is not an ONNX file, or is damaged. Export it again.") from error


def _tensors(graph: onnx.GraphProto) -> list[onnx.TensorProto]:
    return [*graph.initializer, *(attribute.t for node in graph.node for attribute in node.attribute)]


def _gemm(network: Network, node: Node) -> Network:
    node.require(transA=0)
    if network.output.size != network.output.shape[-1]:
        raise ValueError("its input must be flattened first")
    weight = node.constant(1) if node.options.get("transB") else node.constant(1).T
    bias = np.ravel(node.constant(2, 0.0)) * node.options.get("beta", 1.0)
    return network.dense(weight * node.options.get("alpha", 1.0), bias)


def _geometry(network: Network, node: Node, kernel: list[int]) -> tuple[Network, list[int], list[int], list[int]]:
    """Strides, pads and dilations in two dimensions. A sequence becomes an image one row high."""
    rank = len(kernel)
    if rank not in (1, 2) or network.output.ndim != rank + 1:
        raise ValueError("only one and two dimensions are supported")
    stride, dilation = node.options.get("strides", [1] * rank), node.options.get("dilations", [1] * rank)
    pads, mode = node.options.get("pads", [0] * 2 * rank), node.options.get("auto_pad", b"NOTSET")
    if mode.startswith(b"SAME"):
        size, step = np.array(network.output.shape[1:]), np.array(stride)
        total = np.maximum((-(-size // step) - 1) * step + (np.array(kernel) - 1) * dilation + 1 - size, 0)
        first = total // 2 if mode == b"SAME_UPPER" else total - total // 2
        pads = [*first, *(total - first)]
    if rank == 2:
        return network, stride, pads, dilation
    return network.arranged(network.output[:, None]), [1, *stride], [0, pads[0], 0, pads[1]], [1, *dilation]


def _conv(network: Network, node: Node) -> Network:
    node.require(group=1)
    weight = node.constant(1)
    network, *geometry = _geometry(network, node, list(weight.shape[2:]))
    network = network.conv(weight if weight.ndim == 4 else weight[:, :, None], node.constant(2, 0.0), *geometry)
    return network if weight.ndim == 4 else network.arranged(network.output[:, 0])


def _max_pool(network: Network, node: Node) -> Network:
    node.require(ceil_mode=0)
    kernel = node.options["kernel_shape"]
    network, *geometry = _geometry(network, node, kernel)
    network = network.max_pool([1, *kernel][-2:], *geometry)
    return network if len(kernel) == 2 else network.arranged(network.output[:, 0])


def _operand(network: Network, node: Node) -> NDArray[Any]:
    return np.broadcast_to(node.constant(1, node.constant(0)), (1, *network.output.shape))[0]


def _shift(network: Network, amount: NDArray[Any]) -> Network:
    if not network.steps or network.steps[-1].rectified.any():
        return network.scale(1.0, amount)
    last = network.steps[-1]  # MatMul then Add is one dense layer
    bias = last.bias + amount.ravel()[np.argsort(network.output.ravel())].reshape(last.bias.shape).astype(np.float32)
    return replace(network, steps=(*network.steps[:-1], replace(last, bias=bias)))


def _scale(network: Network, factor: NDArray[Any]) -> Network:
    if np.ptp(factor):
        raise ValueError("it must scale every value by the same number; fold it into the next layer")
    return network.scale(factor.flat[0])


def _batched(network: Network, output: NDArray[Any]) -> Network:
    if output.ndim > 1 and len(output) != 1:
        raise ValueError("it must keep the batch as the first dimension")
    return network.arranged(output[0] if output.ndim > 1 else output)


def _reshape(network: Network, node: Node) -> Network:
    before = (1, *network.output.shape)
    return _batched(network, network.output.reshape([size or before[k] for k, size in enumerate(node.constant(1))]))


def _flatten(network: Network, node: Node) -> Network:
    node.require(axis=1)
    return network.arranged(network.output.ravel())


def _final_softmax(network: Network, node: Node) -> Network:
    if network.output.ndim != 1 or node.options.get("axis", -1) not in (1, -1):
        raise ValueError("it must be over the classes")
    return network


READERS: dict[str, Callable[[Network, Node], Network]] = {
    "Gemm": _gemm,
    "MatMul": _gemm,
    "Conv": _conv,
    "MaxPool": _max_pool,
    "Relu": lambda network, node: network.relu(),
    "Add": lambda network, node: _shift(network, _operand(network, node)),
    "Sub": lambda network, node: _shift(network, -_operand(network, node)),
    "Mul": lambda network, node: _scale(network, _operand(network, node)),
    "Div": lambda network, node: _scale(network, 1 / _operand(network, node)),
    "Flatten": _flatten,
    "Reshape": _reshape,
    "Transpose": lambda network, node: _batched(network, network.output[None].transpose(node.options.get("perm"))),
    "Identity": lambda network, node: network,
    "Dropout": lambda network, node: network,
}
