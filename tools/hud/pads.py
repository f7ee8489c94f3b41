"""Gamepads, and steering wheels as CARLA's `wheel_config.ini` maps them."""

import configparser
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

from ...errors import SteerwatchError
from ..output import note

WHEEL_CONFIG = Path("wheel_config.ini")  # in the working folder, where CARLA's own script looks
MAX_CONFIG_BYTES = 100_000
KEYS = ("steering_wheel", "throttle", "brake")

SLACK = 0.08  # of a stick about its centre
PUSHED = 0.6  # a stick, forwards or back
PRESSED = 0.6  # a pedal rests at 1 and is floored at -1
FULL_SCALE = 0.9
WHEEL_WORDS = {"wheel", "racing", "driving", "pedals"}


class Axes(NamedTuple):
    steering: int
    throttle: int
    brake: int


class Hands(NamedTuple):
    steering: float = 0.0  # -1 to 1, to the right
    go: bool = False
    brake: bool = False


class Device(Protocol):
    """What is used of pygame's joystick."""

    def get_name(self) -> str: ...

    def get_numaxes(self) -> int: ...

    def get_axis(self, axis: int, /) -> float: ...


class Wheel(NamedTuple):
    device: Device
    axes: Axes

    def read(self) -> Hands:
        steering, throttle, brake = map(self.device.get_axis, self.axes)
        return Hands(steering, _is_pressed(throttle), _is_pressed(brake))


def _is_pressed(pedal: float) -> bool:
    """Some drivers report exactly 0 until a pedal first moves."""
    return pedal < PRESSED and pedal != 0


class Stick:
    """Axes 0 and 1 of a device without a mapping. One that rests at full scale is a pedal, and is ignored."""

    def __init__(self, device: Device, gamepad: bool) -> None:
        self._device = device
        self._centred: dict[int, bool] = {}  # for each axis, once it is known
        if _words(device.get_name()) & WHEEL_WORDS:
            self._centred[1] = False
        elif gamepad:
            self._centred = {0: True, 1: True}

    def read(self) -> Hands:
        across = self._axis(0)
        down = self._axis(1)
        return Hands(across if abs(across) > SLACK else 0.0, down < -PUSHED, down > PUSHED)

    def _axis(self, axis: int) -> float:
        value = self._device.get_axis(axis) if axis < self._device.get_numaxes() else 0.0
        if value:
            self._centred.setdefault(axis, abs(value) < FULL_SCALE)
        return value if self._centred.get(axis) else 0.0


def open_pad(device: Device, gamepad: bool, wheels: Mapping[str, Axes]) -> Wheel | Stick:
    """`gamepad` is whether SDL knows the device as one."""
    name = device.get_name()
    is_wheel = bool(_words(name) & WHEEL_WORDS)
    section = _section_for(name, wheels, is_wheel or not gamepad)
    if section is None:
        if is_wheel:
            note(f"{name} is not mapped in {WHEEL_CONFIG}, so its pedals do nothing. Use the arrow keys.")
        return Stick(device, gamepad)
    if (highest := max(wheels[section])) >= device.get_numaxes():
        note(f"[{section}] in {WHEEL_CONFIG} names axis {highest}, which {name} lacks, so it is not used.")
        return Stick(device, gamepad)
    return Wheel(device, wheels[section])


def _section_for(name: str, wheels: Mapping[str, Axes], may_be_wheel: bool) -> str | None:
    """The section named most like the device. CARLA's script wants [G29 Racing Wheel] whatever the wheel is."""
    likeness = {section: len((_words(section) & _words(name)) - WHEEL_WORDS) for section in wheels}
    best = max(likeness, key=likeness.__getitem__, default=None)
    if best is None:
        return None
    if not may_be_wheel:
        return best if _words(best) <= _words(name) else None
    return best if likeness[best] or len(wheels) == 1 else None


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", name.casefold()))


def read_wheels(path: Path = WHEEL_CONFIG) -> dict[str, Axes]:
    """The axes in each section that has a `steering_wheel`. Without the file there are none."""
    if not path.is_file():
        return {}
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise SteerwatchError(f"{path} is over {MAX_CONFIG_BYTES:,} bytes, the limit for a wheel's mapping.")
    parser = configparser.ConfigParser(inline_comment_prefixes=("#", ";"), interpolation=None)
    try:
        # No value runs over several lines, so indenting means nothing.
        parser.read_file(map(str.strip, path.read_text(encoding="utf-8-sig").splitlines()), str(path))
    except (UnicodeDecodeError, configparser.Error) as error:
        raise SteerwatchError(f"{path} is not a valid UTF-8 INI file: {' '.join(str(error).split())}") from None
    wheels = {name.strip(): _axes(path, parser[name]) for name in parser if KEYS[0] in parser[name]}
    if not wheels:
        raise SteerwatchError(f"{path} maps no wheel. Give it a section with {', '.join(KEYS)}, or remove it.")
    return wheels


def _axes(path: Path, section: configparser.SectionProxy) -> Axes:
    numbers = []
    for key in KEYS:
        text = section.get(key, "").strip("\"'")
        if not re.fullmatch(r"[0-9]{1,3}", text):
            raise SteerwatchError(f"{path}: {key} in [{section.name}] must be an axis's number, not {text[:40]!r}.")
        numbers.append(int(text))
    if len(set(numbers)) < len(KEYS):
        raise SteerwatchError(f"{path}: {', '.join(KEYS)} in [{section.name}] must be three different axes.")
    return Axes(*numbers)
