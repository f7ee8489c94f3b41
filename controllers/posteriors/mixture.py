"""A posterior over whole networks: an even mixture of members, each with its own trunk and its own head's posterior."""

from dataclasses import dataclass

import numpy as np

from ..nn.layers import Dense, Floats
from .posterior import Posterior
from .sampling import one_thread


@dataclass(frozen=True)
class Mixture:
    """Its features are those of every member's trunk, end to end. Each sample draws its member anew."""

    heads: tuple[Posterior, ...]

    @property
    def kind(self) -> str:
        return self.heads[0].kind

    def sample_logits(self, features: Floats, samples: int, rng: np.random.Generator) -> Floats:
        """(classes, samples) for one frame, distributed as under `sample_weights` but far quicker."""
        with one_thread():
            if len(self.heads) == 1:
                return self.heads[0].sample_logits(features, samples, rng)
            counts, places = self._draw_members(samples, rng)
            parts = zip(self.heads, features.reshape(len(self.heads), -1), counts, strict=True)
            logits = np.concatenate([head.sample_logits(own, count, rng) for head, own, count in parts], axis=1)
        return logits.take(places, axis=1)

    def sample_weights(self, samples: int, rng: np.random.Generator) -> tuple[Dense, ...]:
        """Independent heads, stacked along each array's first axis. Each gives no weight to other members' features."""
        if len(self.heads) == 1:
            return self.heads[0].sample_weights(samples, rng)
        counts, places = self._draw_members(samples, rng)
        stacks = []
        for member, (head, count) in enumerate(zip(self.heads, counts, strict=True)):
            first, *rest = head.sample_weights(count, rng)
            width = first.weight.shape[-1]
            others = member * width, (len(self.heads) - 1 - member) * width
            stacks.append((Dense(np.pad(first.weight, ((0, 0), (0, 0), others)), first.bias), *rest))
        return tuple(
            Dense(*(np.concatenate([getattr(own, part) for own in layers])[places] for part in ("weight", "bias")))
            for layers in zip(*stacks, strict=True)
        )

    def _draw_members(self, samples: int, rng: np.random.Generator) -> tuple[list[int], np.ndarray]:
        """How many samples each member gives, and each sample's place among them once they are grouped by member."""
        members = rng.integers(len(self.heads), size=samples, dtype=np.uint8)
        places = np.empty(samples, np.intp)
        places[members.argsort(kind="stable")] = np.arange(samples)
        return np.bincount(members, minlength=len(self.heads)).tolist(), places
