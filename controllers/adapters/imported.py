"""A model with a user's own network as a controller. The model's members only read the lane."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...camera import Pixels
from ..controller import BLOCK, ControllerOutput
from ..imported.steering import Imported
from ..model import Model
from ..nn.layers import Floats, run_dense


class ImportedController:
    """The decision is the network's own, or an ensemble's average, so no sample has a say in it."""

    def __init__(self, model: Model, imported: Imported) -> None:
        imported.require_network()
        self._model = model
        self._imported = imported
        self.camera = imported.about.form.camera
        self.classes = imported.about.classes
        self.provides = frozenset({"samples", "lane"} if model.reads_lane else {"samples"})

    def predict(
        self, images: Sequence[Pixels], samples: int, rngs: Sequence[np.random.Generator]
    ) -> list[ControllerOutput]:
        return [self._predict(image, samples, rng) for image, rng in zip(images, rngs, strict=True)]

    def _predict(self, image: Pixels, samples: int, rng: np.random.Generator) -> ControllerOutput:
        model = self._model
        form = self._imported.about.form
        borrowed = model.features(model.card.preprocessing.frame(image))
        frame = form.frame(image)
        features = self._imported.features(frame, borrowed)
        return ControllerOutput(
            self._draw(features, samples, rng),
            deciders=1,
            frame=form.picture(frame),
            lanes=model.lanes(borrowed) if model.reads_lane else None,
            steering=self._imported.steering(features),
        )

    def _draw(self, features: Floats, samples: int, rng: np.random.Generator) -> Iterator[Floats]:
        posterior = self._imported.posterior
        for left in range(samples + 1, 0, -BLOCK):
            logits = posterior.sample_logits(features.ravel(), min(BLOCK, left), rng)
            if left > samples:
                logits[:, 0] = run_dense(posterior.heads[0].mean, features.mean(0))
            yield logits
