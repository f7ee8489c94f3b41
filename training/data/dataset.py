"""Labelled frames in memory, split by drive or by stretch of time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import isnan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from ...camera import DEFAULT_CAMERA, Pixels
from ...controllers.nn.layers import Floats
from ...controllers.preprocessing import FRAME, VIEW, Preprocessing
from ...errors import SteerwatchError
from ...monitor.replay.footage import Clip, Footage
from ...monitor.step import Observation
from ...progress import Progress, silent
from .lanes import is_ambiguous, true_readings
from .paths import is_passing, path_ahead
from .repeats import Seen, digest

MAX_FRAMES = 2_000_000  # 6 GB in grey
MAX_VIEWS = 30_000  # kept in colour too, for the detector: 1.1 GB
LEAST_FRAMES = 200
TAP = 0.24  # seconds: the standard deviation over which a recording's steering is averaged
PART = 150  # frames in one part of a long clip; a part is held out whole
LONGEST_DRIVE = 600  # a longer clip is cut into parts


@dataclass(frozen=True)
class Dataset:
    greys: Pixels  # (frames, 48, 64), before exposure correction
    steering: Floats  # degrees
    lanes: Floats  # the true reading of each; NaN where it is not known
    ambiguous: NDArray[np.bool_]  # whether the image cannot tell the lane
    held_out: NDArray[np.bool_]
    views: Pixels  # (some frames, 96, 128, 3), none of them held out
    paths: Floats  # ahead of each view
    passing: NDArray[np.bool_]  # whether each view may show a real obstacle
    fitted: list[Clip]
    unseen: list[Clip]  # those held out
    digests: list[str]  # of the frames that are fitted


class Part(NamedTuple):
    held: bool
    clip: Clip
    observations: list[Observation]  # with views for images
    digests: dict[int, str]  # of those that have one


def split(footage: Sequence[Footage], share: float, known: frozenset[str] = frozenset()) -> Iterator[Part]:
    """Each part of the footage, once however often it was given. Held-out parts are spread evenly.

    None of those has a frame whose digest is `known` from an earlier training.
    """
    clips = [clip for source in footage for clip in source.clips]
    few = sum(clip.frames >= clip.second for clip in clips) < 1 / share
    size = min(PART, int(sum(clip.frames for clip in clips) * share / 2) + 1)
    seen = Seen()
    owed = 0.5
    for clip in clips:
        length = size if few or clip.frames > LONGEST_DRIVE else clip.frames
        for start in range(0, clip.frames, length):
            part = clip.part(start, length)
            observations = list(map(_viewed, part.observations()))
            digests = {index: digest(own.image) for index, own in enumerate(observations) if own.image is not None}
            if seen.is_copy(list(digests.values())):
                continue
            held = False
            if part.frames >= min(part.second, size):  # a scrap must not take a part's turn
                owed = min(owed, 1) + share
                held = owed >= 1 and known.isdisjoint(digests.values())
                owed -= held
            yield Part(held, part, observations, digests)


def _viewed(seen: Observation) -> Observation:
    return seen if seen.image is None else replace(seen, image=DEFAULT_CAMERA.resample(seen.image))


def _smoothed(steering: list[float], fps: float) -> list[float]:
    """People steer a recording in taps, whose timing no image can tell. Their running mean can be learnt."""
    known = np.isfinite(steering)
    total, weight = (
        gaussian_filter1d(np.where(known, part, 0.0), TAP * fps, mode="constant") for part in (steering, 1)
    )
    return (total / np.maximum(weight, 1e-9)).tolist()


def load_dataset(
    footage: Sequence[Footage],
    preprocessing: Preprocessing,
    share: float,
    known: frozenset[str] = frozenset(),
    progress: Progress = silent,
) -> Dataset:
    total = sum(source.frames for source in footage)
    if total > MAX_FRAMES:
        raise SteerwatchError(f"The data has {total:,} frames; the limit is {MAX_FRAMES:,}. Give fewer runs.")
    every = -(-total // MAX_VIEWS)
    greys = np.empty((total, *FRAME), np.uint8)
    views = np.empty((total // every + 1, *VIEW, 3), np.uint8)
    steering = []
    lanes = []
    ambiguous = []
    held_out = []
    paths = []
    passing = []
    read = 0
    clips: dict[bool, list[Clip]] = {False: [], True: []}
    fitted_digests = []
    for held, clip, observations, digests in split(footage, share, known):
        clips[held].append(clip)
        labels = [seen.reference for seen in observations]
        if not held and not observations[0].posed:
            labels = _smoothed(labels, clip.fps)
        readings = true_readings(observations)
        for index, seen in enumerate(observations):
            read += 1
            if seen.image is None or isnan(seen.reference):
                continue
            greys[len(steering)] = preprocessing.grey(seen.image)
            if not held:
                fitted_digests.append(digests[index])
            if not held and len(steering) % every == 0:
                views[len(paths)] = seen.image
                paths.append(path_ahead(observations[index:]))
                passing.append(is_passing(seen))
            steering.append(labels[index])
            lanes.append(readings[index])
            ambiguous.append(is_ambiguous(clip.road, seen))
            held_out.append(held)
        progress("Reading frames", read, total)
    if len(steering) < LEAST_FRAMES or len(set(held_out)) < 2:
        raise SteerwatchError(
            f"Training needs at least {LEAST_FRAMES} frames steered by the expert or a person, with some to hold "
            f"out that the model has never seen; this data has {len(steering)}. "
            "Record more with `steerwatch collect`."
        )
    return Dataset(
        greys[: len(steering)],
        np.array(steering, np.float32),
        np.array(lanes),
        np.array(ambiguous),
        np.array(held_out),
        views[: len(paths)],
        np.array(paths, np.float32),
        np.array(passing),
        clips[False],
        clips[True],
        fitted_digests,
    )
