"""How a weather looks. Colours are red, green and blue on a scale of 0 to 1."""

from functools import lru_cache
from math import cos, radians, sin
from typing import Any

import numpy as np

from ..weather import Weather

Light = Any  # one record of LIGHT, which compiled code reads by attribute

LIGHT = np.dtype(
    [(name, np.float32, 3) for name in ("towards_sun", "sun", "ambient", "zenith", "horizon", "cloud", "fog")]
    + [(name, np.float32) for name in ("cloudiness", "extinction", "wetness", "headlamps")],
    align=True,
)


@lru_cache(256)
def light_of(weather: Weather) -> Light:
    altitude = weather.sun_altitude_angle
    cloudiness = weather.cloudiness / 100
    dust = weather.dust_storm / 100

    def by_altitude(night: tuple[float, ...], sunset: tuple[float, ...], noon: tuple[float, ...]) -> Any:
        return np.array(
            [np.interp(altitude, (-5, 15, 45), channel) for channel in zip(night, sunset, noon, strict=True)]
        )

    cloud = by_altitude((0.07, 0.07, 0.09), (0.66, 0.54, 0.5), (0.9, 0.9, 0.92)) * (1 - 0.3 * cloudiness**2)
    horizon = by_altitude((0.06, 0.07, 0.12), (1.0, 0.68, 0.42), (0.74, 0.84, 0.95))
    horizon += cloudiness * (cloud - horizon)
    sand = np.array([0.72, 0.56, 0.36])
    density = weather.fog_density / 100
    # Fog that starts far off, as in CARLA's clear nights, leaves the road in view.
    by_night = 0.04 if altitude < 0 else 1
    thickness = 0.9 * density**3 * by_night if weather.fog_distance < 10 else 0

    light = np.zeros(1, LIGHT)[0]
    light["towards_sun"] = cos(radians(max(altitude, 5))), 0, sin(radians(max(altitude, 5)))
    light["sun"] = by_altitude((0, 0, 0), (1.0, 0.66, 0.38), (0.72, 0.69, 0.62)) * (1 - 0.95 * cloudiness)
    light["ambient"] = by_altitude((0.12, 0.13, 0.18), (0.52, 0.49, 0.54), (0.56, 0.59, 0.66)) * (1 + 0.25 * cloudiness)
    light["zenith"] = by_altitude((0.01, 0.02, 0.05), (0.28, 0.36, 0.6), (0.27, 0.48, 0.86))
    light["horizon"] = horizon
    light["cloud"] = cloud
    light["fog"] = horizon + dust * (sand - horizon)
    light["cloudiness"] = cloudiness
    light["extinction"] = 0.002 + 0.015 * density + thickness + weather.precipitation / 10_000 + 0.04 * dust
    light["wetness"] = weather.precipitation_deposits / 100
    light["headlamps"] = altitude < 5
    return light
