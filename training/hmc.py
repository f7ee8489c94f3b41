"""Hamiltonian Monte Carlo on a head's weights."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from pyro.infer import HMC, MCMC  # pyright: ignore[reportPrivateImportUsage]
from pyro.ops.stats import effective_sample_size, split_gelman_rubin
from torch import Tensor
from torch.nn import functional

from ..controllers.nn.layers import Dense
from ..controllers.posteriors.chain import Chain
from ..progress import Progress
from .flat_head import FlatHead

CHAINS = 2
LEAPFROG = 40  # steps, on average
FRAMES = 4000
JUDGED = 64  # frames on whose predictions mixing is judged
KEPT = 32  # draws from each chain
WARMUPS = (0.06, 0.08, 0.1)  # as shares of the draws; the curvature is measured anew before each
ACCEPTANCE = 0.7


class _Axes(NamedTuple):
    """Of one layer's weights and biases, along which the posterior is about as wide as a standard normal."""

    outputs: Tensor
    widths: Tensor
    inputs: Tensor


class _Whitening:
    """Coordinates about `centre`, from a Kronecker-factored Laplace approximation there (Ritter, Botev and Barber).

    The posterior is a thousand times wider one way than another, and no one step size suits both.
    """

    def __init__(self, head: FlatHead, centre: Tensor, features: Tensor) -> None:
        self._centre = centre
        inputs = []
        outputs = []
        values = features.clone().requires_grad_()
        for weight, bias in head.tensors(centre):
            inputs.append(functional.pad(values.detach(), (0, 1), value=1.0))
            outputs.append(functional.linear(values, weight, bias))
            values = outputs[-1].relu()
        drawn = torch.multinomial(outputs[-1].softmax(1), 1)[:, 0]
        slopes = torch.autograd.grad(functional.cross_entropy(outputs[-1], drawn, reduction="sum"), outputs)
        self._axes = []
        for own, slope, (weight, bias) in zip(inputs, slopes, head.tensors(head.prior_width), strict=True):
            prior = torch.cat([weight[0], bias[:1]])
            input_scales, input_axes = torch.linalg.eigh((own * prior).T @ (own * prior))
            output_scales, output_axes = torch.linalg.eigh(slope.T @ slope / len(slope))
            precision = 1 + torch.outer(output_scales.relu(), input_scales.relu())
            self._axes.append(_Axes(output_axes, precision.rsqrt(), input_axes.T * prior))

    def weights(self, white: Tensor) -> Tensor:
        """Of one vector, or of a stack."""
        parts = []
        for own, axes in zip(white.split([axes.widths.numel() for axes in self._axes], -1), self._axes, strict=True):
            layer = axes.outputs @ (own.unflatten(-1, axes.widths.shape) * axes.widths) @ axes.inputs
            parts += [layer[..., :-1].flatten(-2), layer[..., -1]]
        return self._centre + torch.cat(parts, -1)


class _ShortHMC(HMC):
    """Pyro keeps a trajectory's length as the step adapts, which can take thousands of steps. Bound their number."""

    @property
    def num_steps(self) -> int:
        # One fixed number can carry a trajectory round to where it began, time after time.
        return int(torch.randint(LEAPFROG // 2, LEAPFROG * 3 // 2 + 1, ()))


def fit_hmc(
    head: Sequence[Dense], features: Tensor, labels: Tensor, draws: int, progress: Progress
) -> tuple[Chain, dict[str, Any]]:
    """`draws` a chain, after its warm-ups. The likelihood is that of at most `FRAMES` frames."""
    flat = FlatHead(head, features.device)
    chosen = torch.randperm(len(labels), device=labels.device)[:FRAMES]
    features = features[chosen]
    warmups = [max(round(share * draws), 4) for share in WARMUPS]
    done = 0

    def tick(*_: object) -> None:
        nonlocal done
        done += 1
        progress("Sampling the posterior (HMC)", done, CHAINS * (sum(warmups) + len(warmups) - 1 + draws))

    chains, reports = zip(
        *(_chain(flat, features, labels[chosen], warmups, draws, tick) for _ in range(CHAINS)), strict=True
    )

    # Hidden units can trade places, so mixing is judged on what the networks predict, not on their weights.
    classes = torch.arange(len(head[-1].bias), device=features.device, dtype=features.dtype)
    steering = torch.stack([flat.logits(chain, features[:JUDGED]).softmax(-1) @ classes for chain in chains])
    r_hat = split_gelman_rubin(steering).nan_to_num(99)
    size = effective_sample_size(steering).nan_to_num(1)
    diagnostics = {
        "chains": CHAINS,
        "draws": draws,
        "acceptance": float(np.mean([report["acceptance rate"] for report in reports])),
        "divergences": sum(len(report["divergences"]) for report in reports),
        "r_hat": {"median": r_hat.median().item(), "max": r_hat.max().item()},
        "effective_sample_size": {"median": size.median().item(), "min": size.min().item()},
    }
    kept = np.unique(np.linspace(0, draws - 1, KEPT).round().astype(int))
    return Chain(flat.layers(torch.cat([chain[kept] for chain in chains]))), diagnostics


def _chain(
    head: FlatHead, features: Tensor, labels: Tensor, warmups: Sequence[int], draws: int, tick: Callable[..., None]
) -> tuple[Tensor, dict[str, Any]]:
    """The draws, and Pyro's report on them."""
    columns = features.T.contiguous()

    def sample(start: Tensor, warmup: int, count: int) -> tuple[Tensor, dict[str, Any]]:
        whitening = _Whitening(head, start, features)

        def potential(site: dict[str, Tensor]) -> Tensor:
            weights = whitening.weights(site["white"])
            return head.surprise(weights, columns, labels) + (weights / head.prior_width).square().sum() / 2

        options: dict[str, Any] = {"step_size": 0.02, "adapt_mass_matrix": False, "target_accept_prob": ACCEPTANCE}
        kernel = _ShortHMC(potential_fn=potential, **options)
        origin = {"white": torch.zeros_like(start)}
        sampler = MCMC(kernel, count, warmup, initial_params=origin, hook_fn=tick, disable_progbar=True)
        with warnings.catch_warnings(action="ignore"):
            sampler.run()
        return whitening.weights(sampler.get_samples()["white"]), sampler._diagnostics[0]  # pyright: ignore[reportReturnType]

    start = head.trained
    for warmup in warmups[:-1]:
        start = sample(start, warmup, 1)[0][-1]
    return sample(start, warmups[-1], draws)
