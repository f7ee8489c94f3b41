"""Train PilotNet from pixels to steering, as the dropout network whose trunk every posterior shares."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from ...controllers.card import Card
from ...controllers.preprocessing import CONTRAST, normalised
from ...monitor.signals.measures import TOLERANCE
from ...progress import Progress
from ..data.augment import shift_skyline, vary
from ..data.dataset import Dataset
from ..descent import HardExampleSampler, descend
from ..recipes import Recipe
from .network import PilotNet

BATCH = 64
BOUNDED = 10  # frames of each batch whose bounds are tightened
RADIUS = 8  # grey levels
SPARSITY = 2e-5  # the weight of the sum of absolute weights, beside that of the bounds
LABEL_SPREAD = 0.6  # classes


def inputs(data: Dataset, chosen: NDArray[np.intp], card: Card, rng: np.random.Generator | None) -> Tensor:
    """Network inputs for some frames, varied if there is an `rng`."""
    frames = [
        card.preprocessing.corrected(vary(shift_skyline(grey, rng), rng) if rng else grey)
        for grey in data.greys[chosen]
    ]
    return torch.from_numpy(normalised(np.stack(frames)))[:, None]


def fit_pilotnet(
    network: PilotNet, data: Dataset, card: Card, recipe: Recipe, steps: int, rate: float, progress: Progress
) -> None:
    rng = np.random.default_rng([card.seed, 1])
    device = network.dropout.device
    fitted = np.flatnonzero(~data.held_out)
    positions = torch.tensor(card.classes.position(data.steering), dtype=torch.float32, device=device)
    classes = torch.arange(card.classes.count, device=device)
    spread = LABEL_SPREAD if recipe.augment else 0.01
    sampler = HardExampleSampler(len(fitted), 0.45 if recipe.augment else 0, rng)

    def loss(done: float) -> Tensor:
        drawn = sampler.draw(BATCH)
        chosen = fitted[drawn]
        frames = inputs(data, chosen, card, rng if recipe.augment else None).to(device)
        targets = torch.softmax(-(((classes - positions[chosen, None]) / spread) ** 2) / 2, 1)
        losses = functional.kl_div(network(frames).float().log_softmax(1), targets, reduction="none").sum(1)
        sampler.update(drawn, losses.square())
        total = losses.mean() + network.dropout_divergence() / len(fitted)
        # The radius grows gently: at its full size from the start, it is cheapest to ignore the image.
        radius = RADIUS * min(max(done - 0.05, 0) / 0.35, 1) ** 2
        if recipe.ibp_weight and radius:
            labels = positions[chosen[:BOUNDED]].round().long()
            total = total + recipe.ibp_weight * _ibp_loss(network, frames[:BOUNDED], labels, radius)
        return total

    descend(network, loss, steps, rate, "Training PilotNet", progress, orthogonal=True)


def _ibp_loss(network: PilotNet, frames: Tensor, labels: Tensor, radius: float) -> Tensor:
    """How far interval bounds are from proving that the steering stays within the tolerance of its label."""
    margins = network.margin_upper_bounds(frames, radius / CONTRAST, labels)
    allowed = (torch.arange(margins.shape[1], device=margins.device) - labels[:, None]).abs() <= TOLERANCE
    worst = functional.softplus(margins.float().masked_fill(allowed, -1e4).logsumexp(1))
    size = torch.stack([weight.abs().sum() for weight in network.parameters() if weight.ndim > 1]).sum()
    # Without the logarithm, frames that cannot be proved take over, and the network goes blind to parked cars.
    return worst.log1p().mean() + SPARSITY * size
