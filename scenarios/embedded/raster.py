"""Compiled loops that draw faces: solid, mirrored in a wet road, or flattened into shadows.

Canvases are (3, rows, columns) on a scale of 0 to 1. Pixel centres lie at half-integers.
"""

from math import ceil, exp, sqrt
from typing import Any

import numpy as np

from ...compiling import compiler
from .light import Light
from .shapes import COLOUR, NORMAL, Faces

Array = Any
View = Any  # one record of VIEW

VIEW = np.dtype(
    [(name, np.float64) for name in ("x", "y", "z", "cos_yaw", "sin_yaw", "cos_pitch", "sin_pitch", "yaw", "focal")]
)
NEAR = 0.3  # metres from the camera within which faces are cut off
FAR = 110.0  # beyond which they are not drawn
SHADOW_FAR = 45.0  # nor their shadows

compiled = compiler(fastmath=True, error_model="numpy")


@compiled
def headlamp(ahead: float, right: float) -> float:
    """The light that the car's lamps throw on a point."""
    spread = right / (1.5 + 0.45 * abs(ahead))
    return 1.15 / ((1 + ahead * ahead / 260) * (1 + spread * spread * spread * spread))


@compiled
def _to_camera(view: View, x: float, y: float, z: float) -> tuple[float, float, float]:
    """A direction as depth, right and up."""
    ahead = x * view.cos_yaw + y * view.sin_yaw
    right = y * view.cos_yaw - x * view.sin_yaw
    return ahead * view.cos_pitch + z * view.sin_pitch, right, z * view.cos_pitch - ahead * view.sin_pitch


@compiled
def _spans(corners: Array, focal: float, columns: int, outline: Array, spans: Array) -> tuple[int, int]:
    """Fill `spans` with each row's left and right end of a convex face, and give the range of those rows."""
    rows = len(spans)
    count = 0
    # Project the corners, and cut the edges where they pass the near plane.
    for i in range(4):
        j = (i + 1) % 4
        if corners[i, 0] >= NEAR:
            outline[count, 0] = columns / 2 + focal * corners[i, 1] / corners[i, 0]
            outline[count, 1] = rows / 2 - focal * corners[i, 2] / corners[i, 0]
            count += 1
        if (corners[i, 0] >= NEAR) != (corners[j, 0] >= NEAR):
            share = (NEAR - corners[i, 0]) / (corners[j, 0] - corners[i, 0])
            outline[count, 0] = columns / 2 + focal / NEAR * (corners[i, 1] + share * (corners[j, 1] - corners[i, 1]))
            outline[count, 1] = rows / 2 - focal / NEAR * (corners[i, 2] + share * (corners[j, 2] - corners[i, 2]))
            count += 1
    left, right = 1e9, -1e9
    top, bottom = 1e9, -1e9
    for i in range(count):
        x, y = outline[i, 0], outline[i, 1]
        left, right = min(left, x), max(right, x)
        top, bottom = min(top, y), max(bottom, y)
    if right < 0 or left > columns:
        return 0, 0

    # Each edge of the outline widens the spans of the rows that it crosses.
    first = max(ceil(top - 0.5), 0)
    last = min(ceil(bottom - 0.5), rows)
    for row in range(first, last):
        spans[row, 0], spans[row, 1] = columns, 0
    for i in range(count):
        j = i + 1 if i + 1 < count else 0
        x0, y0 = outline[i, 0], outline[i, 1]
        x1, y1 = outline[j, 0], outline[j, 1]
        for row in range(max(ceil(min(y0, y1) - 0.5), first), min(ceil(max(y0, y1) - 0.5), last)):
            column = min(max(ceil(x0 + (row + 0.5 - y0) * (x1 - x0) / (y1 - y0) - 0.5), 0), columns)
            spans[row, 0] = min(spans[row, 0], column)
            spans[row, 1] = max(spans[row, 1], column)
    return first, last


@compiled
def draw_faces(canvas: Array, nearness: Array, faces: Faces, view: View, light: Light, mirror: float) -> None:
    """`nearness` holds the inverse depth of what is drawn so far. A `mirror` of -1 draws reflections."""
    _, rows, columns = canvas.shape
    corners = np.empty((4, 3))
    outline = np.empty((8, 2))
    spans = np.empty((rows, 2), np.int64)
    for n in range(len(faces)):
        x = (faces[n, 0, 0] + faces[n, 2, 0]) / 2 - view.x
        y = (faces[n, 0, 1] + faces[n, 2, 1]) / 2 - view.y
        z = (faces[n, 0, 2] + faces[n, 2, 2]) / 2 * mirror - view.z
        nx, ny, nz = faces[n, NORMAL, 0], faces[n, NORMAL, 1], faces[n, NORMAL, 2]
        facing = nx * x + ny * y + nz * mirror * z
        ahead, right, _ = _to_camera(view, x, y, z)
        if facing >= 0:  # turned away
            continue
        if not -16 < ahead < FAR or abs(right) > 25 + ahead * columns / 2 / view.focal:  # well out of view
            continue
        for i in range(4):
            corners[i, 0], corners[i, 1], corners[i, 2] = _to_camera(
                view, faces[n, i, 0] - view.x, faces[n, i, 1] - view.y, faces[n, i, 2] * mirror - view.z
            )
        first, last = _spans(corners, view.focal, columns, outline, spans)
        if first >= last:
            continue

        distance = sqrt(x * x + y * y + z * z)
        sunlit = max(nx * light.towards_sun[0] + ny * light.towards_sun[1] + nz * light.towards_sun[2], 0)
        lamps = light.headlamps * headlamp(ahead, right) * -facing / distance / (1 + (faces[n, 2, 2] / 3) ** 2)
        skylit = 0.85 + 0.15 * nz + 0.08 * ny
        clear = exp(-light.extinction * distance)
        # A flat face's inverse depth is linear in the row and the column.
        depth, across, up = _to_camera(view, nx / facing, ny / facing, nz * mirror / facing)
        across = across / view.focal
        up = up / view.focal
        red = _shade(faces[n, COLOUR, 0], light, 0, skylit, sunlit, lamps, clear)
        green = _shade(faces[n, COLOUR, 1], light, 1, skylit, sunlit, lamps, clear)
        blue = _shade(faces[n, COLOUR, 2], light, 2, skylit, sunlit, lamps, clear)
        for row in range(first, last):
            start = depth + up * (rows / 2 - row - 0.5) + across * (0.5 - columns / 2)
            for column in range(np.uint32(spans[row, 0]), np.uint32(spans[row, 1])):
                near = start + across * column
                if near > nearness[row, column]:
                    nearness[row, column] = near
                    canvas[0, row, column], canvas[1, row, column], canvas[2, row, column] = red, green, blue


@compiled
def _shade(paint: float, light: Light, channel: int, sky: float, sun: float, lamps: float, clear: float) -> float:
    lit = paint * (light.ambient[channel] * sky + light.sun[channel] * sun + lamps)
    return np.float32(light.fog[channel] + clear * (lit - light.fog[channel]))  # pyright: ignore[reportReturnType]


@compiled
def cast_shadows(sunlit: Array, faces: Faces, view: View, light: Light) -> None:
    """Clear `sunlit` wherever a face stands between the ground and the sun."""
    rows, columns = sunlit.shape
    corners = np.empty((4, 3))
    outline = np.empty((8, 2))
    spans = np.empty((rows, 2), np.int64)
    sx, sy, sz = light.towards_sun[0], light.towards_sun[1], light.towards_sun[2]
    for n in range(len(faces)):
        if faces[n, NORMAL, 0] * sx + faces[n, NORMAL, 1] * sy + faces[n, NORMAL, 2] * sz <= 0:
            continue
        nearest = 1e9
        for i in range(4):
            reach = faces[n, i, 2] / sz
            corners[i, 0], corners[i, 1], corners[i, 2] = _to_camera(
                view, faces[n, i, 0] - sx * reach - view.x, faces[n, i, 1] - sy * reach - view.y, -view.z
            )
            nearest = min(nearest, corners[i, 0])
        if nearest < SHADOW_FAR:
            first, last = _spans(corners, view.focal, columns, outline, spans)
            for row in range(first, last):
                for column in range(np.uint32(spans[row, 0]), np.uint32(spans[row, 1])):
                    sunlit[row, column] = 0
