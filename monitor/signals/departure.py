"""The chance of leaving the lane within the next seconds, at the present speed."""

from ...rules import Level
from .signal import Signal, SignalInfo, Tier

DEPARTURE = Signal(
    SignalInfo(name="departure", label="Chance of leaving the lane", alert="may leave the lane"),
    compute=lambda frame: frame.lane.departure,
    calibration=Tier(1, Level.STANDARD, mild=0.05, rate=0.1),
    needs=frozenset({"lane"}),
    hysteresis=0.05,
    best=0,
)
