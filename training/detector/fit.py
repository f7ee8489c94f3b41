"""Train the detector on made-up hazards, and describe the scenes that it knows."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ...controllers.nn.layers import Conv, Floats
from ...controllers.obstacle_detector import ObstacleDetector, detector_input
from ...progress import Progress
from ..data.augment import vary
from ..data.dataset import Dataset
from ..descent import HardExampleSampler, descend
from ..networks import load_layers, to_conv
from .hazards import EMPTY, PRESENT, example

BATCH = 32
DESCRIBED = 4000  # scenes


class DetectorNet(nn.Module):
    def __init__(self, start: ObstacleDetector | None = None) -> None:
        super().__init__()
        self.hidden = [
            nn.Conv2d(3, 16, 4, 2, 1),
            nn.Conv2d(16, 32, 3, 2, 1),
            nn.Conv2d(32, 32, 3, 2, 1),
            nn.Conv2d(32, 32, 3, 1, 1),
            nn.Conv2d(32, 32, 3, 1, 2, 2),
        ]
        self.last = nn.Conv2d(32, 3, 1)
        # A saved detector has its normalisation folded in, and goes on without.
        self.norms = [nn.Identity() if start else nn.BatchNorm2d(layer.out_channels) for layer in self.hidden]
        stages = [part for pair in zip(self.hidden, self.norms, strict=True) for part in (*pair, nn.ReLU(inplace=True))]
        self.body = nn.Sequential(*stages, self.last)
        if start:
            load_layers([*self.hidden, self.last], start.layers)

    def layers(self) -> tuple[Conv, ...]:
        self.eval()
        fused = [
            fuse_conv_bn_eval(layer, norm) if isinstance(norm, nn.BatchNorm2d) else layer
            for layer, norm in zip(self.hidden, self.norms, strict=True)
        ]
        return tuple(map(to_conv, (*fused, self.last)))


def fit_detector(
    network: DetectorNet, data: Dataset, seed: int, steps: int, rate: float, progress: Progress
) -> ObstacleDetector:
    rng = np.random.default_rng([seed, 2])
    device = network.last.weight.device
    sampler = HardExampleSampler(len(data.views), 0.4, rng)

    def loss(_: float) -> Tensor:
        chosen = sampler.draw(BATCH)
        examples = [example(data.views[index], data.paths[index], data.passing.item(index), rng) for index in chosen]
        columns = zip(*((detector_input(patch), *targets) for patch, *targets in examples), strict=True)
        patches, labels, obscured = (torch.from_numpy(np.stack(column)).to(device) for column in columns)
        maps = network.body(patches.contiguous(memory_format=torch.channels_last)).float()

        def likeliest(label: int) -> Tensor:
            return maps[:, :2].masked_fill(labels != label, -30).flatten(2).logsumexp(2)

        missed = (functional.softplus(-likeliest(PRESENT)) * (labels == PRESENT).flatten(2).any(2)).sum(1)
        imagined = functional.softplus(likeliest(EMPTY)).sum(1)
        sampler.update(chosen, imagined.square())
        return (missed + 1.5 * imagined).mean() + functional.binary_cross_entropy_with_logits(maps[:, 2], obscured)

    descend(network, loss, steps, rate, "Training the detector", progress, [network.last.weight])
    return _with_usual_scenes(network.layers(), data, rng)


def _with_usual_scenes(layers: tuple[Conv, ...], data: Dataset, rng: np.random.Generator) -> ObstacleDetector:
    blank: Floats = np.empty(0, np.float32)
    detector = ObstacleDetector(layers, blank, blank)
    views = (data.views[index] for index in rng.integers(len(data.views), size=DESCRIBED))
    scenes = np.array([detector.maps(vary(view, rng) if index % 2 else view)[1] for index, view in enumerate(views)])
    variances, axes = np.linalg.eigh(np.cov(scenes.T))
    whitening = axes.T / np.sqrt(variances + 0.01 * variances.mean() + 1e-9)[:, None]
    whitening /= np.sqrt(np.mean(((scenes - scenes.mean(0)) @ whitening.T) ** 2)) + 1e-9
    return ObstacleDetector(layers, scenes.mean(0), whitening.astype(np.float32))
