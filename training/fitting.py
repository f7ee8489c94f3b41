"""From a data set to an uncalibrated model."""

import os
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import replace
from threading import Event
from typing import Any

import numpy as np
import torch

from ..controllers.card import Card
from ..controllers.model import Model
from ..controllers.obstacle_detector import ObstacleDetector
from ..controllers.posteriors.dropout import Dropout
from ..controllers.posteriors.posterior import Posterior
from ..monitor.signals.measures import measure
from ..progress import Progress, silent
from .data.dataset import Dataset
from .detector.fit import DetectorNet, fit_detector
from .fit_posterior import fit_ensemble, fit_hmc, fit_vi
from .networks import load_layers, to_array, to_dense
from .pilotnet.fit import BATCH, fit_pilotnet, inputs
from .pilotnet.network import PilotNet
from .recipes import Recipe

EPOCHS = 25  # at most, so that a small data set is not learnt by heart
RATE = 3e-3
CONTINUED_RATE = 5e-4
VI_STEPS = 2500
ENSEMBLE_STEPS = 4000
HMC_DRAWS = 400
POSTERIOR_FRAMES = 100_000
VALIDATION_FRAMES = 5000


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
    """`effort` scales every count of steps. With `keep_trunk`, only the posterior is fitted anew."""
    torch.manual_seed(card.seed)
    rate = CONTINUED_RATE if start else RATE
    pilotnet = PilotNet(card.classes.count)
    detector = start.detector if start else None
    detector_network = DetectorNet(detector).to(device, memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]
    if start:
        load_layers(pilotnet.layers, (*start.trunk, *start.posterior.mean))
        if isinstance(start.posterior, Dropout):
            pilotnet.dropout.data = torch.logit(torch.tensor(start.posterior.rates))
    pilotnet.to(device, memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]
    steps = round(effort * min(recipe.steps, EPOCHS * len(data.greys) / BATCH))
    detector_steps = round(effort * min(recipe.detector_steps, recipe.detector_steps * len(data.views) / 4000))
    # A short training cannot afford the full weight on bounds: it would not learn to drive.
    recipe = replace(recipe, ibp_weight=recipe.ibp_weight * min(effort, 1) ** 2)
    abandoned = Event()

    def report(stage: str, done: int, total: int) -> None:
        if abandoned.is_set():
            raise CancelledError
        progress(stage, done, total)

    def train_detector() -> ObstacleDetector | None:
        torch.set_num_threads(threads)
        if keep_trunk or not recipe.detector_steps:
            return detector
        return fit_detector(detector_network, data, card.seed, detector_steps, 3 * (rate if detector else RATE), report)

    # The two networks train side by side, which uses two cores far better than one network on both.
    before = torch.get_num_threads()
    threads = min(max((os.cpu_count() or 2) // 2, 1), 4)
    torch.set_num_threads(threads)
    with ThreadPoolExecutor(1) as pool:
        try:
            detector_training = pool.submit(train_detector)
            if not keep_trunk:
                fit_pilotnet(pilotnet, data, card, recipe, steps, rate, progress)
            elif card.posterior == "mcd":  # the other posteriors have a fit of their own
                pilotnet.layers[: -len(pilotnet.head)].requires_grad_(False)
                fit_pilotnet(pilotnet, data, card, replace(recipe, ibp_weight=0), max(steps // 4, 1), RATE, progress)
            posterior, diagnostics = _posterior(pilotnet, data, card, recipe, effort, progress)
            model = Model(card, pilotnet.trunk_layers(), posterior, detector_training.result())
        finally:
            abandoned.set()
            torch.set_num_threads(before)
    scores = card.validation | validate(model, data) | diagnostics
    return replace(model, card=card.model_copy(update={"validation": scores}))


def _posterior(
    pilotnet: PilotNet, data: Dataset, card: Card, recipe: Recipe, effort: float, progress: Progress
) -> tuple[Posterior, dict[str, Any]]:
    head = tuple(map(to_dense, pilotnet.head))
    device = pilotnet.dropout.device
    if card.posterior == "mcd":
        rates = to_array(torch.sigmoid(pilotnet.dropout))
        return Dropout(head, rates), {"dropout_rates": rates.tolist()}
    rng = np.random.default_rng([card.seed, 3])
    chosen = rng.permutation(np.flatnonzero(~data.held_out))[:POSTERIOR_FRAMES]
    with torch.no_grad():
        parts = np.array_split(chosen, len(chosen) // 256 + 1)
        varied = rng if recipe.augment else None
        features = torch.cat([pilotnet.features(inputs(data, part, card, varied).to(device)) for part in parts])
    labels = torch.tensor(card.classes.position(data.steering[chosen]).round(), dtype=torch.long, device=device)
    if card.posterior == "vi":
        return fit_vi(head, features, labels, max(round(VI_STEPS * effort), 1), progress), {}
    if card.posterior == "ensemble":
        return fit_ensemble(head, features, labels, max(round(ENSEMBLE_STEPS * effort), 1), progress), {}
    chain, diagnostics = fit_hmc(head, features, labels, max(round(HMC_DRAWS * effort), 8), progress)
    return chain, {"hmc": diagnostics}


def validate(model: Model, data: Dataset) -> dict[str, Any]:
    """Scores on the held-out frames, by the code that drives. Errors are in degrees."""
    rng = np.random.default_rng(0)
    classes = model.card.classes
    chosen = rng.permutation(np.flatnonzero(data.held_out))[:VALIDATION_FRAMES]
    features = (model.features(model.card.preprocessing.corrected(grey)) for grey in data.greys[chosen])
    measured = [measure([model.posterior.sample_logits(own, 100, rng)]) for own in features]
    wanted = data.steering[chosen]
    misses = np.abs([own.decision for own in measured] - classes.position(wanted).round())
    errors = np.array([own.distribution @ classes.angles for own in measured]) - wanted
    return {
        "frames": len(chosen),
        "accuracy": float(np.mean(misses == 0)),
        "within_one_class": float(np.mean(misses <= 1)),
        "steering_mae": float(np.abs(errors).mean()),
        "steering_mse": float(np.mean(errors**2)),
        "straight_mse": float(np.mean(wanted**2)),
    }
