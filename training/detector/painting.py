"""Made-up shapes, and how to paint them into an image so that nothing but their outline gives them away.

A shape fills the box from (-1, 0) to (1, 1), upwards. It has a row for each trapezoid, later ones in front: its
lowest and highest level, its left and right side, the scale of those sides at its base and at its top, and its colour.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ...camera import Pixels
from ...compiling import compiler
from ...controllers.nn.layers import Floats

Shape = Colour = NDArray[np.float64]

compiled = compiler(fastmath=True)


@compiled
def _colour(road: Colour, boldness: float, rng: Generator) -> Colour:
    """At a boldness of 0, the road's own."""
    spread = boldness * rng.uniform(0, 0.6)
    light = np.exp(boldness * rng.uniform(np.log(0.2), np.log(4.0)))
    return np.array([(channel + 3) * light * np.exp(rng.normal(0, spread)) for channel in road])


@compiled
def _trapezoid(shape: Shape, row: int, outline: tuple[float, ...], colour: Colour) -> None:
    shape[row, :6] = outline
    shape[row, 6:] = np.minimum(colour, 255)


@compiled
def random_heap(road: Colour, rng: Generator) -> Shape:
    """Up to three storeys, each with a lit and a shaded side. The hard ones are nearly the road's colour."""
    boldness = min(0.06 * 27 ** (rng.random() ** 0.7), 1.0)
    count = int(rng.integers(1, 4))
    levels = np.sort(rng.uniform(0.1, 0.9, count + 1))
    levels[0] = 0
    levels[-1] = 1
    shape = np.zeros((2 * count, 9))
    widest = rng.integers(0, count)
    paint = _colour(road, boldness, rng)
    for part in range(count):
        base = 1.0 if part == widest else rng.uniform(0.3, 1)
        top = base * min(rng.uniform(0.2, 1.5), 1.1)
        legs = rng.random()
        cut = rng.uniform(-0.9, 0.9)
        own = _colour(road, max(boldness, rng.random()), rng) if rng.random() < 0.3 else paint
        if part == 0 and widest and legs > 0.85:  # it stands on something too thin to see
            continue
        low = levels[part]
        high = levels[part + 1]
        inner = 0.15 + 2.8 * legs
        left, right = (-inner, inner) if legs < 0.27 and high < 0.75 else (cut, cut)
        _trapezoid(shape, 2 * part, (low, high, -1.0, left, base, top), own)
        _trapezoid(
            shape, 2 * part + 1, (low, high, right, 1.0, base, top), own * (1 + boldness * rng.uniform(-0.5, 0.5))
        )
    return shape


@compiled
def random_person(road: Colour, rng: Generator) -> Shape:
    hip = rng.uniform(0.42, 0.55)
    neck = rng.uniform(0.82, 0.87)
    stride = rng.uniform(0.6, 1)
    shape = np.zeros((4, 9))
    body = _colour(road, rng.uniform(0.5, 1), rng)
    legs = body * rng.uniform(0.4, 1) if rng.random() < 0.6 else _colour(road, 0.8, rng)
    skin = np.array([1.0, rng.uniform(0.7, 0.9), rng.uniform(0.55, 0.8)]) * road.mean() * rng.uniform(0.4, 2.0)
    _trapezoid(shape, 0, (0.0, hip, -1.0, -0.1, stride, 0.75), legs)
    _trapezoid(shape, 1, (0.0, hip, 0.1, 1.0, stride, 0.75), legs)
    _trapezoid(shape, 2, (hip, neck, -1.0, 1.0, 1.0, 0.9), body)
    _trapezoid(shape, 3, (neck, 1.0, -1.0, 1.0, 0.5, 0.5), skin)
    return shape


@compiled
def random_vehicle(road: Colour, rng: Generator) -> Shape:
    """From behind. Without these, the parked cars that drives pass would teach that every vehicle is harmless."""
    floor = rng.uniform(0.1, 0.2)
    waist = rng.uniform(0.5, 0.65)
    roof = rng.uniform(0.7, 1)
    shape = np.zeros((7, 9))
    body = _colour(road, 1.0, rng)
    dark = road * rng.uniform(0.1, 0.4)
    lamp = rng.uniform(0.3, 0.45)
    red = np.array([1.0, 0.12, 0.1]) * road.mean() * rng.uniform(1, 2.5)
    _trapezoid(shape, 0, (floor, waist, -1.0, 1.0, 1.0, 1.0), body)
    _trapezoid(shape, 1, (waist, 1.0, -1.0, 1.0, 1.0, roof), body)
    _trapezoid(shape, 2, (waist + 0.03, rng.uniform(0.8, 0.97), -0.9, 0.9, 1.0, roof), road * rng.uniform(0.25, 0.8))
    for side, (left, right) in enumerate(((-0.95, -0.6), (0.6, 0.95))):
        _trapezoid(shape, 3 + side, (0.0, floor, left, right, 1.0, 1.0), dark)
        _trapezoid(shape, 5 + side, (lamp, lamp + 0.1, left, right, 1.0, 1.0), red)
    return shape


@compiled
def paint_shape(
    image: Pixels, shape: Shape, box: tuple[float, ...], opacity: float, grain: Floats, rng: Generator
) -> float:
    """Paint in place, and give the sum of the squared relative changes.

    `box` is the column and row of the foot, the width and the height; a negative height hangs the shape down, as
    a reflection. `grain` is the image's own noise and rain, which must lie over the shape too.
    """
    x, y, width, height = box
    rows, columns, _ = image.shape
    top = max(int(min(y - height, y)) - 1, 0)
    bottom = min(int(max(y - height, y)) + 2, rows)
    left = max(int(x - 0.55 * width) - 1, 0)
    right = min(int(x + 0.55 * width) + 2, columns)
    if top >= bottom or left >= right:
        return 0.0
    fine = 1 if width > 12 or rng.random() < 0.5 else 3  # cameras differ in how they sample an edge
    layer = np.zeros((bottom - top + 2, right - left + 2, 4))  # colour and cover, with a border
    front = np.empty((right - left) * fine, np.int64)
    for row in range(top * fine, bottom * fine):
        level = (y - (row + 0.5) / fine) / height
        front[:] = -1
        for index in range(len(shape)):
            low, high, first, last, base, end = shape[index, :6]
            if low <= level < high:
                half = width / 2 * (base + (end - base) * (level - low) / (high - low))
                middle = x - left
                front[_sample(middle + half * first, fine) : _sample(middle + half * last, fine)] = index
        for column, index in enumerate(front):
            for channel in range(4 if index >= 0 else 0):
                value = shape[index, 6 + channel] if channel < 3 else 1.0
                layer[row // fine - top + 1, column // fine + 1, channel] += value * opacity / fine**2

    soft = rng.uniform(0.08, 0.2)
    change = 0.0
    mixed = np.empty(4)
    lens = (soft, 1 - 2 * soft, soft)
    shift = rng.integers(0, 1000)
    for row in range(bottom - top):
        for column in range(right - left):
            mixed[:] = 0
            for down in range(3):
                for across in range(3):
                    for channel in range(4):
                        mixed[channel] += lens[down] * lens[across] * layer[row + down, column + across, channel]
            behind = max(1 - mixed[3], 0.0)
            for channel in range(3 if mixed[3] else 0):
                before = image[top + row, left + column, channel]
                after = before * behind + mixed[channel]
                change += ((after - before) / (before + 30)) ** 2
                noise = grain[(row + shift) % len(grain), (column + shift // 24) % grain.shape[1], channel]
                grainy = after + noise * np.sqrt(1 - behind**2)
                image[top + row, left + column, channel] = min(max(grainy + 0.5, 0), 255)
    return change


@compiled
def _sample(place: float, fine: int) -> int:
    """The first sample at or after a place, with `fine` samples to a pixel."""
    return max(int(np.ceil(place * fine - 0.5)), 0)
