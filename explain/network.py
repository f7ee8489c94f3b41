"""The one form of network that attacks and proofs read, and the means to build it.

Every neuron has a number: the inputs first, then each layer in turn, the logits last. A layer slides one weight
matrix over windows of the layer before it. That covers dense layers (one window), convolutions and pooling.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from ..controllers.layers import Conv, Floats, Layer
from ..errors import SteerwatchError

Indices = NDArray[np.int64]
Doubles = NDArray[np.float64]
Mask = NDArray[np.bool_]

MAX_NEURONS = 500_000
MAX_WINDOW_ENTRIES = 30_000_000
NO_FLOOR = -1e30
PADDING = -1


class Packed(NamedTuple):
    """A network as the flat arrays that compiled code reads."""

    weights: Floats
    magnitudes: Floats  # abs(weights)
    bias: Floats  # by neuron
    floor: Floats  # by neuron: 0 under a ReLU, else NO_FLOOR
    layers: Indices  # first neuron, windows, channels, window width, first weight, first window
    windows: Indices  # first run, end run, lowest source, highest source + 1
    runs: Indices  # first source, place in the window, length


@dataclass(frozen=True)
class Windows:
    """The neurons that each window of a layer reads."""

    source: Indices  # (windows, width), or PADDING

    @cached_property
    def runs(self) -> tuple[Indices, Indices]:
        """The same as stretches of neighbouring neurons, in the layout of `Packed.windows` and `Packed.runs`."""
        real = self.source != PADDING
        joined = real[:, 1:] & real[:, :-1] & (np.diff(self.source) == 1)
        window, place = np.nonzero(real & ~np.pad(joined, ((0, 0), (1, 0))))
        last = np.nonzero(real & ~np.pad(joined, ((0, 0), (0, 1))))[1]
        edges = np.searchsorted(window, np.arange(len(real) + 1))
        lowest = np.where(real, self.source, self.source.max()).min(1)
        table = np.stack([edges[:-1], edges[1:], lowest, np.maximum(self.source.max(1), lowest) + 1], 1)
        return table, np.stack([self.source[window, place], place, last - place + 1], 1)


@dataclass(frozen=True)
class Step:
    windows: Windows
    weight: Floats  # (channels, width)
    bias: Floats  # (windows, channels)
    rectified: Mask  # (channels,)


@dataclass(frozen=True, eq=False)
class Network:
    """A feed-forward ReLU network. Each method returns a longer one: `Network.taking(4).dense(w, b).relu()`."""

    shape: tuple[int, ...]
    steps: tuple[Step, ...]
    output: Indices  # the last layer's neurons, arranged as the next layer sees them

    @classmethod
    def taking(cls, *shape: int) -> Self:
        _within(int(np.prod(shape)), MAX_NEURONS, "inputs")
        return cls(shape, (), np.arange(np.prod(shape)).reshape(shape))

    @property
    def inputs(self) -> int:
        return int(np.prod(self.shape))

    @property
    def neurons(self) -> int:
        return self.inputs + sum(step.bias.size for step in self.steps)

    def then(self, layers: Sequence[Layer]) -> Self:
        """Append the project's own layers, with a ReLU between each two."""
        network = self
        for layer in layers:
            network = network.relu() if network.steps else network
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
        weight, source = np.asarray(weight), self.output.ravel()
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
        """Multiply by one number and add an array."""
        shifts = np.broadcast_to(shift, self.output.shape).reshape(-1, 1)
        network = self._add(self.output.reshape(-1, 1), np.reshape(factor, (1, 1)), shifts)
        return network.arranged(network.output.reshape(self.output.shape))

    def relu(self) -> Self:
        return (self if self.steps else self.scale())._rectify(True)

    def max_pool(
        self,
        kernel: Sequence[int],
        stride: Sequence[int],
        pads: Sequence[int] = (0, 0, 0, 0),
        dilation: Sequence[int] = (1, 1),
    ) -> Self:
        """A knock-out tournament of max(a, b) = a + relu(b - a), so that proofs meet nothing but ReLUs."""
        if self.steps and self.steps[-1].rectified.all():  # the two commute, and this order needs fewer ReLUs
            return self._rectify(False).max_pool(kernel, stride, pads, dilation).relu()
        source = self._slide(kernel, stride, pads, dilation)
        shape, source = source.shape[:3], source.reshape(np.prod(source.shape[:3]), -1)
        source = np.where(source == PADDING, source.max(1, keepdims=True), source)
        network, players = self, np.eye(source.shape[1])
        while len(players) > 1:
            pairs = len(players) // 2
            holders, challengers = players[pairs:], players[:pairs]
            network = network._add(source, np.vstack([challengers - holders[:pairs], holders]), 0.0)
            network = network._rectify(np.arange(len(players)) < pairs)
            source, players = network.output, np.hstack([np.eye(len(holders), pairs), np.eye(len(holders))])
        network = network._add(source, players, 0.0)
        return network.arranged(network.output.reshape(shape))

    def logits(self, point: ArrayLike) -> Doubles:
        """The output for one input, in double precision."""
        values = np.append(np.zeros(self.neurons), 0.0)  # the last entry serves as PADDING
        values[: self.inputs], start = np.ravel(point), self.inputs
        for step in self.steps:
            sums = values[step.windows.source] @ step.weight.T.astype(np.float64) + step.bias
            values[start : start + sums.size] = np.where(step.rectified, np.maximum(sums, 0), sums).ravel()
            start += sums.size
        return values[self.output.ravel()]

    @cached_property
    def packed(self) -> Packed:
        in_order = np.array_equal(self.output.ravel(), np.arange(self.neurons - self.output.size, self.neurons))
        if not self.steps or not in_order or self.steps[-1].rectified.any():
            return self.scale().packed
        layers, windows, runs = [(0, self.inputs, 1, 0, 0, 0)], [], []
        neuron, weight, window, run = self.inputs, 0, 0, 0
        for step in self.steps:
            table, stretches = step.windows.runs
            layers.append((neuron, len(table), *step.weight.shape, weight, window))
            windows.append(table + np.array([run, run, 0, 0]))
            runs.append(stretches)
            neuron, weight = neuron + step.bias.size, weight + step.weight.size
            window, run = window + len(table), run + len(stretches)
        weights = np.concatenate([step.weight.ravel() for step in self.steps])
        bias = np.concatenate([np.zeros(self.inputs, np.float32), *(step.bias.ravel() for step in self.steps)])
        rectified = [np.zeros(self.inputs, bool), *(np.tile(step.rectified, len(step.bias)) for step in self.steps)]
        floor = np.where(np.concatenate(rectified), 0, NO_FLOOR).astype(np.float32)
        return Packed(weights, np.abs(weights), bias, floor, np.array(layers), np.vstack(windows), np.vstack(runs))

    def _add(self, source: Indices, weight: ArrayLike, bias: ArrayLike) -> Self:
        weight = np.ascontiguousarray(weight, np.float32)
        bias = np.broadcast_to(np.asarray(bias, np.float32), (len(source), len(weight)))
        if not (np.isfinite(weight).all() and np.isfinite(bias).all()):
            raise SteerwatchError("The network has weights that are not finite numbers. Train or export it again.")
        _within(self.neurons + bias.size, MAX_NEURONS, "neurons")
        step = Step(Windows(source), weight, bias, np.zeros(len(weight), bool))
        return replace(self, steps=(*self.steps, step), output=self.neurons + np.arange(bias.size).reshape(bias.shape))

    def _rectify(self, channels: bool | Mask) -> Self:
        last = self.steps[-1]
        return replace(self, steps=(*self.steps[:-1], replace(last, rectified=np.full(len(last.weight), channels))))

    def _slide(
        self, kernel: Sequence[int], stride: Sequence[int], pads: Sequence[int], dilation: Sequence[int]
    ) -> Indices:
        """(channels, rows, columns, kernel rows, kernel columns)"""
        if self.output.ndim != 3 or len(kernel) != 2:
            raise SteerwatchError(f"Convolution and pooling need channels, rows and columns, not {self.output.shape}.")
        _within(max(pads), 1000, "pixels of padding")
        padded = np.pad(self.output, ((0, 0), (pads[0], pads[2]), (pads[1], pads[3])), constant_values=PADDING)
        extent = tuple((size - 1) * gap + 1 for size, gap in zip(kernel, dilation, strict=True))
        view = sliding_window_view(padded, extent, (1, 2))  # pyright: ignore[reportCallIssue, reportArgumentType]
        view = view[:, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]
        _within(view.size, MAX_WINDOW_ENTRIES, "window entries in one layer")
        return view


def _within(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise SteerwatchError(f"The network has {count:,} {what}; the limit is {limit:,}. Explain a smaller network.")
