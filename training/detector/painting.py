"""Paint made-up things into a strip, so that nothing but their shape gives them away.

The embedded simulator's rasteriser draws them, with their shadows and reflections, over an image from any camera.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ...camera import Pixels
from ...compiling import compiler
from ...controllers.nn.layers import Floats
from ...scenarios.embedded.light import Light
from ...scenarios.embedded.raster import View, cast_shadows, draw_faces
from .placing import Placements, X, Y, faces_of
from .things import Shapes

compiled = compiler(fastmath=True, error_model="numpy")


class Layer(NamedTuple):
    """What painting does to each pixel: (3, rows, columns) of both."""

    gain: Floats
    added: Floats
    own: Floats  # the part of `added` that is the things themselves
    nearness: Floats  # (rows, columns): the inverse depth of the nearest of them


@compiled
def pixel_of(view: View, shape: tuple[int, ...], x: float, y: float, z: float) -> tuple[float, float, float]:
    """The column and the row in an image of this shape, and the depth."""
    depth = max(x * view.cos_pitch + (z - view.z) * view.sin_pitch, 0.1)
    up = (z - view.z) * view.cos_pitch - x * view.sin_pitch
    return shape[1] / 2 + view.focal * y / depth, shape[0] / 2 - view.focal * up / depth, depth


@compiled
def _asphalt(pixels: Pixels, placed: Placements, view: View, rng: Generator) -> Floats:
    """The colour that it has about each one's foot, at times with less of the surface's own hue."""
    rows, columns, _ = pixels.shape
    colours = np.zeros((len(placed), 3), np.float32)
    for number in range(len(placed)):
        column, row, _ = pixel_of(view, pixels.shape, placed[number, X], placed[number, Y], 0.0)
        left = int(min(max(column - 5, 0), columns - 10))
        top = int(min(max(row, 0), rows - 3))
        for channel in range(3):
            colours[number, channel] = pixels[top : top + 3, left : left + 10, channel].mean() + 3
        colours[number] += np.float32(0.8 * rng.random() ** 3) * (colours[number].mean() - colours[number])
    return colours


@compiled
def _mark(pixels: Pixels, rng: Generator) -> NDArray[np.float64]:
    """By which a flat mark scales each colour. A repair may be grey on any road, and sunlight is warmer than shade."""
    light = np.exp(rng.uniform(np.log(0.45), np.log(2.4)))
    kind = rng.random()
    if kind < 0.25:
        road = np.array([pixels[-6:, :, channel].mean() + 3 for channel in range(3)])
        return light**0.6 * road.mean() / road
    warmth = rng.uniform(0, 0.6) * np.log(light) if kind < 0.6 else 0.0
    return light * np.exp(warmth * np.array([1, 0.3, -1]))


@compiled
def layer_of(
    pixels: Pixels,
    standing: Placements,
    overhead: Placements,
    marks: Placements,
    shapes: Shapes,
    view: View,
    light: Light,
    fine: int,
    rng: Generator,
) -> Layer:
    """It takes `fine` samples each way in a pixel."""
    rows, columns, _ = pixels.shape
    things = faces_of(standing, _asphalt(pixels, standing, view, rng), shapes.faces, shapes.starts, rng)
    unseen = faces_of(overhead, np.ones((len(overhead), 3), np.float32), shapes.faces, shapes.starts, rng)
    flat = faces_of(marks, np.ones((len(marks), 3), np.float32), shapes.faces, shapes.starts, rng)
    size = fine * rows, fine * columns
    upright = np.empty((3, *size), np.float32)
    mirrored = np.empty((3, *size), np.float32)
    nearness = np.zeros(size, np.float32)
    mirrored_nearness = np.zeros(size, np.float32)
    sunlit = np.ones(size, np.bool_)
    bare = np.ones(size, np.bool_)
    gloss = rng.uniform(0.1, 0.75) * (rng.random() < 0.45)
    mirroring = gloss * rng.uniform(0.15, 1)  # a thing hides the sky's sheen, which was brighter than itself
    view.focal *= fine
    draw_faces(upright, nearness, things, view, light, 1.0)
    if gloss:
        draw_faces(mirrored, mirrored_nearness, things, view, light, -1.0)
    cast_shadows(sunlit, things, view, light)
    cast_shadows(sunlit, unseen, view, light)
    cast_shadows(bare, flat, view, light)
    view.focal /= fine

    shade = light.ambient * (1 + rng.uniform(0, 0.15) * np.array([-1, 0, 1]))
    mark = _mark(pixels, rng)
    gain, added, own = np.zeros((3, 3, rows, columns), np.float32)
    nearest = np.zeros((rows, columns), np.float32)
    share = 1 / fine**2
    gain[:] = 1
    for row in range(fine * rows):
        down = row // fine
        for sample in range(fine * columns):
            across = sample >> (fine - 1)
            if nearness[row, sample]:
                nearest[down, across] = max(nearest[down, across], nearness[row, sample])
                for channel in range(3):
                    own[channel, down, across] += share * min(upright[channel, row, sample], 255)
                    gain[channel, down, across] -= share
            elif mirrored_nearness[row, sample] or not (sunlit[row, sample] and bare[row, sample]):
                reflected = gloss if mirrored_nearness[row, sample] else 0
                for channel in range(3):
                    kept = (1 - reflected) * (1 if bare[row, sample] else mark[channel])
                    if reflected:  # elsewhere `mirrored` was never written
                        added[channel, down, across] += share * mirroring * min(mirrored[channel, row, sample], 255)
                    gain[channel, down, across] += share * (kept * (1 if sunlit[row, sample] else shade[channel]) - 1)
    return Layer(gain, added + own, own, nearest)


@compiled
def _softened(planes: Floats, softness: float) -> Floats:
    """As a lens spreads each pixel over its neighbours."""
    across = planes.copy()
    for channel, row in np.ndindex(3, planes.shape[1]):
        line = planes[channel, row]
        for column in range(1, len(line) - 1):
            across[channel, row, column] += softness * (line[column - 1] + line[column + 1] - 2 * line[column])
    both = across.copy()
    for channel, row in np.ndindex(3, planes.shape[1] - 2):
        above, line, below = across[channel, row], across[channel, row + 1], across[channel, row + 2]
        for column in range(len(line)):
            both[channel, row + 1, column] += softness * (above[column] + below[column] - 2 * line[column])
    return both


@compiled
def noise_of(pixels: Pixels) -> float:
    """The sensor's standard deviation, from how the hue changes between neighbours on the nearest road."""
    total = 0.0
    for row, column in np.ndindex(4, pixels.shape[1] - 1):
        one, other = pixels[-1 - row, column], pixels[-1 - row, column + 1]
        total += min(abs(float(one[0]) - one[1] - other[0] + other[1]), 40)
    return total / (4 * (pixels.shape[1] - 1)) / 1.6


@compiled
def paint(pixels: Pixels, layer: Layer, softness: float, texture: Floats, grain: Floats) -> NDArray[np.uint8]:
    """`texture` scales the things' light, and `grain` is white noise, for where they hide the image's own."""
    gain = _softened(layer.gain, softness)
    added = layer.added.copy()
    for channel, row in np.ndindex(3, len(texture)):
        for column in range(texture.shape[1]):
            added[channel, row, column] += layer.own[channel, row, column] * (texture[row, column] - 1)
    added = _softened(added, softness)
    noise = noise_of(pixels)
    painted = pixels.copy()
    for row, column, channel in np.ndindex(pixels.shape):
        kept = gain[channel, row, column]
        if kept != 1:
            value = kept * pixels[row, column, channel] + added[channel, row, column]
            value += noise * np.sqrt(max(1 - kept * kept, 0)) * grain[row, column, channel]
            painted[row, column, channel] = min(max(value + 0.5, 0), 255)
    return painted
