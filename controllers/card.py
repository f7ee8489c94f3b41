"""What a model file says about itself, beside its weights."""

from typing import Any, Literal

from pydantic import Field

from ..rules import Rule
from ..settings import Settings
from .imported.steering import Import
from .preprocessing import Preprocessing, SteeringClasses

PosteriorKind = Literal["vi", "mcd", "hmc", "ensemble"]


class Origin(Settings):
    """Where frames came from."""

    simulator: str  # "embedded", "carla" or "recording"
    version: str = ""
    vehicle: str = ""
    camera: dict[str, float] = Field(default_factory=dict)
    weathers: tuple[str, ...] = ()
    frames: int = 0


class Calibration(Settings):
    rules: tuple[Rule, ...] = Field(min_length=1)
    stop_rate: float  # the chance of a needless stop in one unit is at most this
    unit: str  # "drive", or a block of frames
    units: int
    samples: int
    origin: Origin


class Card(Settings):
    posterior: PosteriorKind
    recipe: str
    seed: int
    preprocessing: Preprocessing
    classes: SteeringClasses
    trained_on: tuple[Origin, ...]
    validation: dict[str, Any] = Field(default_factory=dict)
    calibration: Calibration | None = None
    # What is said above is then of the members, which only read the lane. A card without it must keep its digest.
    imported: Import | None = Field(default=None, exclude_if=lambda about: about is None)
