"""Every command and its library call, on a small input and on one ten times the usual size.

python tests/benchmarks/commands.py SCRATCH_FOLDER [small|large] [JOB...]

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
import torch
from own_networks import pilotnet
from steerwatch import (
    boundary,
    calibrate,
    collect,
    compare,
    drive,
    export,
    import_network,
    replay,
    report,
    safety,
    search,
    sweep,
    train,
)
from steerwatch.tools.library.check import check
from steerwatch.tools.library.concepts import concepts
from steerwatch.tools.library.explain import explain

SIZES = {
    "small": {"metres": 110, "drives": 6, "episodes": 8, "frames": 1, "rows": 500, "delta": 0.8},
    "large": {"metres": 1100, "drives": 100, "episodes": 1040, "frames": 30, "rows": 100_000, "delta": 0.99},
}


def write_inputs(size):
    for name, metres in (("road", size["metres"]), ("block", 110), ("stub", 15)):
        points = [[x, round(9 * np.sin(x / 15).item(), 2)] for x in range(0, metres + 1, 5)]
        Path(f"{name}.toml").write_text(f"[route]\npoints = {points}\n")
    table = pd.DataFrame(np.random.default_rng(0).random((size["rows"], 24)) < 0.4).add_prefix("C")
    table.assign(Goal=table.C1 & ~table.C2 | table.C3 & table.C4).astype(int).to_csv("table.csv", index=False)
    torch.onnx.export(pilotnet().eval(), (torch.zeros(1, 3, 66, 200),), "net.onnx", verbose=False)


def jobs(size):
    """Each command, with OUT for what it writes, and its library call. Later ones read earlier ones' output."""

    def explain_a_copy(out):  # since a stored answer is not worked out again
        explain(shutil.copytree("drive", out), every=every, timeout=0.5, seed=1)

    drives = size["drives"]
    episodes = size["episodes"]
    every = 3 * size["metres"] // size["frames"]
    return {
        "drive": ("drive road.toml --headless --out OUT", lambda out: drive("road.toml", out=out)),
        "check": ("check --out OUT", lambda out: check(out=out)),
        "replay": ("replay drive --out OUT", lambda out: replay("drive", out=out)),
        "calibrate": ("calibrate shipped drive --out OUT", lambda out: calibrate("shipped", "drive", out=out)),
        "explain": (f"explain drive --every {every} --timeout 0.5 --seed 2", explain_a_copy),
        "collect": (
            f"collect block.toml --episodes {drives} --out OUT",
            lambda out: collect("block.toml", episodes=drives, out=out),
        ),
        "train": ("train collect --effort 0.05 --out OUT", lambda out: train("collect", effort=0.05, out=out)),
        "concepts": ("concepts collect", lambda _: concepts("collect")),
        "table": ("concepts table.csv --target Goal", lambda _: concepts("table.csv", target="Goal")),
        "sweep": (
            f"sweep stub.toml --episodes {episodes} --out OUT",
            lambda out: sweep("stub.toml", episodes=episodes, out=out),
        ),
        "export": ("export sweep --out OUT.csv", lambda out: export("sweep", out=out.with_suffix(".csv"))),
        "mcap": ("export sweep --out OUT.mcap", lambda out: export("sweep", out=out.with_suffix(".mcap"))),
        "video": ("export drive --out OUT.mp4", lambda out: export("drive", out=out.with_suffix(".mp4"))),
        "search": (
            f"search stub.toml --vary speed=20..60 --episodes {2 * drives} --out OUT",
            lambda out: search("stub.toml", vary="speed=20..60", episodes=2 * drives, out=out),
        ),
        "boundary": (
            f"boundary stub.toml --vary speed=20..60 --delta {size['delta']} --out OUT",
            lambda out: boundary("stub.toml", vary="speed=20..60", delta=size["delta"], out=out),
        ),
        "compare": ("compare sweep sweep-library", lambda _: compare(["sweep", "sweep-library"])),
        "import": (
            "import net.onnx --colour rgb --range 0,1 --no-check --data collect --out OUT",
            lambda out: import_network("net.onnx", colour="rgb", range="0,1", check=False, data="collect", out=out),
        ),
        "safety": ("safety sweep", lambda _: safety("sweep")),
        "report": ("report sweep --out OUT.html", lambda out: report("sweep", out=out)),
    }


def seconds(work, *arguments, **options):
    began = perf_counter()
    work(*arguments, **options)
    return perf_counter() - began


if __name__ == "__main__":
    scratch = Path(sys.argv[1]).resolve()
    program = Path(sys.executable).with_name("steerwatch")
    times = {}
    names = [word for word in sys.argv[2:] if word not in SIZES]
    for label in [word for word in sys.argv[2:] if word in SIZES] or SIZES:
        size = SIZES[label]
        (scratch / label).mkdir(parents=True)
        with chdir(scratch / label):
            write_inputs(size)
            for name, (command, call) in jobs(size).items():
                if names and name not in names:
                    continue
                words = [program, *command.replace("OUT", name).split()]
                times[name, label, "command"] = seconds(subprocess.run, words, check=True, capture_output=True)
                if label == "small":
                    call(Path(f"{name}-first"))
                times[name, label, "library"] = seconds(call, Path(f"{name}-library"))
                print(name, label, *(f"{times[name, label, way]:.2f}" for way in ("command", "library")), flush=True)
    print(pd.Series(times).unstack([1, 2], sort=False).round(2))
