"""Covering explanations from relevance scores, in the thesis's two forms, and UAI.

Scores are (samples, features). The first half of the samples chooses a covering explanation; the second half, which
had no say, estimates its probability.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.optimize import Bounds, LinearConstraint
from scipy.sparse import block_array, csr_array, diags_array, eye_array

from ..errors import SteerwatchError
from .estimates import ProbabilityEstimate, estimate
from .networks.network import Doubles, Mask
from .search.explanation import Features, features_of
from .solver import solve

THRESHOLD = 0.15  # delta, as a share of a sample's highest score
SHARE = 0.3  # gamma, as a share of the total of its scores above delta
EXACT_LIMIT = 5000  # scores above the threshold in the largest problem that goes to the solver
STRICTLY = 1e-5  # the solver knows no strict inequality, so a sum that falls short does so by this
WHOLE = 1 - 1e-12  # a sum of 1, less its rounding
AGREEMENTS = 1, 0.95, 0.9, 0.8, 0.6, 0  # shares of the samples that must have a feature, one for each ranking
RANKING_SAMPLES = 100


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
    return (lowest > 0) & (total >= WHOLE) & (total - highest < WHOLE)


def _above(scores: Doubles, threshold: float) -> Doubles:
    if scores.ndim != 2 or len(scores) < 2 or not np.isfinite(scores).all() or not 0 <= threshold < 1:
        raise SteerwatchError("Give finite scores of shape (2 or more samples, features), and a threshold in [0, 1).")
    return np.where(scores > threshold * scores.max(1, keepdims=True).clip(0), scores, 0.0)


def _best_prefix(weights: Doubles) -> Mask:
    """The best set that begins a ranking: by agreement, by mean score, or by any one sample's scores."""
    agreement = (weights > 0).mean(0)
    mean = weights.mean(0)
    rankings = [mean * (agreement >= least) for least in AGREEMENTS] + list(weights[:RANKING_SAMPLES])
    best = (0, 0)
    features = np.array([], int)
    for key in rankings:
        order = np.argsort(-key, kind="stable")[: np.count_nonzero(key)]
        if not order.size:
            continue
        own = weights[:, order]
        covered = _fits(own.cumsum(1), np.maximum.accumulate(own, 1), np.minimum.accumulate(own, 1)).sum(0)
        merit = int(covered.max()), -int(covered.argmax())  # the most samples, and then the fewest features
        if merit > best:
            best = merit
            features = order[: covered.argmax() + 1]
    return np.isin(np.arange(weights.shape[1]), features)


def _improve(weights: Doubles, chosen: Mask, timeout: float) -> tuple[Mask, bool]:
    """Look for a set that covers more samples, by a mixed-integer program."""
    useful = weights.any(0)
    own = weights[:, useful]
    covered = covers(weights, chosen).sum()
    samples, features = own.shape
    sample, feature = np.nonzero(own)
    pairs = np.arange(len(sample))
    total = own.sum(1)
    absent = own == 0
    of_sample = csr_array((np.ones(len(pairs)), (pairs, sample)), (len(pairs), samples))
    of_feature = csr_array((np.ones(len(pairs)), (pairs, feature)), (len(pairs), features))
    # Columns: features chosen, samples covered, and which chosen feature each sample leaves out. Rows, all upper
    # limits: a covered sample has every chosen feature, reaches 1, and falls short without the one that it leaves out.
    blocks = [
        ([csr_array(absent * 1.0), diags_array(absent.sum(1) * 1.0), None], absent.sum(1)),
        ([csr_array(-own), eye_array(samples), None], np.zeros(samples)),
        ([csr_array(own), diags_array(total), -of_sample.T @ diags_array(own[sample, feature])], total + 1 - STRICTLY),
        ([None, None, of_sample.T], np.ones(samples)),
        ([-of_feature, None, eye_array(len(pairs))], np.zeros(len(pairs))),
        ([None, csr_array(-np.ones((1, samples))), None], [-covered]),
    ]
    rows = block_array([row for row, _ in blocks])
    most = np.concatenate([limit for _, limit in blocks])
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
    exact = bool(result.success and max(count, covered) == round(-result.fun))
    return (better if count > covered else chosen), exact
