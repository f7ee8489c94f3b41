"""The chance of leaving the lane within the next seconds, at the present speed."""

from ...rules import Level
from .signal import Signal, SignalInfo, Tier

DEPARTURE = Signal(
    SignalInfo(name="departure", label="Chance of leaving the lane", alert="may leave the lane"),
    compute=lambda frame: frame.lane.departure,
    # It stops the car where it stays high, since slowing has then not been enough.
    calibration=Tier(10, Level.STANDARD, mild=0.05, severe=0.1, step=0.05, sudden=(3, 0.1), due=0.1),
    needs=frozenset({"lane"}),
    hysteresis=0.05,
    best=0,
    waits_behind_traffic=True,
)
