"""Every command and its library call, on a small input and on one ten times the usual size.

python tests/benchmarks/commands.py SCRATCH_FOLDER [JOB...]

A command's time includes its start-up. Library calls are made in this process, after one call that is not timed.
"""

import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from steerwatch.controllers.model import load_model
from steerwatch.explain.concepts.driving import run_theories
from steerwatch.explain.concepts.table import table_theories
from steerwatch.explain.driving.runs import choose_frames, explain_run
from steerwatch.explain.driving.store import ExplainConfig
from steerwatch.monitor.log.export import export
from steerwatch.monitor.loop.driving import drive
from steerwatch.monitor.monitor import Monitor
from steerwatch.monitor.replay.footage import open_footage
from steerwatch.monitor.replay.judging import replay
from steerwatch.monitor.run import Run
from steerwatch.monitor.safety.estimates import summarise
from steerwatch.monitor.safety.sources import load_evidence
from steerwatch.monitor.sweeps.plan import load_plan, prepare
from steerwatch.monitor.sweeps.sweep import sweep
from steerwatch.scenarios.conformance.checks import check_simulator
from steerwatch.scenarios.embedded.simulator import EmbeddedSimulator
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.scenario import load_scenario
from steerwatch.scenarios.weather import WEATHERS
from steerwatch.tools.report.page import write_report
from steerwatch.training import pipeline
from steerwatch.training.calibration.calibrate import calibrate_on_frames
from steerwatch.training.data.collection import collect, scenario_episodes

SIZES = {
    "small": {"metres": 110, "drives": 6, "episodes": 8, "frames": 1, "rows": 500},
    "large": {"metres": 1100, "drives": 100, "episodes": 1040, "frames": 30, "rows": 100_000},
}
SIMULATOR, CLEAR = EmbeddedSimulator(), WEATHERS["ClearNoon"]


def write_inputs(size):
    for name, metres in (("road", size["metres"]), ("block", 110), ("stub", 15)):
        points = [[x, round(9 * np.sin(x / 15).item(), 2)] for x in range(0, metres + 1, 5)]
        Path(f"{name}.toml").write_text(f"[route]\npoints = {points}\n")
    table = pd.DataFrame(np.random.default_rng(0).random((size["rows"], 24)) < 0.4).add_prefix("C")
    table.assign(Goal=table.C1 & ~table.C2 | table.C3 & table.C4).astype(int).to_csv("table.csv", index=False)


def jobs(size):
    """Each command, with OUT for what it writes, and its library call. Later ones read earlier ones' output."""

    def one_drive(out):
        road = load_scenario("road.toml")
        drive(SIMULATOR, draw_episode(road, SIMULATOR.plan(road), CLEAR, 0), Monitor(load_model()), out)

    def calibrate(out):
        footage = open_footage("drive")
        calibrate_on_frames(load_model(), footage.stretches, footage.origin).save(out)

    def explain(out):
        run = Run(shutil.copytree("drive", out))  # a copy, since a stored answer is not worked out again
        list(explain_run(run, choose_frames(run, warnings=False, every=every), ExplainConfig(timeout=0.5, seed=1)))

    drives, episodes, every = size["drives"], size["episodes"], 3 * size["metres"] // size["frames"]
    return {
        "drive": ("drive road.toml --headless --out OUT", one_drive),
        "check": ("check --out OUT", lambda out: list(check_simulator("embedded", "127.0.0.1", 0, out))),
        "replay": (
            "replay drive --out OUT",
            lambda out: replay(open_footage("drive"), Monitor(load_model(), acting=False), out),
        ),
        "calibrate": ("calibrate shipped drive --out OUT", calibrate),
        "explain": (f"explain drive --every {every} --timeout 0.5 --seed 2", explain),
        "collect": (
            f"collect block.toml --episodes {drives} --out OUT",
            lambda out: collect(
                SIMULATOR, scenario_episodes(SIMULATOR, [load_scenario("block.toml")], [CLEAR], 0), drives, out
            ),
        ),
        "train": ("train collect --effort 0.05 --out OUT", lambda out: pipeline.train(["collect"], out, effort=0.05)),
        "concepts": ("concepts collect", lambda _: run_theories(["collect"])),
        "table": ("concepts table.csv --target Goal", lambda _: table_theories("table.csv", ["Goal"])),
        "sweep": (
            f"sweep stub.toml --episodes {episodes} --out OUT",
            lambda out: sweep(prepare(load_plan(["stub.toml"], {"episodes": episodes})), out),
        ),
        "export": ("export sweep --out OUT.csv", lambda out: export(Run("sweep"), out.with_suffix(".csv"))),
        "safety": ("safety sweep", lambda _: summarise(load_evidence(["sweep"]))),
        "report": ("report sweep --out OUT.html", lambda out: write_report(load_evidence(["sweep"]), out)),
    }


def seconds(work, *arguments, **options):
    began = perf_counter()
    work(*arguments, **options)
    return perf_counter() - began


if __name__ == "__main__":
    scratch, program, times = Path(sys.argv[1]).resolve(), Path(sys.executable).with_name("steerwatch"), {}
    for label, size in SIZES.items():
        (scratch / label).mkdir(parents=True)
        with chdir(scratch / label):
            write_inputs(size)
            for name, (command, call) in jobs(size).items():
                if name not in (sys.argv[2:] or [name]):
                    continue
                words = [program, *command.replace("OUT", name).split()]
                times[name, label, "command"] = seconds(subprocess.run, words, check=True, capture_output=True)
                if label == "small":
                    call(Path(f"{name}-first"))
                times[name, label, "library"] = seconds(call, Path(f"{name}-library"))
                print(name, label, *(f"{times[name, label, way]:.2f}" for way in ("command", "library")), flush=True)
    print(pd.Series(times).unstack([1, 2], sort=False).round(2))
