"""Compiled loops that draw a layer's activations for many posterior samples at once.

Arrays are (units, samples). Each draw uses 16 random bits: as an index into a table of normal quantiles,
or against a dropout rate. No draw's distribution function is off by more than 2**-17.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import LibController, ThreadpoolController

from ...compiling import compiler
from ..nn.layers import Floats

Bits = NDArray[np.uint16]

compiled = compiler(error_model="numpy")


@cache
def normal_quantiles() -> Floats:
    from scipy.special import ndtri

    return ndtri((np.arange(2**16) + 0.5) / 2**16).astype(np.float32)


@cache
def _blas_libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def one_thread() -> Iterator[None]:
    """The products are small: a second BLAS thread only adds waiting, and much of it on a busy machine."""
    # threadpoolctl's own context takes a tenth of a frame's time.
    threaded = [(library, count) for library in _blas_libraries() if (count := library.num_threads or 1) > 1]
    for library, _ in threaded:
        library.set_num_threads(1)
    try:
        yield
    finally:
        for library, count in threaded:
            library.set_num_threads(count)


def random_bits(rng: np.random.Generator, units: int, samples: int) -> Bits:
    words = _split_mix(rng.bit_generator.random_raw(1), -(-units * samples // 4))  # pyright: ignore[reportArgumentType]
    return words.view(np.uint16)[: units * samples].reshape(units, samples)


@compiled
def _split_mix(key: NDArray[np.uint64], count: int) -> NDArray[np.uint64]:
    """SplitMix64 (Steele, Lea and Flood). No word waits for the last, so it is several times numpy's speed."""
    words = np.empty(count, np.uint64)
    state = key[0]
    for index in range(count):
        state += np.uint64(0x9E3779B97F4A7C15)
        word = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        words[index] = word ^ (word >> np.uint64(31))
    return words


@compiled
def first_gaussian(mean: Floats, deviation: Floats, bits: Bits, quantiles: Floats) -> tuple[Floats, Floats]:
    """Activations and their squares, where every sample has the same mean and deviation."""
    active = np.empty(bits.shape, np.float32)
    squares = np.empty(bits.shape, np.float32)
    for unit in range(len(bits)):
        row = active[unit]
        square = squares[unit]
        draws = bits[unit]
        centre = mean[unit]
        scale = deviation[unit]
        for sample in range(len(row)):
            row[sample] = quantiles[draws[sample]]
        for sample in range(len(row)):
            value = np.maximum(centre + scale * row[sample], np.float32(0))
            row[sample] = value
            square[sample] = value * value
    return active, squares


@compiled
def next_gaussian(
    mean: Floats, variance: Floats, bias: Floats, bias_variance: Floats, floor: float, bits: Bits, quantiles: Floats
) -> None:
    """Replace `mean` by activations, no lower than `floor`, and `variance` by their squares."""
    noise = np.empty(bits.shape[1], np.float32)
    least = np.float32(floor)
    for unit in range(len(bits)):
        row = mean[unit]
        square = variance[unit]
        draws = bits[unit]
        shift = bias[unit]
        widen = bias_variance[unit]
        for sample in range(len(row)):
            noise[sample] = quantiles[draws[sample]]
        for sample in range(len(row)):
            value = np.maximum(row[sample] + shift + np.sqrt(square[sample] + widen) * noise[sample], least)
            row[sample] = value
            square[sample] = value * value


@compiled
def drop(values: Floats, bias: Floats, rate: float, bits: Bits) -> None:
    """Add the bias, apply ReLU, and drop or rescale each value, in place."""
    cut = np.uint16(min(rate * 2**16 + 0.5, 2**16 - 1))
    gain = np.float32(1 / (1 - rate))
    for unit in range(len(bits)):
        row = values[unit]
        draws = bits[unit]
        shift = bias[unit]
        for sample in range(len(row)):
            kept = gain if draws[sample] >= cut else np.float32(0)
            row[sample] = np.maximum(row[sample] + shift, np.float32(0)) * kept
