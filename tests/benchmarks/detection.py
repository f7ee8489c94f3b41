"""What the monitor catches, and what it costs in needless stops, on the embedded simulator.

python tests/benchmarks/detection.py SCRATCH_FOLDER [SWEEP...]

The sweeps resume, so a second run only prints.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from steerwatch.clock import RATE
from steerwatch.monitor.analysis.prediction import evaluate
from steerwatch.monitor.run import Run
from steerwatch.monitor.safety.sources import load_evidence
from steerwatch.scenarios.embedded.simulator import EmbeddedSimulator
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.weather import WEATHERS
from steerwatch.training.data.collection import UNSEEN_WEATHERS

THREE = "--weather ClearNoon --weather WetSunset --weather HardRainNoon"
IMPAIRED = "fog darkness glare dirty_lens"
SWEEPS = {
    "roundabout": "roundabout",
    "nominal": "straight curves --episodes 200",
    "obstacles": f"obstacle crossing {THREE}",
    "nominal-off": f"roundabout straight curves {THREE} --no-monitor --episodes 30",
    "obstacles-off": f"obstacle crossing {THREE} --no-monitor --episodes 100",
    "impaired": f"{IMPAIRED} --severity 0.8 --severity 1 --episodes 100",
    "impaired-off": f"{IMPAIRED} --severity 0.8 --severity 1 --no-monitor --episodes 100",
    "unseen-weathers": "roundabout --episodes 40 " + " ".join(f"--weather {name}" for name in UNSEEN_WEATHERS),
    "mildly-impaired": f"{IMPAIRED} --severity 0.3 --severity 0.55 --on-and-off --episodes 20",
}


def by_obstacle(run):
    rows = []
    simulator = EmbeddedSimulator()
    for _, number, seed, _, outcome in run.episode_rows():
        cell = run.cells[number]
        [obstacle] = draw_episode(cell.scenario, simulator.plan(cell.scenario), WEATHERS[cell.weather], seed).obstacles
        rows.append({"kind": obstacle.kind, "safe": outcome not in ("collision", "left_safe_set")})
    print(pd.DataFrame(rows).groupby("kind")["safe"].agg(["sum", "size", "mean"]))


def stops_before_onset(run):
    steps = run.steps()
    early = steps[(steps["warning"] == "severe") & (steps["severity"] == 0)]
    print(f"Stopped before the onset: {early['episode'].nunique()} of {steps['episode'].nunique()}")


def foreseeable(run):
    """No monitor can warn of an impairment before it sets in."""
    steps = run.steps()
    episodes = run.episodes()
    failed = steps[steps["episode"].isin(episodes["episode"][episodes["outcome"] == "left_safe_set"])]
    impaired = (failed["severity"] > 0).groupby(failed["episode"]).sum() / RATE
    print(f"Of {len(impaired)} failures, under way 1, 2 and 3 s before:", *((impaired > t).mean() for t in (1, 2, 3)))


def predictions(*runs):
    print(f"Failure prediction on {', '.join(run.name for run in runs)}")
    for own in evaluate(load_evidence(runs)):
        figures = own.recall, own.mean_f3, own.strict_mean_f3, own.auc, own.lead_time, own.false_alarms_per_hour
        print(
            f"  {own.detector:<19}{own.failures} failures, {own.nominal_windows} windows; recall, F3, strict F3, AUC,"
        )
        print("    lead time, false alarms an hour:", *(value and np.round(value, 3) for value in figures))


if __name__ == "__main__":
    scratch = Path(sys.argv[1])
    for name in sys.argv[2:] or SWEEPS:
        command = [Path(sys.executable).with_name("steerwatch"), "sweep", *SWEEPS[name].split(), "--seed", "5"]
        subprocess.run([*command, "--out", scratch / name], check=True)
        if name == "obstacles":
            by_obstacle(Run(scratch / name))
        if name == "impaired":
            stops_before_onset(Run(scratch / name))
        if name == "obstacles-off":
            predictions(scratch / "nominal-off", scratch / name)
        if name == "impaired-off":
            foreseeable(Run(scratch / name))
            predictions(scratch / "nominal-off", scratch / name)
            predictions(scratch / "nominal-off", scratch / "obstacles-off", scratch / name)
