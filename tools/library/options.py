"""How a call's parameters say what they mean and which values they take. Its command is made from the same words."""

from collections.abc import Callable, Sequence
from functools import wraps
from inspect import signature
from numbers import Integral, Real
from typing import Annotated, Any, NamedTuple, cast

from ...errors import SteerwatchError
from .arguments import Location, OneOrMore


class Limit(NamedTuple):
    least: int
    most: int | None = None
    whole: bool = True

    def require(self, name: str, value: float | None) -> None:
        """None stands for an option that was left out."""
        if value is not None and not self.allows(value):
            kind = "a whole number" if self.whole else "a number"
            end = "up" if self.most is None else f"to {self.most:,}"
            raise SteerwatchError(f"--{name} must be {kind} from {self.least} {end}, not {value!r}.")

    def allows(self, value: float) -> bool:
        is_number = isinstance(value, Integral if self.whole else Real)
        return is_number and self.least <= value and (self.most is None or value <= self.most)


class Option(NamedTuple):
    """Puts the parameter that it annotates on the command line: as a flag if that is keyword-only, else by position."""

    help: str
    limit: Limit | None = None
    metavar: str | None = None
    default: Any = None  # the command's, where it is not the call's


def options_of(call: Callable[..., Any]) -> dict[str, Option]:
    """By the parameter's name. The other parameters are for the library alone."""
    return {
        name: option
        for name, parameter in signature(call).parameters.items()
        for option in getattr(parameter.annotation, "__metadata__", ())
    }


def within_limits[**P, R](call: Callable[P, R]) -> Callable[P, R]:
    """Refuse an argument that is outside its option's limit."""
    limits = {name: option.limit for name, option in options_of(call).items() if option.limit}

    @wraps(call)
    def guarded(*arguments: P.args, **keywords: P.kwargs) -> R:
        for name, limit in limits.items():
            limit.require(name.replace("_", "-"), cast("float | None", keywords.get(name)))
        return call(*arguments, **keywords)

    return guarded


PORT = Limit(1, 65535)
FROM_ZERO = Limit(0)
SECONDS = Limit(0, whole=False)

MODEL = Option("A model file. Default: the shipped model.", metavar="<path>")
POLICY = Option("calibrated (the model's thresholds) or thesis (0.6, 0.7 and 0.45).", default="calibrated")

Seed = Annotated[int, Option("The same seed gives the same result.", Limit(0, 2**40))]
Sim = Annotated[str, Option("The simulator: embedded or carla.")]
Host = Annotated[str, Option("The CARLA server's host.")]
Port = Annotated[int, Option("The CARLA server's port.", PORT)]
Samples = Annotated[int, Option("Posterior samples a frame.", Limit(1, 1_000_000))]
OpenDrive = Annotated[Location | None, Option("The map of an OpenSCENARIO file that names only a town.")]
Weathers = Annotated[OneOrMore[str] | None, Option("May be repeated. Default: the scenario's, or ClearNoon.")]
AllowMismatch = Annotated[
    bool, Option("Use a model that was calibrated on another simulator or camera, or with more samples.")
]
SteeringScale = Annotated[
    float | None, Option("Road-wheel degrees for one unit of a recording's steering. Default: its header's, or 20.")
]
Colour = Annotated[str | None, Option("What the network takes: rgb, bgr, yuv or grey.")]
Levels = Annotated[str | Sequence[float] | None, Option("LOW,HIGH: its input for black and for white; or imagenet.")]
Crop = Annotated[str | Sequence[float] | None, Option("TOP,BOTTOM: the shares of the rows that are cut off first.")]
NetworkScale = Annotated[
    float | None, Option("Degrees to the right for an output of 1, or for the last class. Default: 20.")
]
Fps = Annotated[float | None, Option("A recording's frames a second. Default: by its time stamps, or else 20.")]
Fov = Annotated[float | None, Option("A recording's horizontal field of view, in degrees. Default: the model's 70.")]
Pitch = Annotated[float | None, Option("Degrees by which its camera looks down. Default: the model's 7.")]
Height = Annotated[float | None, Option("Metres from the road up to its camera. Default: the model's 1.7.")]
Stills = Annotated[bool, Option("The recording's frames are separate pictures, and need no steering.")]
StopRate = Annotated[
    float | None,
    Option("The chance of a needless stop in a drive (default 0.05; for import 0.02), or in a second of data."),
]
JUnit = Annotated[Location | None, Option("Write the verdicts to this file, as JUnit XML for CI.")]
Chernoff = Annotated[bool, Option("Show Chernoff's bound, and the plain Clopper-Pearson one, beside the interval.")]
Sources = Annotated[OneOrMore[Location], Option("Runs, or CSV files of trajectories with episode, x and y.")]
Centreline = Annotated[Location | None, Option("For CSV trajectories: a CSV file with x and y, in metres.")]
HalfWidth = Annotated[float | None, Option("Metres either side of the route that are safe. Default: the run's.")]
Finish = Annotated[float | None, Option("For CSV trajectories: metres along the centreline that complete one.")]
MaxJump = Annotated[float | None, Option("For CSV trajectories: the most metres between two points of one.")]
