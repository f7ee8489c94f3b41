"""A recording, in whatever form it came."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import inf, isnan
from pathlib import Path
from typing import Protocol

from ...camera import Pixels
from ...errors import SteerwatchError
from .timing import Timing, UnusableStamps

MOST_FRACTION = 1.5  # of full lock; larger steering is in another unit
MOST_DEGREES = 90.0  # at the road wheels


class Pictures(Protocol):
    def read(self, rows: range, shape: tuple[int, int] | None = None) -> Iterator[Pixels]:
        """In RGB. They may be shrunk to `shape`. The error for one that cannot be read names all such."""
        ...


@dataclass(frozen=True)
class Recording:
    log: Path  # or the video or folder, where there is none
    find_pictures: Callable[[], Pictures]
    find_timing: Callable[[], Timing | None]
    steering: list[float]  # for each frame, as the log has it; NaN where it does not say
    speeds: list[float]  # in m/s, likewise
    unit: float | None = None  # of the steering, in degrees, where the log names one; NaN if it is none of ours
    column: str = "steering"

    def degrees(self, scale: float | None, limit: float) -> list[float]:
        """Steering at `scale` degrees a unit. By default in the header's unit, or else a fraction of `limit`."""
        largest = max((abs(value) for value in self.steering if not isnan(value)), default=0.0)
        if scale is None:
            scale = self._own_scale(largest, limit)
        if not 0 < abs(scale) < inf:
            raise SteerwatchError(f"--steering-scale must be a number other than 0, not {scale}.")
        if (angle := largest * abs(scale)) > 100 * MOST_DEGREES:
            raise SteerwatchError(f"{self.log} has steering up to {angle:g} degrees. Check it and --steering-scale.")
        return [value * scale for value in self.steering]

    def _own_scale(self, largest: float, limit: float) -> float:
        if self.unit is None and largest > MOST_FRACTION:
            doubt = f"steering up to {largest:g}, so it is not a fraction of full lock"
        elif self.unit is not None and (isnan(self.unit) or largest * self.unit > MOST_DEGREES):
            doubt = f"{self.column} up to {largest:g}, which is not the road wheels' angle"
        else:
            return self.unit or limit
        raise SteerwatchError(
            f"{self.log} has {doubt}. Give --steering-scale, the degrees at the road wheels for one unit "
            "(1 if it is in those degrees already)."
        )

    def timing(self) -> Timing | None:
        """None without time stamps."""
        try:
            return self.find_timing()
        except UnusableStamps as error:
            raise SteerwatchError(
                f"{self.log}: its time stamps {error}. Correct them, or give --fps to go by the rows' order alone."
            ) from None

    @cached_property
    def pictures(self) -> Pictures:
        return self.find_pictures()

    def images(self) -> Iterator[Pixels]:
        """In order. Missing ones are reported before the first is read."""
        return self.pictures.read(range(len(self.steering)))
