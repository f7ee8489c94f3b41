"""Writes the files beside it, which show what runs and models of format 2 are like.

Run it in an empty folder, with steerwatch installed from commit e51a70a. Each run's `export` is kept as its oracle.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
from steerwatch.controllers.card import Card
from steerwatch.controllers.layers import Conv, Dense
from steerwatch.controllers.model import Model
from steerwatch.controllers.posteriors import MeanField
from steerwatch.tools.cli import main

SCENARIO = """noise = 0
horizon = {horizon}
route.points = [[0, 0], [30, 0]]
obstacles = [
    {{ kind = ["box", "barrel"], along = [13, 14], offset = [-0.3, 0.3] }},
    {{ kind = "pedestrian", along = 11, offset = 2.6, motion = {{ trigger = 9, across = -2, until_offset = 1.7 }} }},
]
"""
OPTIONS = ["--model", "tiny.safetensors", "--policy", "thesis", "--samples", "40"]
SWEEP = ["sweep", "short.toml", *OPTIONS, "--no-monitor", "--episodes", "4", "--workers", "1", "--out", "sweep"]
DIE_AFTER_TWO_EPISODES = """
import os
from steerwatch.monitor.writer import RunWriter
from steerwatch.tools.cli import main
add = RunWriter.add
RunWriter.add = lambda writer, piece: os._exit(0) if piece.ticket.episode == 2 else add(writer, piece)
main()
"""


def steerwatch(*arguments):
    sys.argv[1:] = arguments
    try:
        main()
    except SystemExit as stop:
        assert not stop.code


def write_model():
    """Random weights, with a leaning to go straight that is weak enough for warnings."""
    rng = np.random.default_rng(0)

    def draw(scale, *shape):
        return rng.normal(0, scale, shape).astype(np.float32)

    trunk = (Conv(draw(0.1, 2, 1, 8, 8), draw(0.1, 2), stride=8), Dense(draw(0.1, 6, 96), draw(0.1, 6)))
    straight = np.where(np.arange(21) == 10, 2.3, 0).astype(np.float32)
    mean = (Dense(draw(0.3, 6, 6), draw(0.1, 6)), Dense(draw(0.1, 21, 6), straight))
    deviation = tuple(Dense(np.full_like(layer.weight, 0.1), np.full_like(layer.bias, 0.9)) for layer in mean)
    card = Card(posterior="vi", recipe="random", seed=0, preprocessing={}, classes={}, trained_on=())
    Model(card, trunk, MeanField(mean, deviation)).save("tiny.safetensors")


def write_recording():
    """Ten frames a second, one of them blank."""
    Path("recording").mkdir()
    rows = ["image,steering,time_s"]
    for frame in range(6):
        image = np.kron(np.random.default_rng(frame).integers(256, size=(6, 8, 3)), np.ones((16, 16, 1)))
        cv2.imwrite(f"recording/{frame}.png", image.astype(np.uint8) * (frame != 4))
        rows.append(f"{frame}.png,{frame / 20},{frame / 10}")
    Path("recording/log.csv").write_text("\n".join(rows))


if __name__ == "__main__":
    write_model()
    write_recording()
    Path("long.toml").write_text(SCENARIO.format(horizon=0.75))
    Path("short.toml").write_text(SCENARIO.format(horizon=0.2))
    others = [f"other-{seed}" for seed in range(1, 20)]  # theories need more frames than are worth keeping
    for seed, out in enumerate(["drive", *others]):
        varied = ["--seed", str(seed), "--samples", "700" if seed % 2 else "40"]  # few samples give more warnings
        steerwatch("drive", "long.toml", *OPTIONS, *varied, "--no-monitor", "--headless", "--out", out)
    steerwatch("concepts", "drive", *others, "--samples", "2")
    steerwatch("explain", "drive", "--step", "3", "--patch", "16")
    steerwatch("replay", "recording", *OPTIONS, "--out", "replay")
    subprocess.run([sys.executable, "-c", DIE_AFTER_TWO_EPISODES, *SWEEP], check=True)
    shutil.copytree("sweep", "read")  # reading would fold its write-ahead log in
    for run, name in (("drive", "drive"), ("replay", "replay"), ("read", "sweep")):
        steerwatch("export", run, "--out", f"{name}.csv")
    for folder in ("read", "recording", *others):
        shutil.rmtree(folder)
    for path in ("long.toml", "sweep/sweep.lock"):
        Path(path).unlink()
