"""A probability estimated from trials, some of which may have no answer."""

from collections.abc import Sequence

from ..settings import Settings


class ProbabilityEstimate(Settings):
    probability: float | None  # None without trials
    interval: tuple[float, float]  # Clopper-Pearson, holding whichever way the undecided trials would fall
    samples: int
    undecided: int

    def __str__(self) -> str:
        if self.probability is None:
            return "unknown (no fresh sample)"
        doubt = f", {self.undecided} undecided" if self.undecided else ""
        return (
            f"{self.probability:.2f} ({self.interval[0]:.2f} to {self.interval[1]:.2f}; {self.samples} samples{doubt})"
        )


def estimate(runners: Sequence[bool | None], confidence: float = 0.95, likely: int = 0) -> ProbabilityEstimate:
    """None is an undecided trial. Those count against the estimate, but for `likely` of them."""
    count, yes, undecided = len(runners), sum(map(bool, runners)), runners.count(None)
    if not count:
        return ProbabilityEstimate(probability=None, interval=(0, 1), samples=0, undecided=0)
    from scipy.stats import binomtest

    interval = (
        binomtest(yes, count).proportion_ci(confidence).low,
        binomtest(yes + undecided, count).proportion_ci(confidence).high,
    )
    return ProbabilityEstimate(
        probability=(yes + likely) / count, interval=interval, samples=count, undecided=undecided
    )
