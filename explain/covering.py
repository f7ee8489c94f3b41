"""Covering explanations from relevance scores, in the thesis's two forms, and UAI.

Scores are (samples, features). The first half of the samples chooses a covering explanation; the second half, which
had no say, estimates its probability.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint

from ..errors import SteerwatchError
from .estimates import ProbabilityEstimate, estimate
from .networks.network import Doubles, Mask
from .ore import Features, features_of
from .solver import solve

THRESHOLD = 0.15  # delta, as a share of a sample's highest score
SHARE = 0.3  # gamma, as a share of the total of its scores above delta
EXACT_LIMIT = 5000  # scores above the threshold in the largest problem that goes to the solver
STRICTLY = 1e-5


@dataclass(frozen=True)
class Covering:
    features: Features
    probability: ProbabilityEstimate
    exact: bool  # the solver finished, and found no set that covers more of the samples that chose it


def uai(scores: Doubles, percentile: float) -> Doubles:
    """Each feature's percentile over the samples: a low one is their intersection, a high one their union."""
    return np.percentile(scores, percentile, axis=0)


def threshold_covering(scores: Doubles, threshold: float = THRESHOLD) -> Covering:
    """A sample's one explanation is its features above the threshold (the thesis's equation 6.7)."""
    choosing, fresh = (list(map(features_of, half > 0)) for half in np.array_split(_above(scores, threshold), 2))
    [(features, _)] = Counter(choosing).most_common(1)
    return Covering(features, estimate([own == features for own in fresh]), True)


def score_covering(scores: Doubles, threshold: float = THRESHOLD, share: float = SHARE, timeout: float = 5) -> Covering:
    """A sample's explanations are the sets that its Algorithm 6 would list: features above the threshold whose scores
    reach `share` of the total, and no longer do without the highest. Here no set is listed."""
    if not 0 < share <= 1:
        raise SteerwatchError(f"The share is {share}. Give a number above 0, up to 1.")
    kept = _above(scores, threshold)
    choosing, fresh = np.array_split(kept / np.maximum(share * kept.sum(1, keepdims=True), 1e-300), 2)
    chosen = _best_prefix(choosing)
    exact = bool(covers(choosing, chosen).all())
    if not exact and 0 < np.count_nonzero(choosing) <= EXACT_LIMIT and timeout > 0:
        chosen, exact = _improve(choosing, chosen, timeout)
    return Covering(features_of(chosen), estimate(covers(fresh, chosen).tolist()), exact)


def covers(weights: Doubles, chosen: Mask) -> Mask:
    """For which samples a set is an explanation, given scores in units of gamma."""
    own = weights[:, chosen]
    return _fits(own.sum(1), own.max(1, initial=0), own.min(1, initial=1))


def _fits(total: Doubles, highest: Doubles, lowest: Doubles) -> Mask:
    return (lowest > 0) & (total >= 1 - 1e-12) & (total - highest < 1 - 1e-12)


def _above(scores: Doubles, threshold: float) -> Doubles:
    if scores.ndim != 2 or len(scores) < 2 or not np.isfinite(scores).all() or not 0 <= threshold < 1:
        raise SteerwatchError("Give finite scores of shape (2 or more samples, features), and a threshold in [0, 1).")
    return np.where(scores > threshold * scores.max(1, keepdims=True).clip(0), scores, 0.0)


def _best_prefix(weights: Doubles) -> Mask:
    """The best set that begins a ranking: by agreement, by mean score, or by any one sample's scores."""
    agreement, mean = (weights > 0).mean(0), weights.mean(0)
    best, features = (0, 0), np.array([], int)
    for key in (*(mean * (agreement >= least) for least in (1, 0.95, 0.9, 0.8, 0.6, 0)), *weights[:100]):
        order = np.argsort(-key, kind="stable")[: np.count_nonzero(key)]
        own = weights[:, order]
        counts = _fits(own.cumsum(1), np.maximum.accumulate(own, 1), np.minimum.accumulate(own, 1)).sum(0)
        if counts.size and (merit := (int(counts.max()), -int(counts.argmax()))) > best:
            best, features = merit, order[: counts.argmax() + 1]
    return np.isin(np.arange(weights.shape[1]), features)


def _improve(weights: Doubles, chosen: Mask, timeout: float) -> tuple[Mask, bool]:
    """Look for a set that covers more samples, by a mixed-integer program."""
    useful = weights.any(0)
    own, covered = weights[:, useful], covers(weights, chosen).sum()
    samples, features = own.shape
    sample, feature = np.nonzero(own)
    pairs, total, absent = np.arange(len(sample)), own.sum(1), own == 0
    diagonal, array = sparse.diags_array, sparse.csr_array
    of_sample, of_feature = (
        array((np.ones(len(pairs)), (pairs, index)), (len(pairs), size))
        for index, size in ((sample, samples), (feature, features))
    )
    # Columns: features chosen, samples covered, and which chosen feature each sample leaves out. Rows, all upper
    # limits: a covered sample has every chosen feature, reaches 1, and falls short without the one that it leaves out.
    blocks = [
        ([array(absent * 1.0), diagonal(absent.sum(1) * 1.0), None], absent.sum(1)),
        ([array(-own), sparse.eye_array(samples), None], np.zeros(samples)),
        ([array(own), diagonal(total), -of_sample.T @ diagonal(own[sample, feature])], total + 1 - STRICTLY),
        ([None, None, of_sample.T], np.ones(samples)),
        ([-of_feature, None, sparse.eye_array(len(pairs))], np.zeros(len(pairs))),
        ([None, array(-np.ones((1, samples))), None], [-covered]),
    ]
    rows, most = sparse.block_array([row for row, _ in blocks]), np.concatenate([limit for _, limit in blocks])
    sizes = [features, samples, len(pairs)]
    result = solve(
        np.repeat([0, -1, 0], sizes),
        constraints=LinearConstraint(rows, ub=most),  # pyright: ignore[reportArgumentType]
        integrality=np.repeat([1, 1, 0], sizes),
        bounds=Bounds(0, 1),
        options={"time_limit": timeout},
    )
    if result.x is None:
        return chosen, False
    better = np.zeros_like(chosen)
    better[useful] = result.x[:features] > 0.5
    count = covers(weights, better).sum()
    return better if count > covered else chosen, bool(result.success and max(count, covered) == round(-result.fun))
