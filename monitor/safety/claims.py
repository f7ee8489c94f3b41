"""What a sweep is to show of a cell, and how many episodes it takes to decide that."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from ...scenarios.runner import Outcome
from ...scenarios.scenario import Scenario
from ...stats import Interval
from .logged import SAFE, UNDECIDED
from .stopping import StoppingRule

Measure = Literal["safety", "completion", "no_stop"]
Verdict = Literal["safe", "not safe", "undecided"]
Tally = Mapping[str, int]  # episodes, by outcome or UNDECIDED

COUNTED: dict[Measure, Sequence[str]] = {
    "safety": SAFE,
    "completion": [Outcome.COMPLETED.value],
    "no_stop": [outcome.value for outcome in Outcome if outcome is not Outcome.STOPPED],
}


class Claim(NamedTuple):
    """That the probability of `measure` is at least `floor`."""

    measure: Measure
    floor: Annotated[float, Field(gt=0, lt=1)]

    def counts(self, tally: Tally) -> tuple[int, int]:
        """The episodes that surely bear it out, and those that may."""
        certain = sum(tally.get(outcome, 0) for outcome in COUNTED[self.measure])
        return certain, certain + tally.get(UNDECIDED, 0)

    def verdict(self, interval: Interval) -> Verdict:
        return "not safe" if interval[1] < self.floor else "safe" if interval[0] >= self.floor else "undecided"


def claims_of(scenario: Scenario | None, delta: float | None) -> tuple[Claim, ...]:
    """What the scenario expects. `delta` takes the place of its floor on safety."""
    expected = dict(scenario.expect) if scenario and scenario.expect else {}
    floors = expected | ({"safety": delta} if delta else {})
    return tuple(Claim(measure, floor) for measure in COUNTED if (floor := floors.get(measure)))


def bounds(rule: StoppingRule, counts: tuple[int, int], driven: int, risk: float) -> Interval:
    return rule.interval(counts[0], driven, risk)[0], rule.interval(counts[1], driven, risk)[1]


@dataclass(frozen=True)
class Goal:
    """A cell's stopping rule with its claims. `risk` is each claim's share of the whole sweep's."""

    rule: StoppingRule
    claims: tuple[Claim, ...] = ()
    risk: float = 0.0

    @property
    def stops_on_claims(self) -> bool:
        return self.rule.stop == "decided" and bool(self.claims)

    def verdict(self, claim: Claim, counts: tuple[int, int], driven: int) -> Verdict:
        return claim.verdict(bounds(self.rule, counts, driven, self.risk))

    def is_met(self, tally: Tally) -> bool:
        return self.at_least(tally) <= sum(tally.values())

    def at_least(self, tally: Tally) -> int:
        """The count below which the cell cannot stop, whatever further episodes bring."""
        driven = sum(tally.values())
        for_error = self.rule.at_least(_safe(tally), driven)
        if not self.stops_on_claims:
            return for_error
        return min(
            for_error, max(min(self.deciding(own, tally, 0), self.deciding(own, tally, 1)) for own in self.claims)
        )

    def likely(self, tally: Tally) -> int:
        """The count at which it stops if the outcomes' shares stay as they are."""
        driven = sum(tally.values())
        for_error = self.rule.likely(_safe(tally), driven)
        if not self.stops_on_claims:
            return for_error
        shares = (own.counts(tally)[0] / driven if driven else 1 for own in self.claims)
        return min(
            for_error, max(self.deciding(own, tally, share) for own, share in zip(self.claims, shares, strict=True))
        )

    def deciding(self, claim: Claim, tally: Tally, share: float) -> int:
        """The count that decides a claim, if that share of further episodes bears it out."""
        driven = sum(tally.values())
        certain, possible = claim.counts(tally)

        def is_decided(count: int) -> bool:
            more = round(share * (count - driven))
            return self.verdict(claim, (certain + more, possible + more), count) != "undecided"

        return driven if is_decided(driven) else self.rule.first_count(driven, is_decided)


def _safe(tally: Tally) -> int:
    return sum(tally.get(outcome, 0) for outcome in SAFE)


def goals_of(rule: StoppingRule, scenarios: Iterable[Scenario | None], delta: float | None) -> list[Goal]:
    """For the cells of one sweep, whose verdicts then hold all at once."""
    claims = [claims_of(scenario, delta) for scenario in scenarios]
    risk = (1 - rule.confidence) / max(sum(map(len, claims)), 1)
    return [Goal(rule, own, risk) for own in claims]
