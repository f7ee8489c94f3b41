import pytest
import torch
from steerwatch.training.muon import Muon


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.bfloat16, 1e-6), (torch.float32, 0.03)])
@pytest.mark.parametrize("shape", [(8, 40), (30, 6)])
def test_it_steps_as_torchs_own_does(shape, dtype, tolerance):
    torch.manual_seed(0)
    start = torch.randn(shape)
    ours, theirs = start.clone(), start.clone()
    optimisers = Muon([ours], 0.01, 0.5, dtype), torch.optim.Muon([theirs], 0.01, 0.5, adjust_lr_fn="match_rms_adamw")
    for _ in range(5):
        ours.grad = theirs.grad = torch.randn(shape)
        for optimiser in optimisers:
            optimiser.step()
    assert (ours - theirs).norm() <= tolerance * (theirs - start).norm()
