"""The gradient descent that PilotNet and the detector share."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..progress import Progress
from .muon import Muon


def descend(
    network: nn.Module,
    loss: Callable[[float], Tensor],
    steps: int,
    rate: float,
    stage: str,
    progress: Progress,
    outputs: Sequence[Tensor] = (),
) -> None:
    """Minimise `loss`, which is told the share of the steps done and draws its own batch.

    Given the weights of its `outputs`, Muon moves the other layers, whose weights must have their channels last.
    """
    if not steps:
        return
    weights = [weight for weight in network.parameters() if weight.ndim > 1]
    hidden = [weight for weight in weights if not any(weight is own for own in outputs)] if outputs else []
    matrices = [_matrix(weight.detach()) for weight in hidden]
    groups = [
        {"params": list(outputs) or weights, "weight_decay": 0.02},
        {"params": [weight for weight in network.parameters() if weight.ndim <= 1], "weight_decay": 0.0},
    ]
    optimisers: list[torch.optim.Optimizer] = [torch.optim.AdamW(groups, rate, betas=(0.9, 0.99), fused=True)]
    halved = bool(torch.cpu.get_capabilities().get("avx512_bf16"))  # elsewhere bfloat16 is emulated, and slow
    if hidden:
        optimisers.append(Muon(matrices, rate, 0.05, torch.bfloat16 if halved else torch.float32))
    torch.set_flush_denormal(True)  # dead units' moments decay into subnormals, which are very slow
    try:
        for step in range(steps):
            network.zero_grad()
            with torch.autocast("cpu", enabled=halved):
                value = loss(step / steps)
            value.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 2.0)
            for matrix, weight in zip(matrices, hidden, strict=True):
                matrix.grad = None if weight.grad is None else _matrix(weight.grad)
            for optimiser in optimisers:
                for group in optimiser.param_groups:
                    group["lr"] = rate * min((step + 1) / (0.03 * steps), 1, 1.6 * (1 - step / steps))
                optimiser.step()
            progress(stage, step + 1, steps)
    finally:
        torch.set_flush_denormal(False)


def _matrix(weight: Tensor) -> Tensor:
    """A view with a row for each output."""
    return weight.movedim(1, -1).view(len(weight), -1)


class HardExampleSampler:
    """Draws batches in which frames that went badly when last seen come up more often.

    Nearly all of a drive is easy. What decides safety is the odd parked car or lamp post's shadow.
    """

    def __init__(self, frames: int, share: float, rng: np.random.Generator) -> None:
        self._losses = np.full(frames, 1e-6)
        self._share = share
        self._rng = rng

    def draw(self, size: int) -> NDArray[np.intp]:
        hard = int(size * self._share)
        running = self._losses.cumsum()
        by_loss = running.searchsorted(self._rng.random(hard) * running[-1])
        return np.concatenate([self._rng.integers(len(running), size=size - hard), by_loss])

    def update(self, chosen: NDArray[np.intp], losses: Tensor) -> None:
        self._losses[chosen] = 0.5 * self._losses[chosen] + losses.detach().clamp(1e-6, 3).cpu().numpy()
