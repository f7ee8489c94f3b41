"""Networks with other activations than ReLU, and with skips. torch says what they compute, and attacks them."""

import json

import cv2
import numpy as np
import pytest
import torch
from steerwatch.errors import SteerwatchError
from steerwatch.explain.networks import curves
from steerwatch.explain.networks.onnx_file import load_onnx
from steerwatch.explain.problem import Problem
from steerwatch.explain.verify.bounds import HIGH, LOW
from steerwatch.explain.verify.relaxation import Relaxation
from steerwatch.explain.verify.verifier import Verifier
from steerwatch.tools.library.explain import explain as explain_command
from torch import nn

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")

SHAPE = (3, 6, 8)
CURVES = {
    curves.Curve(curves.LEAKY_RELU, 0.2): nn.LeakyReLU(0.2),
    curves.Curve(curves.ELU, 1.0): nn.ELU(),
    curves.Curve(curves.ELU, 0.5): nn.ELU(0.5),
    curves.Curve(curves.TANH): nn.Tanh(),
    curves.Curve(curves.SIGMOID): nn.Sigmoid(),
}


class Tangled(nn.Module):
    """It reads one value both before and after its activation, and has two branches of unequal length."""

    def __init__(self, activation):
        super().__init__()
        self.activation = activation
        self.stem = nn.Conv2d(3, 4, 3, padding=1)
        self.long = nn.Sequential(nn.Conv2d(4, 4, 3, 2, 1, groups=2), nn.ReLU(), nn.BatchNorm2d(4), nn.Conv2d(4, 4, 1))
        self.short = nn.AvgPool2d(2)
        self.sequence = nn.Conv1d(4, 2, 3)
        self.last = nn.Linear(24, 3)
        self.long[2].running_mean.normal_()
        self.long[2].running_var.uniform_(0.5, 2)

    def forward(self, images):
        before = self.stem((images - 0.5) / torch.tensor([0.2, 0.3, 0.4])[:, None, None])
        summed = self.activation(self.long(self.activation(before)) - self.short(before))
        parts = self.sequence(summed.flatten(2)).view(images.size(0), -1), summed[:, :, 1:].mean((2, 3))
        return 3 * self.last(torch.cat(parts, 1))


def exported(module, path, shape=SHAPE):
    torch.onnx.export(module.eval(), (torch.zeros(1, *shape),), path, dynamo=False)
    return path


@pytest.mark.parametrize(("curve", "function"), CURVES.items())
def test_the_lines_enclose_the_curve_closely(curve, function):
    rng = np.random.default_rng(0)
    for _ in range(300):
        ends = np.sort(rng.normal(0, 10 ** rng.uniform(-3, 2)) + rng.normal(0, 10 ** rng.uniform(-4, 2), 2))
        low, high = np.float32(ends).tolist()
        z = np.linspace(low, high, 500)
        true = function(torch.from_numpy(z)).numpy()
        slope, base, chord, shift = np.float32(curves.lines(*curve, low, high)).tolist()
        below, above = true - (slope * z + base), chord * z + shift - true
        assert min(below.min(), above.min()) >= 0
        assert max(below.min(), above.min()) <= 2e-3 * (high - low) + 1e-5 * (1 + abs(ends).max())


@pytest.mark.parametrize("activation", [nn.ReLU(), *CURVES.values()], ids=str)
def test_bounds_and_proofs_hold_against_torch(activation, tmp_path):
    torch.manual_seed(1)
    module = Tangled(activation)
    network = load_onnx(exported(module, tmp_path / "net.onnx"))
    point = torch.rand(1, *SHAPE)
    logits = module(point)[0].detach()
    assert network.logits(point.numpy()) == pytest.approx(logits.numpy(), abs=1e-5)

    def furthest(low, high, objective):
        """By gradient descent from several starts."""
        low, high = (torch.tensor(side).view(SHAPE) for side in (low, high))
        found = low + (high - low) * torch.rand(8, *SHAPE)
        for stride in np.geomspace(0.5, 0.01, 25):
            [gradient] = torch.autograd.grad(objective(module(found.requires_grad_())).sum(), found)
            found = (found - stride * (high - low) * gradient.sign()).clamp(low, high).detach()
        return objective(module(found)).min().item()

    def margin(outputs):
        decision = int(logits.argmax())
        return outputs[:, decision] - outputs[:, torch.arange(3) != decision].max(1).values

    groups = np.arange(point.numel()).reshape(6, -1).tolist()
    balls = [Problem.ball(network, point.numpy(), eps, groups) for eps in np.geomspace(0.005, 5, 18)]
    problem = next(own for own in balls if furthest(own.low, own.high, margin) < 0)
    relaxation = Relaxation(problem)
    relaxation.refine({}, 10_000, 2, np.inf)
    for label in range(3):
        least, most = relaxation.state[[LOW, HIGH], label - 3]
        assert least <= furthest(problem.low, problem.high, lambda outputs, label=label: outputs[:, label])
        assert -most <= furthest(problem.low, problem.high, lambda outputs, label=label: -outputs[:, label])

    verifier = Verifier(problem)
    broken = verifier.attacker.attack(problem.mask([]), restarts=10)
    assert margin(module(torch.from_numpy(broken).view(1, *SHAPE))) < 0
    proved = next(own for own in balls[::-1] if Verifier(own).check(own.mask([]), effort=-2).robust)
    assert furthest(proved.low, proved.high, margin) > 0
    assert balls.index(problem) - balls.index(proved) <= 4


def linear(weights, *after):
    module = nn.Sequential(nn.Flatten(), nn.Linear(len(weights), 1), *after)
    module[1].weight.data = torch.tensor([weights])
    module[1].bias.data = torch.tensor([0.25])
    return module


def test_one_output_is_a_band_or_else_yes_and_no(tmp_path):
    def explained(module, **keys):
        (tmp_path / "case.json").write_text(json.dumps({"input": [0, 0, 0], "eps": 0.1, **keys}))
        network = exported(module, tmp_path / "net.onnx", (3,))
        return explain_command(network, input=tmp_path / "case.json").explanations[0]

    weights = [1.0, -3.0, 0.5]  # so the inputs can move the output by 0.1, 0.3 and 0.05
    assert explained(linear(weights), steering_within=0.16)["explanation"] == (1,)
    band = explained(linear(weights), steering_within=0.06)
    assert (band["explanation"], band["steering"], band["optimal"]) == ((0, 1), 0.25, True)
    binary = explained(linear(weights, nn.Sigmoid()))
    assert (binary["explanation"], binary["decision"]) == ((1,), 1)
    with pytest.raises(SteerwatchError, match="steering_within"):
        explained(linear(weights))


def test_an_image_is_explained_by_the_patch_that_steers(tmp_path):
    weights = np.zeros((12, 16, 3), np.float32)
    weights[6:8, 2:4, 0] = 5  # blue, since the network takes BGR
    network = exported(linear(weights.ravel().tolist()), tmp_path / "net.onnx", weights.shape)
    cv2.imwrite(tmp_path / "road.png", np.full((120, 160, 3), (51, 102, 204), np.uint8))
    [found] = explain_command(network, input=tmp_path / "road.png", colour="BGR", range="0,1").explanations
    assert (found["explanation"], found["features"]) == ((25,), 48)
    assert found["steering"] == pytest.approx(0.25 + 20 * 0.2)
