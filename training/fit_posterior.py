"""Infer the head's weights on the fixed trunk's features."""

from collections.abc import Mapping, Sequence

import pyro
import torch
from pyro.distributions import Normal  # pyright: ignore[reportPrivateImportUsage]
from pyro.infer import SVI, TraceMeanField_ELBO  # pyright: ignore[reportPrivateImportUsage]
from pyro.infer.autoguide import AutoNormal, init_to_value
from pyro.optim import ClippedAdam  # pyright: ignore[reportAttributeAccessIssue]
from torch import Tensor, nn
from torch.nn import functional

from ..controllers.nn.layers import Dense
from ..controllers.nn.torch_layers import run_dense_tensors
from ..controllers.posteriors.chain import DeepEnsemble
from ..controllers.posteriors.mean_field import MeanField
from ..progress import Progress
from .descent import descend
from .flat_head import FlatHead
from .networks import to_array

VI_BATCH = 512
EFFECTIVE_FRAMES = 20_000  # the most that count as independent: those of one drive are much alike
MEMBERS = 16
MEMBER_BATCH = 128


def _named(head: Sequence[Dense], device: torch.device) -> dict[str, Tensor]:
    pairs = [(depth, part, getattr(layer, part)) for depth, layer in enumerate(head) for part in ("weight", "bias")]
    return {f"{part}{depth}": torch.tensor(values, device=device) for depth, part, values in pairs}


def _layers(named: Mapping[str, Tensor]) -> tuple[Dense, ...]:
    return tuple(Dense(to_array(named[f"weight{n}"]), to_array(named[f"bias{n}"])) for n in range(len(named) // 2))


def _logits(named: Mapping[str, Tensor], values: Tensor) -> Tensor:
    return run_dense_tensors([(named[f"weight{n}"], named[f"bias{n}"]) for n in range(len(named) // 2)], values)


def fit_vi(head: Sequence[Dense], features: Tensor, labels: Tensor, steps: int, progress: Progress) -> MeanField:
    # Pyro's time goes by the number of sites, so all the weights are one.
    flat = FlatHead(head, features.device)
    prior = Normal(0.0, flat.prior_width).to_event(1)

    def model(chosen: Tensor) -> None:
        surprise = flat.surprise(pyro.sample("weights", prior), features.index_select(0, chosen).T, labels[chosen])
        pyro.factor("steering", -min(len(labels), EFFECTIVE_FRAMES) / len(chosen) * surprise)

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
