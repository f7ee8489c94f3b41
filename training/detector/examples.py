"""Strips of empty road with made-up things painted in, from which the detector learns.

They need no labels and no simulator, so they serve any recording.
"""

from functools import cache
from math import atan, cos, radians, sin
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from ...camera import SHARP_CAMERA, Pixels
from ...controllers.nn.layers import Floats
from ...controllers.strips import FAR, NEAR, ROWS, Strip
from ...scenarios.embedded.light import LIGHT, Light
from ...scenarios.embedded.raster import VIEW, View
from ..data.augment import grain, vary
from ..data.dataset import BAND
from .labels import COLUMNS, GRID, labels_of
from .painting import layer_of, paint
from .placing import scattered
from .spoiling import spoil
from .things import HEAP, MARK, OVERHEAD, PERSON, RIDER, VEHICLE, made_up_shapes

FAR_SHARE = 0.68
DISTANCES = {FAR: (8.5, 48.0), NEAR: (2.5, 15.0)}  # metres
STANDING = np.array([HEAP] * 15 + [VEHICLE] * 5 + [PERSON] * 9 + [RIDER] * 1)
MOST_STANDING = 10
TURN = 14  # pixels by which a strip may lie to either side of the path
SIGHTED = {FAR: 14, NEAR: 4}  # the point of a path at which that is judged
PATTERNED = 0.1  # the share of roads that get a pattern
FIELD = 256  # pixels a side of a random texture


class Example(NamedTuple):
    pixels: Pixels
    horizon: float
    labels: Floats
    obscured: Floats  # (rows, columns): how far each cell is
    is_spoilt: np.float32  # so that nothing is asked of it but that


def example(road: Pixels, path: Floats, rng: Generator) -> Example:
    """`road` is the `BAND` of an image, and `path` lies ahead of it."""
    far, mirrored, down, across, varied, spoilt = rng.random(6).tolist()
    strip = FAR if far < FAR_SHARE else NEAR
    moved = strip._replace(top=strip.top + int(7 * down) - 3, left=_about_path(strip, path, across), columns=COLUMNS)
    pixels = moved._replace(top=moved.top - BAND.start).cut(road)
    turn = (moved.left + strip.shrink * COLUMNS / 2 - SHARP_CAMERA.width / 2) / SHARP_CAMERA.focal_length
    path = path - np.outer(path[:, 0], np.array([0, turn], np.float32))
    if mirrored < 0.4:  # twice the scenery, or the detector learns each odd bush and lamp post by heart
        pixels = np.asarray(cv2.flip(pixels, 1), np.uint8)
        path = path * np.array([1, -1], np.float32)
    pixels = _patterned(_cluttered(pixels, moved.horizon, rng), moved, rng)
    if varied < 0.2:  # before painting, so that the labels know what the noise hides
        pixels = vary(pixels, rng)
    pixels, labels = _painted(pixels, path, moved, DISTANCES[strip], rng)
    pixels = _other_camera(pixels, rng)
    obscured = np.zeros(GRID, np.float32)
    is_spoilt = strip is NEAR and spoilt < 0.12
    if is_spoilt:
        pixels, veil = spoil(pixels, moved.horizon, strip.focal_length * SHARP_CAMERA.above, rng)
        obscured[:] = np.clip((cv2.resize(veil, GRID[::-1], interpolation=cv2.INTER_AREA) - 0.35) / 0.35, 0, 1)
    return Example(pixels, moved.horizon, labels, obscured, np.float32(is_spoilt))


def _about_path(strip: Strip, path: Floats, chance: float) -> int:
    """The left edge of the columns that are learnt from. A cell does not know its own column."""
    ahead, right = np.nan_to_num(path[SIGHTED[strip]]).tolist()
    middle = SHARP_CAMERA.width / 2 + SHARP_CAMERA.focal_length * right / max(ahead, 1)
    left = middle + strip.shrink * (TURN * (2 * chance - 1) - COLUMNS / 2)
    return round(min(max(left, 0), SHARP_CAMERA.width - strip.shrink * COLUMNS))


def _painted(
    pixels: Pixels, path: Floats, strip: Strip, distances: tuple[float, float], rng: Generator
) -> tuple[Pixels, Floats]:
    count, shadows, marks, smooth, textured, softness = rng.random(6).tolist()
    view = _view(strip)
    light = _light(pixels[max(int(strip.horizon), 0)], rng)
    groups = (
        STANDING[rng.integers(len(STANDING), size=int(MOST_STANDING * count**0.7))],
        np.full(int(4.5 * shadows), OVERHEAD),
        np.full(int(3.5 * marks**1.5), MARK),
    )
    standing, overhead, flat = (scattered(kinds, path, distances, light["towards_sun"], rng) for kinds in groups)
    fine = 2 if strip.shrink > 1 or smooth < 0.4 else 1  # cameras differ in how they sample an edge
    layer = layer_of(pixels, standing, overhead, flat, made_up_shapes(), view, light, fine, rng)
    texture = _texture(max(1.2 * textured - 0.8, 0), rng)
    painted = paint(pixels, layer, (0.08 + 0.12 * softness) / strip.shrink**2, texture, grain(pixels.shape, rng))
    return painted, labels_of(pixels, layer, standing, path, view, strip.horizon)


def _view(strip: Strip) -> View:
    """A camera that has the horizon where the strip has it."""
    pitch = atan((strip.horizon - ROWS / 2) / strip.focal_length)
    return np.array([(0, 0, SHARP_CAMERA.above, 1, 0, cos(pitch), sin(pitch), 0, strip.focal_length)], VIEW)[0]


def _light(skyline: Pixels, rng: Generator) -> Light:
    """In which flat ground shows its own colour."""
    limits = (0, radians(12), -0.25, 0), (2 * np.pi, radians(60), 0.68, 1)
    bearing, altitude, direct, haze = rng.uniform(*limits).tolist()
    light = np.zeros(1, LIGHT)[0]
    light["towards_sun"] = cos(altitude) * cos(bearing), cos(altitude) * sin(bearing), sin(altitude)
    light["sun"] = max(direct, 0.02) / max(sin(altitude), 0.4)
    light["ambient"] = 1 - max(direct, 0.02)
    light["fog"] = cv2.mean(skyline[None])[:3]
    light["extinction"] = 0.02 * haze**3
    return light


@cache
def _fields() -> Floats:
    """Blotches of several sizes, from -1 to 1."""
    rng = np.random.default_rng(5)
    coarse = (rng.standard_normal((FIELD // size,) * 2, np.float32) for size in (1, 2, 3, 5))
    return np.tanh([cv2.resize(field, (FIELD, FIELD), interpolation=cv2.INTER_CUBIC) for field in coarse])


def _texture(strength: float, rng: Generator) -> Floats:
    field, top, left = rng.integers((len(_fields()), FIELD - ROWS, FIELD - COLUMNS)).tolist()
    return 1 + np.float32(strength) * _fields()[field, top : top + ROWS, left : left + COLUMNS]


def _cluttered(pixels: Pixels, horizon: float, rng: Generator) -> Pixels:
    """Real leaves and house fronts have far more detail than the embedded simulator's."""
    strength, reach = rng.random(2).tolist()
    if strength < 0.8:
        return pixels
    rows = int(horizon + 3 + 6 * reach)
    cluttered = pixels.copy()
    gain = _texture(3.5 * strength - 2.7, rng)[:rows, :, None] * np.float32(rng.uniform(0.3, 1.1))
    cluttered[:rows] = np.minimum(pixels[:rows] * gain, 255)
    return cluttered


def _patterned(pixels: Pixels, strip: Strip, rng: Generator) -> Pixels:
    """Paving, patches and dappled shade: a random pattern that lies on the ground."""
    chance, size, strength, blocky, turned, fine = rng.random(6).tolist()
    if chance > PATTERNED:
        return pixels
    texel = 0.05 * 10**size  # metres
    yaw = np.pi * max(2 * turned - 1, 0)
    samples = 1 + int(3 * fine)  # each way in a pixel
    first = max(int(strip.horizon) + 3, 0)
    shape = ROWS - first, COLUMNS
    to_pixels = np.array([(1 / samples, 0, -COLUMNS / 2), (0, 1 / samples, first - strip.horizon), (0, 0, 1)])
    to_ground = np.array([(1, 0, 0), (0, 0, strip.focal_length), (0, texel / SHARP_CAMERA.above, 0)])
    to_field = np.array([(cos(yaw), sin(yaw), rng.integers(FIELD)), (-sin(yaw), cos(yaw), 0), (0, 0, 1)])
    pattern = cv2.warpPerspective(
        _fields()[rng.integers(len(_fields()))],
        to_field @ to_ground @ to_pixels,
        (samples * shape[1], samples * shape[0]),
        flags=cv2.WARP_INVERSE_MAP | (cv2.INTER_NEAREST if blocky < 0.5 else cv2.INTER_LINEAR),
        borderMode=cv2.BORDER_WRAP,
    )
    pattern = cv2.resize(pattern, shape[::-1], interpolation=cv2.INTER_AREA)
    nearness = (np.arange(first, ROWS) - strip.horizon) / ROWS  # haze and the lens smooth what is far off
    gain = 1 + (0.1 + 0.35 * strength) * np.sqrt(nearness)[:, None] * pattern
    patterned = pixels.copy()
    patterned[first:] = np.minimum(pixels[first:] * gain[..., None], 255)
    return patterned


def _tone_curve(gamma: float) -> Pixels:
    """A look-up table that leaves a mid grey as it is."""
    return np.minimum(110 * (np.arange(256) / 110) ** gamma + 0.5, 255).astype(np.uint8)


def _other_camera(pixels: Pixels, rng: Generator) -> Pixels:
    recolour, rain, soft, curve = rng.random(4).tolist()
    if rain < 0.12:  # which must lie over the things too
        starts = rng.uniform((0, -10), (COLUMNS, ROWS), (rng.integers(3, 20), 2))
        streaks = np.stack([starts, starts + np.outer(rng.uniform(3, 22, len(starts)), (0.2, 1))], 1).astype(np.int32)
        wet = cv2.polylines(pixels.copy(), list(streaks), False, (220, 220, 220), int(rng.integers(1, 3)))
        pixels = np.asarray(cv2.addWeighted(pixels, 0.92 - rain, wet, 0.08 + rain, 0), np.uint8)
    if recolour < 0.2:
        pixels = np.asarray(cv2.transform(pixels, np.eye(3) + rng.uniform(-0.09, 0.09, (3, 3))), np.uint8)
    if curve < 0.25:  # towards deep shadows, or flat ones
        pixels = np.asarray(cv2.LUT(pixels, _tone_curve(0.7 * 2.7 ** (4 * curve))), np.uint8)
    if soft < 0.05:
        pixels = np.asarray(cv2.GaussianBlur(pixels, (3, 3), 0.5 + 4 * soft), np.uint8)
    elif soft < 0.07:  # a camera with half the pixels each way
        pixels = np.asarray(cv2.resize(cv2.resize(pixels, None, fx=0.5, fy=0.5), (COLUMNS, ROWS)), np.uint8)
    return pixels
