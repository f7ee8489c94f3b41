"""A file's actions on speed and on the lane."""

from collections.abc import Callable
from typing import Any

from .document import Node
from .entities import require_plain

Values = dict[str, Any]

SHAPES = "step", "linear", "cubic", "sinusoidal"


def read_action(private: Node, is_car: bool, right: int, lanes_to: Callable[[int], int]) -> Values | None:
    """The keys of a story's action, or None for one that changes nothing.

    `right` is the file's sign of that side, and `lanes_to` gives the lanes from the actor's first to a numbered one.
    """
    kind = private.one("LongitudinalAction", "LateralAction", "ControllerAction")
    if kind.tag == "ControllerAction":
        for assignment in kind.each("AssignControllerAction"):
            require_plain(assignment.one("Controller"), is_car)
        for override in (own for group in kind.each("OverrideControllerValueAction") for own in group.each()):
            if override.flag("active"):
                override.refuse(f"Overriding the {override.tag}")
        return None
    if kind.tag == "LongitudinalAction":
        return _speed(kind.one("SpeedAction"))
    action = kind.one("LaneChangeAction", "LaneOffsetAction")
    return _lane_change(action, right, lanes_to) if action.tag == "LaneChangeAction" else _lane_offset(action, right)


def _ramp(dynamics: Node) -> Values:
    dimension = dynamics.word("dynamicsDimension", ("time", "distance", "rate"))
    return {
        "shape": dynamics.word("dynamicsShape", SHAPES),
        "dimension": dimension,
        "value": abs(dynamics.number("value")),
    }


def _speed(action: Node) -> Values:
    values = {"do": "speed", "ramp": _ramp(action.one("SpeedActionDynamics"))}
    if not action.document.is_for_carla and values["ramp"]["shape"] == "step":
        values["ramp"]["value"] = 0  # only ScenarioRunner lets a step last
    target = action.one("SpeedActionTarget").one("AbsoluteTargetSpeed", "RelativeTargetSpeed")
    amount = target.number("value")
    if target.tag == "AbsoluteTargetSpeed":
        return values | {"speed": amount}
    if target.flag("continuous"):
        target.refuse("A continuous RelativeTargetSpeed")
    is_factor = target.word("speedTargetValueType", ("delta", "factor")) == "factor"
    speed, factor = (0, amount) if is_factor else (amount, 1)
    return values | {"speed": speed, "factor": factor, "other": target.text("entityRef")}


def _lane_change(action: Node, right: int, lanes_to: Callable[[int], int]) -> Values:
    values = {"do": "side", "ramp": _ramp(action.one("LaneChangeActionDynamics"))}
    offset = {"offset": right * action.number("targetLaneOffset", 0)}
    target = action.one("LaneChangeTarget").one("RelativeTargetLane", "AbsoluteTargetLane")
    lanes = round(target.number("value"))
    if target.tag == "AbsoluteTargetLane":
        return values | offset | {"base": "first lane", "lanes": lanes_to(lanes)}
    return values | offset | {"base": "lane", "lanes": -lanes, "other": target.text("entityRef")}


def _lane_offset(action: Node, right: int) -> Values:
    dynamics = action.one("LaneOffsetActionDynamics")
    ramp = {"shape": dynamics.word("dynamicsShape", SHAPES), "dimension": "acceleration"}
    values = {"do": "side", "ramp": ramp | {"value": dynamics.number("maxLateralAcc", 0)}}
    target = action.one("LaneOffsetTarget").one("AbsoluteTargetLaneOffset", "RelativeTargetLaneOffset")
    base = {"base": "lane"}
    if target.tag == "RelativeTargetLaneOffset":
        base = {"base": "place", "other": target.text("entityRef")}
    return values | base | {"offset": right * target.number("value"), "lasting": action.flag("continuous")}
