"""What one member learns from: frames as the network gets them, and what it should answer."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...controllers.card import Card
from ...controllers.lane import UNITS
from ...controllers.preprocessing import normalised
from ..data.augment import vary
from ..data.dataset import Dataset
from .prior import faded

LABEL_SPREAD = 0.6  # classes
FADED = 0.16  # the share of frames that teach the prior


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
    anchor: int | None
    device: torch.device

    def batch(self, chosen: NDArray[np.intp], rng: np.random.Generator) -> Batch:
        greys = self.data.greys[chosen]
        greys = [vary(grey, rng) for grey in greys] if self.augment else list(greys)
        classes = self.card.classes
        distances = np.arange(classes.count) - classes.position(self.data.steering[chosen])[:, None]
        logits = -((distances / (LABEL_SPREAD if self.augment else 0.01)) ** 2) / 2
        steering = torch.softmax(torch.tensor(logits, dtype=torch.float32), 1).numpy()
        plain = len(chosen) - (0 if self.anchor is None else int(FADED * len(chosen)))
        for index in range(plain, len(chosen)):
            greys[index], weight = faded(greys[index], greys[index - plain], rng)
            steering[index] *= 1 - weight
            steering[index, self.anchor] += weight
        frames = normalised(np.stack(list(map(self.card.preprocessing.corrected, greys))))[:, None]
        arrays = frames, steering, self.data.lanes[chosen] / UNITS
        frames, steering, lanes = (torch.from_numpy(array).to(self.device) for array in arrays)
        return Batch(frames, steering, lanes, plain)
