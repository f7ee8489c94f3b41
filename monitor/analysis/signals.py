"""Which signals some evidence holds."""

from ..logformat import BUILT_IN_SIGNALS
from ..safety.evidence import Evidence
from ..signals.signal import SignalInfo


def signals_of(cell: Evidence) -> dict[str, SignalInfo]:
    """As its run describes them. A table's columns can only be taken for the built-in signals of their names."""
    return cell.run.signals if cell.run else {signal.name: signal for signal in BUILT_IN_SIGNALS}


def shown_signals(cell: Evidence) -> list[SignalInfo]:
    """Those that the HUD plots too."""
    return [signal for signal in signals_of(cell).values() if signal.plot_range]
