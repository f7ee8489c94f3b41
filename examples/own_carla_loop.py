"""Add the monitor to a CARLA loop of your own. The lines marked `monitor` are all that it takes.

python examples/own_carla_loop.py MODEL [PORT]

It imports `carla` itself, so it needs Python 3.12, with `pip install . carla`.
"""

import sys
from queue import Queue

import carla
import numpy as np
from steerwatch.controllers.model import load_model
from steerwatch.monitor.monitor import Monitor
from steerwatch.scenarios.carla.controls import Cruise, Steering

monitor = Monitor(load_model(sys.argv[1]))  # monitor

client = carla.Client("127.0.0.1", int(sys.argv[2]) if len(sys.argv) > 2 else 2000)
client.set_timeout(20)
world = client.get_world()
settings_before = world.get_settings()
settings = world.get_settings()
actors = []
settings.synchronous_mode = True
settings.fixed_delta_seconds = 0.05
try:
    world.apply_settings(settings)
    library = world.get_blueprint_library()
    car = world.spawn_actor(library.find("vehicle.lincoln.mkz_2020"), world.get_map().get_spawn_points()[0])
    actors.append(car)
    blueprint = library.find("sensor.camera.rgb")  # thresholds hold only for the camera that they were calibrated on
    for name, value in {"image_size_x": 256, "image_size_y": 192, "fov": 70, "motion_blur_intensity": 0}.items():
        blueprint.set_attribute(name, str(value))
    camera = world.spawn_actor(blueprint, carla.Transform(carla.Location(2.0, 0, 1.7), carla.Rotation(pitch=-7)), car)
    actors.append(camera)
    images = Queue()
    camera.listen(images.put)
    car.apply_control(carla.VehicleControl(manual_gear_shift=True, gear=1))
    for _ in range(20):  # the car lands, and the camera connects
        world.tick()
    steering = Steering.of(car.get_physics_control())
    cruise = Cruise()

    for step in range(200):
        frame = world.tick()
        while (image := images.get(timeout=20)).frame < frame:
            pass
        rgb = np.frombuffer(image.raw_data, np.uint8).reshape(image.height, image.width, 4)[:, :, 2::-1].copy()
        speed = car.get_velocity().length()
        judgement = monitor.judge(rgb, speed)  # monitor
        throttle, brake = cruise.pedals(30 / 3.6 * judgement.speed_factor, speed)  # monitor
        car.apply_control(carla.VehicleControl(throttle, steering.steer(judgement.steering, speed), brake))
        if step % 20 == 0:
            print(f"{step / 20:3.0f} s  {speed * 3.6:3.0f} km/h  {judgement.level.label} {judgement.cause}")
finally:
    for actor in reversed(actors):
        if isinstance(actor, carla.Sensor):
            actor.stop()
        actor.destroy()
    world.apply_settings(settings_before)
