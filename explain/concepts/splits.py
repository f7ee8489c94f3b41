"""Which frames fit the mapping networks, which check them, and which measure the theories."""

from collections.abc import Hashable, Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Parts = NDArray[np.int8]

FIT, CHECK, TEST, UNUSED = range(4)
DEAL = FIT, TEST, CHECK, FIT, FIT, TEST, FIT, CHECK, FIT, TEST  # half, a fifth and three tenths
LEAST_DRIVES = 6  # with fewer, whole kinds of road would be missing from a part
STRETCH, GAP = 40, 10  # steps: at least 2 s, less the half second that still looks like the stretch before
MOST_STRETCHES = 40  # in one drive, about


def deal(groups: Sequence[Hashable], kinds: Sequence[str], rng: np.random.Generator) -> Parts:
    """Each row's part. A group stays whole, and the groups of each kind are spread over the parts."""
    kind_of = dict(zip(groups, kinds, strict=True))
    luck = dict(zip(kind_of, rng.random(len(kind_of)), strict=True))
    part = dict(zip(sorted(kind_of, key=lambda group: (kind_of[group], luck[group])), cycle(DEAL)))
    return np.array([part[group] for group in groups], np.int8)


class Split(NamedTuple):
    parts: Parts
    groups: NDArray[np.int64]  # each frame's drive or stretch
    unit: str


def split_drives(
    drives: NDArray[np.int64], steps: NDArray[np.int64], kinds: Sequence[str], rng: np.random.Generator
) -> Split:
    if len(np.unique(drives)) >= LEAST_DRIVES:
        return Split(deal(drives.tolist(), kinds, rng), drives, "drives")
    stretch, within = np.divmod(steps, max(STRETCH, steps.max() // MOST_STRETCHES))
    groups = drives * (stretch.max() + 1) + stretch
    parts = deal(groups.tolist(), kinds, rng)
    parts[(within < GAP) & (stretch > 0)] = UNUSED
    return Split(parts, groups, "stretches of time")


def resampled(groups: NDArray[np.int64], rng: np.random.Generator) -> NDArray[np.intp]:
    """The rows of as many groups as there are, drawn with replacement."""
    names, group = np.unique(groups, return_inverse=True)
    times = np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names))
    return np.repeat(np.arange(len(groups)), times[group])
