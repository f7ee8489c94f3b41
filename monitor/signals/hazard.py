"""The log-odds of something in the path further on, or of a person beside it."""

from ...rules import Level
from .signal import Signal, SignalInfo, Tier

HAZARD = Signal(
    SignalInfo(
        name="hazard",
        label="Hazard ahead",
        alert="something ahead, in or beside the path",
        unit="log-odds",
        plot_range=None,
        about="box",
    ),
    compute=lambda frame: frame.scores["hazard"],
    calibration=Tier(3, Level.SLOW, mild=-1.0, warranted_by_obstacles=True),
    needs=frozenset({"hazard"}),
    hysteresis=1.0,
)
