"""Train the detector on made-up things, and describe the scenes that it knows."""

import os
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...camera import SHARP_CAMERA
from ...controllers import obstacle_detector as outputs
from ...controllers.nn.layers import Conv, Floats
from ...controllers.obstacle_detector import ObstacleDetector
from ...controllers.scenes import UsualScenes
from ...progress import Progress
from ..data.augment import vary
from ..data.dataset import BAND, Dataset
from ..descent import descend
from .labels import ABSENT, ENDS, IS_PERSON, PLACED, PRESENT
from .network import DetectorNet
from .painters import painted
from .pool import ExamplePool

BATCH = 32
GPU_BATCH = 512
POOL = 100_000  # examples, on a CPU
EXAMPLE_BYTES = 10_000
# New examples for each batch. The rest come again, since painting one costs as much as a CPU's learning it. A short
# training has the most, or it would learn its few by heart.
PAINTED = (5, 16)
PITCHING = 0.7  # pixels by which the horizon strays: a car pitches, and a recording's camera is never known exactly
DESCRIBED = 2000  # scenes
COLUMN_WEIGHT = 0.5
ROW_WEIGHT = 1.5  # a row is a distance
PLACE_WEIGHT = 0.15
PERSON_WEIGHT = 0.3
LOOKALIKE = 0.2  # the weight of a person who is not there; they slow the car even at the kerb, among the lamp posts
DEVIATION_WEIGHT = 0.03


def fit_detector(
    network: DetectorNet, data: Dataset, seed: int, steps: int, rate: float, progress: Progress
) -> ObstacleDetector:
    device = network.last.weight.device
    if device.type == "cuda":
        batch = GPU_BATCH
        size = torch.cuda.mem_get_info(device)[0] // 3 // EXAMPLE_BYTES
        painters = (os.cpu_count() or 1) - 1
        fresh = PAINTED[1]
    else:
        batch = BATCH
        size = POOL
        painters = 0
        fresh = min(max(POOL // max(steps, 1), PAINTED[0]), PAINTED[1])
    chance = torch.Generator(device).manual_seed(seed)
    pool = ExamplePool(min(size, batch + fresh * steps), chance)
    examples = painted(data.roads, data.paths, seed, batch, painters)

    def draw(done: float) -> tuple[Tensor, ...]:
        if pool.added <= fresh * steps * done:
            pool.add(next(examples))
        chosen, pixels, horizons, *wanted = pool.draw(batch)
        return chosen, pixels, horizons + PITCHING * torch.randn(batch, generator=chance, device=device), *wanted

    def loss(chosen: Tensor, pixels: Tensor, horizons: Tensor, *wanted: Tensor) -> Tensor:
        total, each = _losses(network(pixels, horizons), *wanted)
        pool.update(chosen, each)
        return total

    descend(network, draw, loss, steps, rate, "Training the detector", progress, [network.last.weight])
    return _with_usual_scenes(network.layers(), data, np.random.default_rng([seed, 3]))


def _losses(maps: Tensor, labels: Tensor, obscured: Tensor, is_spoilt: Tensor) -> tuple[Tensor, Tensor]:
    """The batch's, and how badly each example went."""
    thing = maps[:, outputs.THING]
    missed = (labels[:, PRESENT] * functional.softplus(-thing)).sum((1, 2))
    lookalikes = LOOKALIKE * functional.softplus(maps[:, outputs.PERSON])
    imagined = (labels[:, ABSENT] * (functional.softplus(thing) + lookalikes)).sum((1, 2))
    found = (missed + imagined + _place_loss(maps, labels)) * (1 - is_spoilt)
    total = found.mean() + 3 * functional.binary_cross_entropy_with_logits(maps[:, outputs.OBSCURED], obscured)
    return total, torch.where(is_spoilt > 0, 1, missed + imagined)


def _place_loss(maps: Tensor, labels: Tensor) -> Tensor:
    """For each example: how far off the cells near a foot are about it. The deviation cannot excuse the error."""
    errors = (maps[:, outputs.LEFT_COLUMN : outputs.DEVIATION] - labels[:, ENDS:]).abs()
    sizes = functional.smooth_l1_loss(errors, torch.zeros_like(errors), reduction="none", beta=0.1)
    place = COLUMN_WEIGHT * sizes[:, ::2].sum(1) + ROW_WEIGHT * sizes[:, 1::2].sum(1)
    log_deviation = maps[:, outputs.DEVIATION]
    surprise = log_deviation + 2**0.5 * errors[:, 1::2].mean(1).detach() * (-log_deviation.clamp(-4, 2)).exp()
    person = functional.binary_cross_entropy_with_logits(
        maps[:, outputs.PERSON], labels[:, IS_PERSON], reduction="none"
    )
    weights = labels[:, PLACED] * (labels[:, PRESENT] + 0.15)
    return (weights * (PLACE_WEIGHT * place + PERSON_WEIGHT * person + DEVIATION_WEIGHT * surprise)).sum((1, 2))


def _with_usual_scenes(layers: tuple[Conv, ...], data: Dataset, rng: np.random.Generator) -> ObstacleDetector:
    blank: Floats = np.empty(0, np.float32)
    detector = ObstacleDetector(layers, UsualScenes(blank, blank))
    image = np.zeros((*SHARP_CAMERA.shape, 3), np.uint8)
    descriptions = []
    for number, index in enumerate(rng.integers(len(data.roads), size=DESCRIBED)):
        image[BAND] = vary(data.roads[index], rng) if number % 2 else data.roads[index]
        descriptions.append(detector.maps(image)[1])
    return replace(detector, scenes=UsualScenes.of(np.array(descriptions)))
