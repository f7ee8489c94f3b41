"""Calibration drives on a slow simulator, noted so that a second try does not repeat them."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from ...scenarios.episode import Episode
from .conformal import Unit


class Journal:
    """What each calibration drive showed, on disk from the moment it ends. Without a path, nothing is kept."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._known: dict[str, list[Unit]] = {}
        for line in path.read_bytes().splitlines() if path and path.is_file() else ():
            with suppress(ValueError, TypeError, AttributeError):  # a line that a crash cut short
                self._known |= {key: list(map(Unit._make, units)) for key, units in json.loads(line).items()}

    def drive(self, episodes: Sequence[Episode], conditions: str, drive: Callable[[], list[Unit]]) -> list[Unit]:
        if self.path is None:
            return drive()
        drawn = [(episode.seed, episode.weather.name, episode.scenario.model_dump_json()) for episode in episodes]
        key = hashlib.sha256(repr((conditions, drawn)).encode()).hexdigest()[:24]
        if key not in self._known:
            self._known[key] = drive()
            with self.path.open("a") as file:
                file.write("\n" + json.dumps({key: self._known[key]}))
        return self._known[key]

    def kept(self) -> str:
        noted = self.path and self.path.exists()
        return f"The drives so far are noted in {self.path} and will not be repeated." if noted else ""

    def discard(self) -> None:
        if self.path:
            self.path.unlink(missing_ok=True)
