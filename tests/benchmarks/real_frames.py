"""Train on the first 80% of a Udacity recording; replay the rest, the rest with obstacles, and foreign frames.

python tests/benchmarks/real_frames.py UDACITY_RECORDING FOREIGN_RECORDING SCRATCH_FOLDER

The obstacles are the embedded simulator's 3-D shapes, cut out of its renderings. Training sees none of them.
Each comes down the lane from 14 m to 5 m ahead of the camera over one second, and every frame counts.
"""

import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from steerwatch import Camera, Monitor, load_model, replay, train
from steerwatch.monitor.replay.recordings import read_recording
from steerwatch.scenarios.embedded.light import light_of
from steerwatch.scenarios.embedded.raster import VIEW, draw_faces
from steerwatch.scenarios.embedded.shapes import place
from steerwatch.scenarios.scenario import KINDS
from steerwatch.scenarios.weather import WEATHERS

APPROACH = np.linspace(14, 5, 20)


def pasted(image, kind, pose, colour):
    camera = Camera()
    light = light_of(replace(WEATHERS["ClearNoon"], sun_altitude_angle=90))
    pitch = np.radians(camera.pitch)
    focal = 256 / np.tan(np.radians(camera.fov / 2))
    view = np.array([(0, 0, camera.above, 1, 0, np.cos(pitch), np.sin(pitch), 0, focal)], VIEW)[0]
    canvas = np.zeros((3, 384, 512), np.float32)
    nearness = np.zeros((384, 512), np.float32)
    draw_faces(canvas, nearness, place(kind, np.array([pose]), np.array([KINDS[kind]]), colour[None]), view, light, 1.0)
    layer = cv2.resize(np.dstack([*canvas, np.sign(nearness)]), image.shape[1::-1], interpolation=cv2.INTER_AREA)
    return (image * (1 - layer[..., 3:]) + 255 * layer[..., :3]).clip(0, 255).astype(np.uint8)


def warned_with_obstacles(model, images):
    """The monitor starts afresh for each obstacle, so that no warning carries over."""
    rng = np.random.default_rng(0)
    monitor = Monitor(model, acting=False)
    warned = []
    for number, first in enumerate(range(0, len(images) - len(APPROACH) + 1, len(APPROACH))):
        kind = list(KINDS)[number % len(KINDS)]
        colour = rng.uniform(0.05, 0.95, 3)
        aside = rng.uniform(-0.7, 0.7)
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
    model = train(scratch / "first.csv", out=scratch / "model")
    print(model)
    for name, footage in (("held out", scratch / "rest.csv"), ("foreign", foreign)):
        result = replay(footage, model=model, out=scratch / name)
        print(f"{name}: {result.warned_frames / result.frames:.1%} warned", result.to_dict())
    rest = list(read_recording(scratch / "rest.csv").images())
    print(f"held out, with obstacles: {warned_with_obstacles(load_model(model), rest):.1%} warned")
