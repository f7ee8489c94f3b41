"""Whether a trigger fires, from tick to tick."""

import operator
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import cos, dist, sin

from ...clock import TICK
from ..geometry import Footprint, Pose, gap
from .motion import Body
from .script import Condition, Element, State, Trigger

NEARLY = TICK / 2  # of any measure, within which it is equal
RULES: dict[str, Callable[[float, float], bool]] = {
    "lessThan": operator.lt,
    "lessOrEqual": operator.le,
    "equalTo": lambda one, other: abs(one - other) <= NEARLY,
    "notEqualTo": lambda one, other: abs(one - other) > NEARLY,
    "greaterOrEqual": operator.ge,
    "greaterThan": operator.gt,
}


@dataclass
class Stage:
    """All that a condition can ask about."""

    bodies: Mapping[str, Body]
    seconds: float = 0.0
    states: dict[tuple[Element, str], State] = field(default_factory=dict)  # of those that have left standby
    transitions: set[tuple[Element, str, State]] = field(default_factory=set)  # of the last tick


class _Watched:
    def __init__(self, condition: Condition, latching: bool) -> None:
        self._condition = condition
        self._latching = latching
        self._held = False
        self._due: deque[float] = deque()  # the times at which it fires, having waited out its delay
        self._fires = False

    def fires(self, stage: Stage) -> bool:
        condition = self._condition
        holds = _holds(condition, stage)
        rose = holds and not self._held
        fell = self._held and not holds
        self._held = holds
        if {"none": holds, "rising": rose, "falling": fell, "risingOrFalling": rose or fell}[condition.edge]:
            self._due.append(stage.seconds + condition.delay)
        is_due = bool(self._due) and self._due[0] < stage.seconds + NEARLY
        if is_due:
            self._due.popleft()
        self._fires = is_due or (self._latching and self._fires)
        return self._fires


class Watch:
    """Ask it once a tick. Without a trigger it fires at once, and with an empty one never."""

    def __init__(self, trigger: Trigger | None, latching: bool) -> None:
        groups = [()] if trigger is None else trigger
        self._groups = [[_Watched(condition, latching) for condition in group] for group in groups]

    def fires(self, stage: Stage) -> bool:
        fired = [[own.fires(stage) for own in group] for group in self._groups]  # each must see every tick
        return any(map(all, fired))


def _holds(condition: Condition, stage: Stage) -> bool:
    if condition.state:
        element, name, state = condition.state
        return condition.state in stage.transitions or stage.states.get((element, name), "standbyState") == state
    compare = RULES[condition.rule]
    if condition.measure == "time":
        return compare(stage.seconds, condition.value)
    each = (compare(_measured(condition, stage.bodies[name], stage), condition.value) for name in condition.who)
    return all(each) if condition.every else any(each)


def _measured(condition: Condition, body: Body, stage: Stage) -> float:
    match condition.measure:
        case "travelled":
            return body.travelled
        case "standstill":
            return body.stood or -1.0  # so that a duration of 0 is not met on the move
        case "speed":
            return body.speed
    if condition.other:
        target = stage.bodies[condition.other]
        other = Footprint(target.pose, *target.size)
    else:
        assert condition.point
        other = Footprint(Pose(*condition.point, 0.0), 0.0, 0.0)
    if condition.measure == "apart":
        between = gap(Footprint(body.pose, *body.size), other)
        return between if condition.freespace else dist(body.pose[:2], other.centre[:2])
    axis = condition.measure == "lateral"
    between = abs(body.pose.relative(*other.centre[:2])[axis])
    turned = other.centre.yaw - body.pose.yaw
    size = other[1:]
    extents = abs(cos(turned)) * size[axis] + abs(sin(turned)) * size[1 - axis] + body.size[axis]
    return max(between - extents / 2, 0.0) if condition.freespace else between
