"""CARLA's weather presets, in CARLA's units."""

from dataclasses import dataclass

from ..settings import choose


@dataclass(frozen=True)
class Weather:
    """A preset's name and those of its parameters that the embedded simulator draws."""

    name: str
    cloudiness: float  # 0-100, like the next two
    precipitation: float
    precipitation_deposits: float
    sun_altitude_angle: float  # degrees
    fog_density: float  # 0-100
    fog_distance: float = 0.75  # metres before the fog begins
    dust_storm: float = 0


def _presets() -> dict[str, Weather]:
    # cloud, rain, puddles, fog by day
    skies = {
        "Clear": (5, 0, 0, 2),
        "Cloudy": (60, 0, 0, 3),
        "Wet": (5, 0, 50, 3),
        "WetCloudy": (60, 0, 50, 3),
        "SoftRain": (20, 30, 50, 3),
        "MidRainy": (60, 60, 60, 3),
        "HardRain": (100, 100, 90, 7),
    }
    presets = []
    for sky, (cloud, rain, puddles, fog) in skies.items():
        sunset = "MidRainSunset" if sky == "MidRainy" else f"{sky}Sunset"
        sunset_fog = 2 if sky in ("Wet", "WetCloudy", "SoftRain") else fog
        night_cloud = {"SoftRain": 60, "MidRainy": 80}.get(sky, cloud)
        night_fog = 100 if sky == "HardRain" else 60
        night_fog_distance = 75 if sky in ("Clear", "Wet") else 0.75
        presets += [
            Weather(f"{sky}Noon", cloud, rain, puddles, 45, fog),
            Weather(sunset, cloud, rain, puddles, 15, sunset_fog),
            Weather(f"{sky}Night", night_cloud, rain, puddles, -90, night_fog, night_fog_distance),
        ]
    presets.append(Weather("DustStorm", 100, 0, 0, 45, 2, dust_storm=100))
    return {preset.name: preset for preset in presets}


WEATHERS = _presets()


def weather_named(name: str) -> Weather:
    return WEATHERS[choose(name, WEATHERS, "weather")]
