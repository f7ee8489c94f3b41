"""The levels of warning, and the rules that raise them."""

from enum import IntEnum

from pydantic import Field

from .settings import Settings


class Level(IntEnum):
    NONE = 0
    SLOW = 1
    STANDARD = 2
    SEVERE = 3

    @property
    def label(self) -> str:
        return self.name.lower()


class Rule(Settings):
    """Warn at `level` once `signal` has been at its threshold or worse for `frames` frames in a row, at 20 a second."""

    signal: str
    level: Level
    threshold: float
    frames: int = Field(default=1, ge=1, le=1000)
