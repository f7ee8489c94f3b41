"""The log-odds of a person beside the path, whom the car would pass too fast to stop if they stepped out."""

from ...rules import Level
from .signal import Signal, SignalInfo, Tier

HAZARD = Signal(
    SignalInfo(
        name="hazard",
        label="Hazard ahead",
        alert="something ahead, in or beside the path",
        unit="log-odds",
        plot_range=(-12, 12),
        about="box",
    ),
    compute=lambda frame: frame.scores["hazard"],
    calibration=Tier(3, Level.SLOW, mild=0.0),
    needs=frozenset({"hazard"}),
    hysteresis=1.0,
    speed_limit=lambda frame: frame.ahead.passing_limit,
)
