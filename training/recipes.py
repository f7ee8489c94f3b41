"""The ways to train."""

from dataclasses import dataclass

from .collection import TRAINING_WEATHERS


@dataclass(frozen=True)
class Recipe:
    name: str
    weathers: tuple[str, ...]
    drives: int
    steps: int  # of 64 frames, at most
    standardise: bool
    augment: bool  # also spreads each label over its neighbours
    tightness: float  # the weight in the loss of interval bounds on the decision
    lookout_steps: int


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
            tightness=0.24,
            lookout_steps=16_000,
        ),
        Recipe("thesis", ("ClearNoon",), 120, 3000, standardise=False, augment=False, tightness=0, lookout_steps=0),
    )
}
