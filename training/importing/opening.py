"""ONNX files, torch modules and functions, as networks that a model can run."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
import onnx

from ...camera import SHARP_CAMERA
from ...controllers.imported.graphs import first_line, leading_to, read_onnx, require_plain, steering_output
from ...controllers.imported.networks import Call, Function, Graph
from ...controllers.imported.stated import StatedForm
from ...controllers.member import MAX_MEMBERS
from ...errors import SteerwatchError

if TYPE_CHECKING:
    from torch import nn

DENSE = "Gemm", "MatMul"
MOST_BYTES = 1_000_000_000  # so that they fit in a model file
MOST_FEATURES = 1200  # that the posterior reads


def opened(
    sources: Sequence[Path | Function], stated: StatedForm, size: tuple[int, int] | None
) -> tuple[tuple[Graph | Call, ...], StatedForm, int]:
    """The networks, what is then known of their input, and the size of their output."""
    if not 1 <= len(sources) <= MAX_MEMBERS:
        raise SteerwatchError(f"Give 1 to {MAX_MEMBERS} networks, not {len(sources)}.")
    networks, forms = zip(*(_open(source, stated, size, len(sources) == 1) for source in sources), strict=True)
    if len(networks) > 1 and any(isinstance(network, Call) for network in networks):
        raise SteerwatchError("An ensemble must be of ONNX files or torch modules. Give a function alone.")
    if sum(len(network.content) for network in networks if isinstance(network, Graph)) > MOST_BYTES:
        raise SteerwatchError(f"The networks are over {MOST_BYTES // 10**6} MB together, the limit. Give fewer.")
    if len(set(networks)) < len(networks):
        raise SteerwatchError("The same network is given twice, and would always agree with itself. Give it once.")
    outputs = list(map(_outputs, sources, networks, forms))
    if len({(form.shape, form.dtype, count) for form, count in zip(forms, outputs, strict=True)}) > 1:
        listed = "; ".join(f"{form.shape} to {count}" for form, count in zip(forms, outputs, strict=True))
        raise SteerwatchError(f"An ensemble's networks must take and give the same, not {listed}. Import them apart.")
    return networks, forms[0], outputs[0]


def _open(
    source: Path | Function, stated: StatedForm, size: tuple[int, int] | None, is_alone: bool
) -> tuple[Graph | Call, StatedForm]:
    torch = sys.modules.get("torch")  # whoever has a module has imported it
    if isinstance(source, Path):
        model = read_onnx(source, size)
    elif torch and isinstance(source, torch.nn.Module):
        from ...controllers.imported.exporting import exported

        if not stated.shape:
            raise SteerwatchError("A module does not state its input. Give one's `shape`, such as (3, 66, 200).")
        model = exported(cast("nn.Module", source), stated.shape)
    elif stated.shape:
        return Call(source), stated
    else:
        return Call(source), replace(stated, shape=(*SHARP_CAMERA.shape, 3), dtype="uint8")
    return _cut(model, _features(model.graph) if is_alone else [], _name(source)), stated.with_file(model)


def _name(source: Path | Function) -> str:
    return str(source) if isinstance(source, Path) else "The network"


def _outputs(source: Path | Function, network: Graph | Call, stated: StatedForm) -> int:
    form = stated.forms()[0]
    values = form.values(form.frame(np.full((*form.camera.shape, 3), 128, np.uint8)))
    try:
        count = len(network(values)[1])
    except Exception as error:  # ONNX Runtime's errors have no common base, and a function's may be any
        raise SteerwatchError(
            f"{_name(source)} fails on an input of shape {values[None].shape}: {first_line(error)}. "
            "Check that, or export it again."
        ) from error
    if not 1 <= count <= 1001:
        raise SteerwatchError(
            f"{_name(source)} gives {count:,} values. It must give the steering, or 3 to 1,001 classes."
        )
    return count


def _cut(model: onnx.ModelProto, features: Sequence[str], name: str) -> Graph:
    """Without what the steering does not need, and without a last softmax."""
    output = steering_output(model.graph)
    for node in reversed(model.graph.node):
        if output in node.output and node.op_type in ("Identity", "Softmax", "LogSoftmax"):
            output = node.input[0]
    cut = onnx.ModelProto()
    cut.CopyFrom(model)
    for part in ("node", "output", "value_info"):
        cut.graph.ClearField(part)
    cut.graph.node.extend(leading_to(model.graph, [output]))
    cut.graph.output.extend(onnx.ValueInfoProto(name=own) for own in (*features, output))
    require_plain(cut, name)
    return Graph(cut.SerializeToString())


def _features(graph: onnx.GraphProto) -> list[str]:
    """What the last dense layers read: as many of those as the posterior has room for."""
    shapes = {tensor.name: tensor.dims for tensor in graph.initializer}
    sizes = {}
    for node in reversed(leading_to(graph, [steering_output(graph)])):
        if node.op_type == "Conv":
            break
        if node.op_type in DENSE and len(node.input) > 1 and len(shapes.get(node.input[1], ())) == 2:
            is_transposed = any(own.name == "transB" and own.i for own in node.attribute)
            sizes[node.input[0]] = shapes[node.input[1]][is_transposed]
    return [name for name, total in zip(sizes, accumulate(sizes.values()), strict=True) if total <= MOST_FEATURES]
