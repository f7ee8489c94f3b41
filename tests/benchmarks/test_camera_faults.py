"""How soon each camera fault stops the car, and how often a sound camera is taken for a faulty one."""

from collections import Counter

import numpy as np
from broken_cameras import FAULTS, drive_blind
from steerwatch.clock import TICK
from steerwatch.controllers.model import load_model
from steerwatch.monitor.loop.agent import run_agent
from steerwatch.monitor.loop.drivers import NetworkDriver
from steerwatch.monitor.loop.environments import simulate
from steerwatch.monitor.monitor import Monitor
from steerwatch.monitor.step import EpisodeKey
from steerwatch.rules import Level
from steerwatch.scenarios.embedded.simulator import EmbeddedSimulator
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.scenario import load_scenario
from steerwatch.scenarios.weather import WEATHERS

SIMULATOR = EmbeddedSimulator()
SEED = 52_000


def test_every_fault_stops_the_car_within_a_second():
    monitor, slowest = Monitor(load_model()), 0
    for fault in FAULTS:
        delays, outcomes = [], Counter()
        for number, weather in enumerate(list(WEATHERS.values()) * 2):
            scenario = load_scenario("curves" if number < len(WEATHERS) else "roundabout")
            episode = draw_episode(scenario, SIMULATOR.plan(scenario), weather, SEED + number)
            onset = int(np.random.default_rng(SEED + number).integers(20, 160))
            steps = drive_blind(SIMULATOR, episode, monitor, fault, onset)
            severe = (step.index for step in steps if step.decision.judgement.level is Level.SEVERE)
            delays.append((next(severe, np.inf) - onset) * TICK)
            outcomes[steps[-1].outcome.value] += 1
        print(f"\n{fault}: severe after {np.median(delays):.2f} s, at most {max(delays):.2f}; {dict(outcomes)}", end="")
        slowest = max(slowest, *delays)
    assert slowest < 1


def test_a_sound_camera_is_not_faulted():
    monitor, causes, faulted = Monitor(load_model(), policy=()), Counter(), set()

    def listen(step):
        causes[cause := step.decision.judgement.cause] += 1
        if cause:
            faulted.add((step.key.seed, step.observation.weather, cause))

    weathers = list(WEATHERS.values()) * 15
    for seed, weather in enumerate(weathers, SEED):
        scenario, keys = SIMULATOR.practice(seed), [EpisodeKey(0, 0, seed)]
        with simulate(SIMULATOR, [draw_episode(scenario, SIMULATOR.plan(scenario), weather, seed)], keys) as world:
            run_agent(world, NetworkDriver(monitor, keys), [listen])
    print(f"\n{len(weathers)} drives, {causes.total()} frames; faulted: {sorted(faulted)}")
    assert not faulted
