"""The examples that were painted lately, from which each batch is drawn."""

from collections.abc import Sequence

import torch
from torch import Tensor

RIVALS = 3  # for each place in a batch
UNTRIED = 1.0  # the loss that an example is taken to have at first
LOSSES = (0.3, 2.3)  # the least and the most that one counts for; some things cannot be seen at all


class ExamplePool:
    """Those that went badly when last drawn come up more often. It lies where `chance` draws."""

    def __init__(self, size: int, chance: torch.Generator) -> None:
        self.added = 0
        self._columns: list[Tensor] = []
        self._losses = torch.empty(size, device=chance.device)
        self._chance = chance

    def add(self, columns: Sequence[Tensor]) -> None:
        """Each has a row for each example."""
        size = len(self._losses)
        device = self._losses.device
        if not self._columns:
            self._columns = [torch.empty(size, *own.shape[1:], dtype=own.dtype, device=device) for own in columns]
        places = torch.arange(self.added, self.added + len(columns[0]), device=device) % size
        for kept, own in zip(self._columns, columns, strict=True):
            kept[places] = own.to(device)
        self._losses.index_fill_(0, places, UNTRIED)
        self.added += len(places)

    def draw(self, count: int) -> tuple[Tensor, ...]:
        """Their places, and then each column."""
        held = min(self.added, len(self._losses))
        rivals = torch.randint(held, (count, RIVALS), generator=self._chance, device=self._losses.device)
        bids = self._losses[rivals] * torch.rand(rivals.shape, generator=self._chance, device=rivals.device)
        chosen = rivals.gather(1, bids.argmax(1, keepdim=True))[:, 0]
        return chosen, *(column.index_select(0, chosen) for column in self._columns)

    def update(self, chosen: Tensor, losses: Tensor) -> None:
        self._losses.scatter_(0, chosen, (losses.detach() + LOSSES[0]).clamp(max=LOSSES[1]))
