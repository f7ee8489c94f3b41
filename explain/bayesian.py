"""A network with uncertain weights: an even mixture of members, each with fixed layers and an uncertain head."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..controllers.imported.steering import Import
from ..controllers.model import Model
from ..controllers.nn.layers import Dense, Floats, Layer, unstacked
from ..controllers.posteriors.mixture import Mixture
from ..controllers.posteriors.posterior import Posterior
from ..controllers.preprocessing import FRAME
from ..errors import SteerwatchError
from .networks.network import Network

MAX_SAMPLES = 100_000
AT_A_TIME = 20  # heads of one member held in memory


@dataclass(frozen=True, eq=False)
class MemberNetwork:
    """Fixed layers, of which there may be none, and then dense layers drawn from a posterior."""

    number: int
    shape: tuple[int, ...]
    trunk: tuple[Layer, ...]
    posterior: Posterior
    imported: Network | None = None  # in place of the trunk; no ReLU follows it

    @cached_property
    def fixed(self) -> Network:
        return self.imported or Network.taking(*self.shape).then(self.trunk)

    def features(self, point: Floats) -> Floats:
        """What the head receives."""
        values = self.fixed.logits(point).astype(np.float32)
        return np.maximum(values, 0) if self.trunk else values

    def heads(self, samples: int, rng: np.random.Generator) -> Iterator[tuple[Dense, ...]]:
        for done in range(0, samples, AT_A_TIME):
            yield from unstacked(self.posterior.sample_weights(min(AT_A_TIME, samples - done), rng))


class Sample(NamedTuple):
    """One whole network: a member's trunk, and a head for it."""

    member: MemberNetwork
    head: tuple[Dense, ...]

    @property
    def layers(self) -> tuple[Layer, ...]:
        return (*self.member.trunk, *self.head)

    def network(self) -> Network:
        if imported := self.member.imported:
            [layer] = self.head
            return imported.dense(layer.weight, layer.bias)
        return self.member.fixed.then(self.head)


class BayesianNetwork:
    """One member, or one for each head of a `Mixture`. Give each its trunk, or none if the heads read the input."""

    def __init__(self, shape: tuple[int, ...], posterior: Posterior | Mixture, *trunks: tuple[Layer, ...]) -> None:
        self.shape = shape
        self.imported: Import | None = None
        self.posterior = posterior if isinstance(posterior, Mixture) else Mixture((posterior,))
        heads = self.posterior.heads
        if trunks and len(trunks) != len(heads):
            raise SteerwatchError(f"There are {len(trunks)} trunks for {len(heads)} members. Give one each, or none.")
        self.members = tuple(
            MemberNetwork(number, shape, trunks[number] if trunks else (), head) for number, head in enumerate(heads)
        )

    @classmethod
    def of(cls, model: Model) -> Self:
        if not (imported := model.imported):
            return cls((1, *FRAME), model.posterior, *(member.trunk for member in model.members))
        from .networks.onnx_file import network_of

        graphs = imported.graphs()
        # Borrowed features are no part of the network, so proofs are then about the network alone.
        posterior = replace(imported, laplace=None).posterior if imported.about.borrows else imported.posterior
        network = cls(imported.about.form.shape, posterior)
        network.imported = imported.about
        network.members = tuple(
            replace(member, imported=_with_steering(network_of(graph.model, graph.outputs, "The model"), member))
            for member, graph in zip(network.members, graphs, strict=True)
        )
        return network

    @cached_property
    def means(self) -> list[Sample]:
        """Each member with the mean of its heads."""
        return [Sample(member, member.posterior.mean) for member in self.members]

    @cached_property
    def mean(self) -> Network:
        if len(self.members) > 1:
            raise SteerwatchError(f"A mixture of {len(self.members)} members has no one mean. Take one of `means`.")
        return self.means[0].network()

    def features(self, point: Floats) -> Floats:
        """Every member's, end to end, as `posterior` takes them."""
        return np.concatenate([member.features(point) for member in self.members])

    def samples(self, count: int, rng: np.random.Generator) -> Iterator[Sample]:
        """Each draws its member anew, so those before any point at which a caller stops are a fair sample too."""
        if not 1 <= count <= MAX_SAMPLES:
            raise SteerwatchError(f"Cannot draw {count} posterior samples. Ask for 1 to {MAX_SAMPLES:,}.")
        numbers = rng.integers(len(self.members), size=count).tolist()
        heads = [member.heads(numbers.count(member.number), rng) for member in self.members]
        for number in numbers:
            yield Sample(self.members[number], next(heads[number]))


def _with_steering(network: Network, member: MemberNetwork) -> Network:
    """Without a throttle that follows it."""
    return network.arranged(network.output[: member.posterior.mean[0].weight.shape[1]])
