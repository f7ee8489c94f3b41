"""When a cell has had enough episodes, and what may then be claimed."""

from bisect import bisect_left
from collections.abc import Callable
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

    def fixed(self, driven: int) -> bool:
        """Whether this count was chosen in advance."""
        return self.stop == "chernoff" and driven == self.most

    def interval(self, safe: int, driven: int, risk: float) -> Interval:
        """The narrowest interval that is valid after so many episodes under this rule, finished or not."""
        if self.fixed(driven):
            return clopper_pearson(safe, driven, risk)
        low, high = anytime_interval(safe, driven, (1 - self._final_share) * risk)
        if driven == self.most:
            final = clopper_pearson(safe, driven, self._final_share * risk)
            return max(low, final[0]), min(high, final[1])
        return low, high

    def enough(self, safe: int, driven: int) -> bool:
        if driven >= self.most or self.stop == "chernoff":
            return driven >= self.most
        low, high = self.interval(safe, driven, 1 - self.confidence)
        return high - low <= 2 * self.error

    def at_least(self, safe: int, driven: int) -> int:
        """The count below which the rule cannot stop, whatever the episodes after those `driven` bring."""
        rarer = min(safe, driven - safe)
        return self._first_count(driven, lambda count: self.enough(rarer, count))

    def likely(self, safe: int, driven: int) -> int:
        """The count at which the rule stops if the share of safe episodes stays as it is."""
        share = safe / driven if driven else 1
        return self._first_count(driven, lambda count: self.enough(round(share * count), count))

    def _first_count(self, driven: int, stops: Callable[[int], bool]) -> int:
        return driven + bisect_left(range(driven, self.most), True, key=stops)
