"""Infer the head's weights on the fixed trunk's features."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyro
import torch
from pyro.distributions import Categorical, Normal  # pyright: ignore[reportPrivateImportUsage]
from pyro.infer import HMC, MCMC, SVI, TraceMeanField_ELBO  # pyright: ignore[reportPrivateImportUsage]
from pyro.infer.autoguide import AutoNormal, init_to_value
from pyro.ops.stats import effective_sample_size, split_gelman_rubin
from pyro.optim import ClippedAdam  # pyright: ignore[reportAttributeAccessIssue]
from torch import Tensor, nn
from torch.nn import functional

from ..controllers.nn.layers import Dense
from ..controllers.nn.torch_layers import run_dense_tensors
from ..controllers.posteriors.chain import Chain, DeepEnsemble
from ..controllers.posteriors.mean_field import MeanField
from ..progress import Progress
from .descent import descend
from .flat_head import FlatHead
from .networks import to_array

VI_BATCH = 512
MEMBERS = 16
MEMBER_BATCH = 128
CHAINS = 2
LEAPFROG = 10  # steps, on average
HMC_FRAMES = 4000
HMC_KEPT = 64  # draws from each chain


def _named(head: Sequence[Dense], device: torch.device) -> dict[str, Tensor]:
    pairs = [(depth, part, getattr(layer, part)) for depth, layer in enumerate(head) for part in ("weight", "bias")]
    return {f"{part}{depth}": torch.tensor(values, device=device) for depth, part, values in pairs}


def _layers(named: Mapping[str, Tensor]) -> tuple[Dense, ...]:
    return tuple(Dense(to_array(named[f"weight{n}"]), to_array(named[f"bias{n}"])) for n in range(len(named) // 2))


def _logits(named: Mapping[str, Tensor], values: Tensor) -> Tensor:
    return run_dense_tensors([(named[f"weight{n}"], named[f"bias{n}"]) for n in range(len(named) // 2)], values)


def _bayesian_head(start: Mapping[str, Tensor], frames: int) -> Callable[[Tensor, Tensor], None]:
    """Zero-mean normal priors, each as wide as the trained values of its layer."""
    priors = {
        name: Normal(torch.zeros_like(values), values.square().mean().sqrt() + 0.01).to_event(values.ndim)
        for name, values in start.items()
    }

    def model(features: Tensor, labels: Tensor) -> None:
        weights = {name: pyro.sample(name, prior) for name, prior in priors.items()}
        with pyro.plate("frames", len(labels)), pyro.poutine.scale(scale=frames / len(labels)):
            pyro.sample("steering", Categorical(logits=_logits(weights, features)), obs=labels)

    return model


def fit_vi(head: Sequence[Dense], features: Tensor, labels: Tensor, steps: int, progress: Progress) -> MeanField:
    # Pyro's time goes by the number of sites, so all the weights are one.
    flat = FlatHead(head, features.device)
    prior = Normal(0.0, flat.prior_width).to_event(1)

    def model(chosen: Tensor) -> None:
        surprise = flat.surprise(pyro.sample("weights", prior), features.index_select(0, chosen).T, labels[chosen])
        pyro.factor("steering", -len(labels) / len(chosen) * surprise)

    def rates(name: str) -> dict[str, float]:
        return {"lr": 0.01 if "scales" in name else 0.002, "lrd": 0.1 ** (1 / steps), "clip_norm": 1e9}

    with pyro.get_param_store().scope(), pyro.validation_enabled(False):
        guide = AutoNormal(model, init_loc_fn=init_to_value(values={"weights": flat.trained}), init_scale=0.01)
        inference = SVI(model, guide, ClippedAdam(rates), TraceMeanField_ELBO())  # pyright: ignore[reportArgumentType]
        for step in range(steps):
            inference.step(torch.randint(len(labels), (VI_BATCH,), device=labels.device))
            progress("Fitting the posterior (VI)", step + 1, steps)
        return MeanField(flat.layers(guide.locs.weights), flat.layers(guide.scales.weights))


def fit_ensemble(
    head: Sequence[Dense], features: Tensor, labels: Tensor, steps: int, progress: Progress
) -> DeepEnsemble:
    """Heads of the same shape as `head`, each from its own random start."""
    members = nn.ParameterDict()
    for name, values in _named(head, features.device).items():
        spread = (2 / values.shape[-1]) ** 0.5 if values.ndim > 1 else 0.0
        members[name] = nn.Parameter(spread * torch.randn(MEMBERS, *values.shape, device=values.device))

    def loss(_: float) -> Tensor:
        chosen = torch.randint(len(labels), (MEMBERS, MEMBER_BATCH), device=labels.device)
        return functional.cross_entropy(_logits(dict(members), features[chosen]).mT, labels[chosen])

    descend(members, loss, steps, 0.005, "Training the ensemble", progress)
    return DeepEnsemble(_layers(dict(members)))


def fit_hmc(
    head: Sequence[Dense], features: Tensor, labels: Tensor, draws: int, progress: Progress
) -> tuple[Chain, dict[str, Any]]:
    """`draws` a chain, after half as many to warm up. The likelihood is that of at most HMC_FRAMES frames."""
    start = _named(head, features.device)
    chosen = torch.randperm(len(labels), device=labels.device)[:HMC_FRAMES]
    model = _bayesian_head(start, len(chosen))
    warmup = draws // 2
    done = 0

    def tick(*_: object) -> None:
        nonlocal done
        done += 1
        progress("Sampling the posterior (HMC)", done, CHAINS * (warmup + draws))

    chains = []
    acceptance = []
    divergences = 0
    for _ in range(CHAINS):
        kernel = _ShortHMC(model, step_size=1e-3, adapt_mass_matrix=False, init_strategy=init_to_value(values=start))  # pyright: ignore[reportArgumentType]
        sampler = MCMC(kernel, draws, warmup, hook_fn=tick, disable_progbar=True)
        with warnings.catch_warnings(action="ignore"):
            sampler.run(features[chosen], labels[chosen])
        chains.append(sampler.get_samples())
        report: Any = sampler._diagnostics[0]
        acceptance.append(report["acceptance rate"])
        divergences += len(report["divergences"])

    # Hidden units can trade places, so mixing is judged on what the networks predict, not on their weights.
    classes = torch.arange(len(head[-1].bias), device=features.device, dtype=features.dtype)
    steering = torch.stack([_logits(chain, features[chosen[:64]]).softmax(-1) @ classes for chain in chains])
    r_hat = split_gelman_rubin(steering).nan_to_num(99)
    size = effective_sample_size(steering).nan_to_num(1)
    diagnostics = {
        "chains": CHAINS,
        "draws": draws,
        "acceptance": float(np.mean(acceptance)),
        "divergences": divergences,
        "r_hat": {"median": r_hat.median().item(), "max": r_hat.max().item()},
        "effective_sample_size": {"median": size.median().item(), "min": size.min().item()},
    }
    kept = np.unique(np.linspace(0, draws - 1, HMC_KEPT).round().astype(int))
    return Chain(_layers({name: torch.cat([chain[name][kept] for chain in chains]) for name in start})), diagnostics


class _ShortHMC(HMC):
    """Pyro keeps a trajectory's length as the step adapts, which can take thousands of steps. Bound their number."""

    @property
    def num_steps(self) -> int:
        # One fixed number can carry a trajectory round to where it began, time after time.
        return int(torch.randint(LEAPFROG // 2, LEAPFROG * 3 // 2 + 1, ()))
