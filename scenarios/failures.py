"""The failures of a simulator that its callers tell apart."""

from ..errors import SimulatorError


class SimulatorGone(SimulatorError):
    """Nothing answers, so driving the episode again at once is of no use."""


class Blocked(SimulatorError):
    """Something stands where the car or an obstacle is to start."""
