"""One verdict over the claims of many cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...errors import SteerwatchError
from ...stats import Interval
from .claims import Claim, Measure, Verdict, bounds
from .estimates import confidence_of, require_evidence
from .evidence import Evidence

NAMES = {"no_stop": "the chance of no stop"}


class Judged(NamedTuple):
    place: int  # of the cell
    claim: Claim
    interval: Interval  # that holds together with every other claim's
    verdict: Verdict

    @property
    def reason(self) -> str:
        low, high = self.interval
        name = NAMES.get(self.claim.measure, self.claim.measure)
        return {
            "safe": f"{name} is at least {low:.4f}, above {self.claim.floor:g}",
            "not safe": f"{name} is at most {high:.4f}, below {self.claim.floor:g}",
            "undecided": f"{name} is between {low:.4f} and {high:.4f}, either side of {self.claim.floor:g}",
        }[self.verdict]


@dataclass(frozen=True)
class SafetyVerdict:
    claims: list[Judged]

    @property
    def verdict(self) -> Verdict:
        found = {own.verdict for own in self.claims}
        return "not safe" if "not safe" in found else "undecided" if "undecided" in found else "safe"

    @property
    def reasons(self) -> list[tuple[int, str]]:
        """The place of each cell that stands in the way, and why."""
        verdict = self.verdict
        return [(own.place, own.reason) for own in self.claims if own.verdict == verdict != "safe"]


def own_claims(cell: Evidence) -> tuple[Claim, ...]:
    """A boundary's cells are tested, but it claims none of them."""
    return () if cell.is_of_boundary else cell.claims


def judge(
    cells: Sequence[Evidence],
    delta: float | None = None,
    completion: float | None = None,
    confidence: float | None = None,
) -> SafetyVerdict:
    """The cells' own claims, with `delta` as every cell's floor on safety and `completion` as that on completion.

    The risk is split among all the claims, so the verdict as a whole holds at the confidence.
    """
    require_evidence(cells)
    floors: dict[Measure, float | None] = {"safety": delta, "completion": completion}
    given = [Claim(measure, floor) for measure, floor in floors.items() if floor is not None]
    if not all(0 < claim.floor < 1 for claim in given):
        raise SteerwatchError("--delta and --min-completion must lie between 0 and 1, such as 0.95.")
    if completion is not None and not all(cell.knows_completion for cell in cells):
        raise SteerwatchError("A floor on completion needs --finish METRES, to tell which episodes completed.")
    claims = [
        (place, claim)
        for place, cell in enumerate(cells)
        for claim in {claim.measure: claim for claim in (*own_claims(cell), *given)}.values()
    ]
    risk = (1 - confidence_of(cells, confidence)) / max(len(claims), 1)
    judged = []
    for place, claim in claims:
        cell = cells[place]
        interval = bounds(cell.rule, claim.counts(cell.tally), cell.size, risk)
        judged.append(Judged(place, claim, interval, claim.verdict(interval)))
    return SafetyVerdict(judged)
