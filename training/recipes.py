"""The ways to train."""

from dataclasses import dataclass

from .data.collection import TRAINING_WEATHERS


@dataclass(frozen=True)
class Recipe:
    name: str
    weathers: tuple[str, ...]
    drives: int
    steps: int  # of 64 frames, at most
    standardise: bool
    augment: bool  # also spreads each label over its neighbours
    ibp_weight: float  # the weight in the loss of interval bounds on the decision
    detector_steps: int


RECIPES = {
    recipe.name: recipe
    for recipe in (
        Recipe(
            "default",
            TRAINING_WEATHERS,
            600,
            11_000,
            standardise=True,
            augment=True,
            ibp_weight=0.24,
            detector_steps=16_000,
        ),
        Recipe("thesis", ("ClearNoon",), 120, 3000, standardise=False, augment=False, ibp_weight=0, detector_steps=0),
    )
}
