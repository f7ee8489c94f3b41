"""The log-odds that something stands in the path, near enough to brake for."""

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
    # A kerb or a shadow looks like an obstacle only in passing. A plain one must not wait.
    calibration=Tier(8, Level.STANDARD, mild=-1.0, severe=0.6, step=0.1, sudden=(3, 4.0)),
    needs=frozenset({"obstacle"}),
    hysteresis=1.0,
)
