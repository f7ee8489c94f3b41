"""How a frame enters a network. Patches and regions lie on a grid of 64x48 over it, whatever its own size."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ...camera import Pixels
from ...controllers.imported.form import InputForm, layout_of
from ...controllers.nn.layers import Floats
from ...controllers.preprocessing import FRAME, normalised
from ...errors import SteerwatchError
from ..bayesian import BayesianNetwork
from ..networks.network import Doubles, Indices
from .store import patch_numbers

WHITE = 255


@dataclass(frozen=True)
class Inputs:
    """Those of an imported network's `form`, or else of our own PilotNet. Each array is flat."""

    form: InputForm | None = None

    @classmethod
    def of(cls, network: BayesianNetwork) -> Self:
        return cls(network.imported.form if network.imported else None)

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return layout_of(self.form.shape)[:3] if self.form else FRAME

    def point(self, frame: Pixels) -> Floats:
        if frame.shape != self.frame_shape or frame.dtype != np.uint8:
            raise SteerwatchError(f"Expected a uint8 frame of shape {self.frame_shape}, as `model.frame` gives.")
        return (self.form.values(frame).astype(np.float32) if self.form else normalised(frame)).ravel()

    @cached_property
    def ends(self) -> tuple[Floats, Floats]:
        """Each input's value for black and for white."""
        return self.point(np.zeros(self.frame_shape, np.uint8)), self.point(np.full(self.frame_shape, WHITE, np.uint8))

    @cached_property
    def level(self) -> Doubles:
        """How far one grey level moves each."""
        return (self.ends[1].astype(np.float64) - self.ends[0]) / WHITE

    def spread(self, grid: Indices) -> Indices:
        """Each input's value in an array of the grid's shape."""
        if not self.form:
            return grid.ravel()
        rows, columns, _ = np.indices(self.frame_shape)
        places = ((2 * own + 1) * size // (2 * own.max() + 2) for own, size in zip((rows, columns), FRAME, strict=True))
        return self.form.arranged(grid[tuple(places)]).ravel()

    def groups(self, patch: int) -> list[list[int]]:
        grid = patch_numbers(patch)
        numbers = self.spread(grid)
        counts = np.bincount(numbers, minlength=grid.max() + 1)
        if not counts.all():
            raise SteerwatchError(f"The network's input has too few pixels for --patch {patch}. Give a larger one.")
        return [part.tolist() for part in np.split(np.argsort(numbers), np.cumsum(counts)[:-1])]
