"""What is to be explained: a network's decision at one input, its features, and how far each may move."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..controllers.nn.layers import Floats
from ..errors import SteerwatchError
from .networks.network import Doubles, Indices, Mask, Network
from .networks.precise import exact_logits, rounded_logits

MAX_FEATURES = 10_000
MAX_VALUE = 1e9


@dataclass(frozen=True, eq=False)
class Problem:
    """A set of features is robust if, with those fixed and the others anywhere in their box, some allowed class
    has a larger logit than every class that is not allowed. That is meant in exact arithmetic, at the input as
    single precision holds it."""

    network: Network
    point: Floats  # flat, like `low`, `high` and `owner`
    low: Floats
    high: Floats
    owner: Indices  # the feature of each input; an input of no feature never moves
    features: int
    decision: int
    tolerance: int
    narrowed: Mask  # for `low` and for `high`: where the bound that was asked for is a little further out

    @classmethod
    def box(
        cls,
        network: Network,
        point: ArrayLike,
        low: ArrayLike,
        high: ArrayLike,
        groups: Sequence[Sequence[int]] | None = None,
        *,
        tolerance: int = 0,
        decision: int | None = None,
    ) -> Self:
        """`groups` lists each feature's positions in the flattened input; by default each input is a feature.
        Classes within `tolerance` of `decision`, by default the network's own, count as the same decision."""
        single = flat_input(network, point, "input").astype(np.float32)
        low = flat_input(network, low, "lower bounds")
        high = flat_input(network, high, "upper bounds")
        outside = np.flatnonzero((single < low.astype(np.float32)) | (single > high.astype(np.float32)))
        if outside.size:
            raise SteerwatchError(f"Input {outside[0]} lies outside its own bounds. Widen them to contain the input.")
        owner = _owners(groups, network.inputs)
        low, high, narrowed = _inwards(single, np.where(owner < 0, single, low), np.where(owner < 0, single, high))
        problem = cls(network, single, low, high, np.maximum(owner, 0), int(owner.max()) + 1, 0, tolerance, narrowed)
        return problem.of(network, decision)

    @classmethod
    def ball(
        cls,
        network: Network,
        point: ArrayLike,
        eps: float,
        groups: Sequence[Sequence[int]] | None = None,
        *,
        valid: tuple[float, float] = (-np.inf, np.inf),
        tolerance: int = 0,
        decision: int | None = None,
    ) -> Self:
        """An L-infinity ball, cut to the `valid` range of an input."""
        if not 0 <= eps <= MAX_VALUE:
            raise SteerwatchError(f"The radius is {eps}. Give a number from 0 to {MAX_VALUE:g}.")
        centre = np.asarray(point, np.float64)
        low = np.maximum(centre - eps, valid[0])
        high = np.minimum(centre + eps, valid[1])
        return cls.box(network, centre, low, high, groups, tolerance=tolerance, decision=decision)

    def within(self, radius: float | Doubles) -> Self:
        """The same, with no input moving further than `radius`."""
        centre = self.point.astype(np.float64)
        low = np.maximum(centre - radius, self.low)
        high = np.minimum(centre + radius, self.high)
        low, high, narrowed = _inwards(self.point, low, high)
        return replace(self, low=low, high=high, narrowed=narrowed | self.narrowed)

    def of(self, network: Network, decision: int | None = None) -> Self:
        """The same problem for another network, such as another posterior sample."""
        with np.errstate(over="ignore", invalid="ignore"):
            logits = network.logits(self.point)
        if not np.isfinite(logits).all():
            raise SteerwatchError("The network's values overflow on the input itself. Check its weights.")
        problem = replace(self, network=network, decision=int(logits.argmax()) if decision is None else decision)
        if problem.allowed.all() or not problem.allowed.any():
            raise SteerwatchError(
                f"The network has {len(logits)} outputs, which leaves no choice between class {problem.decision} "
                f"(tolerance {self.tolerance}) and another. Give it one logit a class, or lower the tolerance."
            )
        if not problem.holds_at(self.point):
            raise SteerwatchError(
                f"Class {problem.decision} does not win outright on the input itself, so nothing can explain it. "
                "Check the input's order and scale."
            )
        return problem

    @cached_property
    def allowed(self) -> Mask:
        return abs(np.arange(self.network.output.size) - self.decision) <= self.tolerance

    def margin(self, logits: Doubles) -> float:
        """Positive while the decision holds."""
        allowed = self.allowed
        return float(logits[allowed].max() - logits[~allowed].max())

    def holds_at(self, point: Floats) -> bool | None:
        """Whether the decision holds at a point, whatever the rounding. None if that is beyond telling."""
        logits, errors = rounded_logits(self.network, point)
        if np.isfinite(logits).all():
            margin = self.margin(logits)
            if abs(margin) > 2 * errors.max():
                return margin > 0
        exact = exact_logits(self.network, point)
        return None if exact is None else bool(exact[self.allowed].max() > exact[~self.allowed].max())

    def mask(self, features: Iterable[int]) -> Mask:
        mask = np.zeros(self.features, bool)
        for feature in features:
            if not isinstance(feature, int | np.integer) or not 0 <= feature < self.features:
                raise SteerwatchError(f"There is no feature {feature}. Use numbers from 0 to {self.features - 1}.")
            mask[feature] = True
        return mask

    def limits(self, fixed: Mask) -> tuple[Floats, Floats]:
        """The box that is left when some features are fixed."""
        held = fixed[self.owner]
        return np.where(held, self.point, self.low), np.where(held, self.point, self.high)

    def enclosure(self, fixed: Mask) -> tuple[Floats, Floats]:
        """What a proof must cover: the same, rounded outwards."""
        held = fixed[self.owner]
        low, high = self._outer
        return np.where(held, self.point, low), np.where(held, self.point, high)

    @cached_property
    def _outer(self) -> tuple[Floats, Floats]:
        low = np.where(self.narrowed[0], np.nextafter(self.low, -np.inf), self.low)
        high = np.where(self.narrowed[1], np.nextafter(self.high, np.inf), self.high)
        return low, high

    def by_feature(self, values: ArrayLike) -> Doubles:
        return np.bincount(self.owner, np.asarray(values, np.float64), self.features).astype(np.float64, copy=False)


def flat_input(network: Network, values: ArrayLike, name: str) -> Doubles:
    flat = np.ravel(np.asarray(values, np.float64))
    if flat.size != network.inputs:
        raise SteerwatchError(f"The {name} must have the network's {network.inputs} values, not {flat.size}.")
    if not (abs(flat) <= 2 * MAX_VALUE).all():
        raise SteerwatchError(f"The {name} must be finite numbers no larger than {MAX_VALUE:g}.")
    return flat


def _inwards(point: Floats, low: Doubles, high: Doubles) -> tuple[Floats, Floats, Mask]:
    """The widest bounds in single precision within these, though never without `point`, and which were narrowed."""
    above = low.astype(np.float32)
    below = high.astype(np.float32)
    above = np.minimum(np.where(above < low, np.nextafter(above, np.inf), above), point)
    below = np.maximum(np.where(below > high, np.nextafter(below, -np.inf), below), point)
    return above, below, np.array([above > low, below < high])


def _owners(groups: Sequence[Sequence[int]] | None, inputs: int) -> Indices:
    count = inputs if groups is None else len(groups)
    if not 0 < count <= MAX_FEATURES:
        raise SteerwatchError(f"There are {count:,} features. Group the inputs into between 1 and {MAX_FEATURES:,}.")
    if groups is None:
        return np.arange(inputs)
    owner = np.full(inputs, -1)
    for feature, group in enumerate(groups):
        if len(group) == 0 or min(group) < 0 or max(group) >= inputs:
            raise SteerwatchError(f"Group {feature} must list input positions from 0 to {inputs - 1}.")
        other = owner[list(group)].max()
        if other >= 0:
            raise SteerwatchError(f"Groups {other} and {feature} share an input. Put each input in one group at most.")
        owner[list(group)] = feature
    return owner
