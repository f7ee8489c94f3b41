"""The gradient descent that PilotNet and the detector share."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from ..progress import Progress
from .devices import has_bfloat16
from .graphs import repeatable
from .muon import Muon


def descend(
    network: nn.Module,
    draw: Callable[[float], Sequence[Tensor]],
    loss: Callable[..., Tensor],
    steps: int,
    rate: float,
    stage: str,
    progress: Progress,
    outputs: Sequence[Tensor] = (),
) -> None:
    """Minimise the `loss` of the tensors that `draw` gives for the share of the steps done. See `repeatable` for both.

    Given the weights of its `outputs`, Muon moves the other layers, whose weights must have their channels last.
    """
    if not steps:
        return
    weights = [weight for weight in network.parameters() if weight.ndim > 1]
    device = weights[0].device
    hidden = [weight for weight in weights if not any(weight is own for own in outputs)] if outputs else []
    matrices = [_matrix(weight.detach()) for weight in hidden]
    groups = [
        {"params": list(outputs) or weights, "weight_decay": 0.02},
        {"params": [weight for weight in network.parameters() if weight.ndim <= 1], "weight_decay": 0.0},
    ]
    present_rate = torch.tensor(rate, device=device)
    adam = torch.optim.AdamW(groups, present_rate, (0.9, 0.99), fused=True, capturable=device.type == "cuda")
    optimisers: list[torch.optim.Optimizer] = [adam]
    halved = has_bfloat16(device)
    if hidden:
        optimisers.append(Muon(matrices, present_rate, 0.05, torch.bfloat16 if halved else torch.float32))

    def learn(*batch: Tensor) -> None:
        network.zero_grad()
        with torch.autocast(device.type, torch.bfloat16, enabled=halved, cache_enabled=False):
            value = loss(*batch)
        value.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        for matrix, weight in zip(matrices, hidden, strict=True):
            matrix.grad = None if weight.grad is None else _matrix(weight.grad)
        for optimiser in optimisers:
            optimiser.step()

    torch.set_flush_denormal(True)  # dead units' moments decay into subnormals, which are very slow
    try:
        with repeatable(learn, device) as take_step:
            for step in range(steps):
                present_rate.fill_(rate * min((step + 1) / (0.03 * steps), 1, 1.6 * (1 - step / steps)))
                take_step(*draw(step / steps))
                progress(stage, step + 1, steps)
    finally:
        torch.set_flush_denormal(False)


def _matrix(weight: Tensor) -> Tensor:
    """A view with a row for each output."""
    return weight.movedim(1, -1).view(len(weight), -1)
