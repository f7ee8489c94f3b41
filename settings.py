"""Checked settings, read from TOML, with errors that name the key and the fix."""

import tomllib
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from .errors import SteerwatchError

MAX_TOML_BYTES = 4_000_000


class Settings(BaseModel):
    """Frozen, finite, and without unknown keys: a mistyped key must not fall back on a default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_TOML_BYTES:
        raise SteerwatchError(f"{path} is over {MAX_TOML_BYTES:,} bytes, the limit for a TOML file.")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise SteerwatchError(f"{path} is not valid UTF-8 TOML: {error}") from None


def checked[S: Settings](kind: type[S], values: Any, source: object) -> S:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        faults = []
        for fault in error.errors()[:5]:
            key = ".".join(map(str, fault["loc"]))
            text = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
            faults.append(f"{key}: {text}" if key else text)
        raise SteerwatchError(f"{source}: {'; '.join(faults)}") from None


def choose(name: str, choices: Iterable[str], what: str) -> str:
    """The choice that `name` means, whatever its letter case."""
    known = {choice.lower(): choice for choice in choices}
    if (wanted := name.strip().lower()) in known:
        return known[wanted]
    hint = "".join(f" Did you mean {known[near]}?" for near in get_close_matches(wanted, known, 1))
    raise SteerwatchError(f"Unknown {what} {name!r}.{hint} Choose from {', '.join(known.values())}.")
