"""Intervals for a probability, from `k` successes in `n` independent episodes. `risk` is the chance of a miss."""

from functools import lru_cache
from math import log

from scipy.special import betaincinv, betaln, xlog1py, xlogy

Interval = tuple[float, float]


def clopper_pearson(k: int, n: int, risk: float) -> Interval:
    """Exact, and valid only if `n` was fixed in advance."""

    def lower(k: int) -> float:
        return float(betaincinv(k, n - k + 1, risk / 2)) if k else 0.0

    return lower(k), 1 - lower(n - k)


def clopper_pearson_of_mean(k: int, n: int, risk: float) -> Interval:
    """The same for the mean of unequal probabilities.

    Unequal probabilities thin a binomial's tails (Hoeffding, 1956), except at a single success or failure.
    There Markov's inequality gives the bound.
    """
    low, high = clopper_pearson(k, n, risk)
    return min(low, risk / 2 / n) if k == 1 else low, max(high, 1 - risk / 2 / n) if k == n - 1 else high


@lru_cache(1024)
def anytime(k: int, n: int, risk: float) -> Interval:
    """Valid for all `n` at once, so whenever and for whatever reason the episodes stop.

    It holds each probability whose likelihood is above `risk` times the mean likelihood under Jeffreys' prior.
    That ratio is a martingale, and Ville's inequality bounds the chance that it ever gets so far.
    """
    level = betaln(k + 0.5, n - k + 0.5) - betaln(0.5, 0.5) + log(risk)

    def lower(k: int) -> float:
        outside, inside = 0.0, k / max(n, 1)
        while inside - outside > 1e-10:
            p = (outside + inside) / 2
            outside, inside = (outside, p) if xlogy(k, p) + xlog1py(n - k, -p) > level else (p, inside)
        return outside

    return lower(k), 1 - lower(n - k)


def around(low: float, high: float, error: float) -> Interval:
    return max(low - error, 0.0), min(high + error, 1.0)
