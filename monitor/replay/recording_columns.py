"""Which column of a recording's log holds what, and in which unit."""

import re
from collections.abc import Collection, Mapping, Sequence
from math import degrees, isnan, nan
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from ...errors import SteerwatchError
from ...files import IMAGE_SUFFIXES
from ..tabular.tables import HEADER_WITHIN, Row, Table, below, plain, split_by_commas, written_number
from .timing import Seconds, times_in_cells

IMAGE_NAMES = ("center", "centre", "center image", "centre image", "image", "image path", "image name", "img")
IMAGE_NAMES += ("filename", "file", "path", "frame", "name")
STEERING_NAMES = ("steering", "steering angle", "steer", "steer angle", "angle", "steering value", "steering command")
TIME_NAMES = ("timestamp", "time", "date time", "stamp", "frame time", "sim time", "elapsed", "elapsed time", "t", "ts")
FRAME_NAMES = ("frame", "frame id", "frame index", "frame idx", "frame number", "frame no", "image id")
DEEP_PICAR = ["tsmicro", "frame", "wheel"]  # its time is in milliseconds, and its steering in radians
SPEED_NAMES = ("speed", "velocity", "vehicle speed", "v")

# The words of a header that name a unit, and what each stands for.
MPH = 0.44704
KMH = 1 / 3.6
ANGLE_UNITS: dict[str, float] = dict.fromkeys(("deg", "degs", "degree", "degrees", "°"), 1.0)  # in degrees
ANGLE_UNITS |= dict.fromkeys(("rad", "rads", "radian", "radians"), degrees(1))
SPEED_UNITS = {"mph": MPH, "kmh": KMH, "kph": KMH, "km": KMH, "h": KMH, "mps": 1.0, "ms": 1.0, "m": 1.0, "s": 1.0}
TIME_UNITS: dict[str, float] = dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0)  # in seconds
TIME_UNITS |= dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3)
TIME_UNITS |= dict.fromkeys(("us", "μs", "usec", "micros", "microseconds"), 1e-6)
TIME_UNITS |= dict.fromkeys(("ns", "nsec", "nanos", "nanoseconds"), 1e-9)

MOST_SPEED = 1000.0  # m/s; a greater one is a sensor's mark for no reading

CENTRE = {"center", "centre", "middle", "mid", "front", "forward"}
SIDES = {"left", "right"}
OTHER_CAMERAS = SIDES | {"side", "rear", "back", "depth", "seg", "segmentation", "semantic", "mask"}
NOT_STEERING = {"v", "w", "speed", "velocity", "linear", "angular", "omega", "yaw", "rate", "torque", "throttle"}
NOT_STEERING |= {"brake", "accel", "acceleration", "time", "timestamp", "t", "frame", "index", "id", "x", "heading"}

_IMAGE = re.compile(f"({'|'.join(map(re.escape, IMAGE_SUFFIXES))})$", re.IGNORECASE)
_STEERING = set(map(plain, STEERING_NAMES))
_WORD = re.compile(r"°|[^\W\d_]+")


class MeasuredColumn(NamedTuple):
    place: int
    unit: float | None = None  # where the log names one: in degrees, seconds or m/s; NaN if it is none of ours


class RecordingColumns(NamedTuple):
    table: Table  # without a header, its columns have no names
    image: int | None  # of its name or number
    steering: MeasuredColumn
    time: MeasuredColumn | None
    speed: MeasuredColumn | None

    @property
    def steering_unit(self) -> tuple[float | None, str]:
        """And the name that gives it."""
        return self.steering.unit, self.table.names[self.steering.place] if self.table.names else "steering"

    def speeds(self) -> list[float]:
        """In m/s, and NaN where the log does not say."""
        if self.speed is None:
            return [nan] * len(self.table.rows)
        speeds = (abs(written_number(cell)) * (self.speed.unit or 1) for cell in self.table.texts(self.speed.place))
        return [speed if speed <= MOST_SPEED else nan for speed in speeds]

    def times(self) -> Seconds | None:
        cells = self.table.texts(self.time.place) if self.time else []
        return times_in_cells(cells, self.time.unit) if self.time and any(cells) else None


def find_image_names(log: Path, rows: list[Row]) -> list[str]:
    """Whatever else the log holds."""
    table = _table(log, rows)
    if not table.rows:
        raise SteerwatchError(f"{log} lists no images. Each row needs an image's name.")
    return table.texts(_image_column(table, _pictured(table)))


def names_images(rows: Sequence[Row]) -> bool:
    return any(_IMAGE.search(cell) for row in rows for cell in row.cells)


def _pictured(table: Table) -> list[int]:
    return [place for place, cell in enumerate(table.rows[0].cells) if _IMAGE.search(cell)]


def find_columns(log: Path, rows: list[Row]) -> RecordingColumns:
    table = _table(log, rows)
    first = table.rows[0].cells
    pictured = _pictured(table)
    image = _image_column(table, pictured)
    _require_one_camera(table, image)
    # Udacity's simulator writes three cameras, of which the last two may be empty, then steering, pedals and speed.
    after = min(pictured, default=image) + 1
    udacity = len(first) > after + 2 and all(not cell or _IMAGE.search(cell) for cell in first[after : after + 2])
    usual = after + 2 if udacity else after
    steering = _named(table, STEERING_NAMES, ANGLE_UNITS) or _unnamed_steering(table, usual, udacity)
    speed = _named(table, SPEED_NAMES, SPEED_UNITS)
    if udacity and (not table.names or speed == MeasuredColumn(usual + 3)):
        speed = MeasuredColumn(usual + 3, MPH)
    return RecordingColumns(table, image, steering, _named(table, TIME_NAMES, TIME_UNITS), speed)


def find_numbered_columns(log: Path, rows: list[Row], needs_images: bool = False) -> RecordingColumns:
    """Of a table that has no file's name: it numbers its frames, or gives their names without an extension."""
    header = next((place for place, row in enumerate(rows[:HEADER_WITHIN]) if _is_header(row.cells)), None)
    table = Table(log, [], []) if header is None else below(log, rows, header)
    image = table.find(*FRAME_NAMES, *IMAGE_NAMES)
    if not table.rows or (needs_images and image is None):
        raise SteerwatchError(
            f"{log} lists no images. Each row needs an image's name and then its steering; or give it a header such "
            "as `frame,steering`, and put it beside its video."
        )
    names = list(map(plain, table.names))
    if set(DEEP_PICAR) <= set(names):
        stamps, _, wheel = map(names.index, DEEP_PICAR)
        return RecordingColumns(table, image, MeasuredColumn(wheel, degrees(1)), MeasuredColumn(stamps), None)
    steering = _named(table, STEERING_NAMES, ANGLE_UNITS) or _unnamed_steering(table, 1, udacity=False)
    time = _named(table, TIME_NAMES, TIME_UNITS)
    return RecordingColumns(table, image, steering, time, _named(table, SPEED_NAMES, SPEED_UNITS))


def _is_header(cells: Sequence[str]) -> bool:
    names = list(map(plain, cells))
    is_steering = any("steer" in name or name.startswith(("angle", "wheel")) for name in names)
    is_measure = bool(set(names) & set(map(plain, (*FRAME_NAMES, *IMAGE_NAMES, *TIME_NAMES))))
    is_title = any(len(_words(cell)) > 3 for cell in cells) or (len(cells) == 1 and names[0] not in _STEERING)
    return is_steering and (is_measure or not is_title)


def _words(name: str) -> list[str]:
    return _WORD.findall(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _table(log: Path, rows: list[Row]) -> Table:
    """The rows from the first image on, under the header if one stands above them."""
    start = next((index for index, row in enumerate(rows) if any(map(_IMAGE.search, row.cells))), len(rows))
    for index, row in enumerate(rows[: min(start, HEADER_WITHIN)]):
        if len(row.cells) > 1 and _named(Table(log, row.cells, []), STEERING_NAMES, ANGLE_UNITS):
            return below(log, rows, index)
    if 0 < start < len(rows) and _could_head(rows[start - 1].cells, rows[start].cells):
        return below(log, rows, start - 1)
    for line, cells in rows[:start]:
        if len(cells) > 1 and start < len(rows) and _same_shape(cells, rows[start].cells):
            raise SteerwatchError(f"{log}, line {line}: the row names no image. Correct or remove it.")
    return Table(log, [], rows[start:])


def _is_number(cell: str) -> bool:
    return not isnan(written_number(cell))


def _could_head(names: Sequence[str], first: Sequence[str]) -> bool:
    """Whether a row is a header, and no title."""
    pictures = any(plain(name) in map(plain, IMAGE_NAMES) for name in names)
    wide_enough = len(names) >= len(first) or (pictures and len(names) > 1)
    return wide_enough and not any(map(_is_number, names))


def _same_shape(cells: Sequence[str], first: Sequence[str]) -> bool:
    return list(map(_is_number, cells)) == list(map(_is_number, first))


def _named(table: Table, aliases: Sequence[str], units: Mapping[str, float]) -> MeasuredColumn | None:
    """The column with the first of these names that any has, alone or with a unit."""
    place = table.find(*aliases)
    if place is None:
        bare = ["".join(word for word in _words(name) if word not in {"in", *units}) for name in table.names]
        place = next((bare.index(alias) for alias in map(plain, aliases) if alias in bare), None)
    return None if place is None else MeasuredColumn(place, _unit(table.names[place], units))


def _unit(name: str, units: Mapping[str, float]) -> float | None:
    return next((units[word] for word in _words(name) if word in units), None)


def _unnamed_steering(table: Table, usual: int, udacity: bool) -> MeasuredColumn:
    if not table.names:
        _require_whole_cells(table, usual, 4 if udacity else 1)
        return MeasuredColumn(usual)
    words = [set(_words(name)) for name in table.names]
    possible = [place for place, own in enumerate(words) if not own & NOT_STEERING]
    likely = [place for place in possible if "steer" in plain(table.names[place])]
    if not likely and (udacity or len(table.names) == 2):
        likely = [usual] if usual in possible else []
    if len(likely) != 1:
        raise SteerwatchError(
            f"{table.path} has the columns {_listed(table.names)}, and none is clearly the steering. Name that one "
            "`steering`, or `steering_deg` if it is in degrees at the road wheels. Separate frames need none: give "
            "--stills."
        )
    [place] = likely
    if "wheel" in words[place]:  # a steering wheel turns many times as far as the road wheels
        return MeasuredColumn(place, nan)
    return MeasuredColumn(place, _unit(table.names[place], ANGLE_UNITS))


def _require_whole_cells(table: Table, first: int, count: int) -> None:
    """Only whole numbers, and too many of them, means that decimal commas were taken for separators."""
    values = [row.cells[first:] for row in table.rows]
    if all(re.fullmatch(r"-?\d+(E-?\d+)?", cell, re.IGNORECASE) for cells in values for cell in cells):
        wide = [row.line for row, cells in zip(table.rows, values, strict=True) if len(cells) > count]
        if wide:
            raise split_by_commas(table.path, wide[0])


def _image_column(table: Table, pictured: Sequence[int]) -> int:
    """The centre camera's. Where no header says which that is, the images' own names may."""
    named = table.find(*IMAGE_NAMES)
    if named is not None and (named in pictured or not pictured or _says(table.names[named], CENTRE)):
        return named
    first = table.rows[0].cells
    if not table.names and len(pictured) == 1:
        return pictured[0]
    labels = {place: table.names[place] if table.names else _own_name(first[place]) for place in pictured}
    ahead = [place for place, label in labels.items() if not _says(label, OTHER_CAMERAS)]
    central = [place for place in ahead if _says(labels[place], CENTRE)]
    if not table.names:
        return [*central, *ahead, *pictured][0]
    if len(central or ahead) != 1:
        raise SteerwatchError(
            f"{table.path} has the columns {_listed(table.names)}, and none is clearly the centre camera's. "
            "Name that one `center`."
        )
    return (central or ahead)[0]


def _own_name(image: str) -> str:
    """An image's name, after that of its folder."""
    return " ".join(PureWindowsPath(image).parts[-2:])


def _says(name: str, words: Collection[str]) -> bool:
    return any(word in words for word in _words(name))


def _require_one_camera(table: Table, image: int) -> None:
    """Some logs give each camera a row of its own."""
    camera = re.compile(r"(?:^|[\\/])(cent(?:er|re)|left|right)(?:[\\/]|[_-])[^\\/]*$", re.IGNORECASE)
    lines: dict[bool, int] = {}
    for name, row in zip(table.texts(image), table.rows, strict=True):
        if found := camera.search(name[-300:]):
            lines.setdefault(found[1].casefold() in SIDES, row.line)
    if len(lines) == 2:
        raise SteerwatchError(
            f"{table.path}, line {lines[True]}: a side camera's image stands among the centre camera's. "
            "Keep only the centre camera's rows."
        )


def _listed(names: Sequence[str]) -> str:
    return ", ".join(name[:40] for name in names[:20])
