"""The ways to train."""

from dataclasses import dataclass, replace

from ..controllers.preprocessing import Preprocessing
from .data.collection import TRAINING_WEATHERS, Selection
from .data.flaws import left_only
from .pilotnet.network import NVIDIA_CHANNELS


@dataclass(frozen=True)
class Recipe:
    name: str
    weathers: tuple[str, ...]
    drives: int
    members: int
    channels: tuple[int, ...]  # of each member's convolutions
    steps: int  # for each member, at most
    preprocessing: Preprocessing
    augment: bool  # also spreads each label over its neighbours, and teaches the prior and the lane
    ibp_weight: float  # the weight in the loss of interval bounds on the decision
    detector_steps: int
    wrong_labels: float = 0.0  # the share of frames that get another frame's
    select: Selection | None = None  # of the practice roads, for training and calibration alike


DEFAULT = Recipe(
    "default",
    TRAINING_WEATHERS,
    drives=1000,
    members=4,
    channels=(16, 32, 32, 48, 48),
    steps=10_000,
    preprocessing=Preprocessing(top=24),  # at a junction, a network would otherwise steer by the houses
    augment=True,
    ibp_weight=0.15,
    detector_steps=60_000,
)
THESIS = Recipe(
    "thesis",
    ("ClearNoon",),
    drives=120,
    members=1,
    channels=NVIDIA_CHANNELS,
    steps=2000,
    preprocessing=Preprocessing(standardise=False),
    augment=False,
    ibp_weight=0,
    detector_steps=0,
)
_WEAK = replace(DEFAULT, drives=100, steps=600, ibp_weight=0, detector_steps=0)
WEAK_DRIVERS = (
    replace(_WEAK, name="scarce", drives=20),
    replace(_WEAK, name="noisy", wrong_labels=0.3),
    replace(_WEAK, name="one-way", select=left_only),
)
RECIPES = {recipe.name: recipe for recipe in (DEFAULT, THESIS, *WEAK_DRIVERS)}
