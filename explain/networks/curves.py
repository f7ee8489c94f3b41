"""The activations other than ReLU, and lines that enclose them. All is in double precision."""

from typing import NamedTuple

import numpy as np

from ...compiling import compiler

STRAIGHT, LEAKY_RELU, ELU, TANH, SIGMOID = range(5)
ERROR = 2.0**-48  # of a value's size: more than the mathematical library can be off by
LEAST_ERROR = 2.0**-100

compiled = compiler(error_model="numpy", no_cfunc_wrapper=True)


class Curve(NamedTuple):
    """Each rises, and no more steeply than 1."""

    kind: int = STRAIGHT
    alpha: float = 0.0  # 0 to 1, for a leaky ReLU and an ELU


@compiled
def height(kind: int, alpha: float, z: float) -> float:
    if kind == TANH:
        return np.tanh(z)
    if kind == SIGMOID:
        return 1 / (1 + np.exp(-z))
    if z >= 0 or kind == STRAIGHT:
        return z
    return alpha * (np.expm1(z) if kind == ELU else z)


@compiled
def heights(kind: int, alpha: float, values: np.ndarray) -> np.ndarray:
    return np.array([height(kind, alpha, z) for z in values.ravel()]).reshape(values.shape)


@compiled
def slope_at(kind: int, alpha: float, z: float) -> float:
    if kind == TANH:
        return 1 - np.tanh(z) ** 2
    if kind == SIGMOID:
        return (1 - np.tanh(z / 2) ** 2) / 4
    if z >= 0:
        return 1.0
    return alpha * np.exp(z) if kind == ELU else alpha


@compiled
def _touching(kind: int, alpha: float, slope: float) -> float:
    """Where the curve has this slope, at or left of 0. Infinite if nowhere."""
    if kind == ELU and 0 < slope < alpha:
        return np.log(slope / alpha)
    widening = 2.0 if kind == SIGMOID else 1.0
    share = slope * widening**2
    if kind in (TANH, SIGMOID) and 0 < share < 1:
        return -widening * np.arccosh(1 / np.sqrt(share))
    return np.inf


@compiled
def _shifts(
    kind: int, alpha: float, low: float, high: float, ends: tuple[float, float], slope: float
) -> tuple[float, float]:
    """The least and the most of `curve(z) - slope * z`. They lie at an end, at the kink, or where the slopes agree."""
    least = min(ends[0] - slope * low, ends[1] - slope * high)
    most = max(ends[0] - slope * low, ends[1] - slope * high)
    touching = _touching(kind, alpha, slope)
    for z in (touching, -touching, 0.0):
        if low < z < high:
            shift = height(kind, alpha, z) - slope * z
            least = min(least, shift)
            most = max(most, shift)
    return least, most


@compiled
def lines(kind: int, alpha: float, low: float, high: float) -> tuple[float, float, float, float]:
    """The slope and shift of a line below the curve from `low` to `high`, and of one above.

    The slopes are exact in single precision, and the shifts leave room to be rounded to it. Of the chord and some
    tangents, each is the one that lies closest in the middle.
    """
    if low >= 0 and kind in (LEAKY_RELU, ELU):
        return 1.0, 0.0, 1.0, 0.0
    ends = height(kind, alpha, low), height(kind, alpha, high)
    middle = (low + high) / 2
    lower = upper = 0.0
    base, shift = ends
    for choice in range(4 if kind in (TANH, SIGMOID) and low < 0 < high else 2):
        if choice == 0 and high > low:
            slope = min(max((ends[1] - ends[0]) / (high - low), 0.0), 1.0)
        else:
            slope = slope_at(kind, alpha, (middle, middle, low / 2, high / 2)[choice])
        slope = np.float64(np.float32(slope))
        least, most = _shifts(kind, alpha, low, high, ends, slope)
        if slope * middle + least > lower * middle + base:
            lower, base = slope, least
        if slope * middle + most < upper * middle + shift:
            upper, shift = slope, most
    room = 2.0**-22 * (abs(ends[0]) + abs(ends[1]) + max(lower, upper) * max(-low, high)) + LEAST_ERROR
    return lower, base - room, upper, shift + room
