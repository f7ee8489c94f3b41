"""A user's network as something to run. Each gives its last layers' activations, if it can, and then its output."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..nn.layers import Floats
from ..nn.runtime import open_session

if TYPE_CHECKING:
    from onnx import ModelProto

Function = Callable[[NDArray[Any]], ArrayLike]
"""From a batch of one input to its steering: a number, that and the throttle, or a score for each class."""

FEWEST_CLASSES = 3  # fewer outputs are the steering and the throttle


@dataclass(frozen=True)
class Graph:
    """The outputs of its ONNX graph are some dense layers' inputs, and last the steering."""

    content: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        """Without its session, which cannot go to another process."""
        return Graph, (self.content,)

    @cached_property
    def model(self) -> "ModelProto":
        import onnx  # only now, so that reading a model's card stays quick

        from .graphs import require_plain

        model = onnx.load_model_from_string(self.content)
        require_plain(model, "The network")
        return model

    @property
    def outputs(self) -> list[str]:
        return [value.name for value in self.model.graph.output]

    @cached_property
    def _session(self) -> tuple[Any, str]:
        """And the name of its input."""
        session = open_session(self.model.SerializeToString())
        return session, session.get_inputs()[0].name

    def __call__(self, values: NDArray[Any]) -> tuple[Floats, Floats]:
        session, name = self._session
        *features, output = (own.ravel() for own in session.run(None, {name: values[None]}))
        return np.concatenate([np.empty(0), *features], dtype=np.float32), _steering(output)


@dataclass(frozen=True)
class Call:
    function: Function

    def __call__(self, values: NDArray[Any]) -> tuple[Floats, Floats]:
        answer: Any = self.function(values[None])
        answer = answer[0] if isinstance(answer, tuple) else answer
        output = _steering(np.ravel(answer.detach().cpu() if hasattr(answer, "detach") else answer))
        if len(output) > 1 and output.min() >= 0 and abs(output.sum() - 1) < 1e-3:
            output = np.log(output + np.float32(1e-30))
        return np.empty(0, np.float32), output


def _steering(output: NDArray[Any]) -> Floats:
    return np.asarray(output if len(output) >= FEWEST_CLASSES else output[:1], np.float32)
