"""How sure the posterior is of one decision."""

from collections.abc import Iterable
from math import exp, nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...compiling import compiler
from ...controllers.nn.layers import Floats

Sums = NDArray[np.float64]  # one for each class

TOLERANCE = 1  # classes either side of the decision that count as agreeing with it


class Measures(NamedTuple):
    decision: int  # the likeliest class; -1 if the result was not finite
    confidence: float  # the share of samples that steer within the tolerance of it
    mutual_information: float  # nats
    entropy: float  # nats
    variation_ratio: float
    distribution: NDArray[np.float64]  # the predictive probability of each class

    @property
    def spread(self) -> float:
        """The share of the classes over which a typical sample spreads evenly: 1 if it has no opinion at all."""
        return exp(self.entropy - self.mutual_information) / max(len(self.distribution), 1)


UNMEASURED = Measures(-1, nan, nan, nan, nan, np.empty(0))


def measure(blocks: Iterable[Floats], deciders: int = 0) -> Measures:
    """Measure blocks of logits, each (classes, samples). They are overwritten.

    The first `deciders` samples choose the decision and no more. The Chernoff bound needs that: on the
    samples that chose it, a decision looks surer than it is. With 0, all samples do both jobs.
    """
    totals = None
    own_entropy = 0.0
    for logits in blocks:
        if not np.isfinite(logits.sum()):
            return UNMEASURED
        skipped = deciders if totals is None else 0
        totals = np.zeros((3, len(logits))) if totals is None else totals
        _lower_to_zero(logits, skipped, totals[0])
        own_entropy += _accumulate(logits, np.exp(logits), skipped, totals[1], totals[2])
    if totals is None:
        return UNMEASURED
    votes = totals[0].tolist()
    decision = int(totals[1 if deciders else 2].argmax())
    counted = sum(votes)
    distribution = totals[2] / counted
    entropy = -float(distribution @ np.log(distribution))
    confidence = sum(votes[max(decision - TOLERANCE, 0) : decision + TOLERANCE + 1]) / counted
    information = max(entropy - own_entropy / counted, 0.0)
    return Measures(decision, confidence, information, entropy, 1 - max(votes) / counted, distribution)


@compiler(fastmath=True)
def _lower_to_zero(logits: Floats, deciders: int, votes: Sums) -> None:
    """Shift each sample so that its largest logit is 0, and count the samples that favour each class."""
    classes, samples = logits.shape
    top = logits[0].copy()
    winner = np.zeros(samples, np.int32)
    for label in range(1, classes):
        row = logits[label]
        for sample in range(samples):
            winner[sample] = label if row[sample] > top[sample] else winner[sample]
            top[sample] = max(top[sample], row[sample])
    for label in range(classes):
        row = logits[label]
        for sample in range(samples):
            row[sample] = max(row[sample] - top[sample], np.float32(-50))  # lower, and exp is a slow subnormal
    for sample in range(deciders, samples):
        votes[winner[sample]] += 1


@compiler(fastmath=True, error_model="numpy")
def _accumulate(logits: Floats, odds: Floats, deciders: int, deciding: Sums, counted: Sums) -> float:
    """Add the samples' probabilities to two totals, and give the sum of the counted samples' own entropies."""
    classes, samples = logits.shape
    total = np.zeros(samples, np.float32)
    weighted = np.zeros(samples, np.float32)
    for label in range(classes):
        row = odds[label]
        logit = logits[label]
        for sample in range(samples):
            total[sample] += row[sample]
            weighted[sample] += row[sample] * logit[sample]
    share = np.float32(1) / total
    for label in range(classes):
        deciding[label] += _dot(odds[label, :deciders], share[:deciders])
        counted[label] += _dot(odds[label, deciders:], share[deciders:])
    own_entropy = -_dot(weighted[deciders:], share[deciders:])
    for first in range(deciders, samples, 32):  # one logarithm serves many samples
        own_entropy += np.log(total[first : first + 32].astype(np.float64).prod())
    return own_entropy


@compiler(fastmath=True)
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for index in range(len(one)):
        total += one[index] * other[index]
    return total
