"""A file's triggers."""

from typing import Any, get_args

from ..story.script import Comparison, Element, State
from .document import Node
from .positions import Positions

Values = dict[str, Any]

CRITERION = "criteria_"  # so begin the names of ScenarioRunner's tests, which only judge a drive
MEASURES = {
    "cartesianDistance": "apart",
    "euclidianDistance": "apart",
    "longitudinal": "longitudinal",
    "lateral": "lateral",
}
PLAIN = {
    "TraveledDistanceCondition": ("travelled", "value"),
    "StandStillCondition": ("standstill", "duration"),
    "SpeedCondition": ("speed", "value"),
}


def read_trigger(trigger: Node | None, positions: Positions) -> list[list[Values]] | None:
    if trigger is None:
        return None
    groups = []
    for group in trigger.each("ConditionGroup"):
        groups.append([])
        for condition in group.each("Condition"):
            if condition.text("name", "").startswith(CRITERION):
                condition.ignore_all()
            else:
                groups[-1].append(_condition(condition, positions))
    return list(filter(None, groups))


def _condition(condition: Node, positions: Positions) -> Values:
    edge = condition.word("conditionEdge", ("none", "rising", "falling", "risingOrFalling"), "none")
    kind = condition.one("ByValueCondition", "ByEntityCondition")
    values = _by_value(kind) if kind.tag == "ByValueCondition" else _by_entity(kind, positions)
    return values | {"delay": condition.number("delay", 0), "edge": edge}


def _compared(node: Node, key: str = "value") -> Values:
    return {"rule": node.word("rule", get_args(Comparison), "greaterOrEqual"), "value": node.number(key)}


def _by_value(kind: Node) -> Values:
    node = kind.one("SimulationTimeCondition", "StoryboardElementStateCondition")
    if node.tag == "SimulationTimeCondition":
        return {"measure": "time"} | _compared(node)
    element = node.word("storyboardElementType", get_args(Element))
    name = node.text("storyboardElementRef").rpartition("::")[2]
    return {"measure": "state", "state": (element, name, node.word("state", get_args(State)))}


def _by_entity(kind: Node, positions: Positions) -> Values:
    entities = kind.one("TriggeringEntities")
    values: Values = {
        "who": [own.text("entityRef") for own in entities.each("EntityRef")],
        "every": entities.word("triggeringEntitiesRule", ("any", "all")) == "all",
    }
    distances = "ReachPositionCondition", "DistanceCondition", "RelativeDistanceCondition"
    node = kind.one("EntityCondition").one(*PLAIN, *distances)
    if node.tag in PLAIN:
        measure, key = PLAIN[node.tag]
        return values | {"measure": measure} | _compared(node, key)
    if node.tag == "RelativeDistanceCondition":
        values["other"] = node.text("entityRef")
    else:
        values["point"] = positions.fixed(node.one("Position"))[:2]
    if node.tag == "ReachPositionCondition":
        return values | {"measure": "apart", "rule": "lessOrEqual", "value": node.number("tolerance")}
    node.word("coordinateSystem", ("entity",), "entity")
    if node.flag("alongRoute"):
        node.refuse("DistanceCondition with alongRoute")
    measure = MEASURES[node.word("relativeDistanceType", MEASURES, "euclidianDistance")]
    return values | {"measure": measure, "freespace": node.flag("freespace")} | _compared(node)
