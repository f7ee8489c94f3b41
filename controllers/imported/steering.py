"""The part of a model that is the user's own, and how its output becomes the monitor's steering classes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import nan
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ...camera import Pixels
from ...errors import SteerwatchError
from ...settings import Settings
from ..nn.layers import Dense, Floats, stacked
from ..posteriors.chain import DeepEnsemble
from ..posteriors.laplace import Laplace
from ..posteriors.mixture import Mixture
from ..preprocessing import SteeringClasses
from .form import InputForm
from .networks import Call, Function, Graph

SPREAD = 2.4  # degrees: how widely one number is spread over the classes, as the labels of training are
_NO_GRAPH = (
    "This model was made for a function, which no file holds and no proof can read. "
    "To sweep or explain the network, import it as a torch module or an ONNX file."
)


class Import(Settings):
    """What a model's card says of its imported network."""

    form: InputForm
    outputs: int = Field(ge=1, le=1001)  # 1 for a number, or else the classes, from left to right
    scale: float  # degrees for an output of 1, or for the last class
    posterior: Literal["laplace", "ensemble"]
    graphs: int = Field(ge=0, le=64)  # with none it is a function, which no file holds
    borrows: bool = False  # its own features are out of reach, so the posterior reads those of the model's members

    @property
    def classes(self) -> SteeringClasses:
        if self.outputs == 1:
            return SteeringClasses()
        return SteeringClasses(count=self.outputs, spacing=2 * abs(self.scale) / (self.outputs - 1))

    def head(self, features: int = 0) -> Dense:
        """From so many features and then the output, to logits. Those of a number favour the nearest class."""
        angles = self.classes.angles
        if self.outputs == 1:
            weight = angles[:, None] * self.scale / SPREAD**2
            bias = -((angles / SPREAD) ** 2) / 2
        else:
            weight = np.eye(self.outputs)[:: 1 if self.scale > 0 else -1]
            bias = np.zeros(self.outputs)
        return Dense(np.pad(weight, ((0, 0), (features, 0))).astype(np.float32), bias.astype(np.float32))


@dataclass(frozen=True)
class Imported:
    """Several networks are an ensemble. One has `laplace`."""

    about: Import
    networks: tuple[Graph | Call, ...]
    laplace: Laplace | None = None

    @cached_property
    def posterior(self) -> Mixture:
        alone = DeepEnsemble(stacked([(self.about.head(),)]))
        return Mixture((self.laplace,) if self.laplace else (alone,) * self.about.graphs)

    def require_network(self) -> None:
        if not self.networks:
            raise SteerwatchError(f"{_NO_GRAPH} To drive or replay, load it with `load_model(path, function=...)`.")

    def graphs(self) -> list[Graph]:
        if not self.about.graphs:
            raise SteerwatchError(_NO_GRAPH)
        return [network for network in self.networks if isinstance(network, Graph)]

    def features(self, frame: Pixels, borrowed: Floats) -> Floats:
        """(networks, values): what each one's head receives, which ends with its output."""
        values = self.about.form.values(frame)
        answers = (network(values) for network in self.networks)
        return np.array([np.concatenate([borrowed if self.about.borrows else own, output]) for own, output in answers])

    def steering(self, features: Floats) -> float:
        """In degrees, just as the network gives it. NaN for classes, where the likeliest steers."""
        return self.about.scale * float(features[:, -1].mean()) if self.about.outputs == 1 else nan

    def arrays(self) -> dict[str, NDArray[Any]]:
        graphs = self.graphs() if self.about.graphs else []
        arrays = {f"graph{number}": np.frombuffer(own.content, np.uint8) for number, own in enumerate(graphs)}
        if laplace := self.laplace:
            return arrays | {
                "shifts.weight": laplace.shifts.weight,
                "shifts.bias": laplace.shifts.bias,
                "tilt": laplace.tilt,
            }
        return arrays

    @classmethod
    def of(cls, about: Import, arrays: Mapping[str, NDArray[Any]], function: Function | None) -> Self:
        """The inverse of `arrays`."""
        graphs = tuple(Graph(arrays[f"graph{number}"].tobytes()) for number in range(about.graphs))
        laplace = None
        if about.posterior == "laplace":
            shifts = Dense(arrays["shifts.weight"], arrays["shifts.bias"])
            laplace = Laplace(about.head(shifts.weight.shape[1] - about.outputs), shifts, arrays["tilt"])
        return cls(about, (Call(function),) if function else graphs, laplace)
