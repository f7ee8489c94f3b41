"""Theories of the shipped model's warnings, on drives of its own: among things in the road, and in trouble.

python tests/benchmarks/warning_theories.py FOLDER [FIRST_SEED]
"""

import sys
from pathlib import Path

import numpy as np
from steerwatch import Monitor, load_model
from steerwatch.camera import SHARP_CAMERA
from steerwatch.monitor.loop.driving import drive
from steerwatch.monitor.sweeps.plan import load_plan
from steerwatch.scenarios.backends import open_simulator
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.scenario import load_scenario
from steerwatch.scenarios.weather import WEATHERS
from steerwatch.tools.library.concepts import concepts

DRIVES = 120
STREETS = "obstacle", "crossing", "obstacle", "follow", "obstacle", "traffic", "curves", "roundabout"
DAYLIGHT = [name for name in WEATHERS if "Night" not in name]


def record(folder, first_seed):
    """One drive in three is in a street, one meets a road beyond the driver, and one a fault of the camera."""
    rng = np.random.default_rng(first_seed)
    groups = [list(map(load_scenario, STREETS))]
    groups += [[case.scenario for case in load_plan(["failures"], {"only": own}).cases()] for own in ("road", "camera")]
    monitor = Monitor(load_model())
    with open_simulator(camera=SHARP_CAMERA) as simulator:
        for number in range(DRIVES):
            group = groups[number % len(groups)]
            scenario = group[rng.integers(len(group))]
            weather = WEATHERS[rng.choice(DAYLIGHT)]
            episode = draw_episode(scenario, simulator.plan(scenario), weather, first_seed + number)
            drive(simulator, episode, monitor, folder / str(number))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    if not folder.exists():
        record(folder, int(sys.argv[2]) if sys.argv[2:] else 5000)
    print(concepts(sorted(folder.iterdir()), samples=3))
