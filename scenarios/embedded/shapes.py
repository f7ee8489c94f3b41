"""Obstacles and roadside things as flat-shaded faces.

Every shape fills a unit box, x forwards and y to the right of its centre, z up from the ground.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from ..route import Points

Faces = NDArray[np.float32]
"""(faces, 6, 3): four corners, anticlockwise about the outward normal; the normal; the colour."""
NORMAL = 4
COLOUR = 5

Colour = tuple[float, float, float]
PAINT: Colour = (-1, -1, -1)  # a negative colour stands for that share of the thing's own
DARKER: Colour = (-0.55, -0.55, -0.55)
BLACK = (0.06, 0.06, 0.06)
WHITE = (0.9, 0.9, 0.9)
GLASS = (0.13, 0.17, 0.22)
SKIN = (0.7, 0.52, 0.42)
BARK = (0.28, 0.2, 0.13)
RED = (0.7, 0.08, 0.06)


def part(
    z: tuple[float, float],
    size: tuple[float, float] = (1, 1),
    colour: Colour = PAINT,
    at: tuple[float, float] = (0, 0),
    taper: float = 1,
    round_: bool = False,
) -> list[Points]:
    """A box, or a six-sided column, whose top is `taper` times its base."""
    angles = np.arange(6) * np.pi / 3
    outline = np.column_stack([np.cos(angles), np.sin(angles) / np.sin(np.pi / 3)])
    outline = (outline if round_ else np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])) * size / 2
    low, high = (np.c_[outline * scale + at, np.full(len(outline), h)] for scale, h in zip((1, taper), z, strict=True))
    quads = [[low[i - 1], low[i], high[i], high[i - 1]] for i in range(len(low))]
    quads += [high[:4], high[[3, 4, 5, 0]]] if round_ else [high]
    return [np.vstack([quad, np.zeros(3), colour]) for quad in quads]


def _vehicle(waist: float, upper: list[Points]) -> list[Points]:
    wheels = [part((0, 0.3), (0.15, 0.14), BLACK, (x, y)) for x in (-0.3, 0.3) for y in (-0.44, 0.44)]
    lamps = [part((waist - 0.14, waist - 0.05), (0.02, 0.2), RED, (-0.5, y)) for y in (-0.36, 0.36)]
    return [face for faces in (part((0.15, waist)), upper, *wheels, *lamps) for face in faces]


def _person(hip: float, depth: float) -> list[Points]:
    legs = [face for y in (-0.2, 0.2) for face in part((0, hip), (depth * 0.6, 0.32), DARKER, (0, y))]
    return legs + part((hip, 0.85), (depth, 1), taper=0.9) + part((0.86, 1), (depth * 0.6, 0.38), SKIN)


def _building(storeys: int) -> list[Points]:
    bands = [part(((n + 0.4) / storeys, (n + 0.75) / storeys), (0.8, 1.01), GLASS)[:4] for n in range(storeys)]
    ends = [part(((n + 0.4) / storeys, (n + 0.75) / storeys), (1.01, 0.7), GLASS)[:4] for n in range(storeys)]
    return part((0, 1)) + [f for band in bands for f in band[1::2]] + [f for end in ends for f in end[::2]]


@cache
def _shapes() -> dict[str, Points]:
    cabin = part((0.6, 0.96), (0.6, 0.95), GLASS, (-0.06, 0), 0.75) + part((0.96, 1), (0.45, 0.72), at=(-0.06, 0))
    shapes = {
        "car": _vehicle(0.6, cabin),
        "van": _vehicle(
            0.5, part((0.5, 1), (0.82, 1), at=(-0.09, 0)) + part((0.62, 0.85), (0.84, 0.8), GLASS, (-0.09, 0))
        ),
        "pedestrian": _person(0.48, 1),
        "cyclist": _person(0.55, 0.25) + part((0, 0.4), (1, 0.14), BLACK),
        "box": part((0, 1)),
        "barrel": part((0, 0.45), round_=True)
        + part((0.45, 0.6), colour=DARKER, round_=True)
        + part((0.6, 1), round_=True),
        "barrier": [
            *(f for n in range(5) for f in part((0.55, 1), (0.3, 0.2), WHITE if n % 2 else PAINT, (0, n / 5 - 0.4))),
            *(f for y in (-0.42, 0.42) for f in part((0, 0.55), (1, 0.07), DARKER, (0, y))),
        ],
        "bin": part((0, 0.9), (0.8, 0.8), taper=1.2) + part((0.9, 1), colour=DARKER),
        "cone": [
            *part((0, 0.06), colour=BLACK),
            *part((0.06, 0.5), (0.85, 0.85), taper=0.6, round_=True),
            *part((0.5, 0.7), (0.51, 0.51), WHITE, taper=0.7, round_=True),
            *part((0.7, 1), (0.36, 0.36), taper=0.35, round_=True),
        ],
        "boulder": part((0, 0.4), (0.8, 0.8), DARKER, taper=1.25, round_=True)
        + part((0.4, 1), taper=0.45, round_=True),
        "tree": [
            *part((0, 0.35), (0.1, 0.1), BARK)[:4],
            *part((0.3, 0.55), (0.5, 0.5), taper=2, round_=True)[:6],
            *part((0.55, 1), taper=0.25, round_=True)[:6],
        ],
        "bush": part((0, 1), taper=0.55, round_=True),
        "lamp": part((0, 1), (0.2, 0.2))[:4] + part((0.97, 1), (0.4, 1)),
        "wall": part((0, 1)),
        "railing": part((0.65, 1)) + [f for x in (-0.4, 0, 0.4) for f in part((0, 0.65), (0.03, 1), at=(x, 0))[:4]],
        "house": _building(2) + part((1, 1.3), (1.05, 1.05), (0.4, 0.22, 0.17), taper=0.2),
        "block": _building(4),
    }
    return {kind: np.array(faces) for kind, faces in shapes.items()}


def unit_shape(kind: str) -> Points:
    """Its faces, without their normals."""
    return _shapes()[kind]


def place(kind: str, poses: Points, sizes: Points, colours: Points) -> Faces:
    """Copies of a shape, each with a row of (x, y, yaw), (length, width, height) and (red, green, blue)."""
    shape = unit_shape(kind)
    faces = np.empty((len(poses), *shape.shape), np.float32)
    corners = shape[None, :, :4] * sizes[:, None, None]
    x, y, yaw = poses.T[..., None, None]
    faces[:, :, :4, 0] = x + corners[..., 0] * np.cos(yaw) - corners[..., 1] * np.sin(yaw)
    faces[:, :, :4, 1] = y + corners[..., 0] * np.sin(yaw) + corners[..., 1] * np.cos(yaw)
    faces[:, :, :4, 2] = corners[..., 2]
    faces[:, :, COLOUR] = np.where(shape[:, COLOUR] < 0, -shape[:, COLOUR] * colours[:, None], shape[:, COLOUR])
    return with_normals(faces.reshape(-1, 6, 3))


def with_normals(faces: Faces) -> Faces:
    normals = np.cross(faces[:, 2] - faces[:, 0], faces[:, 3] - faces[:, 1])
    faces[:, NORMAL] = normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-12)
    return faces
