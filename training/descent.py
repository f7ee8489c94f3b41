"""The gradient descent that PilotNet and the lookout share."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..progress import Progress


def descend(
    network: nn.Module, loss: Callable[[float], Tensor], steps: int, rate: float, stage: str, progress: Progress
) -> None:
    """Minimise `loss`, which is told the share of the steps done and draws its own batch."""
    if not steps:
        return
    groups = [
        {"params": [weight for weight in network.parameters() if weight.ndim > 1], "weight_decay": 0.02},
        {"params": [weight for weight in network.parameters() if weight.ndim <= 1], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, rate, betas=(0.9, 0.99), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (0.03 * steps), 1, 1.6 * (1 - step / steps))
    )
    halved = bool(torch.cpu.get_capabilities().get("avx512_bf16"))  # elsewhere bfloat16 is emulated, and slow
    torch.set_flush_denormal(True)  # dead units' moments decay into subnormals, which are very slow
    try:
        for step in range(steps):
            optimiser.zero_grad()
            with torch.autocast("cpu", enabled=halved):
                value = loss(step / steps)
            value.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 2.0)
            optimiser.step()
            schedule.step()
            progress(stage, step + 1, steps)
    finally:
        torch.set_flush_denormal(False)


class HardCases:
    """Draws batches in which frames that went badly when last seen come up more often.

    Nearly all of a drive is easy. What decides safety is the odd parked car or lamp post's shadow.
    """

    def __init__(self, frames: int, share: float, rng: np.random.Generator) -> None:
        self._losses, self._share, self._rng = np.full(frames, 1e-6), share, rng

    def draw(self, size: int) -> NDArray[np.intp]:
        hard, running = int(size * self._share), self._losses.cumsum()
        by_loss = running.searchsorted(self._rng.random(hard) * running[-1])
        return np.concatenate([self._rng.integers(len(running), size=size - hard), by_loss])

    def update(self, chosen: NDArray[np.intp], losses: Tensor) -> None:
        self._losses[chosen] = 0.5 * self._losses[chosen] + losses.detach().clamp(1e-6, 3).cpu().numpy()
