"""DonkeyCar's recordings, in both versions."""

import json
import re
from collections.abc import Iterator
from math import isfinite
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import SteerwatchError
from ..tabular.tables import MAX_TABLE_BYTES

IMAGE = "cam/image_array"
ANGLE = "user/angle"
_RECORD = re.compile(r"record_(\d{1,18})\.json", re.ASCII)


class TubRecord(NamedTuple):
    image: str
    steering: float  # -1 is full left
    milliseconds: float | None


def tub_index(folder: Path) -> Path | None:
    """The file that makes a folder a tub."""
    if (folder / "manifest.json").is_file() and any(folder.glob("*.catalog")):
        return folder / "manifest.json"
    return folder / "meta.json" if any(folder.glob("record_*.json")) else None


def read_tub(index: Path) -> list[TubRecord]:
    """Without those that were deleted or excluded."""
    records = []
    for place, values in _catalogued(index) if index.name == "manifest.json" else _loose(index.parent):
        try:
            stamp = values.get("_timestamp_ms", values.get("milliseconds"))
            record = TubRecord(values[IMAGE], float(values[ANGLE]), None if stamp is None else float(stamp))
            if not (isinstance(record.image, str) and isfinite(record.steering + (record.milliseconds or 0))):
                raise ValueError
        except (AttributeError, LookupError, TypeError, ValueError, OverflowError):
            raise SteerwatchError(f"{place} needs a name for {IMAGE} and a number for {ANGLE}. Remove it.") from None
        records.append(record)
    if not records:
        raise SteerwatchError(f"{index.parent} is a tub without records. Give another.")
    return records


def _catalogued(manifest: Path) -> Iterator[tuple[str, Any]]:
    try:
        _, about = list(_lines(manifest))[4]
        paths = [manifest.parent / Path(name).name for name in about["paths"]]
        deleted = set(about["deleted_indexes"])
    except (LookupError, TypeError):
        raise SteerwatchError(f"{manifest} does not list its catalogs on its fifth line. Copy the tub again.") from None
    for path in paths:
        for place, values in _lines(path):
            number = values.get("_index") if isinstance(values, dict) else None
            if not (isinstance(number, int) and number in deleted):
                yield place, values


def _loose(folder: Path) -> Iterator[tuple[str, Any]]:
    listing = folder / "exclude.json"
    excluded = _parsed(_content(listing), listing) if listing.is_file() else []
    if not (isinstance(excluded, list) and all(isinstance(number, int) for number in excluded)):
        raise SteerwatchError(f"{listing} must be a list of records' numbers. Correct or remove it.")
    numbered = {int(found[1]): path for path in folder.iterdir() if (found := _RECORD.fullmatch(path.name))}
    for number in sorted(numbered.keys() - excluded):
        yield str(numbered[number]), _parsed(_content(numbered[number]), numbered[number])


def _lines(path: Path) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(_content(path).splitlines(), 1):
        if line.strip():
            yield f"{path}, line {number},", _parsed(line, f"{path}, line {number},")


def _content(path: Path) -> bytes:
    if not path.is_file() or path.stat().st_size > MAX_TABLE_BYTES:
        raise SteerwatchError(f"{path} is missing, or over the limit of 1 GiB. Copy the tub again.")
    return path.read_bytes()


def _parsed(content: bytes, place: object) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise SteerwatchError(f"{place} is not valid JSON. Correct or remove it.") from None
