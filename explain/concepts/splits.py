"""Which frames fit the mapping networks, which check them, and which measure the theories."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .clauses import Bools

Parts = NDArray[np.int8]

FIT, CHECK, TEST, UNUSED = range(4)
SHARES = FIT, TEST, CHECK, FIT, FIT, TEST, FIT, CHECK, FIT, TEST  # half, a fifth and three tenths
TRIES = 300
LEAST_FRAMES = 10  # with a concept or an output, and without it, in each part that needs it
LEAST_DRIVES = 6  # with fewer, whole kinds of road would be missing from a part
BLOCK = 30  # steps: with too few drives, each is cut into blocks of at least 1.5 s
GAP = 10  # the first half second of a block still looks like the one before, and is not used
MOST_BLOCKS = 40  # in one drive, about


class Split(NamedTuple):
    parts: Parts
    groups: NDArray[np.int64]  # each frame's drive or block
    unit: str


def assign_parts(groups: np.ndarray, marks: Bools, rng: np.random.Generator) -> Parts:
    """Each row's part. A group stays whole.

    Of many random assignments, the one that spreads the columns of `marks`, (rows, any), most evenly over the parts.
    """
    names, group = np.unique(groups, return_inverse=True)
    counts = np.zeros((len(names), marks.shape[1]))
    for column, marked in enumerate(marks.T):
        counts[:, column] = np.bincount(group[marked], minlength=len(names))
    due = np.outer(np.bincount(SHARES) / len(SHARES), counts.sum(axis=0)) + 1

    def evenness(parts: Parts) -> float:
        got = np.eye(UNUSED)[parts].T @ counts
        return float((got >= LEAST_FRAMES).all(axis=0).sum() + np.sqrt(np.minimum(got / due, 1)).min(axis=0).sum())

    shares = np.resize(np.array(SHARES, np.int8), len(names))
    tries = TRIES if counts.size < 10**5 else 1
    return max((rng.permutation(shares) for _ in range(tries)), key=evenness)[group]


def split_drives(drives: NDArray[np.int64], steps: NDArray[np.int64], marks: Bools, rng: np.random.Generator) -> Split:
    if len(np.unique(drives)) >= LEAST_DRIVES:
        return Split(assign_parts(drives, marks, rng), drives, "drives")
    block, within = np.divmod(steps, max(BLOCK, steps.max() // MOST_BLOCKS))
    groups = drives * (block.max() + 1) + block
    used = (within >= GAP) | (block == 0)
    parts = assign_parts(groups, marks & used[:, None], rng)
    parts[~used] = UNUSED
    return Split(parts, groups, "stretches of time")


def resampled(groups: NDArray[np.int64], rng: np.random.Generator) -> NDArray[np.intp]:
    """The rows of as many groups as there are, drawn with replacement."""
    names, group = np.unique(groups, return_inverse=True)
    times = np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names))
    return np.repeat(np.arange(len(groups)), times[group])
