"""The checks that every simulator must pass. `steerwatch check` and the test suite run the same ones."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from math import dist
from pathlib import Path
from time import perf_counter
from typing import Literal

import cv2

from ...camera import Pixels
from ...errors import SteerwatchError
from ...files import write_new
from ..backends import open_simulator, simulator_named
from ..episode import draw_episode
from ..expert import Expert
from ..failures import SimulatorGone
from ..runner import EpisodeRunner, Outcome
from ..scenario import Scenario, built_in, load_scenario
from ..simulator import Control, Simulator
from ..weather import weather_named
from . import probes
from .probes import Failed

PICTURE_WIDTH = 512  # pixels
FURTHEST_START = 0.3  # metres from the car's place

Probe = Callable[[Simulator], str]
"""Gives what it measured, or raises `Failed`."""


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["passed", "failed", "skipped"]
    detail: str
    remedy: str = ""
    seconds: float = 0.0


def all_checks(
    simulator: Simulator, pictures: dict[str, Pixels], frames: Probe | None = None
) -> dict[str, Callable[[], str]]:
    """In an order that loads each town once. They add what they saw to `pictures`."""
    scenarios = sorted(
        map(load_scenario, built_in()), key=lambda each: simulator.capabilities.route_of(each).town or "", reverse=True
    )
    return {
        "expert drive": partial(_expert_drive, simulator),
        "practice roads": partial(_practice, simulator),
        **({"frames": partial(frames, simulator)} if frames else {}),
        **{f"scenario {each.name}": partial(_start, simulator, each, pictures) for each in scenarios},
        "camera": partial(probes.image_timing, simulator),
        "weather": partial(probes.weather, simulator),
        "obstacles": partial(probes.obstacles, simulator, pictures),
        "steering": partial(probes.steering, simulator),
        "speed": partial(probes.speed, simulator),
        "braking": partial(probes.braking, simulator),
        "tick rate": partial(probes.tick_rate, simulator),
    }


def check_simulator(name: str, host: str, port: int, out: Path, frames: Probe | None = None) -> Iterator[Check]:
    """Each result as it comes. Pictures go in the folder `out`. `frames` compares them with a model's."""
    pictures: dict[str, Pixels] = {}
    name = simulator_named(name)  # a mistyped one is the user's error, and no failed check
    with ExitStack() as stack:
        began = perf_counter()
        try:
            simulator = stack.enter_context(open_simulator(name, host, port))
        except SteerwatchError as error:
            yield _failure("version", error, began)
            return
        info = simulator.info
        gone = False
        yield Check("version", "passed", f"{info.name} {info.version}, driving {info.vehicle}", "", _since(began))
        for title, check in all_checks(simulator, pictures, frames).items():
            if gone:
                yield Check(title, "skipped", "the server has gone")
                continue
            began = perf_counter()
            try:
                result = Check(title, "passed", check(), "", _since(began))
            except (Failed, SteerwatchError) as error:
                result = _failure(title, error, began)
                gone = isinstance(error, SimulatorGone)
            while pictures:
                _save(out, *pictures.popitem())
            yield result


def _failure(name: str, error: Exception, began: float) -> Check:
    if isinstance(error, Failed):
        return Check(name, "failed", error.detail, error.remedy, _since(began))
    detail, _, remedy = str(error).partition(". ")
    return Check(name, "failed", detail, remedy, _since(began))


def _since(began: float) -> float:
    return round(perf_counter() - began, 2)


def _save(folder: Path, name: str, image: Pixels) -> None:
    scale = PICTURE_WIDTH / image.shape[1]
    large = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2BGR), None, fx=scale, fy=scale)
    write_new(folder / f"{name}.png", cv2.imencode(".png", large)[1].tobytes())


def _start(simulator: Simulator, scenario: Scenario, pictures: dict[str, Pixels]) -> str:
    route = simulator.plan(scenario)
    episode = draw_episode(scenario, route, weather_named("ClearNoon"), 0)
    with simulator.start([episode]) as batch:
        reading = batch.read(0)
    if reading.image is not None:
        pictures[scenario.name] = reading.image
    probes.picture(reading)
    miss = dist(reading.pose[:2], episode.start[:2])
    if miss > FURTHEST_START or reading.collided:
        problem = "in a collision" if reading.collided else f"{miss:.1f} m from its place"
        raise Failed(f"the car starts {problem}", f"Look at {scenario.name}.png, and clear what is in the way.")
    return f"{route.length:.0f} m{f' in {route.town}' if route.town else ''}"


def _practice(simulator: Simulator) -> str:
    lengths = [simulator.plan(simulator.practice(seed)).length for seed in range(10)]
    return f"planned {len(lengths)}, of {min(lengths):.0f} to {max(lengths):.0f} m"


def _expert_drive(simulator: Simulator) -> str:
    scenario = load_scenario("roundabout")
    episode = draw_episode(scenario, simulator.plan(scenario), weather_named("ClearNoon"), 0)
    runner = EpisodeRunner(episode)
    expert = Expert(episode)
    worst = 0.0
    with simulator.start([episode]) as batch:
        while True:
            _, state = runner.observe(batch.read(0))
            if outcome := runner.outcome(state, abandoned=False):
                break
            worst = max(worst, abs(state.offset))
            batch.step({0: runner.command(Control(expert.steering(state), episode.speed))})
    if outcome is not Outcome.COMPLETED:
        raise Failed(
            f"roundabout ended as {outcome} after {state.along:.0f} m",
            "See whether steering and speed pass, and clear the roundabout of other actors.",
        )
    return f"completes roundabout, at most {worst:.2f} m off its line"
