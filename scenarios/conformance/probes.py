"""Short manoeuvres on the `straight` road that show whether a simulator keeps the `Simulator` contract.

Each gives what it measured, or raises `Failed`. Their limits leave room for a real car's tyres and a real renderer.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import dist, pi, radians, tan
from statistics import median
from time import perf_counter

import numpy as np

from ...camera import Camera, Pixels
from ...clock import RATE
from ..episode import Episode, draw_episode
from ..geometry import Pose
from ..scenario import KINDS, ObstacleSpec, Start, load_scenario
from ..simulator import WHEELBASE, Batch, Command, Control, Reading, Simulator
from ..weather import weather_named

CRUISE = 30 / 3.6
STEERING_ERROR = 0.25  # as a share of what was asked for
SPEED_ERROR = 0.12
CREEP = 0.02  # metres in half a second, for a car that has not stopped
LONGEST_STOP = 8.0  # metres from 30 km/h
LEAST_RATE = 5  # ticks a second
SHOWN_AT = 8.0  # metres from the camera to an obstacle's near end

Size = tuple[float, float, float]  # length, width, height


class Failed(Exception):
    def __init__(self, detail: str, remedy: str) -> None:
        super().__init__(detail, remedy)
        self.detail = detail
        self.remedy = remedy


class Bench:
    """One car, with nothing between it and the simulator."""

    def __init__(self, batch: Batch, episode: Episode) -> None:
        self._batch = batch
        self.weather = episode.weather
        self.obstacles = [obstacle.pose(episode.route) for obstacle in episode.obstacles]
        self.now = batch.read(0)
        self.sizes = [obstacle.size for obstacle in episode.obstacles]
        for index, footprint in enumerate(self.now.sizes):  # a simulator's own things may be smaller
            self.sizes[index] = (*footprint, self.sizes[index][2])

    def drive(self, ticks: int, speed: float = 0.0, steering: float = 0.0) -> list[Reading]:
        readings = []
        for _ in range(ticks):
            self._batch.step({0: Command(Control(steering, speed), tuple(self.obstacles), self.weather)})
            readings.append(self._batch.read(0))
        self.now = readings[-1]
        return readings


@contextmanager
def _bench(simulator: Simulator, speed: float = 0.3, kinds: Sequence[str] = ()) -> Iterator[Bench]:
    """The obstacles wait behind the car."""
    waiting = tuple(ObstacleSpec(kind=(kind,), along=(6 * n, 6 * n), shade=(0.9, 0.9)) for n, kind in enumerate(kinds))
    ahead = 6 * len(kinds) + 4
    start = Start(along=(ahead, ahead), offset=(0, 0), heading=(0, 0))
    scenario = load_scenario("straight").model_copy(update={"speed": speed * 3.6, "start": start, "obstacles": waiting})
    episode = draw_episode(scenario, simulator.plan(scenario), weather_named("ClearNoon"), 0)
    with simulator.start([episode]) as batch:
        yield Bench(batch, episode)


def image_timing(simulator: Simulator) -> str:
    """A van is put before the standing car, and must show in that very tick's image."""
    camera = simulator.info.camera
    with _bench(simulator, kinds=["van"]) as bench:
        before = picture(bench.drive(8)[-1])
        bench.obstacles[0] = _in_front_of(bench.now.pose, camera, bench.sizes[0])
        shown = [_covered(before, picture(reading), camera, bench.sizes[0]) for reading in bench.drive(4)]
    if before.shape != (*camera.shape, 3):
        raise Failed(f"images have the shape {before.shape}", "Use a server with CARLA's standard camera.")
    if not shown[0] > shown[-1] / 2:
        raise Failed("images lag behind their ticks", "Close every other client, and restart the server.")
    return f"{camera.width}x{camera.height}, each image shows its own tick"


def weather(simulator: Simulator) -> str:
    with _bench(simulator) as bench:
        noon = picture(bench.drive(2)[-1]).mean()
        bench.weather = weather_named("ClearNight")
        night = picture(bench.drive(10)[-1]).mean()
    measured = f"mean brightness {noon:.0f} at noon and {night:.0f} at night"
    if night > 0.85 * noon:
        raise Failed(measured, "The server ignores the weather. Use a release of CARLA with its standard towns.")
    return measured


def obstacles(simulator: Simulator, pictures: dict[str, Pixels]) -> str:
    camera = simulator.info.camera
    unseen = []
    shown = []
    with _bench(simulator, kinds=list(KINDS)) as bench:
        bench.drive(6)
        for index, kind in enumerate(KINDS):
            before = picture(bench.drive(2)[-1])
            waiting = bench.obstacles[index]
            bench.obstacles[index] = _in_front_of(bench.now.pose, camera, bench.sizes[index])
            shown.append(picture(bench.drive(3)[-1]))
            bench.obstacles[index] = waiting
            if _covered(before, shown[-1], camera, bench.sizes[index]) < 0.1:
                unseen.append(kind)
    pictures["obstacle-kinds"] = np.vstack([np.hstack(shown[: len(shown) // 2]), np.hstack(shown[len(shown) // 2 :])])
    if unseen:
        raise Failed(
            f"not seen where it was put: {', '.join(unseen)}",
            "Look at obstacle-kinds.png, and leave such kinds out of your scenarios.",
        )
    widths = ", ".join(f"{kind} {size[1]:.2f}" for kind, size in zip(KINDS, bench.sizes, strict=True))
    return f"all {len(KINDS)} kinds are seen where they were put; metres wide: {widths}"


def steering(simulator: Simulator) -> str:
    gains = []
    for angle in (-6.0, 6.0):
        with _bench(simulator, 4.0) as bench:
            first, *_, last = (reading.pose for reading in bench.drive(22, 4.0, angle)[10:])
        turned = (last.yaw - first.yaw + pi) % (2 * pi) - pi
        gains.append(turned / max(dist(first[:2], last[:2]), 1e-3) / (tan(radians(angle)) / WHEELBASE))
    measured = f"the car turns {gains[0]:.2f} times as much as asked to the left, {gains[1]:.2f} to the right"
    if max(abs(gain - 1) for gain in gains) > STEERING_ERROR:
        raise Failed(measured, "The vehicle does not steer as its physics control says. Use CARLA's standard vehicles.")
    return measured


def speed(simulator: Simulator) -> str:
    with _bench(simulator, CRUISE) as bench:
        cruising = [bench.now.speed, *(reading.speed for reading in bench.drive(2 * RATE, CRUISE))]
        slowed = bench.drive(3 * RATE, CRUISE / 2)[-1].speed
    measured = f"holds {3.6 * min(cruising):.1f} to {3.6 * max(cruising):.1f} km/h for 30, {3.6 * slowed:.1f} for 15"
    if max(abs(each - CRUISE) for each in (*cruising, slowed + CRUISE / 2)) > SPEED_ERROR * CRUISE:
        raise Failed(measured, "Clear the road at the start of `straight`, and use CARLA's standard vehicles.")
    return measured


def braking(simulator: Simulator) -> str:
    with _bench(simulator, CRUISE) as bench:
        began = bench.drive(5, CRUISE)[-1].pose
        readings = bench.drive(3 * RATE)
    metres = dist(began[:2], bench.now.pose[:2])
    creep = dist(readings[-RATE // 2].pose[:2], bench.now.pose[:2])
    measured = f"{metres:.1f} m from 30 km/h, and {'still moving' if creep > CREEP else 'stays stopped'}"
    if metres > LONGEST_STOP or creep > CREEP:
        raise Failed(measured, f"Warnings count on a stop within {LONGEST_STOP:g} m. Lower your scenarios' `speed`.")
    return measured


def tick_rate(simulator: Simulator) -> str:
    seconds = []
    with _bench(simulator, CRUISE) as bench:
        for _ in range(15):
            began = perf_counter()
            bench.drive(1, CRUISE)
            seconds.append(perf_counter() - began)
    rate = 1 / median(seconds)
    measured = f"{rate:.0f} ticks a second; real time is {RATE}"
    if rate < LEAST_RATE:
        raise Failed(measured, "Give the server a GPU to itself, and start it with -RenderOffScreen.")
    return measured


def picture(reading: Reading) -> Pixels:
    if reading.image is None or reading.image.std() < 1:
        raise Failed("the camera's image is blank", "Start the server with a GPU, and without -nullrhi.")
    return reading.image


def _in_front_of(car: Pose, camera: Camera, size: Size) -> Pose:
    return car.moved(camera.ahead + SHOWN_AT + size[0] / 2)


def _covered(before: Pixels, after: Pixels, camera: Camera, size: Size) -> float:
    """The share of an obstacle's expected outline in which the image has changed."""
    _, width, height = size
    scale = camera.focal_length / SHOWN_AT  # pixels a metre
    foot = camera.horizon + camera.above * scale
    left = (camera.width - width * scale) / 2
    rows = slice(max(round(foot - height * scale), 0), round(foot))
    columns = slice(max(round(left), 0), round(left + width * scale))
    return float((np.abs(after.astype(int) - before)[rows, columns].max(axis=2) > 15).mean())
