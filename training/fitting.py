"""From a data set to an uncalibrated model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from ..controllers.card import Card
from ..controllers.member import Member
from ..controllers.model import Model
from ..controllers.obstacle_detector import ObstacleDetector
from ..controllers.posteriors.dropout import Dropout
from ..controllers.posteriors.posterior import Posterior
from ..progress import Progress, silent
from .data.dataset import Dataset
from .detector.fit import fit_detector
from .detector.network import DetectorNet
from .fit_posterior import fit_ensemble, fit_vi
from .hmc import fit_hmc
from .jobs import Job, run_jobs
from .networks import to_array, to_dense
from .pilotnet.examples import Examples
from .pilotnet.fit import BATCH, fit_pilotnet
from .pilotnet.network import PilotNet
from .pilotnet.prior import anchors
from .recipes import Recipe
from .validation import validate

EPOCHS = 25  # at most, so that a small data set is not learnt by heart
RATE = 5e-3
DETECTOR_RATE = 6e-3
CONTINUED_RATE = 5e-4
CONTINUED_DETECTOR_RATE = 1e-3
ADAPTING_STEPS = 2500  # on stills
MOST_CONTINUED_STEPS = 5000  # of a detector that has been trained
PLENTY_OF_ROADS = 4000  # with fewer images of them, the detector takes fewer steps
VI_STEPS = 2500
ENSEMBLE_STEPS = 4000
HMC_DRAWS = 600
POSTERIOR_FRAMES = 60_000
LEAST_LANES = 0.1  # the share of frames whose lane must be known, for a model to read it


def fit(
    data: Dataset,
    card: Card,
    recipe: Recipe,
    device: torch.device,
    *,
    start: Model | None = None,
    effort: float = 1.0,
    keep_trunk: bool = False,
    progress: Progress = silent,
) -> Model:
    """`effort` scales every count of steps. With `keep_trunk`, only the heads' posteriors are fitted anew."""
    torch.manual_seed(card.seed)
    reads_lane = recipe.augment and bool(np.isfinite(data.lanes[:, 0]).mean() >= LEAST_LANES)
    if start:
        reads_lane = start.reads_lane if keep_trunk else reads_lane
        networks = [PilotNet.continuing(member, reads_lane) for member in start.members[: recipe.members]]
    else:
        networks = [PilotNet(card.classes.count, recipe.channels, reads_lane) for _ in range(recipe.members)]
    examples = [
        Examples(data, card, recipe.augment, anchor if recipe.augment else None, device)
        for anchor in anchors(len(networks), card.classes.count)
    ]
    rngs = [np.random.default_rng([card.seed, 1, number]) for number in range(len(networks))]

    rate = CONTINUED_RATE if start else RATE
    steps = round(effort * min(recipe.steps, EPOCHS * len(data.greys) / BATCH))
    # A short training cannot afford the full weight on bounds: it would not learn to drive.
    ibp_weight = recipe.ibp_weight * min(effort, 1) ** 2
    if keep_trunk:
        steps = max(steps // 4, 1) if card.posterior == "mcd" else 0  # the other posteriors have a fit of their own
        rate = RATE
        ibp_weight = 0
    jobs = []
    for network, own, rng in zip(networks, examples, rngs, strict=True):
        _place(network, device)
        if keep_trunk:
            nn.ModuleList([*network.convolutions, network.last, *network.lane_layers]).requires_grad_(False)
        jobs.append(Job(partial(fit_pilotnet, network, own, steps, rate, ibp_weight, rng), steps))

    detector = start.detector if start else None
    if keep_trunk or not (recipe.detector_steps and len(data.roads)):
        run_jobs(jobs, "Training the networks", progress)
    else:
        most = MOST_CONTINUED_STEPS if isinstance(detector, ObstacleDetector) else recipe.detector_steps
        steps = round(effort * min(recipe.detector_steps * min(len(data.roads) / PLENTY_OF_ROADS, 1), most))
        job = _detector_job(data, card.seed, device, start, steps)
        detector, *_ = run_jobs([job, *jobs], "Training the networks", progress)

    members = []
    diagnostics = []
    for network, own, rng in zip(networks, examples, rngs, strict=True):
        posterior, found = _posterior(network, own, effort, rng, progress)
        members.append(Member(network.trunk_layers(), posterior, tuple(map(to_dense, network.lane_layers))))
        diagnostics.append(found)
    model = Model(card, tuple(members), detector)
    scores = card.validation | validate(model, data) | _least_mixed(diagnostics)
    return replace(model, card=card.model_copy(update={"validation": scores}))


def adapt_detector(
    data: Dataset, card: Card, device: torch.device, start: Model, effort: float, progress: Progress
) -> Model:
    """From frames of clear roads without steering. The members stay as they are."""
    torch.manual_seed(card.seed)
    job = _detector_job(data, card.seed, device, start, max(round(effort * ADAPTING_STEPS), 1))
    [detector] = run_jobs([job], "Adapting the detector", progress)
    kept = {"posterior": start.card.posterior, "validation": start.card.validation | card.validation}
    return Model(card.model_copy(update=kept), start.members, detector)


def _detector_job(data: Dataset, seed: int, device: torch.device, start: Model | None, steps: int) -> Job:
    continued = start.detector if start and isinstance(start.detector, ObstacleDetector) else None
    network = _place(DetectorNet(continued), device)
    rate = CONTINUED_DETECTOR_RATE if continued else DETECTOR_RATE
    return Job(partial(fit_detector, network, data, seed, steps, rate), steps)


def _place[Network: nn.Module](network: Network, device: torch.device) -> Network:
    return network.to(device, memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]


def _posterior(
    network: PilotNet, examples: Examples, effort: float, rng: np.random.Generator, progress: Progress
) -> tuple[Posterior, dict[str, Any]]:
    head = tuple(map(to_dense, network.head))
    kind = examples.card.posterior
    if kind == "mcd":
        rates = to_array(torch.sigmoid(network.dropout))
        return Dropout(head, rates), {"dropout_rates": rates.tolist()}
    chosen = rng.permutation(np.flatnonzero(~examples.data.held_out))[:POSTERIOR_FRAMES]
    batches = (examples.batch(part, rng) for part in np.array_split(chosen, len(chosen) // 256 + 1))
    with torch.no_grad():
        pairs = [(network.features(batch.frames), torch.multinomial(batch.steering, 1)[:, 0]) for batch in batches]
    features, labels = map(torch.cat, zip(*pairs, strict=True))
    if kind == "vi":
        return fit_vi(head, features, labels, max(round(VI_STEPS * effort), 1), progress), {}
    if kind == "ensemble":
        return fit_ensemble(head, features, labels, max(round(ENSEMBLE_STEPS * effort), 1), progress), {}
    chain, diagnostics = fit_hmc(head, features, labels, max(round(HMC_DRAWS * effort), 8), progress)
    return chain, {"hmc": diagnostics}


def _least_mixed(diagnostics: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Those of the member whose chains mixed worst; without chains, the first member's."""
    return max(diagnostics, key=lambda own: own["hmc"]["r_hat"]["max"] if "hmc" in own else 0)
