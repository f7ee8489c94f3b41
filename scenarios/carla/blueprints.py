"""Which of CARLA's blueprints stands for each thing."""

import fnmatch
from random import Random

import carla

from ...errors import SteerwatchError
from .messages import CameraMount, ObstacleRequest

ROLE = "steerwatch"  # the role_name of every actor that we spawn, by which a later run knows our leftovers

CARS = ("vehicle.lincoln.mkz_2020", "vehicle.lincoln.mkz_2017", "vehicle.tesla.model3", "vehicle.audi.tt")

# For each kind, its usual blueprints, of which an episode draws one; then what will do if the server has none of them.
OBSTACLES = {
    "car": (
        ("vehicle.tesla.model3", "vehicle.audi.tt", "vehicle.toyota.prius", "vehicle.seat.leon"),
        ("vehicle.lincoln.*", "vehicle.audi.*"),
    ),
    "van": (
        ("vehicle.mercedes.sprinter", "vehicle.volkswagen.t2"),
        ("vehicle.ford.ambulance", "vehicle.carlamotors.*"),
    ),
    "pedestrian": (("walker.pedestrian.000[1-8]",), ("walker.pedestrian.*",)),
    "cyclist": (
        ("vehicle.diamondback.century", "vehicle.gazelle.omafiets", "vehicle.bh.crossbike"),
        ("vehicle.vespa.*", "vehicle.yamaha.*"),
    ),
    "box": (("static.prop.box0[1-3]",), ("static.prop.haybale", "static.prop.barrel")),
    "barrel": (("static.prop.barrel",), ("static.prop.trashcan*",)),
    "barrier": (("static.prop.streetbarrier",), ("static.prop.warningconstruction", "static.prop.bench*")),
    "bin": (("static.prop.bin",), ("static.prop.trashcan*", "static.prop.container")),
    "cone": (("static.prop.trafficcone0[12]", "static.prop.constructioncone"), ("static.prop.barrel",)),
    "boulder": (("static.prop.haybale",), ("static.prop.trashbag", "static.prop.barrel")),  # the library has no rock
}


class Blueprints:
    def __init__(self, world: carla.World) -> None:
        self._library = world.get_blueprint_library()
        self._names = sorted(blueprint.id for blueprint in self._library)

    def car(self) -> carla.ActorBlueprint:
        return self._make(self._matching("the car", *((name,) for name in CARS))[0])

    def camera(self, camera: CameraMount) -> carla.ActorBlueprint:
        # `sensor_tick` stays at 0: with any other value, images skip ticks unevenly.
        return self._make(
            self._matching("the camera", ("sensor.camera.rgb",))[0],
            image_size_x=camera.width,
            image_size_y=camera.height,
            fov=camera.fov,
            motion_blur_intensity=0.0,
        )

    def collision_sensor(self) -> carla.ActorBlueprint:
        return self._make(self._matching("the collision sensor", ("sensor.other.collision",))[0])

    def obstacle(self, obstacle: ObstacleRequest, rng: Random) -> carla.ActorBlueprint:
        name = rng.choice(self._matching(f"a {obstacle.kind}", *OBSTACLES[obstacle.kind]))
        colour = ",".join(str(round(255 * share)) for share in obstacle.colour)
        return self._make(name, color=colour, is_invincible="true")

    def _matching(self, what: str, *tiers: tuple[str, ...]) -> list[str]:
        for patterns in tiers:
            if names := [name for pattern in patterns for name in fnmatch.filter(self._names, pattern)]:
                return names
        tried = ", ".join(pattern for patterns in tiers for pattern in patterns)
        raise SteerwatchError(
            f"The CARLA server has no blueprint for {what}; tried {tried}. Use a server with CARLA's standard assets."
        )

    def _make(self, name: str, **attributes: object) -> carla.ActorBlueprint:
        """Attributes that this blueprint lacks, such as a prop's colour, are passed over."""
        blueprint = self._library.find(name)
        for key, value in {"role_name": ROLE, **attributes}.items():
            if blueprint.has_attribute(key) and blueprint.get_attribute(key).is_modifiable:
                blueprint.set_attribute(key, str(value))
        return blueprint
