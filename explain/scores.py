"""Relevance scores of posterior samples, by LRP, integrated gradients or Deep SHAP. These prove nothing."""

import time
import warnings
from typing import Literal

import numpy as np
import torch
from captum.attr import LRP, DeepLift, DeepLiftShap, IntegratedGradients
from numpy.typing import ArrayLike
from torch import Tensor, nn

from ..controllers.nn.torch_layers import TorchNetwork
from ..errors import SteerwatchError
from .bayesian import MAX_SAMPLES, BayesianNetwork, Sample
from .networks.network import Doubles
from .problem import Problem
from .window_module import WindowModule

Method = Literal["lrp", "ig", "shap"]
INTEGRATION_STEPS = 24
PATIENCE = 50  # draws for each sample wanted


def relevance(module: nn.Module, point: Tensor, target: int, method: Method, background: Tensor) -> Doubles:
    """Each input's share in one logit. `point` is a batch of one; IG starts from the mean of `background`."""
    point = point.clone().requires_grad_()
    with warnings.catch_warnings(action="ignore"):  # captum announces each hook that it sets
        match method:
            case "lrp":
                scores = LRP(module).attribute(point, target)
            case "ig":
                start = background.mean(0, keepdim=True)
                scores = IntegratedGradients(module).attribute(point, start, target, n_steps=INTEGRATION_STEPS)
            case "shap":
                deep_shap = DeepLiftShap if len(background) > 1 else DeepLift
                scores = deep_shap(module).attribute(point, background, target)
            case _:
                raise SteerwatchError(f"Unknown score method {method!r}. Choose lrp, ig or shap.")
    return scores.numpy(force=True).ravel().astype(np.float64)


def sample_scores(
    network: BayesianNetwork,
    problem: Problem,
    method: Method,
    *,
    samples: int = 200,
    background: ArrayLike | None = None,
    timeout: float = 600.0,
    seed: int = 0,
) -> Doubles:
    """(samples, features), from samples that make `problem`'s decision; fewer, but at least two, if time runs out.

    `background` is some typical inputs for IG and SHAP to compare with; by default all zeros.
    """
    if network.imported and method == "lrp":
        raise SteerwatchError("LRP has no rules for an imported network's layers. Choose ig or shap.")
    deadline = time.monotonic() + timeout
    rows = []
    point = torch.tensor(problem.point).reshape(1, *network.shape)
    usual = 0 * point if background is None else torch.tensor(np.asarray(background, np.float32))
    if not usual.numel() or usual.numel() % point.numel():
        raise SteerwatchError(f"The background must be a batch of inputs of shape {network.shape}.")
    usual = usual.reshape(-1, *network.shape)
    for sample in network.samples(min(samples * PATIENCE, MAX_SAMPLES), np.random.default_rng(seed)):
        if problem.margin(sample.network().logits(problem.point)) > 0:
            module, target = _module(network, sample, problem.decision)
            rows.append(problem.by_feature(relevance(module, point, target, method, usual)))
        if len(rows) == samples or (len(rows) > 1 and time.monotonic() > deadline):
            break
    if len(rows) < 2:
        raise SteerwatchError(f"Too few posterior samples choose class {problem.decision}. Ask for more samples.")
    return np.array(rows)


def _module(network: BayesianNetwork, sample: Sample, decision: int) -> tuple[nn.Module, int]:
    """And the output to explain. For a single number, that is how far it steers to the decision's side."""
    if not network.imported:
        return TorchNetwork(sample.layers), decision
    logits = sample.network()
    if network.imported.outputs > 1:
        return WindowModule(logits), decision
    side = 1 if 2 * decision >= logits.output.size - 1 else -1
    return WindowModule(logits.summed(logits.output[None, [-1, 0]], (side, -side))), 0
