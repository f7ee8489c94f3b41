"""Each ONNX operator that can be verified, as a step from one `Network` to the next.

A network's output has the shape that the value has in ONNX, batch and all.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal, localcontext
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from .curves import ELU, LEAKY_RELU, SIGMOID, TANH, Curve
from .network import MAX_NEURONS, PADDING, Indices, Network

REAL = onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE
SEVERAL_INPUTS = "Add", "Sub", "Mul", "Concat"  # any other takes its data as its first input alone


@dataclass(frozen=True)
class Node:
    proto: onnx.NodeProto
    data: list[Indices | None]  # for each input its neurons; None for a constant, and for one left out
    constants: list[NDArray[Any] | None]  # likewise, the other way about
    options: dict[str, Any]

    def constant(self, position: int, default: Any = None) -> Any:
        value = self.constants[position] if position < len(self.constants) else None
        return default if value is None else value

    def numbers(self, position: int, default: Any = None) -> NDArray[np.floating]:
        """A constant as floating point, without rounding."""
        values = np.asarray(self.constant(position, default))
        if "float" not in values.dtype.name:
            raise ValueError(f"its input {position} must be a constant of floating-point numbers")
        return values if values.dtype == np.float32 else values.astype(np.float64)

    def require(self, **expected: Any) -> None:
        for name, value in expected.items():
            if self.options.get(name, value) != value:
                raise ValueError(f"{name}={self.options[name]!r} is not supported")

    def axes(self, position: int, default: Any = None) -> Any:
        """Older opsets have as an attribute what newer ones have as an input."""
        given = self.options.get("axes", self.constant(position))
        return default if given is None else tuple(np.ravel(given).tolist())


def _gemm(network: Network, node: Node) -> Network:
    node.require(transA=0)
    weight = node.numbers(1) if node.options.get("transB") else node.numbers(1).T
    bias = np.ravel(node.numbers(2, 0.0))
    alpha, beta = (np.float64(node.options.get(name, 1.0)) for name in ("alpha", "beta"))
    if alpha != 1 or beta != 1:
        weight = weight * alpha
        bias = bias * beta
        network = replace(network, rounded=True)
    if network.output.size != network.output.shape[-1]:
        raise ValueError("its input must be flattened first")
    layer = network.dense(weight, bias)
    return layer.arranged(layer.output.reshape(*network.output.shape[:-1], -1))


def _geometry(network: Network, node: Node, kernel: list[int]) -> tuple[Network, list[int], list[int], list[int]]:
    """Strides, pads and dilations in two dimensions, without the batch. A sequence becomes an image one row high."""
    rank = len(kernel)
    if rank not in (1, 2) or network.output.ndim != rank + 2 or len(network.output) != 1:
        raise ValueError("only one and two dimensions are supported")
    stride = node.options.get("strides", [1] * rank)
    dilation = node.options.get("dilations", [1] * rank)
    pads = node.options.get("pads", [0] * 2 * rank)
    mode = node.options.get("auto_pad", b"NOTSET")
    if not len(stride) == len(dilation) == len(pads) / 2 == rank:
        raise ValueError("its strides, dilations or pads do not match its kernel")
    if mode not in (b"", b"NOTSET", b"VALID", b"SAME_UPPER", b"SAME_LOWER") or (mode == b"VALID" and any(pads)):
        raise ValueError(f"auto_pad={mode!r} with pads {pads} is not supported")
    if mode.startswith(b"SAME"):
        size = np.array(network.output.shape[2:])
        step = np.array(stride)
        total = np.maximum((-(-size // step) - 1) * step + (np.array(kernel) - 1) * dilation + 1 - size, 0)
        first = total // 2 if mode == b"SAME_UPPER" else total - total // 2
        pads = [*first, *(total - first)]
    if rank == 2:
        return network.arranged(network.output[0]), stride, pads, dilation
    return network.arranged(network.output[0, :, None]), [1, *stride], [0, pads[0], 0, pads[1]], [1, *dilation]


def _batched(network: Network, rank: int) -> Network:
    return network.arranged(network.output[None] if rank == 2 else network.output[None, :, 0])


def _conv(network: Network, node: Node) -> Network:
    weight = node.numbers(1)
    kernel = list(weight.shape[2:])
    node.require(kernel_shape=kernel)
    network, *geometry = _geometry(network, node, kernel)
    if (groups := node.options.get("group", 1)) != 1:
        if groups * weight.shape[1] != len(network.output):
            raise ValueError(f"its {groups} groups do not fit its input")
        from scipy.linalg import block_diag  # scipy is slow to import and seldom needed

        blocks = np.asarray(block_diag(*weight.reshape(groups, len(weight) // groups, -1)))
        weight = blocks.reshape(len(weight), -1, *kernel)
    weight = weight if len(kernel) == 2 else weight[:, :, None]
    return _batched(network.conv(weight, node.numbers(2, 0.0), *geometry), len(kernel))


def _pool(network: Network, node: Node) -> Network:
    node.require(ceil_mode=0)
    kernel = node.options["kernel_shape"]
    network, stride, pads, dilation = _geometry(network, node, kernel)
    is_mean = node.proto.op_type == "AveragePool"
    if is_mean and any(pads) and not node.options.get("count_include_pad"):
        raise ValueError("its padding must count in the average")
    pool = network.average_pool if is_mean else network.max_pool
    return _batched(pool([1, *kernel][-2:], stride, pads, dilation), len(kernel))


def _reduce(network: Network, node: Node) -> Network:
    node.require(noop_with_empty_axes=0)
    output = network.output
    kind = node.proto.op_type
    axes = node.axes(1) or tuple(range(2 if kind.startswith("Global") else 0, output.ndim))
    shape = output.max(axes, keepdims=bool(node.options.get("keepdims", 1))).shape
    terms = np.moveaxis(output, axes, range(-len(axes), 0)).reshape(*shape, -1)
    if "Max" not in kind:
        return network.summed(terms, 1.0) if kind == "ReduceSum" else network.mean(terms)
    pooled = network.arranged(terms.reshape(-1, 1, terms.shape[-1])).max_pool((1, terms.shape[-1]), (1, 1))
    return pooled.arranged(pooled.output.reshape(shape))


def _with_constant(network: Network, node: Node) -> tuple[Network, NDArray[Any]]:
    node.require(axis=None)
    operand = node.numbers(1, node.constant(0))
    shape = np.broadcast_shapes(operand.shape, network.output.shape)
    if np.prod(shape) != network.output.size:
        raise ValueError("its constant is larger than its data")
    return network.arranged(network.output.reshape(shape)), np.broadcast_to(operand, shape)


def _add(network: Network, node: Node) -> Network:
    sign = -1.0 if node.proto.op_type == "Sub" else 1.0
    first, second = node.data
    if first is not None and second is not None:
        if np.prod(np.broadcast_shapes(first.shape, second.shape)) > MAX_NEURONS:
            raise ValueError("its sum is too large")
        return network.summed(np.stack(np.broadcast_arrays(first, second), -1), (1.0, sign))
    network, operand = _with_constant(network, node)
    return network.scale(sign, operand) if first is None and sign < 0 else network.shift(sign * operand)


def _multiply(network: Network, node: Node) -> Network:
    if all(own is not None for own in node.data):
        raise ValueError("it multiplies two layers' values")
    network, operand = _with_constant(network, node)
    return network.scale(operand)


def _divide(network: Network, node: Node) -> Network:
    network, divisor = _with_constant(network, node)
    are_powers_of_two = (abs(np.frexp(divisor)[0]) == 0.5).all()
    return replace(network, rounded=network.rounded or not are_powers_of_two).scale(1 / divisor.astype(np.float64))


def _batch_norm(network: Network, node: Node) -> Network:
    node.require(training_mode=0, spatial=1)
    parts = [node.numbers(position).astype(np.float64) for position in range(1, 5)]
    factor, shift = _normalising(parts, node.options.get("epsilon", float(np.float32(1e-5))))
    shape = (-1, *[1] * (network.output.ndim - 2))
    return replace(network, rounded=True).scale(factor.reshape(shape), shift.reshape(shape))


def _normalising(parts: list[NDArray[np.float64]], epsilon: float) -> NDArray[np.float64]:
    """The doubles nearest to a batch norm's factors and to its shifts, however much of a shift cancels."""
    with localcontext(prec=120):
        gain, bias, mean, variance = np.array([list(map(Decimal, part.tolist())) for part in parts])
        factor = gain / np.sqrt(variance + Decimal(epsilon))
        return np.array([factor, bias - factor * mean], np.float64)


def _dropout(network: Network, node: Node) -> Network:
    if node.constant(2, False):
        raise ValueError("it is in training mode; export the network after calling eval()")
    return network


def _cast(network: Network, node: Node) -> Network:
    if node.options["to"] not in REAL:
        raise ValueError("it rounds its values")
    return network


def _pad(network: Network, node: Node) -> Network:
    node.require(mode=b"constant", value=0)
    if node.constant(2, 0) != 0 or node.constant(3) is not None:
        raise ValueError("it must pad with zeros, and state every axis")
    pads = np.reshape(node.options.get("pads", node.constant(1)), (2, network.output.ndim))
    if np.prod(pads.sum(0) + network.output.shape, dtype=float) > MAX_NEURONS:
        raise ValueError("it pads too much")
    return network.arranged(np.pad(network.output, pads.T, constant_values=PADDING)).scale()


def _reshape(network: Network, node: Node) -> Network:
    before = network.output.shape
    return network.arranged(network.output.reshape([size or before[k] for k, size in enumerate(node.constant(1))]))


def _flatten(network: Network, node: Node) -> Network:
    axis = node.options.get("axis", 1)
    if abs(axis) > network.output.ndim:
        raise ValueError(f"it has no axis {axis}")
    return network.arranged(network.output.reshape(int(np.prod(network.output.shape[:axis])), -1))


def _slice(network: Network, node: Node) -> Network:
    starts = node.options.get("starts", node.constant(1))
    ends = node.options.get("ends", node.constant(2))
    cuts = [slice(None)] * network.output.ndim
    steps = node.constant(4, [1] * len(starts))
    for axis, start, end, step in zip(node.axes(3, range(len(starts))), starts, ends, steps, strict=True):
        cuts[axis] = slice(int(start), int(end), int(step))
    return network.arranged(network.output[tuple(cuts)])


def _gather(network: Network, node: Node) -> Network:
    if node.constant(1).size * network.output.size > MAX_NEURONS**2 // 10_000:
        raise ValueError("it takes too many values")
    return network.arranged(np.asarray(network.output.take(node.constant(1), node.options.get("axis", 0))))


def _concat(network: Network, node: Node) -> Network:
    parts = [part for part in node.data if part is not None]
    if len(parts) < len(node.data) or sum(part.size for part in parts) > MAX_NEURONS:
        raise ValueError("it must join layers' values alone, and not too many")
    return network.arranged(np.concatenate(parts, node.options["axis"]))


def final_softmax(network: Network, node: Node) -> Network:
    """It never changes the class."""
    if network.output.shape[node.options.get("axis", -1)] != network.output.size:
        raise ValueError("it must be over the classes")
    return network


def _curve(kind: int, alpha: float = 0.0) -> Callable[[Network, Node], Network]:
    return lambda network, node: network.curved(Curve(kind, node.options.get("alpha", float(np.float32(alpha)))))


READERS: dict[str, Callable[[Network, Node], Network]] = {
    **dict.fromkeys(("Gemm", "MatMul"), _gemm),
    "Conv": _conv,
    **dict.fromkeys(("MaxPool", "AveragePool"), _pool),
    **dict.fromkeys(("GlobalMaxPool", "GlobalAveragePool", "ReduceMax", "ReduceMean", "ReduceSum"), _reduce),
    "Relu": lambda network, node: network.relu(),
    "LeakyRelu": _curve(LEAKY_RELU, 0.01),
    "Elu": _curve(ELU, 1.0),
    "Tanh": _curve(TANH),
    "Sigmoid": _curve(SIGMOID),
    **dict.fromkeys(("Add", "Sub"), _add),
    "Mul": _multiply,
    "Div": _divide,
    "BatchNormalization": _batch_norm,
    "Pad": _pad,
    "Flatten": _flatten,
    "Reshape": _reshape,
    "Slice": _slice,
    "Gather": _gather,
    "Concat": _concat,
    "Squeeze": lambda network, node: network.arranged(network.output.squeeze(node.axes(1))),
    "Unsqueeze": lambda network, node: network.arranged(np.expand_dims(network.output, node.axes(1))),
    "Transpose": lambda network, node: network.arranged(network.output.transpose(node.options.get("perm"))),
    "Identity": lambda network, node: network,
    "Cast": _cast,
    "Dropout": _dropout,
}
