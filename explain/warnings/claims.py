"""What is to be proved about a warning."""

from collections.abc import Callable
from typing import NamedTuple

from ...errors import SteerwatchError
from ..networks.network import Indices
from ..problem import Problem

Margin = Callable[[float], float]  # of a signal's value: positive while its warning stays up


class Claim(NamedTuple):
    within: Callable[[float], Problem]  # for a radius in grey levels
    patches: Indices  # the number of each of the problem's features, on the grid of the explanation
    patch: int  # that grid's, like the next two
    top: int
    bottom: int
    text: str  # what holds
    member: int | None = None


class NoClaim(SteerwatchError):
    """No one network's outputs for this frame keep the warning up."""
