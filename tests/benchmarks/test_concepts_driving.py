"""Theories of the shipped model on 20,000 frames of its own driving. Run with `pytest -s`."""

import resource
import time

import numpy as np
from steerwatch.controllers.model import load_model
from steerwatch.explain.concepts.results import Analysis
from steerwatch.explain.concepts.wording import describe
from steerwatch.monitor.loop.driving import drive
from steerwatch.monitor.monitor import Monitor
from steerwatch.scenarios.backends import open_simulator
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.scenario import built_in, load_scenario
from steerwatch.scenarios.weather import WEATHERS

FRAMES = 20_000


def record(folder, first_seed=1000):
    """Every built-in scenario in turn, and every third drive on a random road; each in a random weather."""
    monitor = Monitor(load_model())
    names = built_in()
    rng = np.random.default_rng(first_seed)
    runs = []
    frames = 0
    with open_simulator() as simulator:
        while frames < FRAMES:
            seed = first_seed + len(runs)
            name = names[(seed - seed // 3) % len(names)]
            scenario = simulator.practice(seed) if seed % 3 == 0 else load_scenario(name)
            episode = draw_episode(scenario, simulator.plan(scenario), WEATHERS[rng.choice(list(WEATHERS))], seed)
            runs.append(folder / str(seed))
            frames += drive(simulator, episode, monitor, runs[-1]).frames
    return runs


def test_steering_fidelity_and_time(cli, tmp_path):
    runs = record(tmp_path)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    began = time.perf_counter()
    analysis = Analysis(**cli.json("concepts", *runs))
    wall = time.perf_counter() - began
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"\n{describe(analysis)}\n\n{len(runs)} drives: {cpu:.1f} s of CPU time, {wall:.1f} s of wall time")

    theories = {theory.target: theory for theory in analysis.theories}
    assert analysis.frames >= FRAMES
    assert analysis.held_out_by == "drives"
    for target in ("SteersLeft", "SteersStraight", "SteersRight"):
        assert theories[target].fidelity >= 0.9
        assert theories[target].fidelity > theories[target].baseline
    assert cpu <= 60
