"""Made-up hazards, painted onto ordinary frames, from which the lookout learns.

They need no labels and no simulator, so they serve any recording. None copies a real kind of obstacle:
they are heaps of random polygons that stand on the road.
"""

from itertools import pairwise
from math import exp, log, radians, tan

import cv2
import numpy as np
from numpy.typing import NDArray

from ..controllers.layers import Floats, Pixels
from ..controllers.lookout import CELL, COLUMNS, ROWS, SHAPE
from ..scenarios.simulator import Camera
from .augment import noisy, shade, vary

_CAMERA = Camera()
FOCAL = _CAMERA.width / 2 / tan(radians(_CAMERA.fov / 2))
HORIZON = _CAMERA.height / 2 + FOCAL * tan(radians(_CAMERA.pitch)) - ROWS.start  # as a row of the watched patch
_, HEIGHT, WIDTH = SHAPE
GRID = HEIGHT // CELL, WIDTH // CELL
PATH, CLEAR_OF_PATH = 1.2, 3.0  # metres to the side

EMPTY, EITHER, OBSTACLE = 0, 1, 2  # what a cell should report; for OBSTACLE, at least one such cell


def example(view: Pixels, path: Floats, rng: np.random.Generator) -> tuple[Pixels, NDArray[np.int8], Floats]:
    """The watched part of a view with something done to it, each cell's label, and how obscured each is."""
    down, across = rng.integers(-2, 3), rng.integers(-10, 11)
    patch = view[ROWS.start + down : ROWS.stop + down, COLUMNS.start + across : COLUMNS.stop + across]
    patch, centre = np.ascontiguousarray(patch), WIDTH / 2 - across
    labels, obscured = np.full(GRID, EMPTY, np.int8), np.zeros(GRID, np.float32)
    chance, bystander, recolour, flat = rng.random(4)
    if flat < 0.35:
        patch = _paint_flat(patch, centre, HORIZON - down, rng)
    for in_path in [False] * int(bystander < 0.15) + [True] * int(chance < 0.5):
        ahead, aside = path[int(len(path) * rng.beta(1.4, 2.0))].tolist()
        distance = ahead - _CAMERA.ahead + rng.random()
        width, height = exp(rng.uniform(log(0.35), log(2.6))), exp(rng.uniform(log(0.65), log(2.5)))
        if in_path:
            aside += rng.uniform(-PATH, PATH)
        else:
            aside += rng.choice((-1, 1)) * (CLEAR_OF_PATH + width / 2 + rng.exponential())
        if not distance > 1:
            continue
        scale = FOCAL / distance
        x, y = centre + aside * scale, HORIZON - down + _CAMERA.above * scale
        if not 2 < x < WIDTH - 2:
            continue
        patch = _paint_thing(patch, x, y, width * scale, height * scale, rng)
        if in_path:
            y = min(y, HEIGHT - 1)
            labels[
                _cells(y - height * scale - 10, y + 14), _cells(x - width * scale / 2 - 12, x + width * scale / 2 + 12)
            ] = EITHER
            labels[_cells(y - 6, y + 1), _cells(x - 3, x + 3)] = OBSTACLE
    if recolour < 0.5:
        patch = np.asarray(cv2.transform(patch, np.eye(3) + rng.uniform(-0.09, 0.09, (3, 3))), np.uint8)
    patch = vary(patch, rng)
    if chance > 0.85:
        patch, veil = _spoil(patch, HORIZON - down, rng)
        obscured = np.clip((cv2.resize(veil, GRID[::-1], interpolation=cv2.INTER_AREA) - 0.35) / 0.35, 0, 1)
        labels[:] = EITHER
    return patch, labels, np.asarray(obscured, np.float32)


def _cells(first: float, last: float) -> slice:
    return slice(max(int(first // CELL), 0), max(int(last // CELL) + 1, 0))


def _paint_flat(patch: Pixels, centre: float, horizon: float, rng: np.random.Generator) -> Pixels:
    """A shadow or a repair. Where its edges run away from the camera, they look much like an obstacle's."""
    width, length = np.exp(rng.uniform(np.log((0.25, 1.5)), np.log((8, 25))))
    near, edge, side, slant = rng.uniform(2, 15), rng.uniform(-2, 2), rng.choice((-1, 1)), rng.normal(0, 0.15)
    ahead = near + np.array([0, length, length, 0]) + rng.uniform(0, 0.2 * length, 4)
    aside = edge + side * np.array([0, 0, width, width]) + slant * (ahead - near)
    outline = np.column_stack([centre + FOCAL * aside / ahead, horizon + FOCAL * _CAMERA.above / ahead])
    return shade(patch, outline, rng.uniform(0.5, 0.95) if rng.random() < 0.8 else rng.uniform(1.05, 1.3))


def _paint_thing(patch: Pixels, x: float, y: float, width: float, height: float, rng: np.random.Generator) -> Pixels:
    """A thing whose foot is at column x, row y."""
    road = np.array(cv2.mean(patch[HEIGHT // 2 :])[:3])
    boldness = min(rng.uniform(0.12, 1.3), 1)  # the hard ones are nearly the road's colour
    shadow, mirrored, opacity = rng.random(3).tolist()
    if shadow < 0.5:
        cast = rng.normal(0, (1.0 * height, 0.14 * height))
        foot = np.array([(x - width / 2, y), (x + width / 2, y - 0.08 * width)])
        patch = shade(patch, np.vstack([foot, foot[::-1] + cast]), 0.45 + 0.8 * shadow)

    def colour() -> NDArray[np.float64]:
        tint = np.exp(rng.normal(0, boldness * rng.uniform(0, 0.6), 3))
        return (road + 3) * tint * exp(boldness * rng.uniform(log(0.2), log(3.5)))

    layer, reflection, paint = patch.copy(), patch.copy(), colour()
    levels = [0.0, *np.sort(rng.uniform(0.1, 0.9, rng.integers(3))).tolist(), 1.0]
    widest = rng.integers(len(levels) - 1)
    for part, (low, high) in enumerate(pairwise(levels)):
        base, top, legs, repaint, lit = rng.random(5).tolist()
        base = 1.0 if part == widest else 0.3 + 0.7 * base
        top = base * min(0.2 + 1.3 * top, 1.1)
        paint = colour() if repaint < 0.3 else paint
        cuts = (-1.0, rng.uniform(-0.9, 0.9), 1.0)
        if part == 0 != widest and legs > 0.8:  # it stands on something too thin to see
            continue
        inner = 0.3 + 2.4 * legs
        pieces = [(-1.0, -inner), (inner, 1.0)] if legs < 0.27 and high < 0.75 else pairwise(cuts)
        for side, (left, right) in enumerate(pieces):
            corners = np.array([(left * base, low), (right * base, low), (right * top, high), (left * top, high)])
            tone = np.minimum(paint * (1 + side * boldness * (lit - 0.5)), 255).tolist()
            for canvas, up in [(layer, -1)] + [(reflection, 1)] * (mirrored < 0.3):
                outline = corners * (max(width - 0.8, 0.5) / 2, up * max(height - 0.8, 0.5)) + (x - 0.5, y - 0.9)
                cv2.fillConvexPoly(canvas, (outline * 16).astype(np.int32), tone, cv2.LINE_8, 4)
    # Soften the thing as a lens would and give it grain, so that neither tells it from the scene.
    added = cv2.subtract(layer, patch, dtype=cv2.CV_32F) * np.float32(0.85 + 0.15 * opacity)
    if mirrored < 0.3:
        added += cv2.subtract(reflection, patch, dtype=cv2.CV_32F) * np.float32(0.1 + mirrored)
    added = cv2.GaussianBlur(added, (3, 3), rng.uniform(0.45, 0.75))
    return np.asarray(cv2.add(patch, added, dtype=cv2.CV_8U), np.uint8)


def _spoil(patch: Pixels, horizon: float, rng: np.random.Generator) -> tuple[Pixels, Floats]:
    """Hide some of the scene. Also gives the share of each pixel that is lost."""
    kind, strength = rng.integers(5), rng.random()
    rows, columns = np.ogrid[:HEIGHT, :WIDTH]
    veil = np.ones((HEIGHT, WIDTH), np.float32)
    if kind == 0:  # too dark
        gain = 0.01 * 50**strength
        contrast = gain * cv2.meanStdDev(patch.reshape(HEIGHT, -1))[1].item()
        deviation = rng.uniform(1, 4)
        return noisy(patch, deviation, rng, gain), veil * np.float32(1 / (1 + contrast / deviation / 2))
    cover = rng.uniform(0.8, 1.2, 3) * rng.uniform(10, 240)
    if kind == 1:  # haze
        veil *= 1 - np.exp(-0.02 * 50**strength * FOCAL * _CAMERA.above / np.maximum(rows - horizon, 2))
        cover = 0.7 * cover.mean() + 0.3 * cover
    elif kind == 2:  # a light in the lens
        x, y = rng.uniform((0, -15), (WIDTH, HEIGHT * 0.7))
        veil *= np.minimum(
            3 * strength / (1 + ((columns - x) ** 2 + (rows - y) ** 2) / rng.uniform(15, 50) ** 2) ** 2, 1
        )
        cover = rng.uniform(240, 275, 3)
    else:  # something on the lens
        spots = cv2.resize(
            rng.random(rng.integers(2, 9, 2), np.float32), (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC
        )
        veil *= np.clip((1.1 * strength - spots) * rng.uniform(3, 12) + 0.5, 0, 1)
        seen_through = rng.uniform(0, 0.8)
        cover = cover * (1 - seen_through) * (0.7 + 0.6 * spots[..., None]) + seen_through * cv2.blur(patch, (19, 19))
    spoilt = np.clip(patch + veil[..., None] * (np.asarray(cover, np.float32) - patch), 0, 255).astype(np.uint8)
    return noisy(spoilt, rng.uniform(0, 3.5), rng), veil
