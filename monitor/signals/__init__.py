"""What the monitor measures on every frame: a file for each signal, and a line in `SIGNALS`.

`signal` has the form of a declaration, and `measures` the uncertainty of posterior samples.
Imports `monitor.lane`, `monitor.traffic`, `controllers` and root modules.
"""

from .braking import BRAKING
from .confidence import CONFIDENCE
from .departure import DEPARTURE
from .hazard import HAZARD
from .mutual_information import MUTUAL_INFORMATION
from .novelty import NOVELTY
from .obscured import OBSCURED
from .obstacle import OBSTACLE
from .overrun import OVERRUN

SIGNALS = (CONFIDENCE, MUTUAL_INFORMATION, OBSTACLE, HAZARD, OBSCURED, NOVELTY, DEPARTURE, OVERRUN, BRAKING)
