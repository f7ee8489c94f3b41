"""The examples that were painted lately, from which each batch is drawn."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from .examples import Example

SIZE = 100_000  # 1 GB
RIVALS = 3  # for each place in a batch
UNTRIED = 1.0  # the loss that an example is taken to have at first
LOSSES = (0.3, 2.3)  # the least and the most that one counts for; some things cannot be seen at all


class ExamplePool:
    """Those that went badly when last drawn come up more often."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._examples: dict[int, Example] = {}
        self._losses = np.empty(SIZE)
        self._added = 0
        self._rng = rng

    def __len__(self) -> int:
        return len(self._examples)

    def add(self, examples: Iterable[Example]) -> None:
        for example in examples:
            self._examples[self._added % SIZE] = example
            self._losses[self._added % SIZE] = UNTRIED
            self._added += 1

    def draw(self, count: int) -> tuple[NDArray[np.int64], list[Example]]:
        rivals = self._rng.integers(len(self), size=(count, RIVALS))
        bids = self._losses[rivals] * self._rng.random(rivals.shape)
        chosen = rivals[np.arange(count), bids.argmax(1)]
        return chosen, [self._examples[place] for place in chosen.tolist()]

    def update(self, chosen: NDArray[np.int64], losses: Sequence[float]) -> None:
        self._losses[chosen] = np.minimum(np.add(losses, LOSSES[0]), LOSSES[1])
