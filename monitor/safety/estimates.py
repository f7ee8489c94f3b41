"""Estimates for each cell and pooled, and one verdict over them all."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, harmonic_mean
from typing import Any, Literal

from ...errors import SteerwatchError
from ...scenarios.runner import Outcome
from ...settings import Settings
from ...stats import Interval, chernoff_error, clopper_pearson_of_mean
from .evidence import SAFE, UNDECIDED, Evidence
from .identity import NO_EVIDENCE
from .repeats import counted_once

Verdict = Literal["safe", "not safe", "undecided"]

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


@dataclass(frozen=True)
class SafetyVerdict:
    verdict: Verdict
    reasons: list[tuple[int, str]]  # the place of each cell that stands in the way, and why


def bounds(cell: Evidence, risk: float, outcomes: Sequence[str] = SAFE) -> Interval:
    """On the probability of these outcomes."""
    certain = cell.count(*outcomes)
    possible = certain + cell.count(UNDECIDED)
    return cell.rule.interval(certain, cell.size, risk)[0], cell.rule.interval(possible, cell.size, risk)[1]


def estimate(cells: Sequence[Evidence], confidence: float | None = None) -> SafetyEstimate:
    """Of one cell's safety, or of the mean over several independent cells, each with the same weight."""
    _require_evidence(cells)
    cells = counted_once(cells)
    confidence = _confidence(cells, confidence)
    risk = 1 - confidence
    sizes = [cell.size for cell in cells]
    safe, safe_share = _count_and_share(cells, *SAFE)
    undecided, undecided_share = _count_and_share(cells, UNDECIDED)

    error = None
    exact = None
    if safe_share is not None and all(cell.rule.fixed(cell.size) for cell in cells):
        # Hoeffding's inequality for this weighted mean is Chernoff's bound at so many episodes.
        error = chernoff_error(1, confidence) / (len(cells) * harmonic_mean(sizes)) ** 0.5
        interval = max(safe_share - error, 0.0), min(safe_share + (undecided_share or 0) + error, 1.0)
        if len(cells) == 1:
            exact = bounds(cells[0], risk)
        elif len(set(sizes)) == 1:
            low, _ = clopper_pearson_of_mean(safe, sum(sizes), risk)
            _, high = clopper_pearson_of_mean(safe + undecided, sum(sizes), risk)
            exact = low, high
    else:
        lows, highs = zip(*(bounds(cell, risk / len(cells)) for cell in cells), strict=True)
        interval = fmean(lows), fmean(highs)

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


def judge(
    cells: Sequence[Evidence], delta: float, completion: float | None = None, confidence: float | None = None
) -> SafetyVerdict:
    """Whether every cell is safe with probability `delta` or more, and completes with `completion` or more.

    The risk is split among all these claims, so the verdict as a whole holds at the confidence.
    """
    _require_evidence(cells)
    floors = [("safety", SAFE, delta)]
    if completion is not None:
        if not all(cell.knows_completion for cell in cells):
            raise SteerwatchError("A floor on completion needs --finish METRES, to tell which episodes completed.")
        floors.append(("completion", [Outcome.COMPLETED.value], completion))
    if not all(0 < floor < 1 for _, _, floor in floors):
        raise SteerwatchError("--delta and --min-completion must lie between 0 and 1, such as 0.95.")
    risk = (1 - _confidence(cells, confidence)) / (len(cells) * len(floors))
    below = []
    undecided = []
    for place, cell in enumerate(cells):
        for name, outcomes, floor in floors:
            low, high = bounds(cell, risk, outcomes)
            if high < floor:
                below.append((place, f"{name} is at most {high:.4f}, below {floor:g}"))
            elif not low >= floor:
                undecided.append((place, f"{name} is between {low:.4f} and {high:.4f}, either side of {floor:g}"))
    if below:
        return SafetyVerdict("not safe", below)
    return SafetyVerdict("undecided" if undecided else "safe", undecided)


def _require_evidence(cells: Sequence[Evidence]) -> None:
    if not cells:
        raise SteerwatchError("There are no episodes to judge. Give a sweep, a drive or a file of trajectories.")
    for cell in cells:
        if not cell.counts:
            raise SteerwatchError(
                f"{cell.source} holds {NO_EVIDENCE[cell.identity.driving]}, which says nothing of a controller's "
                "safety. Give a sweep, or a drive that was left alone. `steerwatch report` takes it as it is."
            )


def _confidence(cells: Sequence[Evidence], given: float | None) -> float:
    if given is not None and not 0.5 <= given < 1:
        raise SteerwatchError(f"The confidence must be at least 0.5 and below 1, such as 0.95, not {given:g}.")
    return given or max(cell.rule.confidence for cell in cells)


def summarise(cells: Sequence[Evidence], confidence: float | None = None) -> dict[str, Any]:
    """What `sweep` and `safety` print as JSON: `cells`, `pooled` and `notes`."""
    _require_evidence(cells)
    cells = counted_once(cells)

    def one(cell: Evidence) -> dict[str, Any]:
        outcomes = {outcome.value: cell.count(outcome) for outcome in Outcome} if cell.knows_completion else None
        place = {"source": cell.source, "cell": cell.number, "half_width": cell.half_width, "finished": cell.finished}
        return {**cell.labels, **dict(estimate([cell], confidence)), "outcomes": outcomes, **place}

    def pooled(pool: list[Evidence]) -> dict[str, Any]:
        labels = {key: pool[0].labels[key] for key in CONTROLLER}
        return {**labels, **dict(estimate(pool, confidence)), "source": pool[0].source, "cells": len(pool)}

    notes = [f"{_called(cell)}: {note}" for cell in cells for note in cell.notes]
    return {
        "cells": list(map(one, cells)),
        "pooled": list(map(pooled, pools(cells))),
        "notes": list(dict.fromkeys(notes)),
    }


def _called(cell: Evidence) -> str:
    name = cell.identity.labels.scenario
    return f"{name} (cell {cell.number})" if cell.identity.run else name
