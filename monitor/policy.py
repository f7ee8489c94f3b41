"""From signals to a warning, and from a warning to what the car does (Algorithm 4)."""

from collections import deque
from collections.abc import Mapping, Sequence
from math import isnan, nan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..clock import RATE, frames_at
from ..rules import Level, Rule
from .signals import SIGNALS
from .signals.signal import Signal


class Action(NamedTuple):
    speed: float  # as a share of the cruising speed
    advice: str


ACTIONS = {
    Level.NONE: Action(1.0, "driving"),
    Level.SLOW: Action(0.5, "slowing"),
    Level.STANDARD: Action(0.5, "slowing, be ready to take over"),
    Level.SEVERE: Action(0.0, "braking, take over"),
}

SHOWN_FOR = 1.0  # seconds that a warning outlasts its signal
LATE_ANSWERS = 3  # within that time, to stop the car; fewer only slow it, as a first call is often slow

THESIS = (
    Rule(signal="confidence", level=Level.SEVERE, threshold=0.6),
    Rule(signal="confidence", level=Level.STANDARD, threshold=0.7),
    Rule(signal="mutual_information", level=Level.SLOW, threshold=0.45),
)


def sustained(badness: NDArray[Any], frames: int, step: NDArray[Any] | None = None) -> NDArray[Any]:
    """The least of each value and those just before it: what a rule of so many frames in a row compares.

    This is `Alarm`'s count for a whole log at once, on a scale where higher is worse. Episodes begin where `step` is
    0. A frame that was not judged is NaN: it neither breaks a row nor adds to it.
    """
    judged = ~np.isnan(badness)
    values = badness[judged]
    episodes = np.zeros(len(values)) if step is None else np.cumsum(step == 0)[judged]
    least = values.copy()
    for back in range(1, frames):
        np.minimum(least[back:], values[:-back], out=least[back:])
    reach = frames - 1
    least[:reach] = -np.inf
    least[reach:][episodes[reach:] != episodes[: max(len(values) - reach, 0)]] = -np.inf
    result = np.full_like(badness, -np.inf)
    result[judged] = least
    return result


class _RuleState:
    """Whether one rule's warning is up."""

    def __init__(self, rule: Rule, signal: Signal, fps: float, shown: int) -> None:
        self.rule = rule
        self._worse = signal.info.worse
        self._clearing = signal.clearing(rule.threshold)
        self._needed = frames_at(rule.frames, fps)
        self._shown = shown
        self._in_a_row = 0
        self._frames_left = 0
        self._may_wait = signal.waits_behind_traffic and rule.level is Level.SEVERE
        self._waits = False

    def update(self, value: float, is_following: bool) -> bool:
        excess = self._worse * (value - self.rule.threshold)
        self._in_a_row = self._in_a_row + 1 if excess >= 0 else 0
        if self._in_a_row >= self._needed:
            self._frames_left = self._shown
            self._waits = self._may_wait and is_following
        elif self._frames_left and excess < -self._clearing:
            self._frames_left -= 1
        return self.is_up

    @property
    def is_up(self) -> bool:
        return self._frames_left > 0

    @property
    def level(self) -> Level:
        """What it shows. A stop that waits halts the car all the same."""
        return Level.STANDARD if self._waits else self.rule.level


class Alarm:
    """One car's warning from frame to frame. With `latch`, a severe one stays until the alarm is replaced."""

    def __init__(
        self, rules: Sequence[Rule], latch: bool, fps: float = RATE, signals: Sequence[Signal] = SIGNALS
    ) -> None:
        named = {signal.name: signal for signal in signals}
        self._shown = frames_at(round(SHOWN_FOR * RATE), fps)
        worst_first = sorted(rules, key=lambda rule: -rule.level)
        self._states = [_RuleState(rule, named[rule.signal], fps, self._shown) for rule in worst_first]
        self._latch = latch
        self._severe: str | None = None
        self._fault = (Level.NONE, "")
        self._fault_left = 0
        self._late: deque[bool] = deque(maxlen=max(self._shown, LATE_ANSWERS))

    def update(self, signals: Mapping[str, float], fault: str = "", is_following: bool = False) -> tuple[Level, str]:
        """The level and its cause. A fault warns at once, and its frame's signals are not trusted."""
        level, cause = self._after_fault(fault)
        for state in () if fault else self._states:
            if state.update(signals[state.rule.signal], is_following) and state.level > level:
                level, cause = state.level, state.rule.signal
        if self._latch and level is Level.SEVERE:
            self._severe = self._severe or cause
        return (Level.SEVERE, self._severe) if self._severe else (level, cause)

    @property
    def is_halting(self) -> bool:
        """For a severe warning, or to wait behind a vehicle."""
        return self.speed_factor({}) == 0

    def speed_factor(self, limits: Mapping[str, float]) -> float:
        """The share of the cruising speed that the warnings now allow.

        `limits` has that share for some signals. It holds while they warn, and takes the place of `slow`'s own.
        """
        factor = ACTIONS[Level.SEVERE if self._severe else self._fault[0]].speed
        for rule in (state.rule for state in self._states if state.is_up):
            limit = limits.get(rule.signal, nan)
            if not isnan(limit):
                factor = min(factor, limit)
            if isnan(limit) or rule.level > Level.SLOW:
                factor = min(factor, ACTIONS[rule.level].speed)
        return factor

    def _after_fault(self, fault: str) -> tuple[Level, str]:
        self._late.append(fault == "late")
        self._fault_left = max(self._fault_left - 1, 0)
        if not self._fault_left:
            self._fault = (Level.NONE, "")
        level = Level.STANDARD if fault == "late" and sum(self._late) < LATE_ANSWERS else Level.SEVERE
        if fault and level >= self._fault[0]:
            self._fault = (level, fault)
            self._fault_left = self._shown
        return self._fault
