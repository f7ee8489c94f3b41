"""Episodes until the first failure: `search` beside VerifAI's samplers, on real episodes of the shipped model.

python tests/benchmarks/rare_failures.py VERIFAI_PYTHON RESULTS.jsonl [SEEDS]

VERIFAI_PYTHON is an interpreter with `verifai` installed. The same command goes on from what RESULTS holds.
"""

import json
import subprocess
import sys
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from statistics import geometric_mean

from steerwatch import Monitor, load_model
from steerwatch.monitor.log.recorder import Recorder
from steerwatch.monitor.loop.driving import drive
from steerwatch.monitor.questions.optimiser import Trial, suggest
from steerwatch.monitor.questions.search import margin
from steerwatch.scenarios.embedded.simulator import EmbeddedSimulator
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.scenario import scenario_from
from steerwatch.scenarios.varying import with_values
from steerwatch.scenarios.weather import WEATHERS

MOST = 50  # episodes; a search that has found nothing by then counts as having taken so many
THEIRS = "random", "halton", "ce", "mab"
STRAIGHT = {"points": [[0, 0], [22, 0]]}
BEND = {"points": [[0, 0, 0], [6, 0, 0], [18, 4.4, 40], [23, 8.6, 40]]}
WALKER = {"kind": "pedestrian", "along": 16, "offset": 4, "motion": {"across": -2}}
# For each: the scenario, its ranges, and whether the monitor acts.
PROBLEMS = {
    "parked van": (
        {"route": STRAIGHT, "obstacles": [{"kind": "van", "along": 14}]},
        {
            "obstacles.0.offset": (2.75, 9),
            "obstacles.0.heading": (-25, 25),
            "start.offset": (-0.8, 0.8),
            "speed": (40, 70),
        },
        False,
    ),
    "askew": (
        {"route": STRAIGHT},
        {"start.heading": (-9, 9), "start.offset": (-0.8, 0.8), "speed": (40, 70), "delay": (0, 0.17)},
        False,
    ),
    "runner": (
        {"route": STRAIGHT, "obstacles": [WALKER]},
        {
            "obstacles.0.offset": (5, 30),
            "obstacles.0.motion.across": (-4, -0.5),
            "speed": (40, 80),
            "obstacles.0.along": (10, 20),
        },
        False,
    ),
    "bend, held out": (
        {"route": BEND},
        {
            "speed": (35, 60),
            "delay": (0, 0.15),
            "noise": (0, 0.1),
            "start.offset": (-0.6, 0.6),
            "start.heading": (-4, 4),
        },
        False,
    ),
    "late box, held out": (
        {"route": STRAIGHT, "horizon": 2.2, "start": {"along": 0}, "obstacles": [{"kind": "barrier", "along": 20}]},
        {"obstacles.0.along": (13, 24), "speed": (15, 42), "obstacles.0.shade": (0.05, 0.95), "delay": (0, 0.2)},
        True,
    ),
}


@cache
def monitor(acting):
    """One that only watches changes nothing, so it needs no detector."""
    return Monitor(load_model()) if acting else Monitor(replace(load_model(), detector=None), policy=(), acting=False)


def score(problem, shares, seed):
    """The episode's margin, or -1 if it failed."""
    keys, ranges, acting = PROBLEMS[problem]
    values = {key: low + share * (high - low) for (key, (low, high)), share in zip(ranges.items(), shares, strict=True)}
    scenario = with_values(scenario_from({"name": problem} | keys, problem), values)
    simulator = EmbeddedSimulator(monitor(acting).camera)
    episode = draw_episode(scenario, simulator.plan(scenario), WEATHERS["ClearNoon"], seed)
    chunks = []
    summary = drive(simulator, episode, monitor(acting), listeners=[Recorder(chunks.append, 10**9, whole=True)])
    return margin(chunks[0].rows, scenario.safe_set.half_width) if summary.safe else -1.0


def ours(problem, seed):
    trials = []
    while len(trials) < MOST:
        for shares in suggest(trials, len(PROBLEMS[problem][1]), 2, seed):
            trials.append(Trial(shares, score(problem, shares.tolist(), MOST * seed + len(trials))))
            if trials[-1].score < 0:
                return len(trials)
    return MOST


def theirs(child, sampler, problem, seed):
    feedback = [sampler, len(PROBLEMS[problem][1]), seed]
    for count in range(MOST):
        print(json.dumps(feedback), file=child.stdin, flush=True)
        feedback = score(problem, json.loads(child.stdout.readline()), MOST * seed + count)
        if feedback < 0:
            return count + 1
    return MOST


def summarise(counts):
    ratios = []
    for problem in PROBLEMS:
        each = {name: [n for key, n in counts.items() if key[1:] == (problem, name)] for name in ("search", *THEIRS)}
        means = {name: geometric_mean(own) for name, own in each.items()}
        ratios.append(min(means[name] for name in THEIRS) / means["search"])
        rate = sum(count < MOST for count in each["random"]) / sum(each["random"])
        figures = ", ".join(f"{name} {mean:.0f}" for name, mean in means.items())
        print(f"{problem}, {len(each['search'])} seeds: {rate:.2%} fail at random; {figures}; {ratios[-1]:.1f} times")
        print("  Cut off:", ", ".join(f"{name} {own.count(MOST)}" for name, own in each.items()))
    print(f"Fewer than their best, in the geometric mean: {geometric_mean(ratios):.1f} times")


if __name__ == "__main__":
    results = Path(sys.argv[2])
    results.touch()
    counts = {tuple(line[:3]): line[3] for line in map(json.loads, results.read_text().splitlines())}
    wanted = list(product(range(int(sys.argv[3]) if sys.argv[3:] else 20), PROBLEMS, ("search", *THEIRS)))
    command = [sys.argv[1], Path(__file__).with_name("verifai_sampler.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        for key in (key for key in wanted if key not in counts):
            seed, problem, name = key
            counts[key] = ours(problem, seed) if name == "search" else theirs(child, name, problem, seed)
            with results.open("a") as file:
                print(json.dumps([*key, counts[key]]), file=file)
    summarise({key: counts[key] for key in wanted})
