"""CARLA's own objects can be neither copied nor pickled, so their fields are."""

from types import SimpleNamespace
from typing import Any


def fields_of(value: object) -> dict[str, Any]:
    return {name: getattr(value, name) for name in dir(value) if isinstance(getattr(type(value), name, None), property)}


def filled(value: Any, fields: dict[str, Any]) -> Any:
    for name, content in fields.items():
        setattr(value, name, content)
    return value


def plain(value: Any) -> Any:
    """A copy with the same attributes, however deep, that needs no `carla`."""
    if isinstance(value, list):
        return [plain(each) for each in value]
    fields = {} if isinstance(value, int | float) else fields_of(value)
    return SimpleNamespace(**{name: plain(content) for name, content in fields.items()}) if fields else value
