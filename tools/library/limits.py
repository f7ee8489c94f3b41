"""The range of each numeric option. The command line shows these in its help, and the library checks them."""

from numbers import Integral, Real
from typing import NamedTuple

from ...errors import SteerwatchError


class Limit(NamedTuple):
    least: int
    most: int | None = None
    whole: bool = True

    def require(self, **options: float | None) -> None:
        """None stands for an option that was left out."""
        for name, value in options.items():
            if value is not None and not self.allows(value):
                kind = "a whole number" if self.whole else "a number"
                end = "up" if self.most is None else f"to {self.most:,}"
                raise SteerwatchError(f"--{name} must be {kind} from {self.least} {end}, not {value!r}.")

    def allows(self, value: float) -> bool:
        is_number = isinstance(value, Integral if self.whole else Real)
        return is_number and self.least <= value and (self.most is None or value <= self.most)


SEED = Limit(0, 2**40)
PORT = Limit(1, 65535)
SAMPLES = Limit(1, 1_000_000)
THEORY_SAMPLES = Limit(1, 1000)
COLLECTED_EPISODES = Limit(1, 100_000)
WORKERS = Limit(1, 1000)
FROM_ZERO = Limit(0)
FROM_ONE = Limit(1)
PATIENCE = Limit(1, whole=False)
SECONDS = Limit(0, whole=False)
