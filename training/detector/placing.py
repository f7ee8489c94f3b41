"""Where made-up things stand. Metres are ahead of the camera and to its right."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ...camera import SHARP_CAMERA
from ...compiling import compiler
from ...controllers.nn.layers import Floats
from ...scenarios.embedded.shapes import COLOUR, NORMAL, Faces
from ..data.paths import AHEAD
from .things import EACH, HEAP, MARK, OVERHEAD, PERSON, RIDER, VEHICLE

Placements = NDArray[np.float64]  # a row for each thing, with these columns
KIND, X, Y, YAW, LENGTH, WIDTH, HEIGHT = range(7)

ASPHALT = 0.36  # its paint, on the scale of the shapes' colours
FIRST_AHEAD = float(AHEAD[0] - SHARP_CAMERA.ahead)

compiled = compiler(error_model="numpy")


@compiled
def _log_uniform(least: float, most: float, rng: Generator) -> float:
    return least * (most / least) ** rng.random()


@compiled
def _draw(kind: int, rng: Generator) -> tuple[float, float, float, float, float]:
    """Its metres to the right of the path, its yaw from the path's, and its length, width and height."""
    anywhere = rng.uniform(-1, 1)
    turned = rng.uniform(-np.pi, np.pi)
    if kind == HEAP:  # mostly small ones, which are the hardest
        width = 0.28 * 7 ** rng.random() ** 1.7
        height = 0.26 * 6 ** rng.random() ** 1.6
        return 1.5 * anywhere, rng.normal(0, 0.3), min(width * _log_uniform(0.5, 1.5, rng), 2.0), width, height
    if kind == VEHICLE:
        yaw = turned if rng.random() < 0.15 else rng.normal(0, 0.08) + np.pi * (rng.random() < 0.3)
        aside = 4.5 * anywhere if rng.random() < 0.4 else 3.2 * np.sign(anywhere) + 0.5 * anywhere  # in the next lane
        return aside, yaw, rng.uniform(3, 6), rng.uniform(1.4, 2.3), 1.1 * 2.4 ** rng.random() ** 1.5
    if kind == PERSON:
        aside = 4 * np.sign(anywhere) * abs(anywhere) ** 0.7  # mostly at the kerb, among the lamp posts
        return aside, turned, rng.uniform(0.25, 0.45), rng.uniform(0.4, 0.65), rng.uniform(1.2, 1.95)
    if kind == RIDER:
        yaw = turned if rng.random() < 0.15 else rng.normal(0, 0.2)
        return 3 * anywhere, yaw, rng.uniform(1.5, 2.2), rng.uniform(0.45, 0.85), rng.uniform(1.2, 1.9)
    size = rng.uniform(2, 5)
    if kind == OVERHEAD:
        yaw = turned if rng.random() < 0.3 else rng.normal(0, 0.04)  # an edge along the road looks much like a box's
        return 7 * anywhere, yaw, size * rng.uniform(0.5, 2), size, rng.uniform(4, 9)
    return 2 * anywhere, rng.normal(0, 0.1), 0.8 * size, 0.8 * size, 1.0


@compiled
def scattered(
    kinds: NDArray[np.int64], path: Floats, distances: tuple[float, float], sun: Floats, rng: Generator
) -> Placements:
    """One of each of `kinds` about the path, the furthest first. It leaves out those that would overlap."""
    placed = np.empty((len(kinds), 7))
    count = 0
    known = FIRST_AHEAD + np.isfinite(path[:, 0]).sum() - 2
    furthest = distances[1] if np.isfinite(path[-1, 0]) else max(min(distances[1], known), distances[0])
    for kind in kinds:
        aside, yaw, length, width, height = _draw(kind, rng)
        along = _log_uniform(distances[0], furthest, rng) + length / 2 - FIRST_AHEAD
        index = min(max(int(along), 0), len(path) - 2)
        step = path[index + 1] - path[index]
        if not np.isfinite(step.sum()):  # beyond the drive's end
            continue
        heading = np.arctan2(step[1], step[0])
        x, y = path[index] + np.float32(along - index) * step
        x -= aside * np.sin(heading) + AHEAD[0] - FIRST_AHEAD
        y += aside * np.cos(heading)
        if kind == OVERHEAD:  # so that its shadow falls there
            x += 0.8 * height * sun[0] / sun[2]
            y += 0.8 * height * sun[1] / sun[2]
        others = placed[:count]
        in_line = np.abs(others[:, Y] - y) < (others[:, WIDTH] + width) / 2 + 0.1
        abreast = np.abs(others[:, X] - x) < (others[:, LENGTH] + length) / 2 + 0.3
        if kind in (OVERHEAD, MARK) or (x > length / 2 + 1 and not (in_line & abreast).any()):
            placed[count] = float(kind), x, y, heading + yaw, length, width, height
            count += 1
    return placed[np.argsort(-placed[:count, X])]


@compiled
def _paint(kind: int, rng: Generator) -> NDArray[np.float64]:
    """The hard ones are nearly the road's colour."""
    boldness = 1.0 if kind == VEHICLE or rng.random() < 0.4 else rng.uniform(0.25, 0.8)
    light = np.exp(boldness * rng.uniform(np.log(0.16), np.log(5.5))) * (1.4 - 0.4 * boldness)
    return ASPHALT * light * np.exp(0.6 * rng.random() ** 1.5 * rng.standard_normal(3))


@compiled
def faces_of(placed: Placements, lit: Floats, shapes: Faces, starts: NDArray[np.int64], rng: Generator) -> Faces:
    """Any shape of each one's kind. `lit` has the colour that plain asphalt shows where each stands."""
    chosen = placed[:, KIND].astype(np.int64) * EACH + rng.integers(0, EACH, len(placed))
    faces = np.empty((int((starts[chosen + 1] - starts[chosen]).sum()), 6, 3), np.float32)
    count = 0
    for number, (kind, x, y, yaw, length, width, height) in enumerate(placed):
        paint = _paint(int(kind), rng)
        cos_yaw = np.cos(yaw)
        sin_yaw = np.sin(yaw)
        for unit in shapes[starts[chosen[number]] : starts[chosen[number] + 1]]:
            face = faces[count]
            count += 1
            for corner in range(4):
                ahead = unit[corner, 0] * length
                right = unit[corner, 1] * width
                face[corner, 0] = x + ahead * cos_yaw - right * sin_yaw
                face[corner, 1] = y + ahead * sin_yaw + right * cos_yaw
                face[corner, 2] = unit[corner, 2] * height
            for axis in range(3):
                one, other = (axis + 1) % 3, (axis + 2) % 3
                face[NORMAL, axis] = (face[2, one] - face[0, one]) * (face[3, other] - face[1, other])
                face[NORMAL, axis] -= (face[2, other] - face[0, other]) * (face[3, one] - face[1, one])
                own = unit[COLOUR, axis]
                face[COLOUR, axis] = (own if own >= 0 else -own * paint[axis]) * lit[number, axis] / ASPHALT
            size = np.sqrt(face[NORMAL, 0] ** 2 + face[NORMAL, 1] ** 2 + face[NORMAL, 2] ** 2) + 1e-12
            for axis in range(3):
                face[NORMAL, axis] /= size
    return faces
