"""The ground's texture: asphalt, markings, pavements and grass, painted only on tiles near a road."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ..route import Points
from .roads import Marking, Road, clearance

TEXEL = 0.08  # metres
TILE = 256  # texels a side
LEVELS = 5  # of detail, each half as fine as the last
FRACTION_BITS = 4  # of the corners that OpenCV fills between
PAVEMENT = 2.2  # metres
DASH = 3  # metres painted, and as many left bare
GHOST = 0.7  # the share that is left to wear off a true line, and does so beside false ones
STONE = 4  # texels a side
ROAD_WATER = 200  # the fourth value of a road's colour

Colour = tuple[float, ...]  # red, green, blue, and how well the surface holds water

SURFACES = {  # red, green and blue, as multiples of asphalt's shade
    "asphalt": (1, 1, 1.04),
    "fresh": (0.5, 0.5, 0.54),
    "concrete": (1.65, 1.62, 1.55),
    "red": (1.5, 0.85, 0.7),
    "gravel": (1.45, 1.3, 1.0),
    "cobbles": (1.25, 1.18, 1.12),
}


class Ground(NamedTuple):
    origin: Points
    places: NDArray[np.int32]  # [row, column] gives a tile; tile 0 is bare grass
    tiles: NDArray[np.uint32]  # (tiles, texels): every level of detail in turn, four bytes a texel


def paint_ground(roads: list[Road], rng: np.random.Generator) -> Ground:
    origin = np.concatenate([road.line for road in roads]).min(axis=0) - 40
    grass = (rng.uniform(60, 125), rng.uniform(100, 135), rng.uniform(45, 75), 0)
    strokes: dict[tuple[int, int], list[tuple[NDArray[np.int32], Colour]]] = defaultdict(list)
    for quads, colour in _paint(roads, rng):
        texels = (quads - origin) / TEXEL - 0.5
        reach = np.hstack([texels.min(axis=1) - 2, texels.max(axis=1) + 2]) // TILE
        fixed_point = (texels * 2**FRACTION_BITS).astype(np.int32)
        for quad, (left, top, right, bottom) in zip(fixed_point, reach.astype(int).tolist(), strict=True):
            for row, column in product(range(top, bottom + 1), range(left, right + 1)):
                strokes[row, column].append((quad, colour))

    grain = _grain(rng)
    stones = _stones(grain, rng) if any(road.surface == "cobbles" for road in roads) else None
    bare = np.full((TILE, TILE, 4), grass, np.uint8)
    index = np.zeros(np.max(list(strokes), axis=0) + 1, np.int32)
    tiles = np.empty((len(strokes) + 1, sum((TILE >> level) ** 2 for level in range(LEVELS))), np.uint32)
    tiles[0] = _levels(bare, grain)
    for number, ((row, column), painted) in enumerate(strokes.items(), 1):
        tile = bare.copy()
        corner = np.array([column, row], np.int32) * TILE * 2**FRACTION_BITS
        for quad, colour in painted:
            cv2.fillConvexPoly(tile, quad - corner, colour, cv2.LINE_AA, FRACTION_BITS)
        index[row, column] = number
        tiles[number] = _levels(tile, grain if stones is None else np.where(tile[..., 3:] == ROAD_WATER, stones, grain))
    return Ground(origin, index, tiles)


def _paint(roads: list[Road], rng: np.random.Generator) -> Iterator[tuple[Points, Colour]]:
    """Quadrilaterals and their colour, lowest coat first."""
    asphalt = rng.uniform(70, 115)
    paving = rng.uniform(135, 175)
    line = rng.uniform(190, 240)
    if roads[0].built_up:
        paving = rng.uniform(70, 150)
    for road in roads:
        for outer, inner in ((road.left - PAVEMENT, road.left), (road.right + PAVEMENT, road.right)):
            yield _strip(road, outer, inner), (paving, paving * 0.97, paving * 0.92, 70)
    for road in roads:
        yield _strip(road, road.left, road.right), (*asphalt * np.array(SURFACES[road.surface]), ROAD_WATER)
    for road in roads:
        for _ in range(len(road.line) // 25):  # repairs and stains
            first = rng.integers(len(road.line) - 1)
            left = rng.uniform(road.left, road.right - 1.5)
            patch = Road(road.line[first : first + rng.integers(2, 6)], 0, 0, ())
            quads = _strip(patch, left, left + rng.uniform(0.3, 1.5))
            yield quads, (*[SURFACES[road.surface][1] * asphalt * rng.uniform(0.75, 1.2)] * 3, ROAD_WATER)
    for road in roads:
        others = [other for other in roads if other is not road]
        for marking in road.markings:
            paint = line * np.array((1, 0.82, 0.25) if marking.yellow else (1, 1, 1))
            for quads, faded in _lines(road, marking, others):
                yield quads, (*(paint + faded * (asphalt * np.array(SURFACES[road.surface]) - paint)), 150)
    for road in roads:
        if road.built_up:
            yield from _street_marks(road, asphalt * SURFACES[road.surface][1], line, rng)


def _street_marks(road: Road, asphalt: float, line: float, rng: np.random.Generator) -> Iterator[tuple[Points, Colour]]:
    """Manhole covers, zebra crossings and stop lines."""
    for first in rng.integers(len(road.line) - 4, size=len(road.line) // 20):
        kind = rng.random()
        if kind < 0.6:
            left = rng.uniform(road.left, road.right - 0.8)
            cover = _strip(Road(road.line[first : first + 2], 0, 0, ()), left, left + 0.8)
            yield cover, (*[asphalt * rng.uniform(0.4, 0.9)] * 3, 150)
        elif kind < 0.8:
            crossing = Road(road.line[first : first + 4], 0, 0, ())
            for left in np.arange(road.left + 0.4, road.right - 0.6):
                yield _strip(crossing, left, left + 0.5), (line, line, line, 150)
        else:
            start, end = road.line[first : first + 2]
            across = Road(np.array([start, start + 0.4 * (end - start)]), 0, 0, ())
            yield _strip(across, -1.7, road.right - 0.3), (line, line, line, 150)


def _lines(road: Road, marking: Marking, others: list[Road]) -> Iterator[tuple[Points, float]]:
    """A marking's quadrilaterals, and the share of their paint that has worn off."""
    quads = _strip(road, marking.offset - 0.03, marking.offset + 0.03)
    middles = quads.mean(axis=1)
    shown = np.minimum(clearance(others, middles), road.own_clearance(middles)) > -0.6  # lines end at junctions
    shown &= (np.arange(len(quads)) // DASH % 2 == 0) | (not marking.dashed)
    along = np.arange(len(road.line)) - road.start
    if road.unmarked:
        shown &= ~_between(along[:-1], *road.unmarked)
    if road.false_lines:
        beside_false = shown & _between(along[:-1], *road.false_lines.along)
        shown &= ~beside_false
        yield quads[beside_false], road.faded + GHOST * (1 - road.faded)
        offset = marking.offset + road.false_lines.shift * np.interp(along, road.false_lines.along, (0, 1)) ** 1.5
        on_road = _between(offset[1:], road.left, road.right)
        yield _strip(road, offset - 0.03, offset + 0.03)[beside_false & on_road], 0.0
    yield quads[shown], road.faded


def _between(values: NDArray[np.floating], least: float, greatest: float) -> NDArray[np.bool_]:
    return (least <= values) & (values < greatest)


def _strip(road: Road, one: float | Points, other: float | Points) -> Points:
    """(quadrilaterals, 4, 2) between two offsets."""
    edge = road.beside(one)
    other_edge = road.beside(other)
    return np.stack([edge[:-1], edge[1:], other_edge[1:], other_edge[:-1]], axis=1)


def tiling_noise(rng: np.random.Generator, shape: tuple[int, int], roughness: float) -> NDArray[np.float32]:
    """Noise of unit variance that wraps round; its spectrum falls as frequency ** -roughness."""
    frequency = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1]))
    frequency[frequency < 2 / max(shape)] = np.inf
    field = np.fft.irfft2(np.fft.rfft2(rng.standard_normal(shape)) * frequency**-roughness, shape)
    return (field / field.std()).astype(np.float32)


def _grain(rng: np.random.Generator) -> NDArray[np.uint8]:
    """Factors for each texel, with 128 for one: wear in the colours, hollows for puddles in the fourth."""
    wear = 128 + rng.uniform(5, 10) * tiling_noise(rng, (TILE, TILE), 0.8)
    hollows = 100 + 35 * tiling_noise(rng, (TILE, TILE), 1.8)
    return np.dstack([wear, wear, wear, hollows]).clip(0, 255).astype(np.uint8)


def _stones(grain: NDArray[np.uint8], rng: np.random.Generator) -> NDArray[np.uint8]:
    """The grain of cobbles: each has its own shade, with dark joints, and every other course is set off by half."""
    shade = np.kron(rng.uniform(0.8, 1.3, (TILE // STONE,) * 2), np.ones((STONE, STONE)))
    shade[::STONE] = 0.65
    shade[:, ::STONE] = 0.65
    odd = np.arange(TILE) // STONE % 2 == 1
    shade[odd] = np.roll(shade[odd], STONE // 2, axis=1)
    return np.dstack([grain[..., :3] * shade[..., None], grain[..., 3]]).clip(0, 255).astype(np.uint8)


def _levels(tile: NDArray[np.uint8], grain: NDArray[np.uint8]) -> NDArray[np.uint32]:
    levels = [cv2.multiply(tile, grain, scale=1 / 128)]
    for _ in range(LEVELS - 1):
        levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return np.concatenate([level.ravel() for level in levels]).view(np.uint32)
