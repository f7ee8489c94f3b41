"""Scoring the cells of a benchmark: by controller, by family, and apart for the families held out from tuning."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from ...scenarios.runner import Outcome
from ...scenarios.scenario import Family, Group
from ..faults import CAMERA_FAULTS
from ..safety.evidence import Columns, Evidence
from ..safety.logged import FAILED, SAFE
from .causes import TROUBLE_FREE, family_of
from .prediction import AHEAD, ANY_WARNING, Flags, Prediction, detectors, prediction, read_warnings, windows
from .reliability import Tally, reliability, tally_of
from .scores import Ablation, Benchmark, FamilyScores, Rate, Rescue, Scores

BEYOND_THE_DRIVER = 0.5  # the safety of the car alone, below which the monitor has to save it
UNCERTAINTY_GROUPS = ("camera", "weak_driver")

# Detectors that join some signals. A signal's name has no space, so none can take these.
UNCERTAINTY = "confidence or mutual information"
ABOUT_THE_DRIVER = "uncertainty or departure"
CAMERA_CHECK = "camera check"
EVERY_SIGNAL = "every signal"
JOINED = {
    UNCERTAINTY: ("confidence", "mutual_information"),
    ABOUT_THE_DRIVER: ("confidence", "mutual_information", "departure", "overrun"),
}


@dataclass(frozen=True)
class _Watched:
    """What the monitor said of a cell in which it did not act."""

    windows: dict[str, Columns]  # by detector
    warned: dict[str, int]  # episodes, by detector
    tally: Tally | None


@dataclass(frozen=True)
class _Case:
    """The same episodes with the monitor off and on, as far as they were driven."""

    family: Family
    off: Evidence | None
    on: Evidence | None
    watched: _Watched | None


def benchmarks(cells: Sequence[Evidence]) -> list[Benchmark]:
    """One for each controller. Weak drivers count with the first that has their policy and simulator."""
    controllers: dict[tuple[Any, ...], list[Evidence]] = defaultdict(list)
    for cell in sorted((cell for cell in cells if family_of(cell) and cell.counts and cell.size), key=_is_weak):
        setting = cell.labels["policy"], cell.labels["simulator"]
        key = (*setting, cell.cell.model, cell.cell.rules, cell.cell.samples)
        if _is_weak(cell) and key not in controllers:
            key = next((other for other in controllers if other[:2] == setting), key)
        controllers[key].append(cell)
    return list(map(_benchmark, controllers.values()))


def _is_weak(cell: Evidence) -> bool:
    family = family_of(cell)
    return family is not None and family.group == "weak_driver"


def _benchmark(cells: Sequence[Evidence]) -> Benchmark:
    signals = list(dict.fromkeys(rule.signal for cell in cells for rule in cell.cell.rules))
    cases = _cases(cells, signals)
    families = sorted(dict.fromkeys(case.family for case in cases), key=lambda one: get_args(Group).index(one.group))

    def part(held_out: bool) -> Scores | None:
        own = [case for case in cases if case.family.held_out == held_out]
        return _scores(own, signals) if own else None

    def row(family: Family) -> FamilyScores:
        scores = _scores([case for case in cases if case.family == family], signals)
        return FamilyScores(**dict(scores), family=family.name, group=family.group, held_out=family.held_out)

    labels = cells[0].labels
    return Benchmark(
        model="weak drivers" if _is_weak(cells[0]) else labels["model"],
        policy=labels["policy"],
        simulator=labels["simulator"],
        weak_drivers=tuple(dict.fromkeys(cell.labels["model"] for cell in cells if _is_weak(cell))),
        tuning=part(held_out=False),
        held_out=part(held_out=True),
        all=_scores(cases, signals),
        families=tuple(map(row, families)),
    )


def _cases(cells: Sequence[Evidence], signals: Sequence[str]) -> list[_Case]:
    """Cells pair up by their first seed, so that two runs may each hold one half."""
    pairs: dict[tuple[Any, ...], dict[bool, Evidence]] = defaultdict(dict)
    for cell in cells:
        first_seed = () if cell.keys is None else tuple(cell.keys[:1].tolist())
        key = family_of(cell), cell.cell.scenario, cell.cell.weather, cell.cell.model, first_seed
        pairs[key][cell.cell.monitor] = cell
    return [
        _Case(family, pair.get(False), pair.get(True), _watch(pair[False], family, signals) if False in pair else None)
        for (family, *_), pair in pairs.items()
    ]


def _watch(cell: Evidence, family: Family, signals: Sequence[str]) -> _Watched | None:
    if not len(cell.steps):
        return None
    columns = read_warnings(cell)
    raised = _raised(cell, columns, signals)
    return _Watched(
        windows={name: windows(cell, columns, flags.astype(np.float32), flags) for name, flags in raised.items()},
        warned={name: int(np.logical_or.reduceat(flags, cell.starts).sum()) for name, flags in raised.items()},
        tally=tally_of(cell) if family.group in TROUBLE_FREE else None,
    )


def _raised(cell: Evidence, columns: Columns, signals: Sequence[str]) -> dict[str, Flags]:
    """Where each detector warns. A signal for which this cell has no rule never does."""
    never = np.zeros(len(columns["step"]), np.bool_)
    own = {name: flags for name, _, flags in detectors(cell, columns) if flags is not None}
    alone = {name: own.get(name, never) for name in signals}
    causes = cell.run.codes["cause"] if cell.run else []
    alone[CAMERA_CHECK] = np.isin(columns["cause"], [code for code, name in enumerate(causes) if name in CAMERA_FAULTS])
    joined = JOINED | {EVERY_SIGNAL: list(alone)} | {_without(name): alone.keys() - {name} for name in alone}
    unions = {name: np.any([never, *(alone.get(one, never) for one in some)], axis=0) for name, some in joined.items()}
    return {ANY_WARNING: own[ANY_WARNING]} | alone | unions


def _without(signal: str) -> str:
    return f"without {signal}"


def _scores(cases: Sequence[_Case], signals: Sequence[str]) -> Scores:
    alone = [case.off for case in cases if case.off]
    monitored = [case.on for case in cases if case.on]
    warning = _predicted(cases, ANY_WARNING)
    return Scores(
        safety_alone=_rate(alone, *SAFE),
        safety=_rate(monitored, *SAFE),
        completion=_rate(monitored, Outcome.COMPLETED),
        stopped=_rate(monitored, Outcome.STOPPED),
        failures=warning.failures if warning else 0,
        foreseeable=warning.foreseeable if warning else (0,) * len(AHEAD),
        recall=warning.foreseeable_recall if warning else (None,) * len(AHEAD),
        uncertainty_recall=_uncertainty_recall(cases),
        mean_f3=warning and warning.foreseeable_mean_f3,
        plain_mean_f3=warning and warning.mean_f3,
        strict_mean_f3=warning and warning.strict_mean_f3,
        rescue=_rescue(cases),
        needless_stops=_needless_stops(cases),
        ordinary_warned=_ordinary_warned(cases, ABOUT_THE_DRIVER),
        ordinary_warned_by_any=_ordinary_warned(cases, ANY_WARNING),
        calibration=reliability([one.tally for case in cases if (one := case.watched) and one.tally is not None]),
        ablation=tuple(_ablation(cases, signals)),
    )


def _rate(cells: Sequence[Evidence], *outcomes: str) -> Rate | None:
    return Rate.among(sum(cell.count(*outcomes) for cell in cells), sum(cell.size for cell in cells))


def _predicted(cases: Iterable[_Case], detector: str) -> Prediction | None:
    parts = [case.watched.windows[detector] for case in cases if case.watched and detector in case.watched.windows]
    return prediction(detector, parts) if parts else None


def _uncertainty_recall(cases: Sequence[_Case]) -> Rate | None:
    found = _predicted((case for case in cases if case.family.group in UNCERTAINTY_GROUPS), UNCERTAINTY)
    if found is None:
        return None
    return Rate.among(round((found.foreseeable_recall[0] or 0) * found.foreseeable[0]), found.foreseeable[0])


def _rescue(cases: Sequence[_Case]) -> Rescue | None:
    def safety(cell: Evidence) -> float:
        return cell.count(*SAFE) / cell.size

    cells = [case.on for case in cases if case.on and case.off and safety(case.off) < BEYOND_THE_DRIVER]
    safe = _rate(cells, *SAFE)
    completed = _rate(cells, Outcome.COMPLETED)
    if not (safe and completed):
        return None
    worst = min(cells, key=safety)
    return Rescue(
        cells=len(cells), safety=safe, completion=completed, worst_cell=worst.cell.name, worst_safety=safety(worst)
    )


def _needless_stops(cases: Sequence[_Case]) -> Rate | None:
    """Standing until time runs out is a stop too. An episode that the car alone did not complete was not harmless."""
    unfinished = [*FAILED, Outcome.TIMEOUT]
    outcomes: list[str] = []
    for case in cases:
        if case.family.group == "harmless" and case.on and case.on.keys is not None:
            off = case.off
            failed_alone = off.keys[np.isin(off.outcomes, unfinished)] if off and off.keys is not None else []
            outcomes += case.on.outcomes[~np.isin(case.on.keys, failed_alone)].tolist()
    return Rate.among(outcomes.count(Outcome.STOPPED) + outcomes.count(Outcome.TIMEOUT), len(outcomes))


def _ordinary_warned(cases: Sequence[_Case], detector: str) -> Rate | None:
    warned = 0
    drives = 0
    for case in cases:
        if case.family.group == "ordinary" and case.off and case.watched:
            warned += case.watched.warned[detector]
            drives += len(case.off.steps)
    return Rate.among(warned, drives)


def _ablation(cases: Sequence[_Case], signals: Sequence[str]) -> Iterable[Ablation]:
    for name in (*signals, CAMERA_CHECK, UNCERTAINTY, EVERY_SIGNAL):
        if alone := _predicted(cases, name):
            others = _predicted(cases, _without(name))
            yield Ablation(
                signal=name,
                recall=alone.foreseeable_recall,
                mean_f3=alone.foreseeable_mean_f3,
                mean_f3_without=others and others.foreseeable_mean_f3,
                false_alarms_per_hour=alone.false_alarms_per_hour,
            )
