"""Decision confidence: the share of posterior samples that steer within a class of the decision (Definition 5.2)."""

from ...rules import Level
from .signal import Signal, SignalInfo, Tier

CONFIDENCE = Signal(
    SignalInfo(name="confidence", label="Decision confidence", alert="unsure how to steer", worse=-1),
    compute=lambda frame: frame.measures.confidence,
    calibration=Tier(2, Level.STANDARD, mild=0.7, severe=0.6, step=0.1, due=0.35, rate=0.07),
    needs=frozenset({"samples"}),
    hysteresis=0.05,
    best=1,
    waits_behind_traffic=True,
)
