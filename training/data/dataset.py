"""Labelled frames in memory, split by drive or by stretch of time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import isnan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from ...camera import DEFAULT_CAMERA, SHARP_CAMERA, Pixels
from ...controllers.nn.layers import Floats
from ...controllers.preprocessing import FRAME, Preprocessing
from ...errors import SteerwatchError
from ...monitor.replay.footage import Clip, Footage
from ...monitor.step import Observation
from ...progress import Progress, silent
from .lanes import is_ambiguous, true_readings
from .paths import AHEAD, is_passing, path_ahead
from .repeats import Seen, digest

MAX_FRAMES = 2_000_000  # 6 GB in grey
MAX_ROADS = 24_000  # images of an empty road, for the detector: 2 GB
BAND = slice(56, 160)  # the rows of those that are kept
LEAST_FRAMES = 200
LEAST_STILLS = 30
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
    roads: Pixels  # `BAND` of the sharp camera's image, for some fitted frames with no known obstacle in sight
    paths: Floats  # ahead of each of those
    fitted: list[Clip]
    unseen: list[Clip]  # those held out
    digests: list[str]  # of the frames that are fitted


class Part(NamedTuple):
    held: bool
    clip: Clip
    observations: list[Observation]  # with images no larger than the sharp camera's
    digests: dict[int, str]  # of those that have one


class _Roads:
    """An even sample of the images on offer, however many they turn out to be."""

    def __init__(self, size: int) -> None:
        self._images = np.empty((size, BAND.stop - BAND.start, SHARP_CAMERA.width, 3), np.uint8)
        self._paths = np.empty((size, len(AHEAD), 2), np.float32)
        self._offered = 0
        self._rng = np.random.default_rng(0)

    def offer(self, image: Pixels, onwards: Sequence[Observation]) -> None:
        size = len(self._images)
        place = self._offered if self._offered < size else self._rng.integers(self._offered + 1)
        self._offered += 1
        if place < size:
            self._images[place] = SHARP_CAMERA.resample(image)[BAND]
            self._paths[place] = path_ahead(onwards)

    def kept(self) -> tuple[Pixels, Floats]:
        return self._images[: self._offered], self._paths[: self._offered]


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
    if seen.image is None or seen.image.shape[:2] == DEFAULT_CAMERA.shape:
        return seen
    return replace(seen, image=SHARP_CAMERA.resample(seen.image))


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
    steered: bool = True,
) -> Dataset:
    """Unless they must be `steered`, frames without steering count too, and far fewer will do."""
    total = sum(source.frames for source in footage)
    if total > MAX_FRAMES:
        raise SteerwatchError(f"The data has {total:,} frames; the limit is {MAX_FRAMES:,}. Give fewer runs.")
    greys = np.empty((total, *FRAME), np.uint8)
    roads = _Roads(min(total, MAX_ROADS))
    steering = []
    lanes = []
    ambiguous = []
    held_out = []
    read = 0
    clips: dict[bool, list[Clip]] = {False: [], True: []}
    fitted_digests = []
    for held, clip, observations, digests in split(footage, share, known):
        if (last := observations[-1].state) and last.gap <= 0:  # nothing is to be learnt from the way into a collision
            continue
        clips[held].append(clip)
        labels = [seen.reference for seen in observations]
        if not held and not observations[0].posed:
            labels = _smoothed(labels, clip.fps)
        readings = true_readings(observations)
        largest = max((seen.image.size for seen in observations if seen.image is not None), default=0)
        for index, seen in enumerate(observations):
            read += 1
            if seen.image is None or (steered and isnan(seen.reference)):
                continue
            greys[len(steering)] = preprocessing.grey(seen.image)
            if not held:
                fitted_digests.append(digests[index])
            if not held and seen.image.size == largest and not is_passing(seen):
                roads.offer(seen.image, observations[index:])
            steering.append(labels[index])
            lanes.append(readings[index])
            ambiguous.append(is_ambiguous(clip.road, seen))
            held_out.append(held)
        progress("Reading frames", read, total)
    if not steered and len(steering) < LEAST_STILLS:
        raise SteerwatchError(
            f"Adapting needs at least {LEAST_STILLS} stills, and there are {len(steering)}. Give more."
        )
    if (steered and len(steering) < LEAST_FRAMES) or len(set(held_out)) < 2:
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
        *roads.kept(),
        clips[False],
        clips[True],
        fitted_digests,
    )
