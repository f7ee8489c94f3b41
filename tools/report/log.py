"""The rows of the page's tables of episodes and events."""

from math import isfinite
from typing import Any

import numpy as np

from ...monitor.analysis.events import Kind
from ...monitor.safety.evidence import Evidence
from .findings import Findings

MAX_EVENTS = 30_000
MAX_EPISODES = 30_000
IN_SIGHT = 50.0  # metres, beyond which there is nothing to be seen in the path


def is_phantom(cell: Evidence, event: Any) -> bool:
    """Whether a warning is of something ahead, where the simulator had nothing near."""
    signal = cell.run and cell.run.signals.get(cell.run.codes["cause"][event["cause"]])
    return bool(signal and signal.about == "box" and cell.driven and event["gap"] > IN_SIGHT)


def cause_of(cell: Evidence, event: Any) -> str:
    """A failure's is the impairment, if any had set in. A warning's is its own, with that beside it."""
    scenario = cell.cell.scenario
    impairment = scenario.impairment.kind.replace("_", " ") if scenario and scenario.impairment else ""
    impairment *= bool(event["severity"] > 0)
    if cell.run is None or event["kind"] == Kind.FAILURE or not event["warning"]:
        return impairment
    alert = cell.run.alerts[cell.run.codes["cause"][event["cause"]]]
    if is_phantom(cell, event):
        return f"{impairment}, taken for {alert}" if impairment else f"{alert}, but nothing was there"
    return f"{impairment}: {alert}" if impairment else alert


def outcome_of(cell: Evidence, index: int) -> str:
    outcome = str(cell.outcomes[index])
    if not cell.driven:
        return "replayed"
    return "safe" if outcome == "timeout" and not cell.knows_completion else outcome.replace("_", " ")


def kind_of(event: Any) -> str:
    return Kind(event["kind"]).name.lower()


def rounded(value: float, decimals: int) -> float | None:
    return round(float(value), decimals) if isfinite(value) else None


def in_turn(ranks: list[np.ndarray], most: int) -> list[tuple[int, int]]:
    """The cell and row of the lowest ranks, with cells taking turns within a rank."""
    keys = []
    for place, own in enumerate(ranks):
        order = np.argsort(own, kind="stable")[:most]
        turns = np.arange(len(order)) - np.searchsorted(own[order], own[order])
        keys.append(np.column_stack([own[order], turns, np.full(len(order), place), order]))
    table = np.vstack([np.empty((0, 4), int), *keys])
    return list(map(tuple, table[np.lexsort(table.T[::-1])][:most, 2:].tolist()))


def episode_ranks(findings: Findings) -> list[np.ndarray]:
    """Failures first, then explained episodes, then those with the worst warnings."""
    ranks = []
    for survey in findings.surveys:
        cell = survey.evidence
        worst = np.zeros(len(cell.steps), int)
        np.maximum.at(worst, survey.events["index"], 2 * survey.events["kind"].astype(int))
        explained = np.isin(cell.episodes, [episode for episode, _ in findings.explained.get(cell.source, ())])
        ranks.append(2 * Kind.FAILURE - np.maximum(worst, explained * (2 * Kind.FAILURE - 1)))
    return ranks


def log(findings: Findings) -> dict[str, Any]:
    """Where not everything fits, the worst comes first."""
    surveys = findings.surveys
    events = []
    for place, row in sorted(in_turn([-own.events["kind"].astype(int) for own in surveys], MAX_EVENTS)):
        cell = surveys[place].evidence
        event = surveys[place].events[row]
        index, step = int(event["index"]), int(event["step"])
        is_explained = (cell.episodes.item(index), step) in findings.explained.get(cell.source, ())
        if event["kind"] != Kind.MARKED or is_explained:
            seconds = round(step / cell.run.fps, 2) if cell.run else None
            when = place, index, cell.episodes.item(index), step, seconds
            what = kind_of(event), cause_of(cell, event)
            metres = rounded(event["along"], 1), rounded(event["gap"], 1)
            events.append([*when, *what, *metres, outcome_of(cell, index), is_explained])
    episodes = []
    warnings = [
        np.bincount(own.events["index"][np.isin(own.events["kind"], (1, 2, 3))], minlength=len(own.evidence.steps))
        for own in surveys
    ]
    for place, index in in_turn(episode_ranks(findings), MAX_EPISODES):
        cell = surveys[place].evidence
        seconds = round(cell.steps.item(index) / cell.run.fps, 1) if cell.run else None
        episodes.append(
            [place, index, cell.episodes.item(index), outcome_of(cell, index), seconds, warnings[place].item(index)]
        )
    is_cut = sum(len(own.events) for own in surveys) > MAX_EVENTS or sum(map(len, warnings)) > MAX_EPISODES
    return {"events": events, "episodes": episodes, "isCut": is_cut}
