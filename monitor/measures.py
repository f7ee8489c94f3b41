"""How sure the posterior is of one decision."""

from math import nan
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..controllers.layers import Floats

TOLERANCE = 1  # classes either side of the decision that count as agreeing with it
DECIDERS = 62  # further samples that make the decision


class Measures(NamedTuple):
    decision: int  # the likeliest class; -1 if the result was not finite
    confidence: float  # the share of samples that steer within the tolerance of it
    mutual_information: float  # nats
    entropy: float  # nats
    variation_ratio: float
    distribution: NDArray[np.float64]  # the predictive probability of each class


UNMEASURED = Measures(-1, nan, nan, nan, nan, np.empty(0))


def measure(logits: Floats, deciders: int = 0) -> Measures:
    """Measure (classes, samples) of logits, which are overwritten.

    The first `deciders` samples choose the decision and no more. The Chernoff bound needs that: on the
    samples that chose it, a decision looks surer than it is. With 0, all samples do both jobs.
    """
    if not np.isfinite(logits.sum()):
        return UNMEASURED
    votes = _lower_to_zero(logits, deciders)
    *values, distribution = _summarise(logits, np.exp(logits), votes, deciders)
    return Measures(*values, distribution)  # pyright: ignore[reportArgumentType]


@njit(cache=True, nogil=True, fastmath=True)
def _lower_to_zero(logits: Floats, deciders: int) -> NDArray[np.int64]:
    """Shift each sample so that its largest logit is 0, and count the samples that favour each class."""
    classes, samples = logits.shape
    top, winner = logits[0].copy(), np.zeros(samples, np.int32)
    for label in range(1, classes):
        row = logits[label]
        for sample in range(samples):
            winner[sample] = label if row[sample] > top[sample] else winner[sample]
            top[sample] = max(top[sample], row[sample])
    for label in range(classes):
        row = logits[label]
        for sample in range(samples):
            row[sample] = max(row[sample] - top[sample], np.float32(-50))  # lower, and exp is a slow subnormal
    votes = np.zeros(classes, np.int64)
    for sample in range(deciders, samples):
        votes[winner[sample]] += 1
    return votes


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _summarise(
    logits: Floats, odds: Floats, votes: NDArray[np.int64], deciders: int
) -> tuple[int, float, float, float, float, NDArray[np.float64]]:
    classes, samples = logits.shape
    total, weighted = np.zeros(samples, np.float32), np.zeros(samples, np.float32)
    for label in range(classes):
        row, logit = odds[label], logits[label]
        for sample in range(samples):
            total[sample] += row[sample]
            weighted[sample] += row[sample] * logit[sample]
    share, counted = np.float32(1) / total, samples - deciders
    early, distribution = np.zeros(classes), np.zeros(classes)
    for label in range(classes):
        early[label] = _dot(odds[label, :deciders], share[:deciders])
        distribution[label] = _dot(odds[label, deciders:], share[deciders:]) / counted
    own_entropy = -_dot(weighted[deciders:], share[deciders:])
    for first in range(deciders, samples, 32):  # one logarithm serves many samples
        own_entropy += np.log(total[first : first + 32].astype(np.float64).prod())
    entropy = -(distribution * np.log(distribution)).sum()
    decision = int((early if deciders else distribution).argmax())
    confidence = votes[max(decision - TOLERANCE, 0) : decision + TOLERANCE + 1].sum() / counted
    return (
        decision,
        confidence,
        max(entropy - own_entropy / counted, 0.0),
        entropy,
        1 - votes.max() / counted,
        distribution,
    )


@njit(cache=True, nogil=True, fastmath=True)
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for index in range(len(one)):
        total += one[index] * other[index]
    return total
