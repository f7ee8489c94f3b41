"""Compiled loops for what lies behind and before the faces: sky, ground and rain."""

from math import atan, exp, floor, log2, pi

import numpy as np

from .ground import LEVELS, TEXEL, TILE
from .light import Light
from .raster import Array, View, compiled, headlamp

F = np.float32  # a plain number would make numba compute in 64 bits
U = np.uint32  # an index that numba need not check for being negative


@compiled
def draw_sky(canvas: Array, clouds: Array, hills: Array, view: View, light: Light) -> None:
    """The sky above the horizon, and its mirror image below, where a wet road will reflect it."""
    _, rows, columns = canvas.shape
    bearing = np.empty(columns, U)  # a place in `hills` and across `clouds`
    hill = np.empty(columns, F)  # the slope up to the skyline
    beside_sun = np.empty(columns, F)  # radians, squared
    for column in range(columns):
        angle = view.yaw + atan((column + 0.5 - columns / 2) / view.focal)
        bearing[column] = floor(angle / (2 * pi) * len(hills)) % len(hills)
        hill[column] = hills[bearing[column]]
        beside_sun[column] = ((angle + pi) % (2 * pi) - pi) ** 2
    cover = np.empty(columns, F)
    bright = np.empty(columns, F)
    land = np.empty(columns, F)
    for row in range(rows):
        up = (rows / 2 - row - 0.5) / view.focal
        slope = (view.sin_pitch + up * view.cos_pitch) / (view.cos_pitch - up * view.sin_pitch)
        if slope < 0 and light.wetness == 0:
            break
        slope = F(abs(slope))
        band = clouds[min(int(slope**0.7 * 1.3 * len(clouds)), len(clouds) - 1)]
        below_sun = F((slope - light.towards_sun[2] / light.towards_sun[0]) ** 2)
        overcast = F(1.2 * light.cloudiness + 3 * light.cloudiness**3 - 0.9)
        for column in range(columns):
            cover[column] = band[bearing[column]]
        for column in range(columns):
            thickness = F(0.92) + F(0.03) * cover[column]
            cover[column] = min(max(F(0.6) * cover[column] + overcast, F(0)), F(1)) * thickness
            bright[column] = F(0.008) / (beside_sun[column] + below_sun + F(0.004))
            land[column] = min(max((hill[column] - slope) * F(90), F(0)), F(1))
        clear = F(exp(-light.extinction * 8 / (slope + 0.05)))
        distant = F(exp(-light.extinction * 200))
        for channel in range(3):
            fog = light.fog[channel]
            cloud = light.cloud[channel]
            sun = light.sun[channel]
            blue = light.horizon[channel] + min(slope * F(2.5), F(1)) * (light.zenith[channel] - light.horizon[channel])
            slopes = fog + distant * (F(0.45 if channel == 1 else 0.36) * light.ambient[channel] - fog)
            line = canvas[channel, row]
            for column in range(columns):
                sky = fog + clear * (blue + cover[column] * (cloud - blue) + sun * bright[column] - fog)
                line[column] = sky + land[column] * (slopes - sky)


@compiled
def _mix(one: int, other: int, share: int) -> int:
    """Blend four 16-bit lanes at once; `share` is out of 256."""
    return ((one * (256 - share) + other * share) >> 8) & 0x00FF00FF00FF00FF


@compiled
def _lanes(texel: int) -> int:
    """Spread a texel's bytes over 16-bit lanes, in the order red, blue, green, water."""
    return (np.int64(texel) | (np.int64(texel) << 24)) & 0x00FF00FF00FF00FF  # pyright: ignore[reportReturnType]


@compiled
def draw_ground(
    canvas: Array, sunlit: Array, origin: Array, index: Array, tiles: Array, view: View, light: Light
) -> None:
    """Draw over the reflections that the canvas holds below the horizon."""
    _, rows, columns = canvas.shape
    texels = np.empty(columns, np.int64)
    lamps = np.zeros(columns, F)
    gloss = np.zeros(columns, F)
    damp = np.ones(columns, F)
    for row in range(rows):
        up = (rows / 2 - row - 0.5) / view.focal
        drop = -(view.sin_pitch + up * view.cos_pitch)
        if drop <= 0:
            continue
        depth = min(view.z / drop, 400.0)
        ahead = depth * (view.cos_pitch - up * view.sin_pitch)
        pixel = depth / view.focal
        # The level of detail whose texels are about a pixel wide here.
        level = min(max(int(log2(pixel / TEXEL * (1 + depth / 25)) + 0.3), 0), LEVELS - 1)
        side = TILE >> level
        skipped = (TILE * TILE - (TILE >> level) ** 2) * 4 // 3
        # Positions are in 256ths of a texel of this level.
        scale = 256 / (TEXEL * (1 << level))
        right = (0.5 - columns / 2) * pixel
        x = int((view.x + ahead * view.cos_yaw - right * view.sin_yaw - origin[0]) * scale) - 128
        y = int((view.y + ahead * view.sin_yaw + right * view.cos_yaw - origin[1]) * scale) - 128
        dx, dy = int(-pixel * view.sin_yaw * scale * 256), int(pixel * view.cos_yaw * scale * 256)
        shift = int(log2(side)) + 8
        for column in range(columns):
            u, v = x + (dx * column >> 8), y + (dy * column >> 8)
            inside = 0 <= v >> shift < index.shape[0] and 0 <= u >> shift < index.shape[1]
            tile = U(index[U(v >> shift), U(u >> shift)] if inside else 0)
            i, j = (u >> 8) & (side - 1), (v >> 8) & (side - 1)
            at = skipped + j * side + i
            beside = int(i + 1 < side)
            below = side * int(j + 1 < side)
            near = _mix(_lanes(tiles[tile, U(at)]), _lanes(tiles[tile, U(at + beside)]), u & 255)
            far = _mix(_lanes(tiles[tile, U(at + below)]), _lanes(tiles[tile, U(at + below + beside)]), u & 255)
            texels[column] = _mix(near, far, v & 255)

        # Light the row, wet it, and fade it into the fog.
        if light.headlamps > 0:
            for column in range(columns):
                lamps[column] = headlamp(ahead, right + column * pixel)
        if light.wetness > 0:
            grazing = F(0.1 + 0.6 * (1 - min(drop, 1.0)) ** 4)
            for column in range(columns):
                water = F(np.int32(texels[column] >> 48)) * F(1 / 255)
                puddle = min(max((water - F(0.8) + F(0.25) * light.wetness) * F(6), F(0)), F(1))
                gloss[column] = grazing * min(F(1.1) * light.wetness * water + F(0.6) * puddle, F(1))
                damp[column] = F(1) - F(0.5) * light.wetness * min(water + F(0.3), F(1))
        clear = F(exp(-light.extinction * depth))
        lit = sunlit[row]
        for channel, lane in enumerate((0, 32, 16)):
            fog = light.fog[channel]
            ambient = light.ambient[channel]
            sun = light.sun[channel] * light.towards_sun[2]
            line = canvas[channel, row]
            for column in range(columns):
                paint = F(np.int32(texels[column] >> lane) & np.int32(255)) * F(1 / 255) * damp[column]
                colour = fog + clear * (paint * (ambient + sun * lit[column] + lamps[column]) - fog)
                line[column] = colour + gloss[column] * (line[column] - colour)


@compiled
def draw_rain(canvas: Array, streaks: Array, light: Light) -> None:
    """Each row of `streaks` is four uniform draws: where a streak starts, its length and its strength."""
    _, rows, columns = canvas.shape
    breadth = max(columns // 128, 1)
    for n in range(len(streaks)):
        top = int(streaks[n, 1] * rows)
        strength = F(0.08 + 0.25 * streaks[n, 3])
        for row in range(top, min(top + int(rows * (0.03 + 0.09 * streaks[n, 2])), rows)):
            left = int(streaks[n, 0] * columns + 0.2 * (row - top))
            for channel in range(3):
                drop = light.cloud[channel] + F(0.15) + F(0.15) * light.headlamps
                for column in range(left, left + breadth):
                    canvas[channel, row, column % columns] += strength * (drop - canvas[channel, row, column % columns])
