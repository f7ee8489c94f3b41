"""Thresholds from nominal driving, with a chosen rate of needless stops.

A *unit* is a whole drive, or a block of a recording. Its peak for a signal is the worst value that the
signal kept up for as many frames as its rule asks. Some units set the milder warnings and fix a base for
each signal that can stop the car. Other units each get one score: the furthest that any of their peaks
passes its base. A new unit that is exchangeable with those n outscores the kth largest of them with
probability at most k / (n + 1), whatever the signals' distributions. A unit in which a fault stopped the
car has an infinite score, since no threshold could have prevented that.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from math import ceil, floor, inf, log
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..controllers.card import Level, Rule, Signal
from ..errors import SteerwatchError
from ..monitor.policy import CAMERA_FAULTS, CAUSES, frames_at, worse
from ..scenarios.simulator import RATE

Peaks = dict[Signal, float]  # signed, so that higher is worse


class Unit(NamedTuple):
    peaks: Peaks
    fault: str = ""  # the cause, if a fault of the camera or the controller stopped the car


class Tier(NamedTuple):
    frames: int  # in a row, at 20 a second
    level: Level  # of the milder warning
    mild: float  # no threshold is more sensitive than these, however calm the nominal drives were
    severe: float | None = None  # None for a signal that never stops the car
    unit: float = 1.0  # how far the threshold moves for one point of score
    sudden: tuple[int, float] | None = None  # so few frames in a row will do, this far past the threshold

    @property
    def holds(self) -> list[tuple[int, float]]:
        return [(self.frames, 0.0), *filter(None, [self.sudden])]


TIERS: dict[Signal, Tier] = {
    "confidence": Tier(4, Level.STANDARD, mild=0.7, severe=0.6, unit=0.25),
    "mutual_information": Tier(4, Level.SLOW, mild=0.15),
    # A kerb or a shadow looks like an obstacle only in passing. A plain one must not wait.
    "obstacle": Tier(8, Level.STANDARD, mild=-1.0, severe=0.6, unit=0.8, sudden=(3, 4.0)),
    "hazard": Tier(3, Level.SLOW, mild=-1.0),
    "obscured": Tier(3, Level.STANDARD, mild=0.2, severe=0.5, unit=0.02),
    "novelty": Tier(5, Level.STANDARD, mild=2.0),
}
MILD_DRIVES, MILD_BLOCKS = 0.06, 0.01  # the share of units in which each signal's milder warning may rise
_ABOVE = 1e-6  # rules fire at their threshold, so it goes just past a nominal peak


def peaks(signals: Sequence[Mapping[Signal, float]], first: int = 0, fps: float = RATE) -> Peaks:
    """Of a unit that begins at frame `first`; the frames before it only fill the windows."""
    found: Peaks = {}
    for signal in signals[0]:
        values = np.array([worse(signal) * frame[signal] for frame in signals])
        holds = [(frames_at(frames, fps), past) for frames, past in TIERS[signal].holds]
        found[signal] = max(
            float(sliding_window_view(np.r_[[-inf] * (frames - 1), values], frames).min(axis=1)[first:].max()) - past
            for frames, past in holds
        )
    return found


def units_needed(rate: float) -> int:
    if not 1e-5 <= rate < 1:
        raise SteerwatchError(f"The rate of needless stops must lie between 0.00001 and 1, not {rate}. 0.5% is 0.005.")
    return ceil(1 / rate - 1e-9) - 1


def _rank(rate: float, units: int) -> int:
    return floor(rate * (units + 1) + 1e-9)


def least_rate(scored: int, faults: int = 0) -> float:
    """The lowest that so many units can support, beside those that a fault stopped."""
    return (faults + 1) / (scored + faults + 1)


def require_supported(rate: float, scored: int, faults: Sequence[str] = (), driven: int | None = None) -> None:
    """`driven` is how many of the `scored` there are so far, if not all."""
    needed = units_needed(rate)
    if _rank(rate, scored + len(faults)) > len(faults):
        return
    scored = scored if driven is None else driven
    least = ceil(1e4 * least_rate(scored, len(faults))) / 1e4
    if not faults:
        raise SteerwatchError(
            f"A rate of {rate:g} needs {needed} nominal drives or blocks to score, but there are "
            f"{scored}. Give more data, or a --stop-rate of at least {least:g}."
        )
    other_rate = f", or give a --stop-rate of at least {least:g}" if least < 1 else ""
    raise SteerwatchError(
        f"Faults stopped {len(faults)} of {scored + len(faults)} nominal drives or blocks ({listed(Counter(faults))}), "
        f"so no thresholds can keep needless stops to a rate of {rate:g}. {remedy_for(faults)}{other_rate}."
    )


def remedy_for(faults: Sequence[str]) -> str:
    [(commonest, _)] = Counter(faults).most_common(1)
    return "Mend the camera" if commonest in CAMERA_FAULTS else "Train the model further"


def listed(faults: Mapping[str, int]) -> str:
    return "; ".join(f"{CAUSES[cause]}: {count}" for cause, count in faults.items())


def _kth_largest(values: Iterable[float], rate: float) -> float:
    ordered = sorted(values, reverse=True)
    return ordered[max(_rank(rate, len(ordered)), 1) - 1]


def _rules(signal: Signal, level: Level, peak: float) -> list[Rule]:
    return [
        Rule(signal=signal, level=level, threshold=worse(signal) * (peak + past + _ABOVE), frames=frames)
        for frames, past in TIERS[signal].holds
    ]


def _rarely_passed(values: Sequence[float], rate: float) -> float:
    """Where there are too few values to show so low a rate, go on past the largest along an exponential tail."""
    shortfall, top = 1 / (rate * (len(values) + 1)), sorted(values, reverse=True)[: len(values) // 4 + 2]
    if shortfall <= 1 or len(top) < 3 or top[-1] == -inf:
        return _kth_largest(values, rate)
    return top[0] + log(shortfall) * (fmean(top[:-1]) - top[-1])


def mild_rules(units: Sequence[Peaks], rate: float, fitted: Sequence[Peaks] = ()) -> tuple[Rule, ...]:
    """`fitted` are units that training saw. They flatter the model, so they can raise a threshold but not lower it."""

    def threshold(signal: Signal) -> float:
        seen = _kth_largest((unit[signal] for unit in fitted), rate) if fitted else -inf
        return max(_rarely_passed([unit[signal] for unit in units], rate), seen, worse(signal) * TIERS[signal].mild)

    return tuple(rule for signal in units[0] for rule in _rules(signal, TIERS[signal].level, threshold(signal)))


def severe_rules(
    shaping: Sequence[Peaks], scored: Sequence[Peaks], rate: float, faults: Sequence[str] = ()
) -> tuple[Rule, ...]:
    """`shaping` and `scored` must be different units. `faults` has the cause of each other unit's stop."""
    require_supported(rate, len(scored), faults)
    stopping: Peaks = {signal: least for signal in shaping[0] if (least := TIERS[signal].severe) is not None}
    bases: Peaks = {
        signal: max(_kth_largest((unit[signal] for unit in shaping), MILD_DRIVES), worse(signal) * least)
        for signal, least in stopping.items()
    }
    scores = (max((unit[signal] - base) / TIERS[signal].unit for signal, base in bases.items()) for unit in scored)
    margin = max(_kth_largest([*scores, *[inf] * len(faults)], rate), 0)
    thresholds: Peaks = {signal: base + margin * TIERS[signal].unit for signal, base in bases.items()}
    return tuple(rule for signal, peak in thresholds.items() for rule in _rules(signal, Level.SEVERE, peak))


def combined(severe: Sequence[Rule], mild: Sequence[Rule]) -> tuple[Rule, ...]:
    """All the rules, with no stop that comes sooner than its milder warning. That can only make stops rarer."""
    least = {(rule.signal, rule.frames): worse(rule.signal) * rule.threshold for rule in mild}

    def raised(rule: Rule) -> Rule:
        sign = worse(rule.signal)
        return rule.model_copy(update={"threshold": sign * max(sign * rule.threshold, least[rule.signal, rule.frames])})

    return (*map(raised, severe), *mild)
