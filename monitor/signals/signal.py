"""How a signal is declared. The policy, calibration, log, export, HUD and report know of it only from here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf
from typing import Literal, NamedTuple

from pydantic import Field

from ...camera import Pixels
from ...rules import Level
from ...settings import Settings
from ..lane.tracker import LaneOutlook
from ..traffic.watch import Ahead
from .measures import Measures


class SignalInputs(NamedTuple):
    """All that the monitor knows of one frame."""

    view: Pixels
    speed: float  # m/s: the speedometer's, or else that of calibration
    measures: Measures
    scores: Mapping[str, float]  # the detector's, and those worked out from its sightings
    lane: LaneOutlook
    ahead: Ahead = Ahead()


class SignalInfo(Settings):
    """What a person is told of a signal. Each run stores this, so it reads without the code that measured it."""

    name: str = Field(pattern=r"^[a-z][a-z0-9_]{0,62}$")  # of its column, and of the cause of its warnings
    label: str
    alert: str  # what its warning says
    unit: str = ""
    worse: Literal[-1, 1] = 1  # the direction in which it gets worse
    plot_range: tuple[float, float] | None = (0, 1)  # None keeps it off the HUD
    about: Literal["image", "road", "box"] = "image"  # the whole, the road ahead, or the detector's box


class Tier(NamedTuple):
    """How calibration sets a signal's rules."""

    frames: int  # in a row, at 20 a second
    level: Level  # of the milder warning
    mild: float  # no threshold is more sensitive than these two, however calm the nominal drives were
    severe: float | None = None  # None for a signal that never stops the car
    step: float = 1.0  # the least that the severe threshold moves for one point of conformal score
    sudden: tuple[int, float] | None = None  # so few frames in a row will do, this far past the threshold
    due: float | None = None  # in drives its milder warning comes by here, however often a weak driver gets so far
    leaves_stops_to: str = ""  # a signal; wherever that is measured, this one never stops the car
    rate: float = 0.06  # the share of nominal drives in which its milder warning may rise

    @property
    def holds(self) -> list[tuple[int, float]]:
        """For each rule of a level: its frames in a row, and how far past the threshold it lies."""
        return [(self.frames, 0.0), *filter(None, [self.sudden])]


@dataclass(frozen=True)
class Signal:
    info: SignalInfo
    compute: Callable[[SignalInputs], float]  # NaN stops the car
    calibration: Tier | None  # without one it is only measured, unless a rule is given for it
    needs: frozenset[str] = frozenset()  # of what the controller and the detector provide
    hysteresis: float = 0.0  # how far back past its threshold it must go before its warning can clear
    best: float | None = None  # the end of its scale on the safe side, if it has one
    speed_limit: Callable[[SignalInputs], float] | None = None  # m/s while it warns; NaN where it cannot tell
    waits_behind_traffic: bool = False  # where a vehicle hides the lane, its stop lasts only until the view is back

    @property
    def name(self) -> str:
        return self.info.name

    def clearing(self, threshold: float) -> float:
        """The hysteresis, but never so much that the signal could not get there."""
        room = inf if self.best is None else self.info.worse * (threshold - self.best)
        return min(self.hysteresis, room / 2)
