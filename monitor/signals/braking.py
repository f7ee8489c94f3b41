"""How hard the car must slow to keep clear of what is in its path."""

from ...rules import Level
from .signal import Signal, SignalInfo, Tier

BRAKING = Signal(
    SignalInfo(
        name="braking",
        label="Braking needed",
        alert="too near to slow gently",
        unit="m/s²",
        plot_range=(0, 10),
        about="box",
    ),
    compute=lambda frame: frame.ahead.braking,
    # The car slows by 4 without braking hard, and tyres give 6 on a wet road. One phantom can take it to its
    # end, so with a smaller step a few such drives would blunt every other signal's stop.
    calibration=Tier(2, Level.STANDARD, mild=4.2, severe=5.0, step=1.0, due=4.2),
    needs=frozenset({"distance"}),
    hysteresis=0.5,
    best=0,
)
