"""What the monitor needs of whatever watches the road ahead."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from ..camera import Box, Camera, Pixels
from .nn.layers import Floats


class Sightings(NamedTuple):
    """Where things meet the ground, whether in the car's path or not. One thing may be sighted in several pieces."""

    log_odds: Floats  # (pieces,): that something stands there
    person: Floats  # the log-odds that it is a person, on foot or on two wheels
    ends: Floats  # (pieces, 2, 2): the left and the right end, each in metres to the right and ahead of the camera
    deviation: Floats  # of the distance, in metres


class Detection(NamedTuple):
    scores: Mapping[str, float]  # one for each name that the detector provides, but for "sightings"
    box: Box | None = None  # around the likeliest obstacle or hazard
    sightings: Sightings | None = None


class Detector(Protocol):
    @property
    def camera(self) -> Camera: ...

    @property
    def provides(self) -> frozenset[str]:
        """The names of its scores, such as "obscured". A signal is measured only if what it needs is provided.

        From "sightings", the monitor itself works out "obstacle", "hazard" and "distance".
        """
        ...

    def detect(self, image: Pixels) -> Detection: ...
