"""What the monitor needs of whatever steers. `adapters` has a file for each kind of network."""

from collections.abc import Iterable, Sequence
from math import nan
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from ..camera import Camera, Pixels
from .nn.layers import Floats
from .preprocessing import SteeringClasses

BLOCK = 800  # samples drawn at a time, few enough to stay in the processor's cache
DECIDERS = 62
"""Further samples that make the decision. On the samples that chose it, a decision looks surer than it is."""


class ControllerOutput(NamedTuple):
    """A controller's answer for one image."""

    logits: Iterable[Floats] = ()  # blocks of (classes, samples), which the monitor reads once and overwrites
    deciders: int = 0  # so many of the first samples only choose the decision; with 0, all do both jobs
    frame: Pixels | None = None  # what the network saw, for the HUD
    lanes: Floats | None = None  # (networks, 2, `lane.SIZE`): readings of the lane, and their standard deviations
    fault: str = ""  # why the answer cannot be trusted: "crashed", "late" or "one_sample"
    steering: float = nan  # degrees, where that is finer than the decision's class


@runtime_checkable
class Controller(Protocol):
    @property
    def camera(self) -> Camera | None:
        """The camera whose images it takes. None if it takes any as they come."""
        ...

    @property
    def classes(self) -> SteeringClasses: ...

    @property
    def provides(self) -> frozenset[str]:
        """What signals may need of it: "samples" if its logits are draws from a posterior, and "lane"."""
        ...

    def predict(
        self, images: Sequence[Pixels], samples: int, rngs: Sequence[np.random.Generator]
    ) -> Sequence[ControllerOutput]:
        """An answer for each image, of `samples` draws made with that image's generator."""
        ...
