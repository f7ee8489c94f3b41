"""Run fixed layers on one frame at a time, through ONNX Runtime."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .layers import Conv, Floats, Layer


def open_session(model: bytes) -> Any:
    """On one core, and silent."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    options.add_session_config_entry("session.load_model_format", "ONNX")
    onnxruntime.disable_telemetry_events()
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)


class Runtime:
    """One input a call, so that a result never depends on what else was in a batch.

    A call returns the last layer's output, before any ReLU, and then each channel's mean activation in
    every layer listed in `pooled`. Each is a batch of one.
    """

    def __init__(self, layers: Sequence[Layer], shape: tuple[int, ...], pooled: Sequence[int] = ()) -> None:
        from onnx import TensorProto, helper, numpy_helper

        self._made_of = layers, shape, pooled
        nodes = []
        weights = []
        value = "input"

        def add(operation: str, *constants: str, **attributes: int | list[int]) -> str:
            nodes.append(helper.make_node(operation, [value, *constants], [f"v{len(nodes)}"], **attributes))  # pyright: ignore[reportArgumentType]
            return f"v{len(nodes) - 1}"

        means = []
        for depth, layer in enumerate(layers):
            names = f"weight{depth}", f"bias{depth}"
            weights += map(numpy_helper.from_array, (layer.weight, layer.bias), names)
            if isinstance(layer, Conv):
                value = add(
                    "Conv", *names, strides=[layer.stride] * 2, pads=[layer.padding] * 4, dilations=[layer.dilation] * 2
                )
            else:
                value = add("Flatten")
                value = add("Gemm", *names, transB=1)
            if depth < len(layers) - 1:
                value = add("Relu")
            if depth in pooled:
                means.append(add("GlobalAveragePool"))

        self._outputs = [value, *means]
        graph = helper.make_graph(
            nodes,
            "layers",
            [helper.make_tensor_value_info("input", TensorProto.FLOAT, (1, *shape))],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in self._outputs],
            weights,
        )
        model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
        self._session = open_session(model.SerializeToString())
        self._shape = (1, *shape)

    def __reduce__(self) -> tuple[Any, ...]:
        """A session cannot go to another process."""
        return Runtime, self._made_of

    def __call__(self, values: Floats) -> list[Floats]:
        outputs = self._session.run(self._outputs, {"input": values.reshape(self._shape)})
        return [np.asarray(output) for output in outputs]
