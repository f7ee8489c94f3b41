"""The calls that the test server answers, under CARLA's names for them."""

from math import dist, hypot, radians

from steerwatch.scenarios.geometry import Pose

from .car import AXLES, CHANGE_DOWN, CHANGE_UP, FINAL_RATIO, GEARS, LOCK, MAX_RPM, STEERING_CURVE, TRACK, WHEEL_RADIUS
from .protocol import COLOUR, FLOAT, INT, STRING, Bare, Refused
from .stepping import WORLD_STREAM, Stepper
from .towns import stand_ins
from .world import BLUEPRINTS, Actor

CAMERA = [("image_size_x", INT, "800"), ("image_size_y", INT, "600"), ("fov", FLOAT, "90"), ("sensor_tick", FLOAT, "0")]
CAMERA += [("motion_blur_intensity", FLOAT, "0.45")]


class Service(Stepper):
    def __init__(self, files, port):
        super().__init__({path.stem: path.read_text() for path in files} or stand_ins(), port)

    def version(self):
        return self.faults.version

    def get_episode_info(self):
        return [self.episode, [self.ports.token(WORLD_STREAM)]]

    def get_sensor_token(self, stream):
        return [self.ports.token(stream)]

    def get_episode_settings(self):
        return self.settings

    def set_episode_settings(self, settings):
        self.settings = settings
        return self.frame

    def get_required_files(self, folder):
        return []

    def query_lights_state(self, client):
        return []

    def get_available_maps(self):
        return [f"/Game/Carla/Maps/{name}" for name in self.maps if name not in self.faults.without]

    def get_map_info(self):
        self.map_changed = False
        return [f"Carla/Maps/{self.town}", [[[396.3, 290.0, 0.5], [0.0, -90.0, 0.0]]] * (self.town == "Town01")]

    def get_map_data(self):
        return self.maps[self.town]

    def load_new_episode(self, name, reset_settings, layers) -> None:
        if (name := name.rsplit("/", 1)[-1]) not in self.maps:
            raise Refused(f"Map '{name}' not found")
        self.load(name, reset_settings)

    def get_weather_parameters(self):
        return self.weather

    def set_weather_parameters(self, weather) -> None:
        if not self.faults.fixed_weather:
            self.weather = weather
            for actor in self.actors.values():
                actor.catch(weather)

    def get_actor_definitions(self):
        definitions = []
        for uid, name in enumerate(BLUEPRINTS, 1):
            attributes = [("role_name", STRING, "default")]
            attributes += [("color", COLOUR, "20,60,160")] * name.startswith("vehicle.")
            attributes += CAMERA * (name == "sensor.camera.rgb")
            described = [[key, kind - self.is_0_9_15, value, [], True, False] for key, kind, value in attributes]
            definitions += [[uid, name, name.replace(".", ","), described]] * (name not in self.faults.without)
        return definitions

    def spawn_actor(self, description, transform):
        actor = self._actor(description, transform)
        ground = self.scenery.ground(actor.pose.x, actor.pose.y, actor.z)
        solid = actor.type.startswith(("vehicle.", "walker."))
        blocked = any(dist(actor.pose[:2], (x, y)) <= radius for x, y, radius in self.faults.blocked)
        if solid and (blocked or ground is None or any(map(actor.touches, self.actors.values()))):
            raise Refused("Spawn failed because of collision at spawn position")
        actor.ground = ground or 0.0
        self.actors[actor.id] = actor
        return self.describe(actor)

    def spawn_actor_with_parent(self, description, transform, parent, attachment, socket=None):
        actor = self._actor(description, transform)
        actor.parent = self._find(parent).id
        self.actors[actor.id] = actor
        actor.connecting = self.faults.stream_lag
        actor.catch(self.weather)
        return self.describe(actor)

    def get_actors_by_id(self, ids):
        return [self.describe(self.actors[each]) for each in ids if each in self.actors]

    def get_actor_bounding_box(self, actor):
        return self.describe(self._find(actor))[3]

    def destroy_actor(self, actor):
        del self.actors[self._find(actor).id]
        return True

    def get_physics_control(self, actor):
        car = self._find(actor)
        wheels = [
            [
                3.5,
                0.25,
                LOCK * (ahead > 0),
                100 * WHEEL_RADIUS,
                1500.0,
                3000.0,
                2.0,
                17.0,
                1000.0,
                [100 * x, 100 * y, 35.5],
            ]
            for ahead in (AXLES / 2, -AXLES / 2)
            for x, y, _ in (car.pose.moved(ahead, right) for right in (-TRACK / 2, TRACK / 2))
        ]
        engine = [[[0.0, 400.0], [5000.0, 500.0]], MAX_RPM, 1.0, 0.15, 2.0, 0.35, True, 0.0, 10.0, FINAL_RATIO]
        gears = [[ratio, CHANGE_DOWN, CHANGE_UP] for ratio in GEARS]
        return [*engine, gears, 1700.0, 0.3, [0.0, 0.0, 0.0], STEERING_CURVE, wheels, False]

    def apply_control_to_vehicle(self, actor, control) -> None:
        self._find(actor).control = control

    def set_actor_transform(self, actor, transform) -> None:
        found = self._find(actor)
        (x, y, z), (pitch, yaw, _) = transform
        found.pose = Pose(x, y, radians(yaw))
        found.z = z
        found.pitch = pitch

    def set_actor_target_velocity(self, actor, velocity) -> None:
        self._find(actor).speed = hypot(*velocity[:2])

    def set_actor_simulate_physics(self, actor, enabled) -> None:
        self._find(actor).physics = enabled

    def set_vehicle_light_state(self, actor, lights) -> None:
        self._find(actor).lights = lights

    def apply_batch(self, commands, tick):
        kinds = {
            1: self.destroy_actor,
            2: self.apply_control_to_vehicle,
            6: self.set_actor_transform,
            8: self.set_actor_target_velocity,
            14: self.set_actor_simulate_physics,
            18: self.set_vehicle_light_state,
        }
        responses = Bare()
        for [[kind, body]] in commands:
            try:
                kinds[kind](*body)
                responses.append([[1, body[0]]])
            except Refused as refusal:
                responses.append([[0, [str(refusal)]]])
        return responses

    def test_inject(self, faults) -> None:
        self.inject(faults)

    def test_reset(self) -> None:
        self.reset()

    def test_state(self):
        return {
            "town": self.town,
            "loads": self.loads,
            "frame": self.frame,
            "settings": self.settings,
            "weather": self.weather,
            "actors": [
                {"id": actor.id, "type": actor.type, "role": actor.attributes["role_name"]}
                | {"x": actor.pose.x, "y": actor.pose.y, "z": actor.z, "lights": actor.lights}
                | {"yaw": actor.pose.yaw, "on_lens": sorted(actor.on_lens)}
                for actor in self.actors.values()
            ],
        }

    def _actor(self, description, transform):
        (x, y, z), (pitch, yaw, _) = transform
        return Actor(next(self.ids), description, Pose(x, y, radians(yaw)), z, pitch)

    def _find(self, actor):
        if actor not in self.actors:
            raise Refused(f"Actor could not be found in the registry. Actor Id: {actor}")
        return self.actors[actor]
