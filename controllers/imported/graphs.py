"""ONNX files as people export them, made whole and plain: one input, standard operators, and no other file needed."""

import re
from collections.abc import Iterator, Sequence
from math import prod
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError
from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, checker, inliner
from onnx.external_data_helper import ExternalDataInfo, load_external_data_for_model, uses_external_data

from ...errors import SteerwatchError

MAX_BYTES = 200_000_000  # with the weights
MAX_NODES = 10_000  # and as many constants
MAX_DIMENSIONS = 16
MAX_INPUTS = 2**24
MAX_FOLDED_BYTES = 50_000_000  # of one constant that is worked out beforehand
STANDARD = "", "ai.onnx"  # the domain of the standard operators has two names
MALFORMED = ValueError, LookupError, TypeError, AttributeError, ArithmeticError, checker.ValidationError
_FOLDING: dict[str, Any] = {
    "skip_optimizations": ["graph_fusion", "dead_node_elimination"],
    "size_threshold": MAX_FOLDED_BYTES,
}
_NESTED = AttributeProto.GRAPH, AttributeProto.GRAPHS


def read_onnx(path: Path, size: tuple[int, int] | None = None) -> ModelProto:
    """With a batch of one, and with whatever only works out shapes folded away.

    `size` is for an input whose rows and columns were left open.
    """
    if not path.is_file():
        raise SteerwatchError(f"There is no network at {path}. Check the path.")
    _require_small(path.stat().st_size, path)
    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except DecodeError as error:
        raise SteerwatchError(f"{path} is not an ONNX file, or is damaged. Export it again.") from error
    if max(len(model.graph.node), len(model.graph.initializer), len(model.functions)) > MAX_NODES:
        raise SteerwatchError(f"{path} has over {MAX_NODES:,} nodes or constants. Give a smaller network.")
    _fix_input(model.graph, size, path)
    try:
        _load_weights(model, path)
        model = inliner.inline_local_functions(model) if model.functions else model
    except (*MALFORMED, OSError, RuntimeError) as error:
        raise SteerwatchError(
            f"{path} keeps its weights in another file, which cannot be read ({first_line(error)}). "
            "Put that file beside it, under the name that it was exported with."
        ) from None
    return _folded(model, path) if _has_plumbing(model.graph) else model


def require_plain(model: ModelProto, name: object) -> None:
    """Running such a graph reads no file, calls no other code, and comes to an end."""
    for node in model.graph.node:
        if node.domain not in STANDARD or any(attribute.type in _NESTED for attribute in node.attribute):
            raise SteerwatchError(
                f"{name} has the {node.op_type} layer {node.name!r}, which is a loop, a branch or no standard "
                "operator. Export it without, or pass it to the library's `import_network` as a function."
            )
    if model.functions or model.graph.sparse_initializer or any(map(uses_external_data, _tensors(model.graph))):
        raise SteerwatchError(f"{name} has sparse weights, or parts that lie elsewhere. Export it again.")


def image_input(graph: GraphProto) -> ValueInfoProto:
    return _inputs(graph)[0]


def shape_of(value: ValueInfoProto) -> list[int]:
    return [size.dim_value for size in value.type.tensor_type.shape.dim]


def steering_output(graph: GraphProto) -> str:
    """The one that is named for it, or else the first, as where the throttle follows."""
    names = [value.name for value in graph.output]
    return next((name for name in names if re.search("steer|angle", name, re.IGNORECASE)), names[0])


def leading_to(graph: GraphProto, names: Sequence[str]) -> list[NodeProto]:
    """The nodes that these values depend on, in order."""
    needed = set(names)
    nodes = []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            nodes.append(node)
            needed.update(filter(None, node.input))
    return nodes[::-1]


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


def _require_small(size: int, path: Path) -> None:
    if size > MAX_BYTES:
        raise SteerwatchError(f"{path} is larger than {MAX_BYTES // 10**6} MB, the limit. Give a smaller network.")


def _inputs(graph: GraphProto) -> list[ValueInfoProto]:
    constants = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in constants]


def _fix_input(graph: GraphProto, size: tuple[int, int] | None, path: Path) -> None:
    inputs = _inputs(graph)
    if len(inputs) != 1 or not graph.output:
        names = ", ".join(repr(value.name) for value in inputs[:5]) or "none"
        raise SteerwatchError(f"{path} must have one input and an output, but its inputs are {names}. Export it so.")
    sizes = inputs[0].type.tensor_type.shape.dim
    if len(sizes) > MAX_DIMENSIONS:
        raise SteerwatchError(f"The input of {path} has over {MAX_DIMENSIONS} dimensions. Export it with fewer.")
    if len(sizes) > 1:
        if sizes[0].dim_value > 1:
            raise SteerwatchError(
                f"The input of {path} has shape {shape_of(inputs[0])}. Export it with a batch of one."
            )
        sizes[0].dim_value = 1
    unknown = [own for own in sizes if own.dim_value < 1]
    if size and len(unknown) == len(size):
        for own, value in zip(unknown, size, strict=True):
            own.dim_value = value
    elif unknown or not sizes:
        raise SteerwatchError(
            f"The input of {path} has no fixed size. Export it with only the batch size left open, or import it with "
            "--size."
        )
    if prod(shape_of(inputs[0])) > MAX_INPUTS:
        raise SteerwatchError(f"The input of {path} has over {MAX_INPUTS:,} values, the limit. Give a smaller network.")


def _tensors(graph: GraphProto) -> Iterator[TensorProto]:
    yield from graph.initializer
    for attribute in (attribute for node in graph.node for attribute in node.attribute):
        yield from (attribute.t, *attribute.tensors, attribute.sparse_tensor.values, attribute.sparse_tensor.indices)
        for inner in (attribute.g, *attribute.graphs):
            yield from _tensors(inner)


def _load_weights(model: ModelProto, path: Path) -> None:
    """onnx itself refuses a file outside the network's folder."""
    places = [ExternalDataInfo(tensor) for tensor in _tensors(model.graph) if uses_external_data(tensor)]
    if places:
        _require_small(sum(own.length or (path.parent / own.location).stat().st_size for own in places), path)
        load_external_data_for_model(model, str(path.parent))


def _has_plumbing(graph: GraphProto) -> bool:
    """Whether some node does not depend on the input's values."""
    varying = {image_input(graph).name}
    for node in graph.node:
        if node.op_type not in ("Shape", "Size") and varying.intersection(node.input):
            varying.update(node.output)
        elif node.op_type not in ("Constant", "Identity"):
            return True
    return False


def _folded(model: ModelProto, path: Path) -> ModelProto:
    """No layers are fused, since that would round their weights."""
    import onnxslim  # it takes a second

    try:
        folded = onnxslim.slim(model, **_FOLDING)
    except Exception as error:  # its errors have no common base
        raise SteerwatchError(f"The shapes in {path} do not fit ({first_line(error)}). Export it again.") from None
    assert isinstance(folded, ModelProto)
    return folded
