"""Estimates for each cell and pooled."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, harmonic_mean
from typing import Any

import numpy as np

from ...errors import SteerwatchError
from ...scenarios.runner import Outcome
from ...settings import Settings
from ...stats import Interval, chernoff_error, clopper_pearson_of_mean
from .claims import bounds
from .evidence import Evidence
from .identity import NO_EVIDENCE
from .logged import SAFE, UNDECIDED
from .repeats import counted_once
from .stopping import StoppingRule, Whole

CONTROLLER = ("model", "monitor", "policy", "simulator")
"""The labels that cells share if they are pooled."""


class SafetyEstimate(Settings):
    """An undecided episode counts as unsafe in the estimate and lower bounds, and as safe in upper bounds."""

    episodes: int
    safe: int
    undecided: int
    completed: int | None
    stopped: int | None
    estimate: float | None
    completion: float | None  # these two are shares; like the estimate, they give each cell the same weight
    stop_rate: float | None
    interval: Interval  # the one that the stopping rule guarantees
    chernoff_error: float | None  # these two need a count that was fixed in advance
    clopper_pearson: Interval | None
    confidence: float


def mean_bounds(
    rules: Sequence[StoppingRule], counts: Sequence[tuple[int, int]], sizes: Sequence[int], risk: float
) -> Interval:
    """On the mean of some independent cells' probabilities, from each one's certain and possible successes."""
    if len(sizes) == 1 or not all(rule.fixed(size) for rule, size in zip(rules, sizes, strict=True)):
        each = zip(rules, counts, sizes, strict=True)
        lows, highs = zip(*(bounds(*own, risk / len(sizes)) for own in each), strict=True)
        return fmean(lows), fmean(highs)
    risk *= min(rule.planned[1] for rule in rules)
    certain, possible = np.transpose(counts)
    if len(set(sizes)) == 1:
        return _exact_bounds(int(certain.sum()), int(possible.sum()), sum(sizes), risk)
    error = _chernoff_error(sizes, 1 - risk)
    return max(fmean(certain / sizes) - error, 0.0), min(fmean(possible / sizes) + error, 1.0)


def _exact_bounds(certain: int, possible: int, episodes: int, risk: float) -> Interval:
    return clopper_pearson_of_mean(certain, episodes, risk)[0], clopper_pearson_of_mean(possible, episodes, risk)[1]


def _chernoff_error(sizes: Sequence[int], confidence: float) -> float:
    """Hoeffding's inequality for the mean of the cells' shares is Chernoff's bound at so many episodes."""
    return min(chernoff_error(1, confidence) / (len(sizes) * harmonic_mean(sizes)) ** 0.5, 1.0)


def estimate(cells: Sequence[Evidence], confidence: float | None = None) -> SafetyEstimate:
    """Of one cell's safety, or of the mean over several independent cells, each with the same weight."""
    require_evidence(cells)
    cells = counted_once(cells)
    confidence = confidence_of(cells, confidence)
    risk = 1 - confidence
    sizes = [cell.size for cell in cells]
    safe, safe_share = _count_and_share(cells, *SAFE)
    undecided, _ = _count_and_share(cells, UNDECIDED)
    counts = [(cell.count(*SAFE), cell.count(*SAFE, UNDECIDED)) for cell in cells]
    interval = mean_bounds([cell.rule for cell in cells], counts, sizes, risk)

    error = None
    exact = None
    if safe_share is not None and all(cell.rule.fixed(cell.size) for cell in cells):
        error = _chernoff_error(sizes, confidence)
        if len(cells) == 1:
            exact = bounds(Whole(), counts[0], sizes[0], risk)
        elif len(set(sizes)) == 1:
            exact = _exact_bounds(safe, safe + undecided, sum(sizes), risk)

    knows_completion = all(cell.knows_completion for cell in cells)
    completed, completion = _count_and_share(cells, Outcome.COMPLETED) if knows_completion else (None, None)
    stopped, stop_rate = _count_and_share(cells, Outcome.STOPPED) if knows_completion else (None, None)
    return SafetyEstimate(
        episodes=sum(sizes),
        safe=safe,
        undecided=undecided,
        completed=completed,
        stopped=stopped,
        estimate=safe_share,
        completion=completion,
        stop_rate=stop_rate,
        interval=interval,
        chernoff_error=error,
        clopper_pearson=exact,
        confidence=confidence,
    )


def _count_and_share(cells: Sequence[Evidence], *outcomes: str) -> tuple[int, float | None]:
    """The episodes with these outcomes, and the mean of their shares of each cell. An empty cell has no share."""
    counts = [cell.count(*outcomes) for cell in cells]
    if not all(cell.size for cell in cells):
        return sum(counts), None
    return sum(counts), fmean(count / cell.size for count, cell in zip(counts, cells, strict=True))


def pools(cells: Sequence[Evidence]) -> list[list[Evidence]]:
    """The cells of each controller in each run. Controllers meet the same episodes, so they are not pooled."""
    found: dict[tuple[Any, ...], list[Evidence]] = defaultdict(list)
    for cell in cells:
        identity = cell.identity
        labels = [getattr(identity.labels, key) for key in CONTROLLER]
        found[identity.run, identity.controller, *labels].append(cell)
    return list(found.values())


def require_evidence(cells: Sequence[Evidence]) -> None:
    if not cells:
        raise SteerwatchError("There are no episodes to judge. Give a sweep, a drive or a file of trajectories.")
    for cell in cells:
        if not cell.counts:
            raise SteerwatchError(
                f"{cell.source} holds {NO_EVIDENCE[cell.identity.driving]}, which says nothing of a controller's "
                "safety. Give a sweep, or a drive that was left alone. `steerwatch report` takes it as it is."
            )


def confidence_of(cells: Sequence[Evidence], given: float | None) -> float:
    if given is not None and not 0.5 <= given < 1:
        raise SteerwatchError(f"The confidence must be at least 0.5 and below 1, such as 0.95, not {given:g}.")
    return given or max(cell.rule.confidence for cell in cells)


def summarise(cells: Sequence[Evidence], confidence: float | None = None) -> dict[str, Any]:
    """What `sweep` and `safety` print as JSON: `cells`, `pooled` and `notes`."""
    require_evidence(cells)
    cells = counted_once(cells)

    def one(cell: Evidence) -> dict[str, Any]:
        outcomes = {outcome.value: cell.count(outcome) for outcome in Outcome} if cell.knows_completion else None
        place = {"source": cell.source, "cell": cell.number, "half_width": cell.half_width, "finished": cell.finished}
        return {**cell.labels, **dict(estimate([cell], confidence)), "outcomes": outcomes, **place}

    def pooled(pool: list[Evidence]) -> dict[str, Any]:
        labels = {key: pool[0].labels[key] for key in CONTROLLER}
        return {**labels, **dict(estimate(pool, confidence)), "source": pool[0].source, "cells": len(pool)}

    notes = [f"{_called(cell)}: {note}" for cell in cells for note in (*cell.notes, *_never_arrived(cell))]
    return {
        "cells": list(map(one, cells)),
        "pooled": list(map(pooled, pools(cells))),
        "notes": list(dict.fromkeys(notes)),
    }


def _never_arrived(cell: Evidence) -> list[str]:
    stopped, late = cell.count(Outcome.STOPPED), cell.count(Outcome.TIMEOUT)
    if not cell.knows_completion or cell.count(Outcome.COMPLETED) or not stopped + late:
        return []
    ways = [f"{way} in {count}" for way, count in (("stopped", stopped), ("ran out of time", late)) if count]
    return [f"The car never arrived. Where it counts as safe, it {' and '.join(ways)} of {cell.size} episodes."]


def _called(cell: Evidence) -> str:
    name = cell.identity.labels.scenario
    return f"{name} (cell {cell.number})" if cell.identity.run else name
