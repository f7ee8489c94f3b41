"""Labelled frames in memory, split by drive or by stretch of time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from math import isnan

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from ..controllers.layers import Floats, Pixels
from ..controllers.preprocessing import FRAME, VIEW, to_grey, to_view
from ..errors import SteerwatchError
from ..monitor.agent import Observation
from ..progress import Progress, silent
from .footage import Footage
from .paths import is_passing, path_ahead

MAX_FRAMES = 2_000_000  # 6 GB in grey
MAX_VIEWS = 30_000  # kept in colour too, for the lookout: 1.1 GB
LEAST_FRAMES = 200
TAP = 3.0  # frames: the standard deviation over which a recording's steering is averaged
PART = 150  # frames in one part of a long stretch; a part is held out whole
LONGEST_DRIVE = 600  # a longer stretch is cut into parts


@dataclass(frozen=True)
class Dataset:
    greys: Pixels  # (frames, 48, 64), before exposure correction
    steering: Floats  # degrees
    held_out: NDArray[np.bool_]
    views: Pixels  # (some frames, 96, 128, 3), none of them held out
    paths: Floats  # ahead of each view
    passing: NDArray[np.bool_]  # whether each view may show a real obstacle


def split(footage: Sequence[Footage], share: float) -> Iterator[tuple[bool, list[Observation]]]:
    """Each part of the footage and whether it is held out. Held-out parts are spread evenly."""
    owed = 0.5
    few = sum(len(source.stretches) for source in footage) < 1 / share
    size = min(PART, int(sum(source.frames for source in footage) * share / 2) + 1)
    for stretch in (stretch for source in footage for stretch in source.stretches):
        observations = stretch.observations()
        length = size if few or stretch.frames > LONGEST_DRIVE else stretch.frames
        for _ in range(0, stretch.frames, length):
            held, owed = divmod(owed + share, 1)
            yield bool(held), list(islice(observations, length))


def _smoothed(steering: list[float]) -> list[float]:
    """People steer a recording in taps, whose timing no image can tell. Their running mean can be learnt."""
    known = np.isfinite(steering)
    total, weight = (gaussian_filter1d(np.where(known, part, 0.0), TAP, mode="constant") for part in (steering, 1))
    return (total / np.maximum(weight, 1e-9)).tolist()


def load_dataset(footage: Sequence[Footage], share: float, progress: Progress = silent) -> Dataset:
    total = sum(source.frames for source in footage)
    if total > MAX_FRAMES:
        raise SteerwatchError(f"The data has {total:,} frames; the limit is {MAX_FRAMES:,}. Give fewer runs.")
    every = -(-total // MAX_VIEWS)
    greys, views = np.empty((total, *FRAME), np.uint8), np.empty((total // every + 1, *VIEW, 3), np.uint8)
    steering, held_out, paths, passing, read = [], [], [], [], 0
    for held, observations in split(footage, share):
        labels = [seen.reference for seen in observations]
        if not held and not observations[0].posed:
            labels = _smoothed(labels)
        for index, seen in enumerate(observations):
            read += 1
            if seen.image is None or isnan(seen.reference):
                continue
            view = to_view(seen.image)
            greys[len(steering)] = to_grey(view)
            if not held and len(steering) % every == 0:
                views[len(paths)] = view
                paths.append(path_ahead(observations[index:]))
                passing.append(is_passing(seen))
            steering.append(labels[index])
            held_out.append(held)
        progress("Reading frames", read, total)
    if len(steering) < LEAST_FRAMES or len(set(held_out)) < 2:
        raise SteerwatchError(
            f"Training needs at least {LEAST_FRAMES} frames steered by the expert or a person, with some to hold "
            f"out; this data has {len(steering)}. Record more with `steerwatch collect`."
        )
    return Dataset(
        greys[: len(steering)],
        np.array(steering, np.float32),
        np.array(held_out),
        views[: len(paths)],
        np.array(paths, np.float32),
        np.array(passing),
    )
