"""The Chernoff bound on an estimated probability, for posterior samples and for episodes alike."""

from math import floor, log, sqrt

from .errors import SteerwatchError


def chernoff_samples(error: float = 0.05, confidence: float = 0.95) -> int:
    """The fewest independent draws that put the estimate within `error` with probability `confidence`."""
    if not (0 < error < 1 and 0 < confidence < 1):
        raise SteerwatchError(f"The error and the confidence must lie between 0 and 1, not {error} and {confidence}.")
    return floor(log(2 / (1 - confidence)) / (2 * error**2)) + 1


def chernoff_error(samples: int, confidence: float = 0.95) -> float:
    return sqrt(log(2 / (1 - confidence)) / (2 * samples))


DEFAULT_SAMPLES = chernoff_samples()
