import pytest
import torch
from steerwatch.progress import silent
from steerwatch.training.descent import descend
from steerwatch.training.devices import choose_device


@pytest.mark.parametrize("device", sorted({"cpu", str(choose_device())}))
def test_orthogonal_descent_moves_every_layer_towards_a_teacher(device):
    def network():
        layers = torch.nn.Conv2d(2, 8, 3), torch.nn.Tanh(), torch.nn.Conv2d(8, 1, 1)
        return torch.nn.Sequential(*layers).to(device, memory_format=torch.channels_last)

    torch.manual_seed(0)
    teacher, pupil = network().requires_grad_(False), network()
    first = pupil[0].weight.detach().clone()
    unseen = torch.randn(500, 2, 5, 5, device=device)

    def draw(_):  # so few that a step which kept its first batch would learn it by heart
        return [torch.randn(4, 2, 3, 5, device=device)]

    def loss(inputs):
        return (pupil(inputs).float() - teacher(inputs).float()).square().mean()

    before = loss(unseen).item()
    descend(pupil, draw, loss, 300, 0.03, "", silent, [pupil[-1].weight])
    assert loss(unseen).item() < 0.02 * before
    assert (pupil[0].weight - first).abs().mean() > 0.02
