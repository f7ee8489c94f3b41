"""Recordings as people have them: Udacity's driving_log.csv, or image names with steering."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import inf, isnan, nan
from pathlib import Path

from ...camera import Pixels
from ...errors import SteerwatchError
from ..tabular.tables import read_rows, written_number
from .image_files import find_images, read_image
from .recording_columns import RecordingColumns, find_columns, find_image_names, is_image
from .timing import Timing, UnusableStamps, times_in_cells, times_in_names, timing_of

LOG_NAMES = ("driving_log.csv", "labels.csv", "data.txt")
MOST_FRACTION = 1.5  # of full lock; larger steering is in another unit
MOST_DEGREES = 90.0  # at the road wheels
MOST_SPEED = 1000.0  # m/s; a greater one is a sensor's mark for no reading


@dataclass(frozen=True)
class Recording:
    log: Path
    columns: RecordingColumns
    names: list[str]  # of the images, as the log has them
    steering: list[float]  # as the log has it

    def degrees(self, scale: float | None, limit: float) -> list[float]:
        """Steering at `scale` degrees a unit. By default in the header's unit, or else a fraction of `limit`."""
        if scale is None:
            scale = self._own_scale(limit)
        if not 0 < abs(scale) < inf:
            raise SteerwatchError(f"--steering-scale must be a number other than 0, not {scale}.")
        angles = [value * scale for value in self.steering]
        largest = max(map(abs, angles))
        if largest > 100 * MOST_DEGREES:
            raise SteerwatchError(f"{self.log} has steering up to {largest:g} degrees. Check it and --steering-scale.")
        return angles

    def _own_scale(self, limit: float) -> float:
        place, unit = self.columns.steering
        largest = max(map(abs, self.steering))
        if unit is None and largest > MOST_FRACTION:
            doubt = f"steering up to {largest:g}, so it is not a fraction of full lock"
        elif unit is not None and (isnan(unit) or largest * unit > MOST_DEGREES):
            doubt = f"{self.columns.table.names[place]} up to {largest:g}, which is not the road wheels' angle"
        else:
            return unit or limit
        raise SteerwatchError(
            f"{self.log} has {doubt}. Give --steering-scale, the degrees at the road wheels for one unit "
            "(1 if it is in those degrees already)."
        )

    def speeds(self) -> list[float]:
        """In m/s, and NaN where the log does not say."""
        column = self.columns.speed
        if column is None:
            return [nan] * len(self.names)
        speeds = (abs(written_number(cell)) * (column.unit or 1) for cell in self.columns.table.texts(column.place))
        return [speed if speed <= MOST_SPEED else nan for speed in speeds]

    def timing(self) -> Timing | None:
        """From a column of time stamps, or those in the images' names. None without either."""
        column = self.columns.time
        cells = self.columns.table.texts(column.place) if column else []
        try:
            times = times_in_cells(cells, column.unit) if column and any(cells) else times_in_names(self.names)
            return None if times is None else timing_of(times)
        except UnusableStamps as error:
            raise SteerwatchError(
                f"{self.log}: its time stamps {error}. Correct them, or give --fps to go by the rows' order alone."
            ) from None

    @cached_property
    def files(self) -> list[Path]:
        return find_images(self.log, self.names)

    def images(self) -> Iterator[Pixels]:
        """RGB images in order. Missing ones are reported before the first is read."""
        return map(read_image, self.files)


def read_recording(path: str | Path) -> Recording:
    """A recording from its folder or its log."""
    log = _find_log(Path(path))
    columns = find_columns(log, read_rows(log))
    return Recording(log, columns, columns.table.texts(columns.image), columns.table.numbers(columns.steering.place))


def find_stills(path: Path) -> list[Path]:
    """Those that a log lists, in its order. In a folder without one, its images by name."""
    if path.is_dir() and not _logs_in(path):
        images = [file for file in sorted(path.iterdir()) if is_image(file.name) and not file.name.startswith(".")]
        if not images:
            raise SteerwatchError(f"{path} holds no images and no CSV log. Give the images' own folder.")
        return images
    log = _find_log(path)
    return find_images(log, find_image_names(log, read_rows(log)))


def _logs_in(folder: Path) -> list[Path]:
    files = sorted(folder.iterdir())
    logs = [file for file in files if file.name.lower() in LOG_NAMES]
    return logs or [file for file in files if file.suffix.lower() in (".csv", ".tsv")]


def _find_log(path: Path) -> Path:
    if path.is_file():
        return path
    if not path.is_dir():
        raise SteerwatchError(f"There is no recording or run at {path}. Give a recording's folder or its CSV file.")
    logs = _logs_in(path)
    if len(logs) != 1:
        found = ", ".join(log.name for log in logs) or "none"
        raise SteerwatchError(f"{path} should hold one CSV log, but has {found}. Give the log's own path.")
    return logs[0]
