"""The log-odds that something stands in the path, near enough to slow for."""

from ...rules import Level
from .signal import Signal, SignalInfo, Tier

OBSTACLE = Signal(
    SignalInfo(
        name="obstacle",
        label="Obstacle in the path",
        alert="something in the path",
        unit="log-odds",
        plot_range=(-12, 12),
        about="box",
    ),
    compute=lambda frame: frame.scores["obstacle"],
    calibration=Tier(3, Level.SLOW, mild=0.0, severe=0.6, step=0.1, due=0.5, rate=0.03, leaves_stops_to="braking"),
    needs=frozenset({"obstacle"}),
    hysteresis=2.0,
    speed_limit=lambda frame: frame.ahead.speed_limit,
)
