"""Any network as a `Controller`: a file for each kind, and a line in `as_controller`.

Imports the rest of `controllers`, and root modules.
"""

from ...errors import SteerwatchError
from ..controller import Controller
from ..model import Model
from ..preprocessing import SteeringClasses
from .function import FunctionController, SteeringFunction
from .imported import ImportedController
from .pilotnet import PilotNetController

Steerer = Model | Controller | SteeringFunction
"""Whatever can be made a controller."""


def as_controller(steerer: Steerer, classes: SteeringClasses | None, deadline: float) -> Controller:
    """`classes` and `deadline` are for a function, which cannot state them itself."""
    if isinstance(steerer, Model):
        return ImportedController(steerer, steerer.imported) if steerer.imported else PilotNetController(steerer)
    if isinstance(steerer, Controller):
        return steerer
    if callable(steerer):
        return FunctionController(steerer, classes or SteeringClasses(), deadline)
    raise SteerwatchError(f"Expected a model, a controller or a function, but got {steerer!r}. Try `load_model(path)`.")
