"""What one member learns from: frames as the network gets them, and what it should answer."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import softmax
from torch import Tensor

from ...controllers.card import Card
from ...controllers.lane import UNITS
from ...controllers.nn.layers import Floats
from ...controllers.preprocessing import normalised
from ..data.augment import vary
from ..data.dataset import Dataset
from .prior import MOST_ANCHORED, faded

LABEL_SPREAD = 1.2  # classes; any narrower, and members that are a class apart have much mutual information
FADED = 0.2  # the share of frames that teach the prior


class Batch(NamedTuple):
    frames: Tensor  # (frames, 1, rows, columns)
    steering: Tensor  # (frames, classes), probabilities
    lanes: Tensor  # (frames, `lane.SIZE`) in the network's units; NaN where not known
    plain: int  # so many of the first frames are not faded


@dataclass(frozen=True)
class Examples:
    """With `augment`, frames are varied and each label is spread over its neighbours. `anchor` is the prior's."""

    data: Dataset
    card: Card
    augment: bool
    anchor: float | None
    device: torch.device

    def batch(self, chosen: NDArray[np.intp], rng: np.random.Generator) -> Batch:
        greys = self.data.greys[chosen]
        greys = [vary(grey, rng) for grey in greys] if self.augment else list(greys)
        steering = self._labels(self.card.classes.position(self.data.steering[chosen]))
        anchored = self._labels(np.array([self.anchor or 0]))[0]
        plain = len(chosen) - (0 if self.anchor is None else int(FADED * len(chosen)))
        doubt = MOST_ANCHORED * (self.data.ambiguous[chosen] & (self.anchor is not None))
        for index in range(plain, len(chosen)):
            greys[index], weight = faded(greys[index], greys[index - plain], rng)
            doubt[index] = max(doubt[index], weight)
        steering += doubt[:, None] * (anchored - steering)
        frames = normalised(np.stack(list(map(self.card.preprocessing.corrected, greys))))[:, None]
        arrays = frames, steering, self.data.lanes[chosen] / UNITS
        frames, steering, lanes = (torch.from_numpy(array).to(self.device) for array in arrays)
        return Batch(frames, steering, lanes, plain)

    def _labels(self, positions: NDArray[np.floating]) -> Floats:
        distances = np.arange(self.card.classes.count) - positions[:, None]
        return softmax(-((distances / (LABEL_SPREAD if self.augment else 0.01)) ** 2) / 2, axis=1).astype(np.float32)
