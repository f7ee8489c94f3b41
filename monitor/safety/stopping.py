"""When a cell has had enough episodes, and what may then be claimed."""

from bisect import bisect_left
from functools import cached_property
from typing import Literal, Self

from pydantic import Field, model_validator

from ...settings import Settings
from ...stats import Interval, anytime_interval, chernoff_samples, clopper_pearson

MAX_EPISODES = 10_000_000


class StoppingRule(Settings):
    stop: Literal["chernoff", "sequential"] = "chernoff"
    error: float = Field(default=0.05, ge=1e-4, lt=0.5)
    confidence: float = Field(default=0.95, ge=0.5, lt=1)
    episodes: int | None = Field(default=None, ge=1, le=MAX_EPISODES)  # a count to use in place of Chernoff's

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if self.episodes and self.stop == "sequential":
            raise ValueError("a sequential sweep chooses its own count; leave out `episodes`, or set `error`")
        return self

    @cached_property
    def most(self) -> int:
        return self.episodes or chernoff_samples(self.error, self.confidence)

    @cached_property
    def _final_share(self) -> float:
        """The share of the risk kept for the last episode: enough that its interval is always narrow enough."""
        for tenths in range(2, 10):
            low, high = clopper_pearson(self.most // 2, self.most, tenths / 10 * (1 - self.confidence))
            if self.episodes or high - low <= 2 * self.error:
                return tenths / 10
        return 0.99

    def fixed(self, n: int) -> bool:
        """Whether `n` is a count that was chosen in advance."""
        return self.stop == "chernoff" and n == self.most

    def interval(self, k: int, n: int, risk: float) -> Interval:
        """The narrowest interval that is valid after `n` episodes under this rule, finished or not."""
        if self.fixed(n):
            return clopper_pearson(k, n, risk)
        low, high = anytime_interval(k, n, (1 - self._final_share) * risk)
        if n == self.most:
            final = clopper_pearson(k, n, self._final_share * risk)
            low, high = max(low, final[0]), min(high, final[1])
        return low, high

    def enough(self, k: int, n: int) -> bool:
        if n >= self.most or self.stop == "chernoff":
            return n >= self.most
        low, high = self.interval(k, n, 1 - self.confidence)
        return high - low <= 2 * self.error

    def at_least(self, k: int, n: int) -> int:
        """The count below which the rule cannot stop, whatever the episodes after these `n` bring."""
        rarer = min(k, n - k)
        return n + bisect_left(range(n, self.most), True, key=lambda count: self.enough(rarer, count))

    def likely(self, k: int, n: int) -> int:
        """The count at which the rule stops if the share of safe episodes stays as it is."""
        share = k / n if n else 1
        return n + bisect_left(range(n, self.most), True, key=lambda count: self.enough(round(share * count), count))
