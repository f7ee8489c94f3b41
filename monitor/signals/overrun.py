"""The chance that the car cannot stop inside its lane if it waits any longer. Until then, slowing may get it round."""

from ...rules import Level
from .signal import Signal, SignalInfo, Tier

OVERRUN = Signal(
    SignalInfo(name="overrun", label="Chance of not stopping in the lane", alert="leaving the lane", plot_range=(0, 1)),
    compute=lambda frame: frame.lane.overrun,
    calibration=Tier(2, Level.STANDARD, mild=0.05, severe=0.1, step=0.05, due=0.2, rate=0.04),
    needs=frozenset({"lane"}),
    hysteresis=0.05,
    best=0,
    waits_behind_traffic=True,
)
