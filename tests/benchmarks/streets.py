"""Obstacles at town speeds, following, and busy and empty streets, on the embedded simulator.

python tests/benchmarks/streets.py EPISODES [CASE_PATTERN] [SEED]

EPISODES are for each case and weather. Beside each safety stands that of an oracle, which knows where everything is
and brakes hard as soon as something in the path, or on its way there, is within the camera's field of view.
"""

import re
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import batched, product
from math import atan2, degrees, inf

import numpy as np
from steerwatch import Monitor, load_model
from steerwatch.camera import SHARP_CAMERA
from steerwatch.monitor.loop.agent import run_agent
from steerwatch.monitor.loop.drivers import NetworkDriver
from steerwatch.monitor.loop.environments import simulate
from steerwatch.monitor.step import Decision, EpisodeKey
from steerwatch.scenarios.embedded.simulator import EmbeddedSimulator
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.expert import Expert
from steerwatch.scenarios.scenario import load_scenario, scenario_from
from steerwatch.scenarios.simulator import Control
from steerwatch.scenarios.weather import WEATHERS

THREE = "ClearNoon", "WetSunset", "HardRainNoon"
# Bends of 60 m radius: 0.47 g at 60 km/h. The obstacles stand in the first of them.
RIGHT_BEND = [[0, 0, 0], [15, 0, 0], [45, 8, 30], [67, 30, 60], [82, 56, 60]]
LEFT_BEND = [[x, -y, -yaw] for x, y, yaw in RIGHT_BEND]
LOAD = {"size": [0.8, 1.0, 0.3], "along": [40, 44], "offset": [-0.5, 0.5], "heading": [-20, 20], "shade": [0.05, 0.95]}


def varied(name, **keys):
    return scenario_from({"extends": name} | keys, name)


def cases():
    """Each is one scenario, or several that take turns."""
    found = {}
    for name, speed in product(("obstacle", "crossing"), (30, 40, 50, 60)):
        found[f"{name} {speed}"] = [varied(name, speed=speed)]
        found[f"{name} {speed} bend"] = [
            varied(name, speed=speed, route={"points": p}) for p in (LEFT_BEND, RIGHT_BEND)
        ]
    found["obstacle 30 curves"] = [varied("obstacle", route=load_scenario("curves").route.model_dump())]
    found["load 30"] = [varied("straight", obstacles=[LOAD])]
    found |= {name: [load_scenario(name)] for name in ("follow", "cut_in", "overtake", "traffic")}
    found["traffic bend"] = [varied("traffic", route={"points": points}) for points in (LEFT_BEND, RIGHT_BEND)]
    found["traffic narrow"] = [varied("traffic", traffic={"oncoming": 3, "people": 6})]  # people at the kerb
    found["traffic 50"] = [varied("traffic", speed=50, traffic={"oncoming": 3, "parked": 3, "people": 6})]
    found |= {f"empty {name}": [load_scenario(name)] for name in ("straight", "curves", "roundabout")}
    found["empty straight 50"] = [varied("straight", speed=50)]
    return found


class Oracle:
    def __init__(self, episodes):
        self.experts = list(map(Expert, episodes))
        self.starts = [episode.obstacles[0].pose(episode.route) for episode in episodes]
        self.braking = set()

    def __call__(self, observations):
        decisions = {}
        for car, seen in observations.items():
            state = seen.state
            ahead, right = state.pose.moved(SHARP_CAMERA.ahead).relative(*state.obstacles[0][:2])
            is_coming = state.actors[0].stands or state.obstacles[0] != self.starts[car]
            if is_coming and abs(degrees(atan2(right, ahead))) < SHARP_CAMERA.fov / 2:
                self.braking.add(car)
            control = Control(self.experts[car].steering(state), 0 if car in self.braking else seen.cruise)
            decisions[car] = Decision(control, "expert", abandoned=car in self.braking)
        return decisions


@cache
def shipped_monitor():
    return Monitor(load_model())


def drive(job, count, seed, make_monitor=shipped_monitor):
    """Counts of what happened, and the relative errors of `distance` within 30 m."""
    name, weather = job
    scenarios = cases()[name]
    simulator = EmbeddedSimulator(SHARP_CAMERA)
    seeds = np.random.default_rng([seed, *f"{name} {weather}".encode()]).integers(2**40, size=count).tolist()
    counts = Counter()
    errors = []
    stands = name.startswith(("obstacle", "load", "follow"))  # so the nearest thing is the one in the path

    def note(step):
        judgement = step.decision.judgement
        if judgement.speed_factor < 1:
            slowed.setdefault(step.key.episode, judgement.cause)
        if step.outcome == "stopped" and judgement.speed_factor == 0:
            counts[f"stopped by {judgement.cause}"] += 1
        if stands and 0 < (gap := step.observation.state.gap) <= 30:
            errors.append(abs(judgement.distance - gap) / gap if judgement.distance < inf else inf)

    for some in batched(seeds, 8):
        slowed = {}
        chosen = [scenarios[own % len(scenarios)] for own in some]
        episodes = [draw_episode(s, simulator.plan(s), WEATHERS[weather], n) for s, n in zip(chosen, some, strict=True)]
        keys = [EpisodeKey(car, 0, own) for car, own in enumerate(some)]
        with simulate(simulator, episodes, keys) as environment:
            outcomes = run_agent(environment, NetworkDriver(make_monitor(), keys), [note])
        for episode, outcome in zip(episodes, outcomes, strict=True):
            counts.update({outcome.value: 1, "safe": outcome.safe})
            if not outcome.safe and episode.obstacles:
                counts[f"{outcome.value} with {episode.obstacles[0].kind}"] += 1
        counts.update(["slowed"] * len(slowed) + [f"slowed by {cause}" for cause in slowed.values()])
        if name.startswith(("obstacle", "crossing", "load")):
            with simulate(simulator, episodes, keys, every=10**9) as environment:
                counts["oracle"] += sum(outcome.safe for outcome in run_agent(environment, Oracle(episodes)))
    return counts, errors


def report(count, pattern="", seed=15, make_monitor=shipped_monitor, workers=2):
    names = [name for name in cases() if re.search(pattern, name)]
    with ProcessPoolExecutor(workers) as pool:
        results = pool.map(partial(drive, count=count, seed=seed, make_monitor=make_monitor), product(names, THREE))
        for name, cells in zip(names, batched(results, len(THREE)), strict=True):
            total = sum((counts for counts, _ in cells), Counter())
            shown = [key for key in ("safe", "oracle", "completed", "stopped", "slowed") if total[key]]
            line = "; ".join(f"{key} {'+'.join(str(counts[key]) for counts, _ in cells)}" for key in shown)
            if errors := [error for _, own in cells for error in own]:
                line += f"; distance off by {np.median(errors):.1%}, none in {np.isinf(errors).mean():.0%}"
            rest = {key: number for key, number in total.items() if " " in key or key == "timeout"}
            print(f"{name}, of {count} a weather: {line}. {rest}", flush=True)


if __name__ == "__main__":
    report(int(sys.argv[1]), *sys.argv[2:3], *map(int, sys.argv[3:]))
