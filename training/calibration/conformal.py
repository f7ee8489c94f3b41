"""Thresholds from nominal driving, with a chosen rate of needless stops.

A *unit* is a whole drive, or a block of a recording. Its peak for a signal is the worst value that the
signal kept up for as many frames as its rule asks. Some units set the milder warnings and fix a base and a step
for each signal that can stop the car. Other units each get one score: the most steps by which any of their
peaks passes its base. A new unit that is exchangeable with those n outscores the kth largest of them with
probability at most k / (n + 1), whatever the signals' distributions. A unit in which a fault stopped the
car has an infinite score, since no threshold could have prevented that.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from math import ceil, floor, inf, log
from statistics import fmean
from typing import NamedTuple

import numpy as np

from ...clock import RATE, frames_at
from ...errors import SteerwatchError
from ...monitor.faults import CAMERA_FAULTS, FAULTS
from ...monitor.policy import sustained
from ...monitor.signals import SIGNALS
from ...monitor.signals.signal import Signal, Tier
from ...rules import Level, Rule

Peaks = dict[str, float]  # signed, so that higher is worse


class Unit(NamedTuple):
    peaks: Peaks
    fault: str = ""  # the cause, if a fault of the camera or the controller stopped the car


MILD_BLOCKS = 0.01  # the share of blocks in which each signal's milder warning may rise; drives have `Tier.rate`
BASE = 0.06  # the share of units whose peak is past a signal's base
ODD = 3.0  # a score at which some thresholds near the ends of their signals' ranges
_ABOVE = 1e-6  # rules fire at their threshold, so it goes just past a nominal peak


def peaks(
    frames: Sequence[Mapping[str, float]], first: int = 0, fps: float = RATE, signals: Sequence[Signal] = SIGNALS
) -> Peaks:
    """Of a unit that begins at frame `first`; the frames before it only fill the windows."""
    found: Peaks = {}
    for signal, tier in _among(signals, frames[0]):
        badness = np.array([signal.info.worse * frame[signal.name] for frame in frames])
        found[signal.name] = max(
            float(sustained(badness, frames_at(count, fps))[first:].max()) - past for count, past in tier.holds
        )
    return found


def _among(signals: Sequence[Signal], measured: Mapping[str, float]) -> list[tuple[Signal, Tier]]:
    return [(signal, signal.calibration) for signal in signals if signal.calibration and signal.name in measured]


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
    return "; ".join(f"{FAULTS[cause]}: {count}" for cause, count in faults.items())


def _kth_largest(values: Iterable[float], rate: float) -> float:
    ordered = sorted(values, reverse=True)
    return ordered[max(_rank(rate, len(ordered)), 1) - 1]


def _rules(signal: Signal, tier: Tier, level: Level, peak: float) -> list[Rule]:
    return [
        Rule(signal=signal.name, level=level, threshold=signal.info.worse * (peak + past + _ABOVE), frames=frames)
        for frames, past in tier.holds
    ]


def _rarely_passed(values: Sequence[float], rate: float) -> float:
    """Where there are too few values to show so low a rate, go on past the largest along an exponential tail."""
    shortfall = 1 / (rate * (len(values) + 1))
    top = sorted(values, reverse=True)[: len(values) // 4 + 2]
    if shortfall <= 1 or len(top) < 3 or top[-1] == -inf:
        return _kth_largest(values, rate)
    return top[0] + log(shortfall) * (fmean(top[:-1]) - top[-1])


def first_rules(signals: Sequence[Signal]) -> tuple[Rule, ...]:
    """For the drives that set the others. Without its speed limits, the car would run into any slower one."""
    limiting = [(signal, signal.calibration) for signal in signals if signal.calibration and signal.speed_limit]
    return tuple(rule for signal, tier in limiting for rule in _rules(signal, tier, tier.level, tier.mild))


def mild_rules(
    units: Sequence[Peaks], rate: float | None = None, fitted: Sequence[Peaks] = (), signals: Sequence[Signal] = SIGNALS
) -> tuple[Rule, ...]:
    """Without a `rate`, each signal has its own, as far as `Tier.due` allows.

    `fitted` are units that training saw. They flatter the model, so they can raise a threshold but not lower it.
    """
    rules = []
    for signal, tier in _among(signals, units[0]):
        share = rate or tier.rate
        nominal = _rarely_passed([unit[signal.name] for unit in units], share)
        familiar = _kth_largest((unit[signal.name] for unit in fitted), share) if fitted else -inf
        due = inf if rate or tier.due is None else signal.info.worse * tier.due
        rules += _rules(signal, tier, tier.level, min(max(nominal, familiar, signal.info.worse * tier.mild), due))
    return tuple(rules)


class _Scale(NamedTuple):
    signal: Signal
    tier: Tier
    base: float
    step: float


def _scales(shaping: Sequence[Peaks], signals: Sequence[Signal]) -> list[_Scale]:
    """Of each signal that can stop the car."""
    scales = []
    for signal, tier in _among(signals, shaping[0]):
        if tier.severe is not None and tier.leaves_stops_to not in shaping[0]:
            values = [unit[signal.name] for unit in shaping]
            base = max(_kth_largest(values, BASE), signal.info.worse * tier.severe)
            # The mean excess of its tail, so that one signal with a long tail does not blunt all the others.
            excess = sum(value - base for value in values if value > base) / max(BASE * len(values), 1)
            scales.append(_Scale(signal, tier, base, max(excess, tier.step)))
    return scales


def _scores(units: Sequence[Peaks], scales: Sequence[_Scale]) -> list[float]:
    return [max(((unit[own.signal.name] - own.base) / own.step for own in scales), default=-inf) for unit in units]


def unblunted_rate(
    shaping: Sequence[Peaks], scored: Sequence[Peaks], faults: int, signals: Sequence[Signal] = SIGNALS
) -> float:
    """The lowest at which the odd units are stopped, and do not carry every threshold away with them."""
    odd = sum(score > ODD for score in _scores(scored, _scales(shaping, signals)))
    return least_rate(len(scored) - odd, faults + odd)


def severe_rules(
    shaping: Sequence[Peaks],
    scored: Sequence[Peaks],
    rate: float,
    faults: Sequence[str] = (),
    signals: Sequence[Signal] = SIGNALS,
) -> tuple[Rule, ...]:
    """`shaping` and `scored` must be different units. `faults` has the cause of each other unit's stop."""
    require_supported(rate, len(scored), faults)
    scales = _scales(shaping, signals)
    margin = max(_kth_largest([*_scores(scored, scales), *[inf] * len(faults)], rate), 0)
    return tuple(
        rule for signal, tier, base, step in scales for rule in _rules(signal, tier, Level.SEVERE, base + margin * step)
    )


def combined(severe: Sequence[Rule], mild: Sequence[Rule], signals: Sequence[Signal] = SIGNALS) -> tuple[Rule, ...]:
    """All the rules, with no stop that comes sooner than its milder warning. That can only make stops rarer."""
    worse = {signal.name: signal.info.worse for signal in signals}
    least = {(rule.signal, rule.frames): worse[rule.signal] * rule.threshold for rule in mild}

    def raised(rule: Rule) -> Rule:
        sign = worse[rule.signal]
        return rule.model_copy(update={"threshold": sign * max(sign * rule.threshold, least[rule.signal, rule.frames])})

    return (*map(raised, severe), *mild)
