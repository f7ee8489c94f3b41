"""Three networks of the usual shapes: trained as a user might, exported by torch's defaults, imported, and driven.

python tests/benchmarks/own_networks.py FOLDER train|import|drive|time [NETWORK...]

Each stage keeps its results in FOLDER for the next. The networks learn the expert's steering on practice roads by day.
"""

import subprocess
import sys
from itertools import islice
from pathlib import Path
from time import perf_counter

import cv2
import numpy as np
import torch
from frame_speed import camera_images, compare
from steerwatch import Monitor, load_model, sweep
from steerwatch.camera import SHARP_CAMERA
from steerwatch.controllers.nn.runtime import open_session
from steerwatch.scenarios.embedded.simulator import EmbeddedSimulator
from steerwatch.training.calibration.by_driving import nominal_episodes
from steerwatch.training.importing.frames import driven
from torch import nn

WEATHERS = ["ClearNoon", "WetSunset", "HardRainNoon", "CloudyNoon"]
FRAMES, BATCH, STEPS = 8000, 32, 1100
EPISODES = 24  # in each of three weathers


def convolutions(activation, *layers):
    return [part for sizes in layers for part in (nn.Conv2d(*sizes), activation())]


def pilotnet():
    trunk = convolutions(nn.ELU, (3, 24, 5, 2), (24, 36, 5, 2), (36, 48, 5, 2), (48, 64, 3), (64, 64, 3))
    head = [nn.Linear(1152, 100), nn.ELU(), nn.Linear(100, 50), nn.ELU(), nn.Linear(50, 10), nn.ELU(), nn.Linear(10, 1)]
    return nn.Sequential(*trunk, nn.Flatten(), *head)


class Donkey(nn.Module):
    """DonkeyCar's linear model. As in Keras, channels come last."""

    def __init__(self):
        super().__init__()
        trunk = convolutions(nn.ReLU, (3, 24, 5, 2), (24, 32, 5, 2), (32, 64, 5, 2), (64, 64, 3), (64, 64, 3))
        self.body = nn.Sequential(*trunk, nn.Flatten(), nn.Linear(6656, 100), nn.ReLU(), nn.Linear(100, 50), nn.ReLU())
        self.angle = nn.Linear(50, 1)
        self.throttle = nn.Linear(50, 1)

    def forward(self, images):
        features = self.body(images.permute(0, 3, 1, 2) - 0.5)
        return self.angle(features), self.throttle(features)


class Block(nn.Module):
    def __init__(self, before, after):
        super().__init__()
        stride = after // before
        first = [nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU()]
        self.body = nn.Sequential(*first, nn.Conv2d(after, after, 3, 1, 1, bias=False), nn.BatchNorm2d(after))
        self.skip = nn.Conv2d(before, after, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, values):
        return (self.body(values) + self.skip(values)).relu()


def resnet():
    stem = [nn.Conv2d(3, 16, 5, 2, 2), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)]
    blocks = [Block(16, 16), Block(16, 32), Block(32, 64)]
    return nn.Sequential(*stem, *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 1), nn.Tanh())


def for_pilotnet(image):
    return cv2.resize(cv2.cvtColor(image[67:163], cv2.COLOR_RGB2YUV), (200, 66)).transpose(2, 0, 1) / 127.5 - 1


def for_donkey(image):
    return cv2.resize(image, (160, 120), interpolation=cv2.INTER_AREA) / 255


def for_resnet(image):
    small = cv2.resize(image[48:], (96, 64), interpolation=cv2.INTER_AREA) / 255
    return ((small - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).transpose(2, 0, 1)


# How each is made and fed, the degrees for an output of 1, and what its user would tell `import`.
NETWORKS = {
    "pilotnet": (pilotnet, for_pilotnet, 25, "--colour yuv --range -1,1 --crop 0.35,0.15 --steering-scale 25"),
    "donkey": (Donkey, for_donkey, 20, ""),
    "resnet": (resnet, for_resnet, 30, "--range imagenet --crop 0.25,0 --steering-scale 30"),
}


def lessons():
    simulator = EmbeddedSimulator(SHARP_CAMERA)
    episodes = nominal_episodes(load_model(), simulator, WEATHERS, (), 0, "own networks")
    seen = list(islice(driven(simulator, episodes), FRAMES))
    return [own.image for own in seen], torch.tensor([own.reference for own in seen]).clamp(-20, 20)


def train(folder, names):
    images, degrees = lessons()
    for name in names:
        make, prepare, scale, _ = NETWORKS[name]
        torch.manual_seed(0)
        network = make()
        optimiser = torch.optim.AdamW(network.parameters())
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3 if name == "resnet" else 1e-3, STEPS)
        errors = []
        for chosen in torch.randint(len(images), (STEPS, BATCH)):
            inputs = torch.from_numpy(np.float32([prepare(images[index]) for index in chosen]))
            if name != "donkey":
                inputs = inputs.contiguous(memory_format=torch.channels_last)
            outputs = network(inputs)
            loss = (scale * (outputs[0] if name == "donkey" else outputs)[:, 0] - degrees[chosen]).abs().mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            errors.append(loss.item())
        torch.onnx.export(network.eval(), (inputs[:1].contiguous(),), folder / f"{name}.onnx", verbose=False)
        print(f"{name}: mean error {np.mean(errors[-100:]):.2f} degrees", flush=True)


def import_(folder, names):
    for name in names:
        began = perf_counter()
        command = [Path(sys.executable).with_name("steerwatch"), "import", f"{name}.onnx", *NETWORKS[name][3].split()]
        subprocess.run([*command, "--out", f"{name}.safetensors"], cwd=folder, check=True)
        print(f"{name}: imported in {perf_counter() - began:.0f} s", flush=True)


def drive(folder, names):
    for name in names:
        options = {"model": folder / f"{name}.safetensors", "weather": WEATHERS[:3], "seed": 15, "workers": 1}
        for scenario, count in (("obstacle", EPISODES), ("straight", EPISODES // 2), ("curves", EPISODES // 2)):
            run = sweep(scenario, **options, episodes=count, out=folder / f"{name}-{scenario}").run
            print(name, scenario, run.episodes()["outcome"].value_counts().to_dict(), flush=True)


def time(folder, names):
    images = camera_images()
    ways = {"our own model": (Monitor(load_model(), policy=()).judge, 200)}
    for name in names:
        model = load_model(folder / f"{name}.safetensors")
        session = open_session(model.imported.graphs()[0].content)
        inputs = {session.get_inputs()[0].name: np.float32([NETWORKS[name][1](images[0])])}
        ways[f"{name}, bare"] = (lambda _, session=session, inputs=inputs: session.run(None, inputs), 200)
        ways[f"{name}, monitored"] = (Monitor(model, policy=()).judge, 200)
    compare(ways, images)


if __name__ == "__main__":
    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    Path(sys.argv[1]).mkdir(exist_ok=True)
    stage = {"train": train, "import": import_, "drive": drive, "time": time}[sys.argv[2]]
    stage(Path(sys.argv[1]), sys.argv[3:] or list(NETWORKS))
