"""Train on the first 80% of a Udacity recording; replay the rest, the rest with obstacles, and foreign frames.

python tests/benchmarks/real_frames.py UDACITY_RECORDING FOREIGN_RECORDING SCRATCH_FOLDER

The obstacles are the embedded simulator's 3-D shapes, cut out of its renderings. Training sees none of them.
Each comes down the lane from 14 m to 5 m ahead of the camera over one second, and every frame counts.
"""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from steerwatch.camera import Camera
from steerwatch.controllers.model import load_model
from steerwatch.monitor.monitor import Monitor
from steerwatch.monitor.replay.recordings import read_recording
from steerwatch.scenarios.embedded.light import light_of
from steerwatch.scenarios.embedded.raster import VIEW, draw_faces
from steerwatch.scenarios.embedded.shapes import place
from steerwatch.scenarios.scenario import KINDS
from steerwatch.scenarios.weather import WEATHERS

APPROACH = np.linspace(14, 5, 20)


def steerwatch(*arguments):
    command = [Path(sys.executable).with_name("steerwatch"), *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def pasted(image, kind, pose, colour):
    camera, light = Camera(), light_of(replace(WEATHERS["ClearNoon"], sun_altitude_angle=90))
    pitch, focal = np.radians(camera.pitch), 256 / np.tan(np.radians(camera.fov / 2))
    view = np.array([(0, 0, camera.above, 1, 0, np.cos(pitch), np.sin(pitch), 0, focal)], VIEW)[0]
    canvas, nearness = np.zeros((3, 384, 512), np.float32), np.zeros((384, 512), np.float32)
    draw_faces(canvas, nearness, place(kind, np.array([pose]), np.array([KINDS[kind]]), colour[None]), view, light, 1.0)
    layer = cv2.resize(np.dstack([*canvas, np.sign(nearness)]), image.shape[1::-1], interpolation=cv2.INTER_AREA)
    return (image * (1 - layer[..., 3:]) + 255 * layer[..., :3]).clip(0, 255).astype(np.uint8)


def warned_with_obstacles(model, images):
    """The monitor starts afresh for each obstacle, so that no warning carries over."""
    rng, monitor, warned = np.random.default_rng(0), Monitor(model, acting=False), []
    for number, first in enumerate(range(0, len(images) - len(APPROACH) + 1, len(APPROACH))):
        kind, colour, aside = list(KINDS)[number % len(KINDS)], rng.uniform(0.05, 0.95, 3), rng.uniform(-0.7, 0.7)
        monitor.reset([number])
        for image, distance in zip(images[first:], APPROACH, strict=False):
            pose = distance + KINDS[kind][0] / 2, aside, 0.1
            warned.append(monitor.judge(pasted(image, kind, pose, colour)).level > 0)
    return np.mean(warned)


if __name__ == "__main__":
    source, foreign, scratch = (Path(argument).resolve() for argument in sys.argv[1:4])
    scratch.mkdir(exist_ok=True)
    log = read_recording(source).log
    lines = log.read_text().splitlines(keepends=True)
    cut = len(lines) * 4 // 5
    (scratch / "first.csv").write_text("".join(lines[:cut]))
    (scratch / "rest.csv").write_text("".join(lines[cut:]))
    (scratch / "IMG").symlink_to(log.with_name("IMG"))
    print(steerwatch("train", scratch / "first.csv", "--out", scratch / "model"))
    for name, footage in (("held out", scratch / "rest.csv"), ("foreign", foreign)):
        result = steerwatch("replay", footage, "--model", scratch / "model", "--out", scratch / name)
        print(f"{name}: {result['warned_frames'] / result['frames']:.1%} warned", result)
    rest = list(read_recording(scratch / "rest.csv").images())
    print(f"held out, with obstacles: {warned_with_obstacles(load_model(scratch / 'model'), rest):.1%} warned")
