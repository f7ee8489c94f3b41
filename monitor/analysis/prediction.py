"""How well warnings foretell failures, judged on episodes where they did not act on the car.

A failure is foretold t seconds ahead if there is a warning in the 1 s window that ends t seconds before it.
Episodes that ended safely are cut into 1 s windows, and a warning in one of those is false. Both kinds of window
pass through the same causal filter, at thresholds that were set on other drives.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...clock import RATE
from ...rules import Level, Rule
from ..policy import sustained
from ..safety.evidence import SAFE, Columns, Evidence, failure_rows
from ..signals.signal import SignalInfo
from .signals import signals_of

AHEAD = (1, 2, 3)  # seconds
NOMINAL_PER_FAILURE = 10
BETA = 3

Scores = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Prediction:
    """One detector's record. A figure is None where the episodes cannot give it, or a signal has no threshold."""

    detector: str  # "any warning", "severe warning", or a signal
    failures: int
    nominal_windows: int
    recall: tuple[float, ...] | None  # at 1, 2 and 3 s ahead, like the next two
    f3: tuple[float, ...] | None
    auc: tuple[float, ...] | None
    mean_f3: float | None
    strict_mean_f3: float | None  # also counting as false a warning of an impairment that the car then survived
    lead_time: float | None  # median seconds from a warning's start to the failure, where there was one
    false_alarms_per_hour: float | None


def predictable(cell: Evidence) -> bool:
    """A monitor that acts prevents the failures that it foresees, so only one that watched can be judged."""
    return cell.counts and bool(cell.cell.rules) and not cell.cell.monitor and len(cell.steps) > 0


def evaluate(cells: Sequence[Evidence]) -> list[Prediction]:
    """The policy and each signal, over those cells where the monitor only watched. Give one controller's cells."""
    parts: dict[str, list[Columns]] = defaultdict(list)
    for cell in filter(predictable, cells):
        signals = signals_of(cell)
        columns = cell.columns(["step", "offset", "severity", "warning", *signals])
        for name, score, raised in _detectors(columns, signals.values(), cell.cell.rules):
            parts[name].append(_windows(cell, columns, score, raised))
    return [_prediction(name, _joined(own)) for name, own in parts.items()]


def _joined(parts: Sequence[Columns]) -> Columns:
    shared = set.intersection(*map(set, parts))
    return {key: np.concatenate([part[key] for part in parts]) for key in shared}


def _detectors(
    columns: Columns, signals: Iterable[SignalInfo], rules: Sequence[Rule]
) -> Iterator[tuple[str, Scores, Flags | None]]:
    """Each one's name, its score at each step, and whether it is raised there."""
    level = columns["warning"].astype(np.float32)
    yield "any warning", level, level > Level.NONE
    yield "severe warning", (level == Level.SEVERE).astype(np.float32), level == Level.SEVERE
    for signal in signals:
        if np.isnan(columns[signal.name]).all():
            continue
        badness = signal.worse * columns[signal.name]
        own = [rule for rule in rules if rule.signal == signal.name]
        lengths = {rule.frames for rule in own} or {1}
        held = {frames: sustained(badness, frames, columns["step"]) for frames in lengths}
        raised = [held[rule.frames] >= np.float32(signal.worse * rule.threshold) for rule in own]
        yield signal.name, held[min(held)], np.any(raised, axis=0) if raised else None


def _windows(cell: Evidence, columns: Columns, score: Scores, raised: Flags | None) -> Columns:
    step = columns["step"]
    ends = failure_rows(cell, columns["offset"])
    # (failures, seconds ahead, frames). A window from before the episode began has no warning.
    back = RATE * np.array(AHEAD)[:, None] + np.arange(RATE)
    driven = back <= step[ends][:, None, None]
    before = np.where(driven, ends[:, None, None] - back, 0)
    safe = np.repeat(np.isin(cell.outcomes, SAFE), cell.steps)
    nominal = np.flatnonzero(safe & (step % RATE == RATE - 1))[:, None] - np.arange(RATE)
    found = {
        "failure_score": np.where(driven, score[before], -np.inf).max(axis=2),
        "nominal_score": score[nominal].max(axis=1),
        "impaired": (columns["severity"][nominal] > 0).any(axis=1),
    }
    if raised is None:
        return found
    # Raised frames less than a second apart are one alarm.
    rows = np.flatnonzero(raised)
    gaps = np.diff(rows, prepend=-2 * RATE)
    begins = rows[(gaps > RATE) | (gaps > step[rows])]
    onset = np.zeros(len(step), np.bool_)
    onset[begins] = True
    lately = np.minimum(np.arange((AHEAD[-1] + 1) * RATE), step[ends][:, None])
    warned = ends[raised[ends[:, None] - lately].any(axis=1)]
    return found | {
        "foretold": (raised[before] & driven).any(axis=2),
        "false": raised[nominal].any(axis=1),
        "alarms": onset[nominal].sum(axis=1),
        "lead": (warned - begins[np.searchsorted(begins, warned, "right") - 1]) / RATE,
    }


def _prediction(name: str, found: Columns) -> Prediction:
    clear = ~found["impaired"]
    failures = len(found["failure_score"])
    windows = int(clear.sum())
    recall = f3 = auc = strict = lead = hourly = None
    if failures and windows:
        auc = tuple(_auc(scores, found["nominal_score"][clear]) for scores in found["failure_score"].T)
    if "false" in found:
        recall = tuple(found["foretold"].mean(axis=0).tolist()) if failures else None
        lead = float(np.median(found["lead"])) if len(found["lead"]) else None
        hourly = 3600 * float(found["alarms"][clear].mean()) if windows else None
        if recall and windows:
            f3 = tuple(f_score(share, float(found["false"][clear].mean())) for share in recall)
        if recall and len(clear):
            strict = fmean(f_score(share, float(found["false"].mean())) for share in recall)
    return Prediction(name, failures, windows, recall, f3, auc, fmean(f3) if f3 else None, strict, lead, hourly)


def f_score(recall: float, false_rate: float) -> float:
    """F3 with ten nominal windows to each failure. Every nominal window counts towards their rate of alarms."""
    weighted = (1 + BETA**2) * recall
    return weighted / (weighted + BETA**2 * (1 - recall) + NOMINAL_PER_FAILURE * false_rate)


def _auc(failing: Scores, nominal: Scores) -> float:
    ordered = np.sort(nominal)
    below = np.searchsorted(ordered, failing, "left") + np.searchsorted(ordered, failing, "right")
    return float(below.mean() / 2 / len(ordered))
