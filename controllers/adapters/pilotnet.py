"""A model file's Bayesian PilotNet as a controller."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...camera import DEFAULT_CAMERA, Pixels
from ..controller import BLOCK, DECIDERS, ControllerOutput
from ..model import Model
from ..nn.layers import Floats


class PilotNetController:
    camera = DEFAULT_CAMERA

    def __init__(self, model: Model) -> None:
        self._model = model
        self.classes = model.card.classes
        self.provides = frozenset({"samples", "lane"} if model.reads_lane else {"samples"})

    def predict(
        self, images: Sequence[Pixels], samples: int, rngs: Sequence[np.random.Generator]
    ) -> list[ControllerOutput]:
        # Stage by stage, so that each stage's weights stay in the cache for the whole batch.
        frames = list(map(self._model.card.preprocessing.frame, images))
        features = list(map(self._model.features, frames))
        return [
            ControllerOutput(self._draw(own, DECIDERS + samples, rng), DECIDERS, frame, self._lanes(own))
            for frame, own, rng in zip(frames, features, rngs, strict=True)
        ]

    def _lanes(self, features: Floats) -> Floats | None:
        return self._model.lanes(features) if self._model.reads_lane else None

    def _draw(self, features: Floats, samples: int, rng: np.random.Generator) -> Iterator[Floats]:
        for left in range(samples, 0, -BLOCK):
            yield self._model.posterior.sample_logits(features, min(BLOCK, left), rng)
