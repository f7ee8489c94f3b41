"""A benchmark in a plan: families of cases, each a scenario written in place."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, get_args

from pydantic import Field

from ...errors import SteerwatchError
from ...scenarios.scenario import Family, Group, Scenario, scenario_from
from ...scenarios.varying import Value
from ...settings import choose

TUNING = "tuning"
HELD_OUT = "held_out"

Table = dict[str, Any]


class Case(NamedTuple):
    scenario: Scenario
    weather: str | None = None  # in place of the plan's, like the next
    model: str | None = None
    parameters: tuple[tuple[str, Value], ...] = ()

    def conditions(self, weather: str) -> dict[str, Any]:
        """As a cell has them."""
        return {
            "name": self.scenario.name,
            "scenario": self.scenario,
            "weather": weather,
            "parameters": self.parameters,
        }


class FamilyPlan(Family):
    model: str | None = None  # a weak driver's file
    cases: tuple[Table, ...] = Field(min_length=1)


def chosen(families: Sequence[FamilyPlan], only: Collection[str]) -> list[FamilyPlan]:
    """Those of the named groups and families, or of all; then, if one of the two parts is named, those in it."""
    known = [TUNING, HELD_OUT, *get_args(Group), *(family.name for family in families)]
    names = {choose(name, known, "group or family") for name in only}
    parts = names & {TUNING, HELD_OUT}
    names -= parts
    found = [
        family
        for family in families
        if (not names or names & {family.name, family.group})
        and (not parts or (HELD_OUT if family.held_out else TUNING) in parts)
    ]
    if only and not found:
        raise SteerwatchError(
            f"No family of the plan is left by --only {', '.join(only)}. Name fewer parts, or others."
        )
    return found


def cases_of(family: FamilyPlan, roads: Mapping[str, Table]) -> Iterator[Case]:
    for number, written in enumerate(family.cases, 1):
        values = dict(written)
        weather = values.pop("weather", None)
        if "road" in values:
            road = roads[choose(str(values.pop("road")), roads, "road")]
            changes = values.get("route", {})
            values["route"] = road | changes if isinstance(changes, dict) else changes
        values["name"] = f"{family.name}: {values.get('name', number)}"
        values["family"] = family.model_dump(include=set(Family.model_fields))
        scenario = scenario_from(values, f"The case {values['name']}")
        yield Case(scenario, None if weather is None else str(weather), family.model)
