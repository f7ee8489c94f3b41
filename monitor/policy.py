"""From signals to a warning, and from a warning to what the car does."""

from collections import deque
from collections.abc import Mapping, Sequence
from math import inf
from typing import NamedTuple

from ..controllers.card import Level, Rule, Signal
from ..scenarios.simulator import RATE


class Action(NamedTuple):
    speed: float  # as a share of the cruising speed
    advice: str


ACTIONS = {
    Level.NONE: Action(1.0, "driving"),
    Level.SLOW: Action(0.5, "slowing"),
    Level.STANDARD: Action(0.5, "slowing, be ready to take over"),
    Level.SEVERE: Action(0.0, "braking, take over"),
}

CAUSES = {
    "": "",
    "confidence": "unsure how to steer",
    "mutual_information": "posterior samples disagree",
    "obstacle": "something in the path",
    "obscured": "cannot see the road",
    "novelty": "unfamiliar scene",
    "missing": "no camera image",
    "frozen": "camera image frozen",
    "blank": "camera image blank",
    "not_finite": "no usable result",
    "hazard": "something ahead, in or beside the path",
    "covered": "half the view is hidden",
    "test_pattern": "camera shows a test pattern",
    "other_camera": "not the camera of calibration",
    "crashed": "the controller failed",
    "late": "the controller answered late",
    "indecisive": "the controller has no opinion",
    "one_sample": "one sample shows no uncertainty",
}
"""What each signal or fault tells a person. Logs store a cause by its place here: add new ones at the end."""
CAMERA_FAULTS = ("missing", "frozen", "blank", "covered", "test_pattern", "other_camera")
CONTROLLER_FAULTS = ("not_finite", "crashed", "late", "indecisive", "one_sample")

CLEARING: dict[Signal, float] = {
    "confidence": 0.05,
    "mutual_information": 0.03,
    "obstacle": 1.0,
    "hazard": 1.0,
    "obscured": 0.03,
    "novelty": 0.1,
}
"""How far back past its threshold a signal must go before its warning can clear."""
SHOWN_FOR = 1.0  # seconds that a warning outlasts its signal
LATE_ANSWERS = 3  # within that time, to stop the car; fewer only slow it, as a first call is often slow

THESIS = (
    Rule(signal="confidence", level=Level.SEVERE, threshold=0.6),
    Rule(signal="confidence", level=Level.STANDARD, threshold=0.7),
    Rule(signal="mutual_information", level=Level.SLOW, threshold=0.45),
)


def worse(signal: Signal) -> int:
    """The direction in which a signal gets worse."""
    return -1 if signal == "confidence" else 1


def frames_at(frames: int, fps: float) -> int:
    """Rules count frames at 20 a second. This many last as long at another rate."""
    return max(round(frames * fps / RATE), 1)


class Alarm:
    """One car's warning from frame to frame. With `latch`, a severe one stays until the alarm is replaced."""

    def __init__(self, rules: Sequence[Rule], latch: bool, fps: float = RATE) -> None:
        self._rules = sorted(rules, key=lambda rule: -rule.level)
        self._recent = [deque([False] * (held := frames_at(rule.frames, fps)), held) for rule in self._rules]
        self._shown = frames_at(round(SHOWN_FOR * RATE), fps)
        self._frames_left = [0] * len(rules)
        self._latch = latch
        self._severe: str | None = None
        self._fault = (Level.NONE, "")
        self._fault_left = 0
        self._late: deque[bool] = deque(maxlen=max(self._shown, LATE_ANSWERS))

    def update(self, signals: Mapping[Signal, float], fault: str = "") -> tuple[Level, str]:
        """The level and its cause. A fault warns at once, and its frame's signals are not trusted."""
        shown = self._shown
        level, cause = self._after_fault(fault)
        for index, rule in enumerate(() if fault else self._rules):
            excess = worse(rule.signal) * (signals[rule.signal] - rule.threshold)
            self._recent[index].append(excess >= 0)
            if all(self._recent[index]):
                self._frames_left[index] = shown
            elif self._frames_left[index] and excess < -_clearing(rule):
                self._frames_left[index] -= 1
            if self._frames_left[index] and rule.level > level:
                level, cause = rule.level, rule.signal
        if self._latch and level is Level.SEVERE:
            self._severe = self._severe or cause
        return (Level.SEVERE, self._severe) if self._severe else (level, cause)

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


def _clearing(rule: Rule) -> float:
    """Never so far that a signal which ends at 0 or 1 could not get there."""
    room = {"confidence": 1 - rule.threshold, "obstacle": inf, "hazard": inf}.get(rule.signal, rule.threshold)
    return min(CLEARING[rule.signal], room / 2)
