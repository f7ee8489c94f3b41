"""A stream of painted examples, from this process or, to keep a GPU busy, from several others."""

from collections.abc import Iterator
from sys import maxsize

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from ...camera import Pixels
from ...controllers.nn.layers import Floats
from .examples import Example, example


class _Examples(Dataset[Example]):
    """Each follows from the seed and its own number, whichever process paints it."""

    def __init__(self, roads: Pixels, paths: Floats, seed: int) -> None:
        self._roads = torch.from_numpy(roads)  # processes share a tensor, and would each copy an array
        self._paths = paths
        self._seed = seed

    def __len__(self) -> int:
        return maxsize

    def __getitem__(self, index: int) -> Example:
        rng = np.random.default_rng([self._seed, 2, index])
        road = rng.integers(len(self._roads))
        return example(self._roads[road].numpy(), self._paths[road], rng)


def painted(roads: Pixels, paths: Floats, seed: int, count: int, processes: int) -> Iterator[list[Tensor]]:
    """The fields of `count` examples at a time, without end."""
    examples = _Examples(roads, paths, seed)
    examples[0]  # compiles the painting once for all of them
    return iter(DataLoader(examples, count, num_workers=processes, generator=torch.Generator()))
