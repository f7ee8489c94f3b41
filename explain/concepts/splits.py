"""Which frames fit the mapping networks, which check them, and which measure the theories."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .clauses import Bools

Parts = NDArray[np.int8]

FIT, CHECK, TEST, UNUSED = range(4)
DEAL = FIT, TEST, CHECK, FIT, FIT, TEST, FIT, CHECK, FIT, TEST  # half, a fifth and three tenths
DEALS = 300
LEAST_FRAMES = 10  # with a concept or an output, and without it, in each part that needs it
LEAST_DRIVES = 6  # with fewer, whole kinds of road would be missing from a part
STRETCH, GAP = 30, 10  # steps: at least 1.5 s, less the half second that still looks like the stretch before
MOST_STRETCHES = 40  # in one drive, about


class Split(NamedTuple):
    parts: Parts
    groups: NDArray[np.int64]  # each frame's drive or stretch
    unit: str


def deal(groups: np.ndarray, marks: Bools, rng: np.random.Generator) -> Parts:
    """Each row's part. A group stays whole.

    Of many random deals, this is the one that spreads the columns of `marks`, (rows, any), most evenly over the parts.
    """
    names, group = np.unique(groups, return_inverse=True)
    counts = np.zeros((len(names), marks.shape[1]))
    for column, marked in enumerate(marks.T):
        counts[:, column] = np.bincount(group[marked], minlength=len(names))
    due = np.outer(np.bincount(DEAL) / len(DEAL), counts.sum(axis=0)) + 1

    def evenness(parts: Parts) -> float:
        dealt = np.eye(UNUSED)[parts].T @ counts
        return float((dealt >= LEAST_FRAMES).all(axis=0).sum() + np.sqrt(np.minimum(dealt / due, 1)).min(axis=0).sum())

    cards = np.resize(np.array(DEAL, np.int8), len(names))
    return max((rng.permutation(cards) for _ in range(DEALS if counts.size < 10**5 else 1)), key=evenness)[group]


def split_drives(drives: NDArray[np.int64], steps: NDArray[np.int64], marks: Bools, rng: np.random.Generator) -> Split:
    if len(np.unique(drives)) >= LEAST_DRIVES:
        return Split(deal(drives, marks, rng), drives, "drives")
    stretch, within = np.divmod(steps, max(STRETCH, steps.max() // MOST_STRETCHES))
    groups, used = drives * (stretch.max() + 1) + stretch, (within >= GAP) | (stretch == 0)
    parts = deal(groups, marks & used[:, None], rng)
    parts[~used] = UNUSED
    return Split(parts, groups, "stretches of time")


def resampled(groups: NDArray[np.int64], rng: np.random.Generator) -> NDArray[np.intp]:
    """The rows of as many groups as there are, drawn with replacement."""
    names, group = np.unique(groups, return_inverse=True)
    times = np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names))
    return np.repeat(np.arange(len(groups)), times[group])
