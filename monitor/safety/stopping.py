"""When a cell has had enough episodes, and what may then be claimed."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from ...settings import Settings
from ...stats import Interval, anytime_interval, chernoff_samples, clopper_pearson

MAX_EPISODES = 10_000_000
PLANNED_SHARE = 0.8  # of the risk, for the count that a Chernoff sweep plans; the rest is for every other count
LONGER = 4  # times Chernoff's count, by which an extended sweep's interval is sure to be narrow enough


def _unless_set() -> Any:
    return Field(default=None, exclude_if=lambda value: value is None)


class StoppingRule(Settings):
    """Its interval holds at all counts at once, so a sweep may be read early, stopped on a claim or extended."""

    stop: Literal["chernoff", "sequential", "decided"] = "chernoff"
    error: float = Field(default=0.05, ge=1e-4, lt=0.5)
    confidence: float = Field(default=0.95, ge=0.5, lt=1)
    episodes: int | None = Field(default=None, ge=1, le=MAX_EPISODES)  # a count to use in place of Chernoff's
    # Where a sweep was extended: the count that it first planned, and the share of the risk that was spent on that.
    first: tuple[int, float] | None = _unless_set()

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if self.episodes and self.stop == "sequential":
            raise ValueError("a sequential sweep chooses its own count; leave out `episodes`, or set `error`")
        if self.first and not (self.first[0] > 0 and 0 < self.first[1] < 1):
            raise ValueError("`first` is set by extending a sweep; leave it out")
        return self

    @cached_property
    def count(self) -> int:
        """Chernoff's, or the one given in its place."""
        return self.episodes or chernoff_samples(self.error, self.confidence)

    @property
    def most(self) -> int:
        return LONGER * self.count if self.first and not self.episodes else self.count

    @cached_property
    def planned(self) -> tuple[int, float]:
        """The one count that was chosen before any episode, and the share of the risk that is kept for it."""
        if self.first or self.stop == "chernoff":
            return self.first or (self.count, PLANNED_SHARE)
        for tenths in range(2, 10):  # enough that the interval is then always narrow enough
            low, high = clopper_pearson(self.count // 2, self.count, tenths / 10 * (1 - self.confidence))
            if self.episodes or high - low <= 2 * self.error:
                return self.count, tenths / 10
        return self.count, 0.99

    def extending(self, earlier: "StoppingRule") -> Self:
        return self.model_validate(self.model_dump() | {"first": earlier.planned})

    def fixed(self, driven: int) -> bool:
        """Whether this count was chosen in advance."""
        return self.stop == "chernoff" and driven == self.count and not self.first

    def interval(self, safe: int, driven: int, risk: float) -> Interval:
        count, share = self.planned
        low, high = anytime_interval(safe, driven, (1 - share) * risk)
        if driven == count:
            final = clopper_pearson(safe, driven, share * risk)
            return max(low, final[0]), min(high, final[1])
        return low, high

    def enough(self, safe: int, driven: int) -> bool:
        """For the error. It says nothing of claims."""
        if driven >= self.most or (self.stop != "sequential" and driven < self.count):
            return driven >= self.most
        low, high = self.interval(safe, driven, 1 - self.confidence)
        return high - low <= 2 * self.error

    def at_least(self, safe: int, driven: int) -> int:
        """The count below which the rule cannot stop, whatever the episodes after those `driven` bring."""
        rarer = min(safe, driven - safe)
        return self.first_count(driven, lambda count: self.enough(rarer, count))

    def likely(self, safe: int, driven: int) -> int:
        """The count at which the rule stops if the share of safe episodes stays as it is."""
        share = safe / driven if driven else 1
        return self.first_count(driven, lambda count: self.enough(round(share * count), count))

    def first_count(self, driven: int, stops: Callable[[int], bool]) -> int:
        return driven + bisect_left(range(driven, self.most), True, key=stops)


class Whole(StoppingRule):
    """Episodes that are all there will be, as a drive's or a file's are."""

    @cached_property
    def planned(self) -> tuple[int, float]:
        return self.count, 1.0

    def interval(self, safe: int, driven: int, risk: float) -> Interval:
        return clopper_pearson(safe, driven, risk)
