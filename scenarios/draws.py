"""Drawing an episode's values from a scenario's ranges, and noting each under its key."""

from collections.abc import Sequence

import numpy as np

Drawn = dict[str, float | str]


class Draws:
    """A value that the scenario fixes is not noted."""

    def __init__(self, rng: np.random.Generator, noted: Drawn | None = None, table: str = "") -> None:
        self.rng = rng
        self.noted: Drawn = {} if noted is None else noted
        self._table = table

    def within(self, table: str) -> "Draws":
        return Draws(self.rng, self.noted, f"{self._table}{table}.")

    def uniform(self, key: str, span: tuple[float, float]) -> float:
        value = self.rng.uniform(*span)
        if span[0] < span[1]:
            self.noted[self._table + key] = value
        return value

    def choice(self, key: str, options: Sequence[str]) -> str:
        value = options[int(self.rng.integers(len(options)))]
        if len(set(options)) > 1:
            self.noted[self._table + key] = value
        return value
