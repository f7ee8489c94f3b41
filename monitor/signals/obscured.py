"""The share of the road ahead that cannot be seen."""

from ...rules import Level
from .signal import Signal, SignalInfo, Tier

OBSCURED = Signal(
    SignalInfo(name="obscured", label="Road obscured", alert="cannot see the road", plot_range=(0, 1), about="road"),
    compute=lambda frame: frame.scores["obscured"],
    calibration=Tier(3, Level.STANDARD, mild=0.2, severe=0.5, step=0.02),
    needs=frozenset({"obscured"}),
    hysteresis=0.03,
    best=0,
)
