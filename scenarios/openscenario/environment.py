"""A file's weather as the nearest of CARLA's presets."""

from math import degrees
from typing import NamedTuple

from .document import Node

LOW_SUN = 30  # degrees
CLEAR_SIGHT = 1000  # metres, beyond which there is no fog to speak of
FOG_RANGE = 3.3  # metres of sight at a severity of 1; it goes with the severity's cube
RAINS = (0.8, "HardRain"), (0.45, "MidRainy"), (0.0, "SoftRain")  # above an intensity
HEAVIEST = 10  # mm/h, for an intensity of 1
CLOUDY = "cloudy", "overcast", "rainy", "fiveOktas", "sixOktas", "sevenOktas", "eightOktas", "nineOktas"


class Sky(NamedTuple):
    weather: str
    fog: float  # the severity of that impairment


def read_sky(action: Node) -> Sky:
    environment = action.one("Environment")
    for time in environment.each("TimeOfDay"):
        if time.flag("animation"):
            time.refuse("TimeOfDay with animation")
    is_wet = False
    for road in environment.each("RoadCondition"):
        road.ignore("Properties")
        is_wet = road.text("wetness", "dry") != "dry"
        if road.number("frictionScaleFactor") != 1:
            road.refuse("A frictionScaleFactor other than 1")
    weather = environment.maybe("Weather")
    if weather is None:
        return Sky("WetNoon" if is_wet else "ClearNoon", 0.0)
    weather.ignore("DomeImage")
    is_cloudy = weather.text("cloudState", weather.text("fractionalCloudCover", "")) in CLOUDY
    sky = "Wet" * is_wet + "Cloudy" * is_cloudy or "Clear"
    if rain := weather.maybe("Precipitation"):
        intensity = rain.number("intensity", rain.number("precipitationIntensity", 0) / HEAVIEST)
        if rain.word("precipitationType", ("dry", "rain")) == "rain":
            sky = next((name for least, name in RAINS if intensity > least), sky)
    sun = weather.maybe("Sun")
    altitude = degrees(sun.number("elevation")) if sun else LOW_SUN
    name = sky + ("Night" if altitude <= 0 else "Sunset" if altitude < LOW_SUN else "Noon")
    fog = weather.maybe("Fog")
    sight = fog.number("visualRange") if fog else CLEAR_SIGHT
    severity = (FOG_RANGE / max(sight, FOG_RANGE)) ** (1 / 3) if sight < CLEAR_SIGHT else 0.0
    return Sky(name.replace("MidRainySunset", "MidRainSunset"), severity)
