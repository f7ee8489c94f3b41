"""The one form of network that attacks and proofs read, and the means to build it.

Every neuron has a number: the inputs first, then each layer in turn, the logits last. A layer slides one weight
matrix over windows of earlier neurons. That covers dense layers (one window), convolutions, pooling and skips.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from math import prod
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from ...controllers.nn.layers import Conv, Layer
from ...errors import SteerwatchError
from .curves import Curve, heights

Indices = NDArray[np.int64]
Doubles = NDArray[np.float64]
Mask = NDArray[np.bool_]

MAX_NEURONS = 500_000
MAX_LAYERS = 1000
MAX_WEIGHTS = 50_000_000
MAX_WINDOW_ENTRIES = 30_000_000
MAX_MULTIPLICATIONS = 10_000_000_000
MAX_POOL = 4096  # values in one window
PADDING = -1


@dataclass(frozen=True)
class Windows:
    """The neurons that each window of a layer reads."""

    source: Indices  # (windows, width), or PADDING

    @cached_property
    def runs(self) -> tuple[Indices, Indices]:
        """The same as runs of neighbouring neurons, in the layout of `Packed.windows` and `Packed.runs`."""
        real = self.source != PADDING
        joined = real[:, 1:] & real[:, :-1] & (np.diff(self.source) == 1)
        window, place = np.nonzero(real & ~np.pad(joined, ((0, 0), (1, 0))))
        last = np.nonzero(real & ~np.pad(joined, ((0, 0), (0, 1))))[1]
        edges = np.searchsorted(window, np.arange(len(real) + 1))
        lowest = np.where(real, self.source, self.source.max()).min(1)
        table = np.stack([edges[:-1], edges[1:], lowest, np.maximum(self.source.max(1), lowest) + 1], 1)
        return table, np.stack([self.source[window, place], place, last - place + 1], 1)

    @cached_property
    def first(self) -> int:
        return int(self.source[self.source != PADDING].min())

    @cached_property
    def overlap(self) -> int:
        """The most times that one neuron is read."""
        return int(np.bincount(self.source[self.source != PADDING]).max())


@dataclass(frozen=True)
class AffineLayer:
    """Weights and biases are as they were given, in single or double precision."""

    windows: Windows
    weight: NDArray[np.floating]  # (channels, width)
    bias: Doubles  # (windows, channels)
    rectified: Mask  # (channels,)
    curve: Curve | None = None  # the activation, if that is no ReLU

    @cached_property
    def columns(self) -> Doubles:
        """The weights as (width, channels)."""
        return np.array(self.weight.T, np.float64, order="C")

    @property
    def is_activated(self) -> bool:
        return bool(self.curve or self.rectified.any())

    def activate(self, sums: Doubles) -> Doubles:
        return heights(*self.curve, sums) if self.curve else np.where(self.rectified, np.maximum(sums, 0), sums)


@dataclass(frozen=True, eq=False)
class Network:
    """A feed-forward network. Each method returns a longer one: `Network.taking(4).dense(w, b).relu()`."""

    shape: tuple[int, ...]
    layers: tuple[AffineLayer, ...]
    output: Indices  # the neurons that the next layer reads, arranged as it sees them
    rounded: bool = False  # some weights are only the nearest doubles to the true ones, as a third is
    sealed: bool = False  # a later layer will read the last one as it is now

    @classmethod
    def taking(cls, *shape: int) -> Self:
        _within(prod(shape), MAX_NEURONS, "inputs")
        return cls(shape, (), np.arange(prod(shape)).reshape(shape))

    @property
    def inputs(self) -> int:
        return prod(self.shape)

    @cached_property
    def neurons(self) -> int:
        return self.inputs + sum(layer.bias.size for layer in self.layers)

    @cached_property
    def multiplications(self) -> int:
        return sum(len(layer.bias) * layer.weight.size for layer in self.layers)

    @cached_property
    def numbered(self) -> list[tuple[AffineLayer, slice]]:
        """Each layer, with the numbers of its neurons."""
        edges = accumulate((layer.bias.size for layer in self.layers), initial=self.inputs)
        return [(layer, slice(*ends)) for layer, ends in zip(self.layers, pairwise(edges), strict=True)]

    @cached_property
    def is_curved(self) -> bool:
        return any(layer.curve for layer in self.layers)

    @cached_property
    def earliest(self) -> list[int]:
        """For each layer, the first that it reads. The inputs are layer 0."""
        starts = [own.start for _, own in self.numbered]
        return [bisect_right(starts, layer.windows.first) for layer in self.layers]

    @property
    def has_skips(self) -> bool:
        return self.earliest != list(range(len(self.layers)))

    def then(self, layers: Sequence[Layer]) -> Self:
        """Append the project's own layers, with a ReLU between each two."""
        network = self
        for layer in layers:
            network = network.relu() if network.layers else network
            if isinstance(layer, Conv):
                pads = (layer.padding,) * 4
                network = network.conv(layer.weight, layer.bias, (layer.stride,) * 2, pads, (layer.dilation,) * 2)
            else:
                network = network.dense(layer.weight, layer.bias)
        return network

    def arranged(self, output: Indices) -> Self:
        """Reshaping and transposing move no data: pass `network.output`, rearranged."""
        return replace(self, output=output)

    def dense(self, weight: ArrayLike, bias: ArrayLike = 0.0) -> Self:
        weight = np.asarray(weight)
        source = self.output.ravel()
        if weight.ndim != 2 or weight.shape[1] != source.size:
            raise SteerwatchError(f"A dense layer of shape {weight.shape} cannot follow {source.size} values.")
        order = np.argsort(source)
        network = self._add(source[None, order], weight[:, order], bias)
        return network.arranged(network.output[0])

    def conv(
        self,
        weight: ArrayLike,
        bias: ArrayLike = 0.0,
        stride: Sequence[int] = (1, 1),
        pads: Sequence[int] = (0, 0, 0, 0),
        dilation: Sequence[int] = (1, 1),
    ) -> Self:
        """`weight` is (out, in, rows, columns); `pads` are top, left, bottom, right."""
        weight = np.asarray(weight)
        source = self._slide(weight.shape[2:], stride, pads, dilation).transpose(1, 2, 3, 4, 0)
        if weight.shape[1] != source.shape[-1]:
            raise SteerwatchError(f"A convolution of shape {weight.shape} cannot follow {source.shape[-1]} channels.")
        flat = weight.transpose(0, 2, 3, 1).reshape(len(weight), -1)
        network = self._add(source.reshape(-1, flat.shape[1]), flat, bias)
        return network.arranged(network.output.T.reshape(-1, *source.shape[:2]))

    def scale(self, factor: ArrayLike = 1.0, shift: ArrayLike = 0.0) -> Self:
        """Multiply by one array and add another. The axes along which `factor` varies become channels."""
        shape = self.output.shape
        factor = np.broadcast_to(_finite(factor), shape)
        varying = [axis for axis in range(len(shape)) if np.diff(factor, axis=axis).any()]
        channels = prod(shape[axis] for axis in varying)
        _within(channels**2, MAX_WEIGHTS, "weights")
        places = np.arange(prod(shape)).reshape(shape)
        places = np.moveaxis(places, varying, range(-len(varying), 0)).reshape(-1, channels)
        source = self.output.ravel()[places]
        shifts = np.broadcast_to(shift, shape).ravel()[places]
        network = self._add_in_order(source, np.diag(factor.ravel()[places[0]]), shifts)
        return network.arranged(network.output.ravel()[np.argsort(places.ravel())].reshape(shape))

    def copied(self) -> Self:
        """With a last layer that holds just the output, in its order."""
        network = self._add(self.output.reshape(-1, 1), np.ones((1, 1)), 0.0)
        return network.arranged(network.output.reshape(self.output.shape))

    def summed(self, terms: Indices, weights: ArrayLike) -> Self:
        """Weighted sums of any neurons, along the last axis of `terms`."""
        source = terms.reshape(-1, terms.shape[-1])
        network = self._add_in_order(source, np.broadcast_to(weights, (1, source.shape[1])), 0.0)
        return network.arranged(network.output.reshape(terms.shape[:-1]))

    def mean(self, terms: Indices) -> Self:
        """Likewise."""
        count = terms.shape[-1]
        return replace(self, rounded=self.rounded or count.bit_count() > 1).summed(terms, 1 / count)

    def average_pool(
        self,
        kernel: Sequence[int],
        stride: Sequence[int],
        pads: Sequence[int] = (0, 0, 0, 0),
        dilation: Sequence[int] = (1, 1),
    ) -> Self:
        """Padding counts as zeros."""
        source = self._slide(kernel, stride, pads, dilation)
        return self.mean(source.reshape(*source.shape[:3], -1))

    def shift(self, amount: ArrayLike) -> Self:
        """Add an array. It becomes the last layer's bias only if there is none, since their sum would be rounded."""
        if not self._is_last_layer or self.layers[-1].is_activated or self.layers[-1].bias.any():
            return self.scale(1.0, amount)
        last = self.layers[-1]
        bias = _finite(np.broadcast_to(amount, self.output.shape)).ravel()[np.argsort(self.output.ravel())]
        last = replace(last, bias=bias.reshape(last.bias.shape).astype(np.float64))
        return replace(self, layers=(*self.layers[:-1], last))

    def relu(self) -> Self:
        return (self if self._is_last_layer and not self.layers[-1].curve else self.scale())._rectify(True)

    def curved(self, curve: Curve) -> Self:
        if not 0 <= curve.alpha <= 1:
            raise SteerwatchError(f"A leaky ReLU's or an ELU's alpha must be 0 to 1, not {curve.alpha:g}.")
        network = self if self._is_last_layer and not self.layers[-1].is_activated else self.scale()
        return replace(network, layers=(*network.layers[:-1], replace(network.layers[-1], curve=curve)))

    def max_pool(
        self,
        kernel: Sequence[int],
        stride: Sequence[int],
        pads: Sequence[int] = (0, 0, 0, 0),
        dilation: Sequence[int] = (1, 1),
    ) -> Self:
        """Halves each window by max(a, b) = a + relu(b - a), so that proofs meet nothing but ReLUs."""
        if self._is_last_layer and self.layers[-1].rectified.all():  # they commute, and so fewer ReLUs are needed
            return self._rectify(False).max_pool(kernel, stride, pads, dilation).relu()
        source = self._slide(kernel, stride, pads, dilation)
        shape = source.shape[:3]
        source = source.reshape(prod(shape), -1)
        _within(source.shape[1], MAX_POOL, "values in a pooling window")
        if (source == PADDING).all(1).any():
            raise SteerwatchError("A pooling window holds nothing but padding. Use less padding.")
        source = np.where(source == PADDING, source.max(1, keepdims=True), source)
        network = self
        candidates = np.eye(source.shape[1])  # each is a weighted sum of what a window reads
        while len(candidates) > 1:
            pairs = len(candidates) // 2
            kept = candidates[pairs:]
            differences = candidates[:pairs] - kept[:pairs]
            network = network._add(source, np.vstack([differences, kept]), 0.0)
            network = network._rectify(np.arange(len(candidates)) < pairs)
            source = network.output
            candidates = np.hstack([np.eye(len(kept), pairs), np.eye(len(kept))])
        network = network._add(source, candidates, 0.0)
        return network.arranged(network.output.reshape(shape))

    def logits(self, point: ArrayLike) -> Doubles:
        """The output for one input, in double precision."""
        values = np.zeros(self.neurons + 1)  # the last entry serves as PADDING
        values[: self.inputs] = np.ravel(point)
        for layer, own in self.numbered:
            values[own] = layer.activate(values[layer.windows.source] @ layer.columns + layer.bias).ravel()
        return values[self.output.ravel()]

    @property
    def _is_last_layer(self) -> bool:
        """Whether the output is all of that layer, and nothing else needs it, so that it may still be changed."""
        if self.sealed or not self.layers:
            return False
        own = self.numbered[-1][1]
        return np.array_equal(np.sort(self.output.ravel()), np.arange(own.start, own.stop))

    def _add_in_order(self, source: Indices, weight: ArrayLike, bias: ArrayLike) -> Self:
        """As `_add`, but the new neurons lie in the order of those that they read, which keeps later runs long."""
        order = np.argsort(source.max(1), kind="stable")
        network = self._add(source[order], weight, np.broadcast_to(bias, (len(source), np.shape(weight)[0]))[order])
        return network.arranged(network.output[np.argsort(order)])

    def _add(self, source: Indices, weight: ArrayLike, bias: ArrayLike) -> Self:
        weight = _finite(weight)
        bias = np.broadcast_to(_finite(bias).astype(np.float64), (len(source), len(weight)))
        if not weight.size or (source == PADDING).all():
            raise SteerwatchError("The network has a layer that reads or gives no values. Export it again.")
        _within(self.neurons + bias.size, MAX_NEURONS, "neurons")
        _within(len(self.layers) + 1, MAX_LAYERS, "layers")
        _within(sum(layer.weight.size for layer in self.layers) + weight.size, MAX_WEIGHTS, "weights")
        entries = sum(layer.windows.source.size for layer in self.layers) + source.size
        _within(entries, 2 * MAX_WINDOW_ENTRIES, "window entries")
        _within(self.multiplications + len(source) * weight.size, MAX_MULTIPLICATIONS, "multiplications")
        windows = Windows(np.require(source, np.int64, ["C", "W"]))
        layer = AffineLayer(windows, weight, bias.copy(), rectified=np.zeros(len(weight), bool))
        output = self.neurons + np.arange(bias.size).reshape(bias.shape)
        return replace(self, layers=(*self.layers, layer), output=output, sealed=False)

    def _rectify(self, channels: bool | Mask) -> Self:
        last = self.layers[-1]
        return replace(self, layers=(*self.layers[:-1], replace(last, rectified=np.full(len(last.weight), channels))))

    def _slide(
        self, kernel: Sequence[int], stride: Sequence[int], pads: Sequence[int], dilation: Sequence[int]
    ) -> Indices:
        """(channels, rows, columns, kernel rows, kernel columns)"""
        if self.output.ndim != 3 or len(kernel) != 2:
            raise SteerwatchError(f"Convolution and pooling need channels, rows and columns, not {self.output.shape}.")
        if min(*kernel, *stride, *dilation) < 1 or min(pads) < 0:
            raise SteerwatchError("Kernels, strides and dilations must be at least 1, and padding at least 0.")
        channels, rows, columns = self.output.shape
        area = (rows + int(pads[0]) + int(pads[2])) * (columns + int(pads[1]) + int(pads[3]))
        _within(channels * area, MAX_WINDOW_ENTRIES, "values in a padded layer")
        padded = np.pad(self.output, ((0, 0), (pads[0], pads[2]), (pads[1], pads[3])), constant_values=PADDING)
        extent = tuple((size - 1) * gap + 1 for size, gap in zip(kernel, dilation, strict=True))
        view = sliding_window_view(padded, extent, (1, 2))  # pyright: ignore[reportCallIssue, reportArgumentType]
        view = view[:, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]
        _within(view.size, MAX_WINDOW_ENTRIES, "window entries in one layer")
        return view


def _finite(values: ArrayLike) -> NDArray[np.floating]:
    values = np.asarray(values)
    values = np.ascontiguousarray(values, np.float32 if values.dtype == np.float32 else np.float64)
    if not np.isfinite(values).all():
        raise SteerwatchError("The network has weights that are not finite numbers. Train or export it again.")
    return values


def _within(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise SteerwatchError(f"The network has {count:,} {what}; the limit is {limit:,}. Explain a smaller network.")
