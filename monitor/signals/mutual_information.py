"""Mutual information: how much the posterior samples' steering distributions differ (section 2.3.5)."""

from ...rules import Level
from .signal import Signal, SignalInfo, Tier

MUTUAL_INFORMATION = Signal(
    SignalInfo(
        name="mutual_information",
        label="Mutual information",
        alert="posterior samples disagree",
        unit="nats",
        plot_range=(0, 0.8),
    ),
    compute=lambda frame: frame.measures.mutual_information,
    calibration=Tier(10, Level.SLOW, mild=0.15, severe=0.3, step=0.06, sudden=(3, 0.12), due=0.4, rate=0.03),
    needs=frozenset({"samples"}),
    hysteresis=0.03,
    best=0,
    waits_behind_traffic=True,
)
