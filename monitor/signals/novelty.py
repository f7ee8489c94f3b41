"""How unlike the training scenes this one is: about 1 for a usual one. Harmless weather is novel too."""

from ...rules import Level
from .signal import Signal, SignalInfo, Tier

NOVELTY = Signal(
    SignalInfo(name="novelty", label="Novelty", alert="unfamiliar scene", plot_range=None, about="road"),
    compute=lambda frame: frame.scores["novelty"],
    calibration=Tier(5, Level.STANDARD, mild=2.0),
    needs=frozenset({"novelty"}),
    hysteresis=0.1,
    best=0,
)
