"""A probability estimated from trials, some of which may have no answer."""

from collections.abc import Sequence

from ..settings import Settings
from ..stats import clopper_pearson


class ProbabilityEstimate(Settings):
    probability: float | None  # None without trials
    interval: tuple[float, float]  # Clopper-Pearson, holding whichever way the undecided trials would fall
    samples: int
    undecided: int

    def __str__(self) -> str:
        if self.probability is None:
            return "unknown (no fresh sample)"
        low, high = self.interval
        undecided = f", {self.undecided} undecided" if self.undecided else ""
        return f"{self.probability:.2f} ({low:.2f} to {high:.2f}; {self.samples} samples{undecided})"


def estimate(trials: Sequence[bool | None], confidence: float = 0.95, likely: int = 0) -> ProbabilityEstimate:
    """None is an undecided trial. Those count against the estimate, but for `likely` of them."""
    count = len(trials)
    if not count:
        return ProbabilityEstimate(probability=None, interval=(0, 1), samples=0, undecided=0)
    successes = sum(map(bool, trials))
    undecided = trials.count(None)
    low, _ = clopper_pearson(successes, count, 1 - confidence)
    _, high = clopper_pearson(successes + undecided, count, 1 - confidence)
    probability = (successes + likely) / count
    return ProbabilityEstimate(probability=probability, interval=(low, high), samples=count, undecided=undecided)
