"""A safety monitor for end-to-end driving.

The library's names are imported when they are first used, so that importing the package costs nothing. This file is
also imported beside CARLA's client, on Python 3.10 and with the standard library alone.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .camera import Camera as Camera
    from .controllers.model import load_model as load_model
    from .controllers.preprocessing import SteeringClasses as SteeringClasses
    from .errors import SteerwatchError as SteerwatchError
    from .monitor.monitor import Monitor as Monitor
    from .monitor.run import Run as Run
    from .monitor.signals import SIGNALS as SIGNALS
    from .monitor.signals.signal import Signal as Signal
    from .monitor.signals.signal import SignalInfo as SignalInfo
    from .monitor.signals.signal import Tier as Tier
    from .rules import Level as Level
    from .rules import Rule as Rule
    from .tools.library.boundary import boundary as boundary
    from .tools.library.calibrate import calibrate as calibrate
    from .tools.library.collect import collect as collect
    from .tools.library.compare import compare as compare
    from .tools.library.drive import drive as drive
    from .tools.library.export import export as export
    from .tools.library.import_network import import_network as import_network
    from .tools.library.replay import replay as replay
    from .tools.library.report import report as report
    from .tools.library.safety import safety as safety
    from .tools.library.search import search as search
    from .tools.library.sweep import sweep as sweep
    from .tools.library.train import train as train

    __version__: str

_CALLS = (
    "boundary",
    "calibrate",
    "collect",
    "compare",
    "drive",
    "export",
    "import_network",
    "replay",
    "report",
    "safety",
    "search",
    "sweep",
    "train",
)
_HOMES = {
    "Camera": ".camera",
    "load_model": ".controllers.model",
    "SteeringClasses": ".controllers.preprocessing",
    "SteerwatchError": ".errors",
    "Monitor": ".monitor.monitor",
    "Run": ".monitor.run",
    "SIGNALS": ".monitor.signals",
    "Signal": ".monitor.signals.signal",
    "SignalInfo": ".monitor.signals.signal",
    "Tier": ".monitor.signals.signal",
    "Level": ".rules",
    "Rule": ".rules",
    **{call: f".tools.library.{call}" for call in _CALLS},
}

if not TYPE_CHECKING:  # or a type checker would take any misspelt name for one of these
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> Any:
        if name == "__version__":
            return import_module("importlib.metadata").version(__name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name], __name__), name)

    def __dir__() -> list[str]:
        return [*_HOMES, "__version__"]
