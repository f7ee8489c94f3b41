"""What the monitor needs of whatever watches the road ahead."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from ..camera import Box, Camera, Pixels


class Detection(NamedTuple):
    scores: Mapping[str, float]  # one for each name that the detector provides
    box: Box | None = None  # around the likeliest obstacle or hazard


class Detector(Protocol):
    @property
    def camera(self) -> Camera: ...

    @property
    def provides(self) -> frozenset[str]:
        """The names of its scores, such as "obstacle". A signal is measured only if what it needs is provided."""
        ...

    def detect(self, image: Pixels) -> Detection: ...
