"""How well warnings foretell failures, judged on episodes where they did not act on the car.

A failure is foretold t seconds ahead if there is a warning in the 1 s window that ends t seconds before it.
Episodes that ended safely are cut into 1 s windows, and a warning in one of those is false. Both kinds of window
pass through the same causal filter, at thresholds that were set on other drives. A window in which the car
was in trouble and came through counts neither way, except in the strict figure.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...clock import RATE
from ...rules import Level
from ..policy import sustained
from ..safety.evidence import Columns, Evidence, failure_rows
from ..safety.logged import SAFE
from .causes import CAUSE_COLUMNS, trouble
from .signals import signals_of

AHEAD = (1, 2, 3)  # seconds
NOMINAL_PER_FAILURE = 10
BETA = 3
ANY_WARNING = "any warning"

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
    strict_mean_f3: float | None  # also counting as false a warning of trouble that the car then survived
    lead_time: float | None  # median seconds from a warning's start to the failure, where there was one
    overall_lead_time: float | None  # the same over all failures, where one without a warning has 0
    troubled_auc: tuple[float, ...] | None  # against windows in like trouble that the car survived
    false_alarms_per_hour: float | None
    foreseeable: tuple[int, ...]  # the failures whose cause had begun 1, 2 and 3 s before
    foreseeable_recall: tuple[float | None, ...]  # of those alone, like the next
    foreseeable_mean_f3: float | None


def predictable(cell: Evidence) -> bool:
    """A monitor that acts prevents the failures that it foresees, so only one that watched can be judged."""
    return cell.counts and bool(cell.cell.rules) and not cell.cell.monitor and len(cell.steps) > 0


def evaluate(cells: Sequence[Evidence]) -> list[Prediction]:
    """The policy and each signal, over those cells where the monitor only watched. Give one controller's cells."""
    parts: dict[str, list[Columns]] = defaultdict(list)
    for cell in filter(predictable, cells):
        columns = read_warnings(cell)
        for name, score, raised in detectors(cell, columns):
            parts[name].append(windows(cell, columns, score, raised))
    return [prediction(name, own) for name, own in parts.items()]


def read_warnings(cell: Evidence) -> Columns:
    """The columns that `detectors` and `windows` take."""
    return cell.columns(["step", "offset", "warning", "cause", *CAUSE_COLUMNS, *signals_of(cell)])


def _joined(parts: Sequence[Columns]) -> Columns:
    shared = set.intersection(*map(set, parts))
    return {key: np.concatenate([part[key] for part in parts]) for key in shared}


def detectors(cell: Evidence, columns: Columns) -> Iterator[tuple[str, Scores, Flags | None]]:
    """Each one's name, its score at each step, and whether it is raised there."""
    level = columns["warning"].astype(np.float32)
    yield ANY_WARNING, level, level > Level.NONE
    yield "severe warning", (level == Level.SEVERE).astype(np.float32), level == Level.SEVERE
    for signal in signals_of(cell).values():
        if np.isnan(columns[signal.name]).all():
            continue
        badness = signal.worse * columns[signal.name]
        own = [rule for rule in cell.cell.rules if rule.signal == signal.name]
        lengths = {rule.frames for rule in own} or {1}
        held = {frames: sustained(badness, frames, columns["step"]) for frames in lengths}
        raised = [held[rule.frames] >= np.float32(signal.worse * rule.threshold) for rule in own]
        yield signal.name, held[min(held)], np.any(raised, axis=0) if raised else None


def windows(cell: Evidence, columns: Columns, score: Scores, raised: Flags | None) -> Columns:
    """What one detector did before each of a cell's failures, and in each second of its safe episodes."""
    step = columns["step"]
    ends = failure_rows(cell, columns["offset"])
    # (failures, seconds ahead, frames). A window from before the episode began has no warning.
    back = RATE * np.array(AHEAD)[:, None] + np.arange(RATE)
    driven = back <= step[ends][:, None, None]
    before = np.where(driven, ends[:, None, None] - back, 0)
    safe = np.repeat(np.isin(cell.outcomes, SAFE), cell.steps)
    nominal = np.flatnonzero(safe & (step % RATE == RATE - 1))[:, None] - np.arange(RATE)
    begun = trouble(cell, columns)
    found = {
        "failure_score": np.where(driven, score[before], -np.inf).max(axis=2),
        "nominal_score": score[nominal].max(axis=1),
        "foreseeable": driven[..., 0] if begun is None else driven[..., 0] & begun[before[..., 0]],
        "troubled": np.zeros(len(nominal), np.bool_) if begun is None else begun[nominal].any(axis=1),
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


def prediction(name: str, parts: Sequence[Columns]) -> Prediction:
    """From one detector's `windows` in some cells."""
    found = _joined(parts)
    clear = ~found["troubled"]
    failures = len(found["failure_score"])
    foreseeable = found["foreseeable"].T
    recall = None
    foreseeable_recall = (None,) * len(AHEAD)
    false_rate = None
    strict_false_rate = None
    alarms = None
    if "false" in found:
        recall = tuple(found["foretold"].mean(axis=0).tolist()) if failures else None
        foreseeable_recall = tuple(_mean(hit[due]) for hit, due in zip(found["foretold"].T, foreseeable, strict=True))
        false_rate = _mean(found["false"][clear])
        strict_false_rate = _mean(found["false"])
        alarms = _mean(found["alarms"][clear])
    auc = None
    if failures and clear.any():
        auc = tuple(_auc(scores, found["nominal_score"][clear]) for scores in found["failure_score"].T)
    troubled_auc = None
    if failures and not clear.all():
        troubled_auc = tuple(_auc(scores, found["nominal_score"][~clear]) for scores in found["failure_score"].T)
    leads = found.get("lead", np.empty(0))
    return Prediction(
        detector=name,
        failures=failures,
        nominal_windows=int(clear.sum()),
        recall=recall,
        f3=_f_scores(recall, false_rate),
        auc=auc,
        mean_f3=_mean_f_score(recall, false_rate),
        strict_mean_f3=_mean_f_score(recall, strict_false_rate),
        lead_time=float(np.median(leads)) if len(leads) else None,
        overall_lead_time=float(np.median(np.pad(leads, (0, failures - len(leads))))) if recall else None,
        troubled_auc=troubled_auc,
        false_alarms_per_hour=None if alarms is None else 3600 * alarms,
        foreseeable=tuple(foreseeable.sum(axis=1).tolist()),
        foreseeable_recall=foreseeable_recall,
        foreseeable_mean_f3=_mean_f_score(foreseeable_recall, false_rate),
    )


def _mean(values: NDArray[Any]) -> float | None:
    return float(values.mean()) if len(values) else None


def _f_scores(recall: Sequence[float | None] | None, false_rate: float | None) -> tuple[float, ...] | None:
    known = [share for share in recall or () if share is not None]
    if false_rate is None or len(known) < len(AHEAD):
        return None
    return tuple(f_score(share, false_rate) for share in known)


def _mean_f_score(recall: Sequence[float | None] | None, false_rate: float | None) -> float | None:
    scores = _f_scores(recall, false_rate)
    return fmean(scores) if scores else None


def f_score(recall: float, false_rate: float) -> float:
    """F3 with ten nominal windows to each failure. Every nominal window counts towards their rate of alarms."""
    weighted = (1 + BETA**2) * recall
    return weighted / (weighted + BETA**2 * (1 - recall) + NOMINAL_PER_FAILURE * false_rate)


def _auc(failing: Scores, nominal: Scores) -> float:
    ordered = np.sort(nominal)
    below = np.searchsorted(ordered, failing, "left") + np.searchsorted(ordered, failing, "right")
    return float(below.mean() / 2 / len(ordered))
