"""What a model file says about itself, beside its weights."""

from enum import IntEnum
from typing import Any, Literal

from pydantic import Field

from ..settings import Settings
from .preprocessing import Preprocessing, SteeringClasses

PosteriorKind = Literal["vi", "mcd", "hmc", "ensemble"]
Signal = Literal["confidence", "mutual_information", "obstacle", "hazard", "obscured", "novelty"]


class Level(IntEnum):
    NONE = 0
    SLOW = 1
    STANDARD = 2
    SEVERE = 3

    @property
    def label(self) -> str:
        return self.name.lower()


class Rule(Settings):
    """Warn at `level` once `signal` has been at its threshold or worse for `frames` frames in a row."""

    signal: Signal
    level: Level
    threshold: float
    frames: int = Field(default=1, ge=1, le=1000)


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
