"""Read a network from an ONNX graph."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import AttributeProto, TensorProto, checker, helper, numpy_helper

from ...controllers.imported.graphs import (
    MALFORMED,
    STANDARD,
    first_line,
    image_input,
    leading_to,
    read_onnx,
    shape_of,
    steering_output,
)
from ...errors import SteerwatchError
from .network import Indices, Network
from .onnx_layers import READERS, SEVERAL_INPUTS, Node, final_softmax

NEWEST_OPSET = onnx.defs.onnx_opset_version()
INPUTS = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.UINT8
NUMERIC = AttributeProto.INT, AttributeProto.INTS, AttributeProto.FLOAT, AttributeProto.FLOATS
PLAIN = *NUMERIC, AttributeProto.STRING, AttributeProto.TENSOR


def load_onnx(path: Path | str) -> Network:
    """Of the layers in `READERS`, with one input. Of several outputs it is the steering's, or else the first."""
    model = read_onnx(Path(path))
    return network_of(model, [steering_output(model.graph)], path)


def network_of(model: onnx.ModelProto, outputs: Sequence[str], name: object) -> Network:
    """Its output is those values, end to end. A final softmax is dropped: it never changes the class."""
    graph = model.graph
    nodes = leading_to(graph, outputs)
    _require_known(nodes, name)
    constants = _constants(graph, name)
    given = image_input(graph)
    if given.type.tensor_type.elem_type not in INPUTS:
        raise SteerwatchError(f"The input of {name} is not of floating-point numbers. Export it with such an input.")
    shape = shape_of(given)
    network = Network.taking(*shape[len(shape) > 1 :])
    values: dict[str, Indices] = {given.name: network.output[None] if len(shape) > 1 else network.output}
    readers_left = Counter([*outputs, *(own for node in nodes for own in node.input)])
    opset = max((own.version for own in model.opset_import if own.domain in STANDARD), default=NEWEST_OPSET)
    for node in nodes:
        try:
            _check_node(node, opset)
            options = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
            result = node.output[0]
            readers_left.subtract(node.input)
            if result in constants or result in values:
                raise ValueError("its output has the name of another value")
            if node.op_type == "Constant":
                (value,) = options.values()
                constants[result] = numpy_helper.to_array(value) if "value" in options else np.array(value)
            elif node.op_type == "Identity" and node.input[0] in constants:
                constants[result] = constants[node.input[0]]
            else:
                data = [values[own] if own and own not in constants else None for own in node.input]
                kept = [own for key, own in values.items() if readers_left[key]]
                network = _read(network, Node(node, data, list(map(constants.get, node.input)), options), kept)
                values[result] = network.output
        except MALFORMED as error:
            cause = first_line(error)
            raise SteerwatchError(f"Cannot use the {node.op_type} layer {node.name!r} of {name}: {cause}.") from error
    if not all(own in values and values[own].size for own in outputs):
        raise SteerwatchError(f"The output of {name} does not come from its input. Export it again.")
    return replace(network, output=np.concatenate([values[own].ravel() for own in outputs]), sealed=False)


def _read(network: Network, node: Node, kept: Sequence[Indices]) -> Network:
    """`kept` are the values that later nodes still read."""
    data = [own for own in node.data if own is not None]
    if node.proto.op_type not in SEVERAL_INPUTS and (node.data[0] is None or len(data) > 1):
        raise ValueError("the data must be its first input, and the others constants")
    last = network.numbered[-1][1].start if network.layers else 0
    network = replace(network, output=data[0], sealed=any(own.max(initial=-1) >= last for own in kept))
    with np.errstate(all="raise"):
        return READERS.get(node.proto.op_type, final_softmax)(network, node)


def _require_known(nodes: Sequence[onnx.NodeProto], name: object) -> None:
    for place, node in enumerate(nodes):
        is_last = all(later.op_type == "Identity" for later in nodes[place + 1 : place + 3])
        is_last_softmax = node.op_type in ("Softmax", "LogSoftmax") and is_last and len(nodes) - place <= 3
        if node.domain not in STANDARD or not (node.op_type in (*READERS, "Constant") or is_last_softmax):
            raise SteerwatchError(
                f"{name} has the {node.op_type} layer {node.name!r}, which cannot be verified. The network can still "
                f"drive and be swept. For proofs, use only {', '.join(sorted(READERS))}."
            )


def _constants(graph: onnx.GraphProto, name: object) -> dict[str, NDArray[Any]]:
    try:
        constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    except MALFORMED as error:
        raise SteerwatchError(f"The weights in {name} are damaged ({error}). Export it again.") from error
    if len(constants) < len(graph.initializer):
        raise SteerwatchError(f"{name} has two weights of one name. Export it again.")
    return constants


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
