"""Read a network from an ONNX file."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import AttributeProto, TensorProto, checker, helper, numpy_helper

from ...errors import SteerwatchError
from .network import Network

MAX_FILE_BYTES = 200_000_000
MAX_NODES = 10_000  # and as many constants
MAX_DIMENSIONS = 16
STANDARD = "", "ai.onnx"  # the domain of the standard operators has two names
NEWEST_OPSET = onnx.defs.onnx_opset_version()
REAL = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16
NUMERIC = AttributeProto.INT, AttributeProto.INTS, AttributeProto.FLOAT, AttributeProto.FLOATS
PLAIN = *NUMERIC, AttributeProto.STRING, AttributeProto.TENSOR
MALFORMED = ValueError, LookupError, TypeError, AttributeError, ArithmeticError, checker.ValidationError


@dataclass(frozen=True)
class Node:
    constants: list[NDArray[Any] | None]  # the node's inputs, None for the data and for those left out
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


def load_onnx(path: Path | str) -> Network:
    """A chain of the layers in `READERS`, with one input. A final softmax is dropped: it never changes the class."""
    model = _read(Path(path))
    graph = model.graph
    _check_parts(graph, path)
    try:
        constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    except MALFORMED as error:
        raise SteerwatchError(f"The weights in {path} are damaged ({error}). Export it again.") from error
    if len(constants) < len(graph.initializer):
        raise SteerwatchError(f"{path} has two weights of one name. Export it again.")
    inputs = [value for value in graph.input if value.name not in constants]
    if len(inputs) != 1 or len(graph.output) != 1:
        raise SteerwatchError(f"{path} must have one input and one output, not {len(inputs)} and {len(graph.output)}.")
    network = Network.taking(*_input_shape(inputs[0], path))
    current = inputs[0].name
    opset = max((own.version for own in model.opset_import if own.domain in STANDARD), default=NEWEST_OPSET)
    for node in graph.node:
        try:
            _check_node(node, opset)
            options = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
            if node.output[0] in constants or node.output[0] == current:
                raise ValueError("its output has the name of another value")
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
                with np.errstate(all="raise"):
                    network = reader(network, Node([constants.get(name) for name in node.input], options))
                current = node.output[0]
        except MALFORMED as error:
            cause = str(error).partition("\n")[0].rstrip(".")
            raise SteerwatchError(f"Cannot use the {node.op_type} layer {node.name!r} of {path}: {cause}.") from error
    if current != graph.output[0].name:
        raise SteerwatchError(f"The output of {path} is not its last layer. Export only the layers up to the logits.")
    return network


def _check_parts(graph: onnx.GraphProto, path: Path | str) -> None:
    if max(len(graph.node), len(graph.initializer)) > MAX_NODES:
        raise SteerwatchError(f"{path} has over {MAX_NODES:,} nodes or constants. Explain a smaller network.")
    for place, node in enumerate(graph.node, 1):
        last_softmax = node.op_type in ("Softmax", "LogSoftmax") and place == len(graph.node)
        if node.domain not in STANDARD or not (node.op_type in (*READERS, "Constant") or last_softmax):
            raise SteerwatchError(
                f"{path} has a {node.op_type} layer, which cannot be verified. Use only {', '.join(sorted(READERS))}."
            )
    if any(tensor.data_location == TensorProto.EXTERNAL for tensor in _tensors(graph)):
        raise SteerwatchError(f"{path} keeps its weights in another file. Export it again with external_data=False.")


def _check_node(node: onnx.NodeProto, opset: int) -> None:
    """An attribute that the standard does not have would otherwise be passed over."""
    if any(attribute.type not in PLAIN for attribute in node.attribute):
        raise ValueError("it has an attribute that is not a number, text or a dense tensor")
    context = checker.C.CheckerContext()
    context.ir_version = onnx.IR_VERSION
    context.opset_imports = {"": min(opset, NEWEST_OPSET)}
    standard = onnx.NodeProto()
    standard.CopyFrom(node)
    standard.domain = ""
    checker.check_node(standard, context)


def _input_shape(value: onnx.ValueInfoProto, path: Path | str) -> list[int]:
    """Without the batch."""
    if value.type.tensor_type.elem_type not in REAL:
        raise SteerwatchError(f"The input of {path} is not of floating-point numbers. Export it with such an input.")
    shape = [size.dim_value for size in value.type.tensor_type.shape.dim]
    if len(shape) > MAX_DIMENSIONS:
        raise SteerwatchError(f"The input of {path} has over {MAX_DIMENSIONS} dimensions. Export it with fewer.")
    if len(shape) > 1 and shape[0] > 1:
        raise SteerwatchError(f"The input of {path} has shape {shape}. Export it with a batch of one.")
    shape = shape[1:] if len(shape) > 1 else shape
    if not shape or min(shape) < 1:
        raise SteerwatchError(f"The input of {path} has no fixed size. Export it with only the batch size left open.")
    return shape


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
    weight = node.numbers(1) if node.options.get("transB") else node.numbers(1).T
    bias = np.ravel(node.numbers(2, 0.0))
    alpha, beta = (np.float64(node.options.get(name, 1.0)) for name in ("alpha", "beta"))
    if alpha != 1 or beta != 1:
        weight = weight * alpha
        bias = bias * beta
        network = replace(network, rounded=True)
    layer = network.dense(weight, bias)
    return layer.arranged(layer.output.reshape(*network.output.shape[:-1], -1))


def _geometry(network: Network, node: Node, kernel: list[int]) -> tuple[Network, list[int], list[int], list[int]]:
    """Strides, pads and dilations in two dimensions. A sequence becomes an image one row high."""
    rank = len(kernel)
    if rank not in (1, 2) or network.output.ndim != rank + 1:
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
        size = np.array(network.output.shape[1:])
        step = np.array(stride)
        total = np.maximum((-(-size // step) - 1) * step + (np.array(kernel) - 1) * dilation + 1 - size, 0)
        first = total // 2 if mode == b"SAME_UPPER" else total - total // 2
        pads = [*first, *(total - first)]
    if rank == 2:
        return network, stride, pads, dilation
    return network.arranged(network.output[:, None]), [1, *stride], [0, pads[0], 0, pads[1]], [1, *dilation]


def _conv(network: Network, node: Node) -> Network:
    node.require(group=1)
    weight = node.numbers(1)
    node.require(kernel_shape=list(weight.shape[2:]))
    network, *geometry = _geometry(network, node, list(weight.shape[2:]))
    network = network.conv(weight if weight.ndim == 4 else weight[:, :, None], node.numbers(2, 0.0), *geometry)
    return network if weight.ndim == 4 else network.arranged(network.output[:, 0])


def _max_pool(network: Network, node: Node) -> Network:
    node.require(ceil_mode=0)
    kernel = node.options["kernel_shape"]
    network, *geometry = _geometry(network, node, kernel)
    network = network.max_pool([1, *kernel][-2:], *geometry)
    return network if len(kernel) == 2 else network.arranged(network.output[:, 0])


def _operand(network: Network, node: Node) -> NDArray[Any]:
    node.require(axis=None)
    return np.broadcast_to(node.numbers(1, node.constant(0)), (1, *network.output.shape))[0]


def _scale(network: Network, factor: NDArray[Any]) -> Network:
    if (factor != factor.flat[0]).any():
        raise ValueError("it must scale every value by the same number; fold it into the next layer")
    return network.scale(factor.flat[0])


def _divide(network: Network, divisor: NDArray[Any]) -> Network:
    power_of_two = abs(np.frexp(divisor.flat[0])[0]) == 0.5
    return _scale(replace(network, rounded=network.rounded or not power_of_two), 1 / divisor.astype(np.float64))


def _dropout(network: Network, node: Node) -> Network:
    if node.constant(2, False):
        raise ValueError("it is in training mode; export the network after calling eval()")
    return network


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
    if (1, *network.output.shape)[node.options.get("axis", -1)] != network.output.size:
        raise ValueError("it must be over the classes")
    return network


READERS: dict[str, Callable[[Network, Node], Network]] = {
    "Gemm": _gemm,
    "MatMul": _gemm,
    "Conv": _conv,
    "MaxPool": _max_pool,
    "Relu": lambda network, node: network.relu(),
    "Add": lambda network, node: network.shift(_operand(network, node)),
    "Sub": lambda network, node: network.shift(-_operand(network, node)),
    "Mul": lambda network, node: _scale(network, _operand(network, node)),
    "Div": lambda network, node: _divide(network, _operand(network, node)),
    "Flatten": _flatten,
    "Reshape": _reshape,
    "Transpose": lambda network, node: _batched(network, network.output[None].transpose(node.options.get("perm"))),
    "Identity": lambda network, node: network,
    "Dropout": _dropout,
}
