"""What `--vary` takes: KEY=V1,V2,... or KEY=LOW..HIGH. The library also takes a mapping from keys to the same."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from math import isfinite
from typing import Any

from ...errors import SteerwatchError
from .arguments import OneOrMore, as_list

type Axes = OneOrMore[str] | Mapping[str, Any]

OUTSIDE_BRACKETS = re.compile(r",(?![^\[]*\])")


def listed(axes: Axes | None) -> dict[str, list[Any]]:
    found = {}
    for key, given in _pairs(axes, "speed=30,40,50"):
        if isinstance(given, str) and re.search(r"\d\s*\.\.\s*-?\d", given):
            raise SteerwatchError(f"A sweep takes {key}=V1,V2,... A range is for `boundary` and `search`.")
        found[key] = list(map(_value, OUTSIDE_BRACKETS.split(given))) if isinstance(given, str) else as_list(given)
    return found


def ranges(axes: Axes | None) -> dict[str, tuple[float, float]]:
    found = {}
    for key, given in _pairs(axes, "speed=20..80"):
        try:
            low, high = map(float, given.split("..") if isinstance(given, str) else given)
        except (ValueError, TypeError):
            low = high = 0.0
        if low == high or not isfinite(high - low):
            raise SteerwatchError(f"Cannot read the range {given!r} of {key}. Write two numbers, as {key}=20..80.5.")
        found[key] = low, high
    return found


def _pairs(axes: Axes | None, example: str) -> Iterator[tuple[str, Any]]:
    pairs = axes.items() if isinstance(axes, Mapping) else (str(text).partition("=")[::2] for text in as_list(axes))
    seen = set()
    for key, given in pairs:
        if not key.strip() or given == "":
            raise SteerwatchError(f"--vary takes a key and its values, as {example}, not {key!r}.")
        if key.strip().lower() in seen:
            raise SteerwatchError(f"{key} is varied twice. Give all its values at once.")
        seen.add(key.strip().lower())
        yield key.strip(), given


def _value(text: str) -> Any:
    """As TOML would have it, but a word needs no quotation marks."""
    text = text.strip()
    try:
        return tomllib.loads(f"value = {re.sub(r'^(-?)\.', r'\g<1>0.', text.lower())}")["value"]
    except ValueError:
        return text
