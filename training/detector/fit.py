"""Train the detector on made-up things, and describe the scenes that it knows."""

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
from ...controllers.strips import strip_input
from ...progress import Progress
from ..data.augment import vary
from ..data.dataset import BAND, Dataset
from ..descent import descend
from .examples import example
from .labels import ABSENT, ENDS, IS_PERSON, PLACED, PRESENT
from .network import DetectorNet
from .pool import SIZE, ExamplePool

BATCH = 32
# New examples for each batch. The rest come again, since painting one costs as much as learning it. A short training
# has the most, or it would learn its few by heart.
PAINTED = (5, 16)
PITCHING = 0.7  # pixels by which the horizon strays: a car pitches, and a recording's camera is never known exactly
DESCRIBED = 2000  # scenes
END_WEIGHTS = (0.5, 1.5, 0.5, 1.5)  # a row is a distance, and matters more than a column
PLACE_WEIGHT = 0.15
PERSON_WEIGHT = 0.3
LOOKALIKE = 0.2  # the weight of a person who is not there; they slow the car even at the kerb, among the lamp posts
DEVIATION_WEIGHT = 0.03


def fit_detector(
    network: DetectorNet, data: Dataset, seed: int, steps: int, rate: float, progress: Progress
) -> ObstacleDetector:
    rng = np.random.default_rng([seed, 2])
    device = network.last.weight.device
    pool = ExamplePool(rng)
    painted = min(max(SIZE // max(steps, 1), PAINTED[0]), PAINTED[1])

    def loss(_: float) -> Tensor:
        roads = rng.integers(len(data.roads), size=max(painted, BATCH - len(pool)))
        pool.add(example(data.roads[index], data.paths[index], rng) for index in roads)
        chosen, examples = pool.draw(BATCH)
        inputs = [(strip_input(own.pixels, own.horizon + rng.normal(0, PITCHING)), *own[2:]) for own in examples]
        columns = (torch.from_numpy(np.stack(column)).to(device) for column in zip(*inputs, strict=True))
        values, labels, obscured, is_spoilt = columns
        maps = network.body(values.contiguous(memory_format=torch.channels_last)).float()
        thing = maps[:, outputs.THING]
        missed = (labels[:, PRESENT] * functional.softplus(-thing)).sum((1, 2))
        imagined = (labels[:, ABSENT] * functional.softplus(thing)).sum((1, 2))
        imagined = imagined + LOOKALIKE * (labels[:, ABSENT] * functional.softplus(maps[:, outputs.PERSON])).sum((1, 2))
        pool.update(chosen, torch.where(is_spoilt > 0, 1, missed + imagined).tolist())
        found = (missed + imagined + _place_loss(maps, labels)) * (1 - is_spoilt)
        return found.mean() + 3 * functional.binary_cross_entropy_with_logits(maps[:, outputs.OBSCURED], obscured)

    descend(network, loss, steps, rate, "Training the detector", progress, [network.last.weight])
    return _with_usual_scenes(network.layers(), data, rng)


def _place_loss(maps: Tensor, labels: Tensor) -> Tensor:
    """For each example: how far off the cells near a foot are about it. The deviation cannot excuse the error."""
    errors = (maps[:, outputs.LEFT_COLUMN : outputs.DEVIATION] - labels[:, ENDS:]).abs()
    sizes = functional.smooth_l1_loss(errors, torch.zeros_like(errors), reduction="none", beta=0.1)
    place = (sizes * errors.new_tensor(END_WEIGHTS)[:, None, None]).sum(1)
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
