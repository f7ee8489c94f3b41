"""The activations inside an imported network."""

from collections import defaultdict

import numpy as np
import onnx
import torch

from ...camera import Pixels
from ...controllers.imported.networks import Graph
from ...controllers.imported.steering import Imported
from ...controllers.model import Model
from ...controllers.nn.layers import Floats
from ...controllers.nn.runtime import open_session
from ...errors import SteerwatchError
from .activations import WIDTH, Activations, summarise

ACTIVATIONS = "Relu", "LeakyRelu", "PRelu", "Elu", "Selu", "Celu", "Gelu", "Tanh", "Sigmoid", "HardSwish", "Clip"
MOST_LAYERS = 10  # of more, so many are read, evenly apart


class ImportedReader:
    """Gives what `read_activations` does, with what the posterior's heads receive in place of the last layer."""

    def __init__(self, model: Model, imported: Imported) -> None:
        self._model = model
        self._imported = imported
        self._sessions = [open_session(_with_activations(graph)) for graph in imported.graphs()]

    def __call__(self, views: list[Pixels]) -> tuple[dict[str, Activations], Floats]:
        model = self._model
        found = defaultdict(list)
        features = []
        for view in views:
            frame = model.frame(view)
            borrowed = model.features(model.card.preprocessing.frame(view))
            features.append(self._imported.features(frame, borrowed).ravel())
            for name, values in self._layers(frame).items():
                found[name].append(np.hstack(values))
        return {name: np.vstack(rows) for name, rows in found.items()}, np.array(features)

    def _layers(self, frame: Pixels) -> dict[str, list[Activations]]:
        values = self._imported.about.form.values(frame)[None]
        layers = defaultdict(list)
        for session in self._sessions:
            for depth, own in enumerate(session.run(None, {session.get_inputs()[0].name: values}), 1):
                summary = summarise(torch.from_numpy(own).float(), WIDTH // len(self._sessions))
                layers[f"{'conv' if own.ndim == 4 else 'dense'}{depth}"].append(summary.reshape(1, -1)[:, : 2 * WIDTH])
        return layers


def _with_activations(graph: Graph) -> bytes:
    """As its only outputs. One after the last weights would be the steering itself."""
    model = onnx.ModelProto()
    model.CopyFrom(graph.model)
    nodes = list(model.graph.node)
    last = max((place for place, node in enumerate(nodes) if node.op_type in ("Conv", "Gemm", "MatMul")), default=0)
    names = [node.output[0] for node in nodes[:last] if node.op_type in ACTIVATIONS]
    if not names:
        raise SteerwatchError("The imported network has no hidden layer whose activations could be read for concepts.")
    places = np.unique(np.linspace(0, len(names) - 1, MOST_LAYERS).round().astype(int))
    model.graph.ClearField("output")
    model.graph.output.extend(onnx.ValueInfoProto(name=names[place]) for place in places)
    return model.SerializeToString()
