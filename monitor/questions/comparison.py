"""Two controllers on the same episodes: how much safer the second is, and how much more often it arrives.

A difference is the chance that only the second succeeds, less the chance that only the first does. Each of those has
the interval of the cells' stopping rule, at half the risk.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import combinations
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from ...settings import Settings
from ...stats import Interval
from ..safety.claims import COUNTED, Measure
from ..safety.estimates import CONTROLLER, mean_bounds
from ..safety.evidence import Evidence
from ..safety.logged import UNDECIDED
from ..safety.stopping import StoppingRule, Whole

CONDITIONS = "scenario", "weather", "noise", "severity", "parameters", "simulator"


class Differing(Settings):
    """An episode that ended otherwise for each. The pairs have the first controller's first."""

    seed: int
    episodes: tuple[int, int]
    outcomes: tuple[str, str]


class Difference(Settings):
    first: dict[str, Any]  # the labels of each controller, with its `source`
    second: dict[str, Any]
    episodes: int
    difference: float  # in safety: the second's less the first's
    interval: Interval
    completion_difference: float
    completion_interval: Interval
    confidence: float


class Pair(Difference):
    conditions: dict[str, Any]
    differing: tuple[Differing, ...]


class Overall(Difference):
    """The mean over some conditions."""

    pairs: int


class _Paired(NamedTuple):
    first: Evidence
    second: Evidence
    size: int  # of the episodes at the start of each, which are the same

    @property
    def rule(self) -> StoppingRule:
        """That of the one which planned fewer. Its interval holds at any count, so the other may stop as it likes."""
        return min(self.first.rule, self.second.rule, key=lambda rule: (isinstance(rule, Whole), rule.planned))

    def only_one(self, measure: Measure) -> tuple[tuple[int, int], tuple[int, int]]:
        """The certain and the possible counts where only the first succeeded, and where only the second did."""
        first, second = (cell.outcomes[: self.size] for cell in self[:2])
        sure = [np.isin(own, COUNTED[measure]) for own in (first, second)]
        may = [known | (own == UNDECIDED) for known, own in zip(sure, (first, second), strict=True)]
        lost, gained = (
            (int((sure[one] & ~may[1 - one]).sum()), int((may[one] & ~sure[1 - one]).sum())) for one in (0, 1)
        )
        return lost, gained


def compare(cells: Sequence[Evidence], across: bool, confidence: float) -> tuple[list[Pair], list[Overall]]:
    """Every two cells that met the same episodes; with `across`, only those from different sources."""
    alike: dict[Hashable, list[Evidence]] = defaultdict(list)
    for cell in cells:
        if cell.keys is not None and len(cell.keys):
            alike[repr([cell.labels[key] for key in CONDITIONS]), cell.keys[0]].append(cell)
    pooled: dict[str, list[_Paired]] = defaultdict(list)
    for first, second in (pair for own in alike.values() for pair in combinations(own, 2)):
        is_same = None in (first.cell.scenario, second.cell.scenario) or first.cell.scenario == second.cell.scenario
        if is_same and (first.source != second.source or not across):
            pooled[repr([_controller(first), _controller(second)])].append(_paired(first, second))
    pairs = [_pair(own, confidence) for group in pooled.values() for own in group]
    return pairs, [Overall(**_difference(own, confidence), pairs=len(own)) for own in pooled.values() if len(own) > 1]


def _paired(first: Evidence, second: Evidence) -> _Paired:
    assert first.keys is not None and second.keys is not None
    size = min(len(first.keys), len(second.keys))
    others = np.flatnonzero(first.keys[:size] != second.keys[:size])
    return _Paired(first, second, int(others[0]) if len(others) else size)


def _controller(cell: Evidence) -> dict[str, Any]:
    return {key: cell.labels[key] for key in CONTROLLER} | {"source": cell.source}


def _difference(group: Sequence[_Paired], confidence: float) -> dict[str, Any]:
    rules = [own.rule for own in group]
    sizes = [own.size for own in group]
    figures = []
    for measure in ("safety", "completion"):
        lost, gained = zip(*(own.only_one(measure) for own in group), strict=True)
        losing, gaining = (mean_bounds(rules, counts, sizes, (1 - confidence) / 2) for counts in (lost, gained))
        mean = fmean((more[0] - less[0]) / size for less, more, size in zip(lost, gained, sizes, strict=True))
        figures += [mean, (gaining[0] - losing[1], gaining[1] - losing[0])]
    names = "difference", "interval", "completion_difference", "completion_interval"
    controllers = {"first": _controller(group[0].first), "second": _controller(group[0].second)}
    return controllers | dict(zip(names, figures, strict=True)) | {"episodes": sum(sizes), "confidence": confidence}


def _pair(paired: _Paired, confidence: float) -> Pair:
    first, second, size = paired
    assert first.keys is not None
    differing = [
        Differing(
            seed=int(first.keys[index]),
            episodes=(first.episodes[index], second.episodes[index]),
            outcomes=(first.outcomes[index], second.outcomes[index]),
        )
        for index in np.flatnonzero(first.outcomes[:size] != second.outcomes[:size])
    ]
    conditions = {key: first.labels[key] for key in CONDITIONS}
    return Pair(**_difference([paired], confidence), conditions=conditions, differing=tuple(differing))
