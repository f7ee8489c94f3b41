"""The gradient descent that PilotNet and the lookout share."""

from collections.abc import Callable

import torch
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
    torch.set_flush_denormal(True)  # dead units' moments decay into subnormals, which are very slow
    try:
        for step in range(steps):
            optimiser.zero_grad()
            loss(step / steps).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 2.0)
            optimiser.step()
            schedule.step()
            progress(stage, step + 1, steps)
    finally:
        torch.set_flush_denormal(False)
