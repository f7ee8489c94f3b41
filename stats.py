"""Bounds on a probability that is estimated from independent trials: posterior samples and episodes alike.

`risk` is the chance that an interval misses. SciPy is imported only where it is used, since the monitor needs none.
"""

from functools import lru_cache
from math import floor, log, sqrt

from .errors import SteerwatchError

Interval = tuple[float, float]

BISECTION_TOLERANCE = 1e-10


def chernoff_samples(error: float = 0.05, confidence: float = 0.95) -> int:
    """The fewest independent draws that put the estimate within `error` with probability `confidence`."""
    if not (0 < error < 1 and 0 < confidence < 1):
        raise SteerwatchError(f"The error and the confidence must lie between 0 and 1, not {error} and {confidence}.")
    return floor(log(2 / (1 - confidence)) / (2 * error**2)) + 1


def chernoff_error(samples: int, confidence: float = 0.95) -> float:
    return sqrt(log(2 / (1 - confidence)) / (2 * samples))


DEFAULT_SAMPLES = chernoff_samples()


def clopper_pearson(successes: int, trials: int, risk: float) -> Interval:
    """Exact, and valid only if the number of trials was fixed in advance."""
    from scipy.special import betaincinv

    def lower_bound(count: int) -> float:
        return float(betaincinv(count, trials - count + 1, risk / 2)) if count else 0.0

    return lower_bound(successes), 1 - lower_bound(trials - successes)


def clopper_pearson_of_mean(successes: int, trials: int, risk: float) -> Interval:
    """The same for the mean of unequal probabilities.

    Unequal probabilities thin a binomial's tails (Hoeffding, 1956), except at a single success or failure.
    There Markov's inequality gives the bound.
    """
    low, high = clopper_pearson(successes, trials, risk)
    if successes == 1:
        low = min(low, risk / 2 / trials)
    if successes == trials - 1:
        high = max(high, 1 - risk / 2 / trials)
    return low, high


@lru_cache(1024)
def anytime_interval(successes: int, trials: int, risk: float) -> Interval:
    """Valid for every number of trials at once, so whenever and for whatever reason they stop.

    It holds each probability whose likelihood is above `risk` times the mean likelihood under Jeffreys' prior.
    That ratio is a martingale, and Ville's inequality bounds the chance that it ever gets so far.
    """
    from scipy.special import betaln, xlog1py, xlogy

    log_mean_likelihood = betaln(successes + 0.5, trials - successes + 0.5) - betaln(0.5, 0.5)
    least_log_likelihood = log_mean_likelihood + log(risk)

    def lower_bound(count: int) -> float:
        outside = 0.0
        inside = count / max(trials, 1)
        while inside - outside > BISECTION_TOLERANCE:
            middle = (outside + inside) / 2
            if xlogy(count, middle) + xlog1py(trials - count, -middle) > least_log_likelihood:
                inside = middle
            else:
                outside = middle
        return outside

    return lower_bound(successes), 1 - lower_bound(trials - successes)
