"""Train one PilotNet from pixels to steering and the lane, as the dropout network on whose trunk a head is inferred."""

from itertools import cycle

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...controllers.lane import LOG_DEVIATIONS
from ...controllers.preprocessing import CONTRAST
from ...monitor.signals.measures import TOLERANCE
from ...progress import Progress
from ..descent import HardExampleSampler, descend
from .examples import Examples
from .network import PilotNet

BATCH = 96
BOUNDED = 8  # frames whose bounds are tightened, in every other batch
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
    dropping = torch.Generator(examples.device).manual_seed(int(rng.integers(2**62)))
    bounding = cycle((True, False))

    def loss(done: float) -> Tensor:
        drawn = rng.permutation(sampler.draw(BATCH))
        batch = examples.batch(fitted[drawn], rng)
        features = network.features(batch.frames)
        logits = network.logits(features, dropping).float()
        losses = functional.kl_div(logits.log_softmax(1), batch.steering, reduction="none").sum(1)
        sampler.update(drawn[: batch.plain], losses[: batch.plain].square())
        total = losses.mean() + network.dropout_divergence() / len(fitted)
        if network.lane_layers:
            total = total + _lane_loss(network.lane(features).float(), batch.lanes)
        # The radius grows gently: at its full size from the start, it is cheapest to ignore the image.
        radius = RADIUS * min(max(done - 0.05, 0) / 0.35, 1) ** 2
        if ibp_weight and radius and next(bounding):
            labels = batch.steering[:BOUNDED].argmax(1)
            total = total + ibp_weight * _ibp_loss(network, batch.frames[:BOUNDED], labels, radius)
        return total

    outputs = [layer.weight for layer in (network.head[-1], *network.lane_layers[-1:])]
    descend(network, loss, steps, rate, "Training PilotNet", progress, outputs)


def _lane_loss(outputs: Tensor, wanted: Tensor) -> Tensor:
    """The reading learns by its error. Its deviation learns apart, by likelihood, so it cannot excuse the error."""
    reading, log_deviation = outputs.chunk(2, 1)
    known = wanted.isfinite()
    error = reading - wanted.nan_to_num()
    size = functional.smooth_l1_loss(error, torch.zeros_like(error), reduction="none", beta=0.1)
    surprise = log_deviation + (error.detach().square() + 1e-4) * (-2 * log_deviation.clamp(*LOG_DEVIATIONS)).exp() / 2
    return ((LANE_WEIGHT * size + DEVIATION_WEIGHT * surprise) * known).mean()


def _ibp_loss(network: PilotNet, frames: Tensor, labels: Tensor, radius: float) -> Tensor:
    """How far interval bounds are from proving that the steering stays within the tolerance of its label."""
    margins = network.margin_upper_bounds(frames, radius / CONTRAST, labels)
    allowed = (torch.arange(margins.shape[1], device=margins.device) - labels[:, None]).abs() <= TOLERANCE
    worst = functional.softplus(margins.float().masked_fill(allowed, -1e4).logsumexp(1))
    size = torch.stack([layer.weight.abs().sum() for layer in network.steering_layers]).sum()
    # Without the logarithm, frames that cannot be proved take over, and the network goes blind to parked cars.
    return worst.log1p().mean() + SPARSITY * size
