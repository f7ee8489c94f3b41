"""The CARLA adapter against the test server: its cost, its leaks, and a model made through it. Run with `pytest -s`."""

import json
from contextlib import closing
from time import perf_counter, process_time

import numpy as np
import psutil
from steerwatch.clock import TICK
from steerwatch.scenarios.backends import open_simulator
from steerwatch.scenarios.simulator import Command, Control
from wire.drives import clients, episode_of, expert_drive
from wire.launch import WireServer, in_client

TICKS, ROUNDS = 200, 5

# The least that any camera agent does: control, tick, wait for the image. It prints what `timed` gives.
BARE = """
from queue import SimpleQueue
from statistics import median
from time import perf_counter, process_time

port, ticks = map(int, sys.argv[1:])
client = carla.Client("127.0.0.1", port, 2)
world = client.get_world()
found = world.get_settings()
world.apply_settings(carla.WorldSettings(synchronous_mode=True, fixed_delta_seconds=0.05))
world.set_weather(carla.WeatherParameters.ClearNoon)
library = world.get_blueprint_library()
car = world.spawn_actor(library.find("vehicle.lincoln.mkz_2020"), world.get_map().get_spawn_points()[0])
lens = library.find("sensor.camera.rgb")
for name, value in {"image_size_x": "256", "image_size_y": "192", "fov": "70"}.items():
    lens.set_attribute(name, value)
camera = world.spawn_actor(lens, carla.Transform(carla.Location(2.0, 0, 1.7), carla.Rotation(pitch=-7)), car)
images = SimpleQueue()
camera.listen(images.put)
for _ in range(30):
    world.tick()

spans = []
began = process_time()
for _ in range(ticks):
    at = perf_counter()
    car.apply_control(carla.VehicleControl(brake=1.0))
    frame = world.tick()
    while images.get(timeout=10).frame < frame:
        pass
    spans.append(perf_counter() - at)
print(json.dumps([1000 * median(spans), 1000 * (process_time() - began) / ticks]))
camera.stop()
camera.destroy()
car.destroy()
world.apply_settings(found)
"""


def bare_ticks(port):
    return json.loads(in_client(BARE, port, TICKS))


def adapter_ticks(port):
    with open_simulator("carla", port=port) as simulator:
        episode = episode_of(simulator, speed=1)
        episode = episode_of(simulator, speed=1, start=episode.scenario.start.model_copy(update={"along": (10, 10)}))
        command, [client] = {0: Command(Control(0.0, 0.0), (), episode.weather)}, clients()
        with simulator.start([episode]) as batch:
            return timed(lambda: (batch.step(command), batch.read(0)), lambda: process_time() + sum(client.cpu_times()))


def timed(tick, cpu):
    """Milliseconds a tick: the median by the clock, and the mean of the client's CPU time."""
    spans, began = [], cpu()
    for _ in range(TICKS):
        at = perf_counter()
        tick()
        spans.append(perf_counter() - at)
    return 1000 * np.median(spans), 1000 * (cpu() - began) / TICKS


def test_the_adapter_adds_at_most_2_ms_to_a_tick(carla_server):
    carla_server.enter("Town01")
    rounds = [(bare_ticks(carla_server.port), adapter_ticks(carla_server.port)) for _ in range(ROUNDS)]
    bare, ours = np.median(rounds, axis=0)
    print(f"\nms a tick (wall, client CPU): bare client {bare.round(2)}, adapter {ours.round(2)}")
    assert (ours - bare).max() <= 2


def test_200_episodes_leak_nothing(carla_server):
    carla_server.enter("Town01")
    before, held = carla_server.world(), []
    with open_simulator("carla", port=carla_server.port) as simulator:
        for seed in range(200):
            expert_drive(simulator, episode_of(simulator, ("obstacle", "crossing")[seed % 2], seed=seed, horizon=1.0))
            assert carla_server.state()["actors"] == []
            both = psutil.Process(), *clients()
            held.append([(each.memory_info().rss / 1e6, each.num_fds(), each.num_threads()) for each in both])
    assert carla_server.world() == before
    early, late = np.median(held[10:30], axis=0), np.median(held[-20:], axis=0)
    print(f"\nMB, files and threads of the caller and the client\nat episode 20:\n{early}\nat episode 190:\n{late}")
    assert (late - early).max() < 3


def test_the_model_adapted_to_another_look_drives_and_stops(cli, outside_data, tmp_path):
    maps, model = outside_data / "maps", tmp_path / "model.safetensors"
    with closing(WireServer(maps / "Town03.xodr", maps / "Town01.xodr")) as server:
        server.inject(other_look=True)
        began = server.state()["frame"]
        print(cli.json("train", *server.flags, "--out", model))
        minutes = (server.state()["frame"] - began) * TICK / 60
        flags = (*server.flags, "--model", model, "--headless")

        def ends(name, weather):
            drives = (
                cli.json("drive", name, *flags, "--weather", weather, "--seed", n, cwd=tmp_path) for n in range(6)
            )
            return [own["outcome"] for own in drives]

        outcomes = {"roundabout": ends("roundabout", "ClearNoon")}
        outcomes |= {weather: ends("obstacle", weather) for weather in ("ClearNoon", "WetSunset", "HardRainNoon")}
    print(f"{minutes:.1f} simulated minutes", outcomes)
    assert minutes <= 20
    assert outcomes.pop("roundabout").count("completed") >= 5
    assert min(own.count("stopped") for own in outcomes.values()) >= 5
