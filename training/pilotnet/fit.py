"""Train one PilotNet from pixels to steering and the lane, as the dropout network on whose trunk a head is inferred."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...controllers.lane import LOG_DEVIATIONS
from ...controllers.preprocessing import CONTRAST
from ...monitor.signals.measures import TOLERANCE
from ...progress import Progress
from ..descent import descend
from .examples import Examples
from .network import DROPPED, PilotNet
from .sampler import HardExampleSampler

BATCH = 96
BOUNDED = 4  # frames of a batch, whose bounds are tightened
RADIUS = 8  # grey levels
SPARSITY = 2e-5  # the weight of the sum of absolute weights, beside that of the bounds
HARD = 0.3  # the share of a batch that is drawn by its loss
LANE_WEIGHT = 3.0
DEVIATION_WEIGHT = 0.05


def fit_pilotnet(
    network: PilotNet,
    examples: Examples,
    steps: int,
    rate: float,
    ibp_weight: float,
    rng: np.random.Generator,
    progress: Progress,
) -> None:
    fitted = np.flatnonzero(~examples.data.held_out)
    sampler = HardExampleSampler(len(fitted), HARD if examples.augment else 0, rng)
    losses = torch.zeros(BATCH, device=examples.device)  # of the last batch
    plain = np.empty(0, np.intp)  # its frames that were not faded

    def draw(done: float) -> tuple[Tensor, ...]:
        nonlocal plain
        sampler.update(plain, losses[: len(plain)].square())
        drawn = rng.permutation(sampler.draw(BATCH))
        batch = examples.batch(fitted[drawn], rng)
        plain = drawn[: batch.plain]
        chances = torch.from_numpy(rng.random((BATCH, DROPPED), np.float32)).to(examples.device)
        # The radius grows gently: at its full size from the start, it is cheapest to ignore the image.
        radius = torch.tensor(RADIUS * min(max(done - 0.05, 0) / 0.35, 1) ** 2, device=examples.device)
        return batch.frames, batch.steering, batch.lanes, chances, radius

    def loss(frames: Tensor, steering: Tensor, lanes: Tensor, chances: Tensor, radius: Tensor) -> Tensor:
        features = network.features(frames)
        logits = network.logits(features, chances).float()
        each = functional.kl_div(logits.log_softmax(1), steering, reduction="none").sum(1)
        losses.copy_(each.detach())
        total = each.mean() + network.dropout_divergence() / len(fitted)
        if network.lane_layers:
            total = total + _lane_loss(network.lane(features).float(), lanes)
        if ibp_weight:
            total = total + ibp_weight * _ibp_loss(network, frames[:BOUNDED], steering[:BOUNDED].argmax(1), radius)
        return total

    outputs = [layer.weight for layer in (network.head[-1], *network.lane_layers[-1:])]
    descend(network, draw, loss, steps, rate, "Training PilotNet", progress, outputs)


def _lane_loss(outputs: Tensor, wanted: Tensor) -> Tensor:
    """The reading learns by its error. Its deviation learns apart, by likelihood, so it cannot excuse the error."""
    reading, log_deviation = outputs.chunk(2, 1)
    known = wanted.isfinite()
    error = reading - wanted.nan_to_num()
    size = functional.smooth_l1_loss(error, torch.zeros_like(error), reduction="none", beta=0.1)
    surprise = log_deviation + (error.detach().square() + 1e-4) * (-2 * log_deviation.clamp(*LOG_DEVIATIONS)).exp() / 2
    return ((LANE_WEIGHT * size + DEVIATION_WEIGHT * surprise) * known).mean()


def _ibp_loss(network: PilotNet, frames: Tensor, labels: Tensor, radius: Tensor) -> Tensor:
    """How far interval bounds are from proving that the steering stays within the tolerance of its label."""
    margins = network.margin_upper_bounds(frames, radius / CONTRAST, labels)
    allowed = (torch.arange(margins.shape[1], device=margins.device) - labels[:, None]).abs() <= TOLERANCE
    worst = functional.softplus(margins.float().masked_fill(allowed, -1e4).logsumexp(1))
    size = torch.stack([layer.weight.abs().sum() for layer in network.steering_layers]).sum()
    # Without the logarithm, frames that cannot be proved take over, and the network goes blind to parked cars.
    return worst.log1p().mean() + SPARSITY * size
