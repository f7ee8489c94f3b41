"""How unlike the training scenes this one is: about 1 for a usual one. It foretells no failure that others miss."""

from .signal import Signal, SignalInfo

NOVELTY = Signal(
    SignalInfo(name="novelty", label="Novelty", alert="unfamiliar scene", plot_range=(0, 4), about="road"),
    compute=lambda frame: frame.scores["novelty"],
    calibration=None,
    needs=frozenset({"novelty"}),
    hysteresis=0.1,
    best=0,
)
