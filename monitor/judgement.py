"""What the monitor says of one frame."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import nan

from ..camera import Box, Pixels
from ..controllers.cells import WATCHED
from ..rules import Level
from .lane.motion import Doubles
from .signals.measures import Measures
from .signals.signal import SignalInfo


@dataclass(frozen=True)
class Judgement:
    steering: float  # degrees, positive to the right
    mean_steering: float  # of the predictive distribution
    level: Level
    cause: str  # the name of the signal or fault behind the warning
    speed_factor: float  # multiply the cruising speed by this; 0 means brake
    measures: Measures
    signals: Mapping[str, float]  # by name; none where the frame could not be measured
    box: Box | None  # around the detector's likeliest obstacle or hazard, warned of or not
    where: Box | None  # the part of the image that the warning is about
    view: Pixels | None  # the image as the monitor's camera has it
    frame: Pixels | None  # what the network saw
    lane_offset: float = nan  # metres to the right of the lane's middle, as read from the image
    distance: float = nan  # metres from the bumper to the nearest thing in the path; infinite without one
    distance_deviation: float = nan  # its standard deviation
    closing_speed: float = nan  # m/s at which that thing comes nearer
    path: Doubles | None = None  # the car's, every 2 m: metres ahead, to the right, and the deviation of the latter


def warned_region(cause: SignalInfo | None, box: Box | None) -> Box | None:
    """None where a warning is about the whole image, as a fault's is."""
    return {"image": None, "road": WATCHED, "box": box}[cause.about] if cause else None
