"""Any key of a scenario as a parameter, named by a dotted path such as `obstacles.0.along`."""

from collections.abc import Mapping
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel

from ..errors import SteerwatchError
from ..settings import checked, choose
from .scenario import Scenario

Value = bool | int | float | str | tuple[float, ...]
Parameters = Mapping[str, Value]

NOT_PARAMETERS = "name", "family", "expect", "story"


def with_values(scenario: Scenario, values: Parameters) -> Scenario:
    """A number takes the place of a range. A table that the scenario lacks is added."""
    written = scenario.model_dump(mode="json")
    for key, value in values.items():
        *tables, last = _found(scenario, key)[0]
        table: Any = written
        for part in tables:
            if isinstance(part, str) and table.get(part) is None:
                table[part] = {}
            table = table[part]
        table[last] = value
    described = ", ".join(f"{key} = {value}" for key, value in values.items())
    return checked(Scenario, written, f"{scenario.name} with {described}") if values else scenario


def value_of(scenario: Scenario, key: str) -> Any:
    """None where its table is missing."""
    return _found(scenario, key)[1]


def kind_of(scenario: Scenario, key: str) -> Any:
    return _found(scenario, key)[2]


def spelt(scenario: Scenario, key: str) -> str:
    """In the scenario's own letter case."""
    return ".".join(map(str, _found(scenario, key)[0]))


def _found(scenario: Scenario, key: str) -> tuple[list[str | int], Any, Any]:
    """Its path, its value and its type."""
    path: list[str | int] = []
    kind: Any = Scenario
    value: Any = scenario
    for word in key.replace("[", ".").replace("]", "").split("."):
        within = ".".join(map(str, path)) or scenario.name
        if isinstance(value, tuple) and word.strip().isdecimal():
            if int(word) >= len(value):
                raise SteerwatchError(f"Cannot vary {key}: {within} has {len(value)}, numbered from 0.")
            path.append(int(word))
            value = value[int(word)]
            kind = type(value)
        elif isinstance(value, tuple):
            raise SteerwatchError(f"Cannot vary {key}: say which of {within}, as in {within}.0.{word}.")
        elif isinstance(kind, type) and issubclass(kind, BaseModel):
            names = [name for name in kind.model_fields if name not in NOT_PARAMETERS]
            path.append(name := choose(word, names, f"key of {within}"))
            value = getattr(value, name, None)
            kind = _plain(kind.model_fields[name].annotation)
        else:
            raise SteerwatchError(f"Cannot vary {key}: {within} is one value, and has no parts.")
    return path, value, kind


def _plain(annotation: Any) -> Any:
    """Without its limits, and without None."""
    return _plain(get_args(annotation)[0]) if get_origin(annotation) in (Annotated, Union, UnionType) else annotation
