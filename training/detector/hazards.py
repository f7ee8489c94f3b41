"""Made-up hazards, placed on the road in ordinary frames, from which the detector learns.

They need no labels and no simulator, so they serve any recording.
"""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ...camera import DEFAULT_CAMERA as CAMERA
from ...camera import Pixels
from ...controllers.nn.layers import Floats
from ...controllers.obstacle_detector import CELL, COLUMNS, GRID, NEAR, RANGE, ROWS, SHAPE
from ..data.augment import shade, vary
from ..data.paths import AHEAD
from .painting import Colour, Shape, paint_shape, random_heap, random_person, random_vehicle
from .spoiling import spoil

FOCAL = CAMERA.focal_length
HORIZON = CAMERA.horizon - ROWS.start  # as a row of the watched patch
_, HEIGHT, WIDTH = SHAPE
# Metres to the side of the path:
PATH = 1.1  # the car hits what is within this
CLEAR_OF_PATH = 2.3
KERB = 3.3  # people step out from within this
VISIBLE = 0.15  # the least change, as `paint_shape` gives it, that the detector is expected to see

EMPTY, EITHER, PRESENT = range(3)  # what a cell should report; for PRESENT, at least one such cell
OBSTACLE, HAZARD = range(2)  # the two maps of labels


class Thing(NamedTuple):
    shape: Callable[[Colour, np.random.Generator], Shape]
    distance: float  # metres from the camera, along the path
    aside: float  # metres to the right of the path
    width: float
    height: float
    hazard: bool = True


def example(
    view: Pixels, path: Floats, passing: bool, rng: np.random.Generator
) -> tuple[Pixels, NDArray[np.int8], Floats]:
    """The watched part of a view with something done to it, each cell's two labels, and how obscured each is.

    `passing` says that a real obstacle, which the drive passed, may be in view.
    """
    down, across, mirrored, flat, recolour, varied, spoilt = rng.random(7).tolist()
    if mirrored < 0.4:  # twice the scenery, or the detector learns each odd bush and lamp post by heart
        view = np.asarray(cv2.flip(view, 1), np.uint8)
        path = path * np.array([1, -1], np.float32)
    down = int(5 * down) - 2
    across = int(13 * across) - 6
    patch = view[ROWS.start + down : ROWS.stop + down, COLUMNS.start + across : COLUMNS.stop + across].copy()
    centre = WIDTH / 2 - across
    horizon = HORIZON - down
    labels = np.full((2, *GRID), EMPTY, np.int8)
    obscured = np.zeros(GRID, np.float32)
    labels[HAZARD] = EITHER if passing else EMPTY
    if flat < 0.25:
        patch = _paint_flat(patch, centre, horizon, rng)
    for thing in _things(path, passing, rng):
        ahead, aside = _on_path(path, thing.distance)
        scale = FOCAL / max(ahead, 1)
        x = centre + (aside + thing.aside) * scale
        y = horizon + CAMERA.above * scale
        if ahead > 1 and 2 < x < WIDTH - 2:  # false too where the path is unknown
            box = x, y, thing.width * scale, thing.height * scale
            patch, change = _paint_thing(patch, view, thing, box, rng)
            _label(labels, thing, box, change > VISIBLE)
    if recolour < 0.2:
        patch = np.asarray(cv2.transform(patch, np.eye(3) + rng.uniform(-0.09, 0.09, (3, 3))), np.uint8)
    if varied < 0.4:
        patch = vary(patch, rng)
    if spoilt < 0.1:
        patch, veil = spoil(patch, horizon, FOCAL * CAMERA.above, rng)
        obscured = np.clip((cv2.resize(veil, GRID[::-1], interpolation=cv2.INTER_AREA) - 0.35) / 0.35, 0, 1)
        labels[:] = EITHER
    return patch, labels, np.asarray(obscured, np.float32)


def _on_path(path: Floats, distance: float) -> tuple[float, float]:
    """(ahead, right) of the camera."""
    whole, part = divmod(distance + CAMERA.ahead - AHEAD.item(0), 1)
    ahead, aside = path[int(whole)].tolist()
    return ahead + part - CAMERA.ahead, aside


def _things(path: Floats, passing: bool, rng: np.random.Generator) -> list[Thing]:
    """Perhaps something well clear of the path, then perhaps a hazard."""
    bystander, kind, far, reach, bend, across, wide, tall = rng.random(8).tolist()
    things = []
    if bystander < 0.12:
        width, height, distance = rng.uniform((0.35, 0.65, 2), (2, 2.5, RANGE)).tolist()
        aside = (CLEAR_OF_PATH + width / 2 + rng.exponential(1.5)) * (1 if bystander < 0.06 else -1)
        things.append(Thing(random_heap, distance, aside, width, height, hazard=False))
    near = 2 + (NEAR - 2) * reach
    side = 2 * across - 1
    distance = NEAR + (RANGE - NEAR) * reach if far < 0.5 else near
    ahead, aside = _on_path(path, distance)
    if not abs(aside) < 0.25 * (0.3 + bend) * ahead:  # far round a bend, a thing cannot be told from the roadside
        distance = near
    if kind < 0.45:  # mostly small ones, which are the hardest
        things.append(Thing(random_heap, distance, PATH * side, 0.35 * 7.4**wide**1.4, 0.65 * 3.8**tall**2))
    elif kind < 0.62:
        aside = KERB * (1 - side**2) * np.sign(side)
        things.append(Thing(random_person, distance, aside, 0.3 + 0.4 * wide, 1.3 + 0.65 * tall))
    elif kind < 0.68:  # where a drive passes a car, the same in the path is an obstacle only once too near to pass
        distance = 2 + 3 * reach if passing else distance
        things.append(Thing(random_vehicle, distance, PATH * side, 1.6 + 0.9 * wide, 1.3 + 1.5 * tall))
    return things


def _label(labels: NDArray[np.int8], thing: Thing, box: tuple[float, ...], visible: bool) -> None:
    x, y, width, height = box
    y = min(y, HEIGHT - 1)
    aside = abs(thing.aside)
    around = _cells(y - height - CELL, y + CELL), _cells(x - width / 2 - CELL, x + width / 2 + CELL)
    foot = _cells(y - 3, y), _cells(x - 1.5, x + 1.5)
    if aside < CLEAR_OF_PATH:
        labels[OBSTACLE][around] = EITHER
    if aside - thing.width / 2 < KERB + 1:
        labels[HAZARD][around] = EITHER
    if visible and thing.hazard:
        labels[HAZARD][foot] = PRESENT
        if aside <= PATH and thing.distance <= NEAR:
            labels[OBSTACLE][foot] = PRESENT


def _cells(first: float, last: float) -> slice:
    return slice(max(int(first // CELL), 0), max(int(last // CELL) + 1, 0))


def _paint_flat(patch: Pixels, centre: float, horizon: float, rng: np.random.Generator) -> Pixels:
    """A shadow or a repair. Where its edges run away from the camera, they look much like an obstacle's."""
    width, length = np.exp(rng.uniform(np.log((0.25, 1.5)), np.log((8, 25))))
    near = rng.uniform(2, 15)
    edge = rng.uniform(-2, 2)
    side = rng.choice((-1, 1))
    slant = rng.normal(0, 0.15)
    is_shadow = rng.random() < 0.8
    light = rng.uniform(0.5, 0.95) if is_shadow else rng.uniform(1.05, 1.3)
    blue = 0.0
    if rng.random() < 0.6:  # a building's, from the roadside into the lane: only its reach tells it from a box
        width, length, near, light, blue = rng.uniform((5, 5, 4, 0.5, -0.02), (30, 25, 20, 0.8, 0.12)).tolist()
        edge, slant = rng.normal(0, (0.7, 0.04)).tolist()
    ahead = near + np.array([0, length, length, 0]) + rng.uniform(0, 0.2 * length, 4)
    aside = edge + side * np.array([0, 0, width, width]) + slant * (ahead - near)
    outline = np.column_stack([centre + FOCAL * aside / ahead, horizon + FOCAL * CAMERA.above / ahead])
    return shade(patch, outline, light, blue)


def _paint_thing(
    patch: Pixels, view: Pixels, thing: Thing, box: tuple[float, ...], rng: np.random.Generator
) -> tuple[Pixels, float]:
    """With a shadow or a reflection, at times. Also gives how much the thing itself changed the patch."""
    x, y, width, height = box
    shadow, mirrored, dimmed, opacity = rng.random(4).tolist()
    row = int(min(max(y - height / 3, HORIZON + 3), HEIGHT - 2))
    shape = thing.shape(np.array(cv2.mean(patch[row - 1 : row + 2, max(int(x) - 4, 0) : int(x) + 5])[:3]), rng)
    asphalt = view[ROWS.stop :, 40:88]
    grain = np.asarray(cv2.subtract(asphalt, cv2.medianBlur(asphalt, 5), dtype=cv2.CV_32F)).clip(-9, 30)
    if shadow < 0.4:
        cast = rng.normal(0, (height, 0.14 * height))
        foot = np.array([(x - width / 2, y), (x + width / 2, y - 0.08 * width)]) - 0.5
        patch = shade(patch, np.vstack([foot, foot[::-1] + cast]), 0.45 + shadow)
    if mirrored < 0.4:
        reflection = shape.copy()
        reflection[:, 6:] *= 1 - 0.4 * dimmed
        paint_shape(patch, reflection, (x, y, width, -height), 0.1 + 2 * mirrored, grain, rng)
    return patch, paint_shape(patch, shape, box, 1 - 0.2 * opacity**3, grain, rng)
