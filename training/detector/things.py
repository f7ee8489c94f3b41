"""Made-up things for the detector to find, as the embedded simulator's faces in a unit box."""

from collections.abc import Callable
from functools import cache
from itertools import cycle, pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ...scenarios.embedded.shapes import BLACK, GLASS, RED, Colour, Faces, part, unit_shape
from ...scenarios.route import Points

HEAP, VEHICLE, PERSON, RIDER, OVERHEAD, MARK = range(6)  # the last two show only as a shadow, and flat on the road
EACH = 300  # shapes of a kind


class Shapes(NamedTuple):
    faces: Faces
    starts: NDArray[np.int64]  # of each shape's faces, and then their end; a kind's `EACH` shapes follow one another


def _paint(share: float) -> Colour:
    """That share of the thing's own colour."""
    return -share, -share, -share


def _any_colour(rng: Generator) -> Colour:
    red, green, blue = (np.exp(rng.uniform(np.log(0.04), 0) + rng.normal(0, 0.5 * rng.random() ** 2, 3))).tolist()
    return red, green, blue


def _heap(rng: Generator) -> list[Points]:
    """Up to four storeys. The lowest may be legs or a plinth, and another may be striped."""
    count = rng.choice(4, p=(0.3, 0.3, 0.2, 0.2)) + 1
    levels = [0, *np.sort(rng.uniform(0.03, 0.85, count - 1)).tolist(), 1]
    is_round = rng.random() < 0.4
    has_legs = count > 1 and levels[1] > 0.25 and rng.random() < 0.5
    narrowing = rng.uniform(0.4, 0.9) if rng.random() < 0.3 and not has_legs else 0  # from the foot to the top
    faces = []
    for storey, span in enumerate(pairwise(levels)):
        colour = _any_colour(rng) if count > 1 and rng.random() < 0.35 else _paint(rng.uniform(0.55, 1.1))
        size, top = (1 - narrowing * level for level in span)
        if storey == 0 and has_legs:
            thickness = 0.03 * 5 ** rng.random()
            faces += [face for side in (-0.42, 0.42) for face in part(span, (0.8, thickness), colour, (0, side))]
        elif rng.random() < (0.5 if has_legs else 0.05):
            stripes = cycle((colour, _any_colour(rng)))
            faces += [face for n in range(6) for face in part(span, (0.4, 1 / 6), next(stripes), (0, (n - 2.5) / 6))]
        else:
            top *= rng.uniform(0.5, 1.2) if rng.random() < 0.25 else 1
            faces += part(span, (size, size), colour, taper=top / size, round_=is_round)
    return faces


def _vehicle(rng: Generator) -> list[Points]:
    if rng.random() < 0.3:
        return list(unit_shape("car" if rng.random() < 0.6 else "van"))
    floor, waist, roof, cabin, tyre = rng.uniform((0.08, 0.5, 0.65, 0.5, 0.1), (0.22, 0.68, 1, 0.95, 0.2)).tolist()
    bumper = floor + rng.uniform(0.02, 0.2)
    lamp = rng.uniform(bumper, waist - 0.04)
    faces = part((floor, bumper), colour=_paint(rng.uniform(0.2, 1))) + part((bumper, waist), taper=0.96)
    faces += part((waist, 0.95), (cabin, 0.92), GLASS if rng.random() < 0.8 else _paint(1), taper=roof)
    faces += part((0.95, 1), (cabin * roof, 0.92 * roof))
    for side in (-1, 1):
        faces += part((lamp, lamp + 0.09), (1.01, rng.uniform(0.1, 0.4)), RED, (0, 0.3 * side))
        for axle in (-0.32, 0.32):
            faces += part((0, 0.35), (0.16, tyre), BLACK, (axle, (0.5 - tyre / 2) * side))
    for _ in range(rng.integers(4)):  # plates, grilles and spare wheels
        low = rng.uniform(floor, waist - 0.05)
        faces += part((low, low + rng.uniform(0.04, 0.2)), (1.02, rng.uniform(0.1, 0.7)), _any_colour(rng))
    if rng.random() < 0.7:  # the shade beneath it
        length = rng.uniform(0.85, 1)
        grey = rng.uniform(0.03, 0.2)
        faces += part((0, 0.005), (length, 1), (grey, grey, grey))[-1:]
    return faces


def _figure(rng: Generator, feet: float, depth: float) -> list[Points]:
    hip, neck, apart = rng.uniform((0.42, 0.82, 0.16), (0.58, 0.87, 0.32)).tolist()
    legs = _paint(rng.uniform(0.4, 1)) if rng.random() < 0.6 else _any_colour(rng)
    skin = rng.uniform(0.15, 0.85)
    faces = part((hip, neck), (depth, 1), taper=0.9)
    faces += part((neck, 1), (0.6 * depth, 0.42), (skin, 0.75 * skin, 0.6 * skin))
    stride = rng.uniform(0, 0.5) * depth
    for side in (-1, 1):
        faces += part((feet, hip), (0.55 * depth, 0.32), legs, (stride * side, apart * side))
    return faces


def _person(rng: Generator) -> list[Points]:
    return list(unit_shape("pedestrian")) if rng.random() < 0.5 else _figure(rng, 0, 1)


def _rider(rng: Generator) -> list[Points]:
    """On a bicycle or a motorcycle."""
    faces = _figure(rng, rng.uniform(0.05, 0.3), 0.25) + part((0, 0.4), (1, rng.uniform(0.08, 0.3)), BLACK)
    if rng.random() < 0.6:
        faces += part((0.22, 0.52), (0.9, rng.uniform(0.3, 0.8)), _any_colour(rng), taper=0.8)
    return faces


def _overhead(rng: Generator) -> list[Points]:
    """A lamp, a pole, a roof or a mass of leaves."""
    kind = rng.random()
    if kind < 0.2:
        return part((0.96, 1), (0.25, 0.12)) + part((0.97, 0.98), (1, 0.03), at=(0.5, 0))
    if kind < 0.35:
        return part((0, 1), (0.06, 0.06))
    if kind < 0.8:
        return part((0.79, 0.8), (rng.uniform(1, 3), rng.uniform(1, 2.5)))
    leaves = rng.uniform((0.5, 0.05, -0.6, -0.6), (1, 0.5, 0.6, 0.6), (rng.integers(1, 9), 4)).tolist()
    return [face for z, size, x, y in leaves for face in part((z - 0.1, z), (size, size), at=(x, y), round_=True)[-2:]]


def _mark(rng: Generator) -> list[Points]:
    """A cover, a repair, a line across the road, stripes, or dashes along it."""
    kind = rng.uniform(-0.3, 1)
    if kind < 0:
        length, width, apart = rng.uniform((0.1, 0.04, 0.8), (0.7, 0.16, 1.8)).tolist()
        return [part((0, 0.001), (length, width), at=(apart * dash, 0))[-1] for dash in range(-1, 3)]
    if kind < 0.35:
        return part((0, 0.001), (0.3, 0.3), round_=True)[-2:]
    if kind < 0.6:
        return part((0, 0.001), (rng.uniform(0.2, 2), rng.uniform(0.1, 1)))[-1:]
    if kind < 0.8:
        return part((0, 0.001), (rng.uniform(0.05, 0.2), 3))[-1:]
    return [part((0, 0.001), (1, 0.17), at=(0, stripe / 3))[-1] for stripe in range(-4, 5)]


@cache
def made_up_shapes() -> Shapes:
    rng = np.random.default_rng(4)
    makers: tuple[Callable[[Generator], list[Points]], ...] = (_heap, _vehicle, _person, _rider, _overhead, _mark)
    shapes = [np.array(make(rng), np.float32) for make in makers for _ in range(EACH)]
    return Shapes(np.concatenate(shapes), np.cumsum([0, *map(len, shapes)]))
