import json

import numpy as np
import onnxruntime
import pytest
import torch
from steerwatch.errors import SteerwatchError
from steerwatch.explain.networks.onnx_file import load_onnx
from steerwatch.explain.torch_module import from_torch
from steerwatch.tools.library.explain import explain
from torch import nn

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

MODULES = {
    "dense": lambda: [nn.Flatten(), nn.Linear(112, 9), nn.ReLU(), nn.Dropout(), nn.Linear(9, 3)],
    "strided": lambda: [nn.Conv2d(2, 3, 3, 2, 1), nn.ReLU(), nn.Conv2d(3, 2, 2, dilation=2), nn.Flatten()],
    "pooled": lambda: [nn.Conv2d(2, 3, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1), nn.Flatten(), nn.Linear(36, 2)],
    "pooled first": lambda: [nn.MaxPool2d((2, 3)), nn.Flatten(), nn.Linear(12, 4), nn.ReLU()],
}
SHAPE = (2, 7, 8)


def exported(module, path):
    torch.onnx.export(module, (torch.zeros(1, *SHAPE),), path, dynamo=False)
    return path


@pytest.mark.parametrize("name", MODULES)
def test_both_readers_compute_what_torch_does(name, tmp_path):
    torch.manual_seed(0)
    module = nn.Sequential(*MODULES[name]()).eval()
    for network in (from_torch(module, SHAPE), load_onnx(exported(module, tmp_path / "net.onnx"))):
        for point in torch.randn(5, 1, *SHAPE):
            assert network.logits(point.numpy()) == pytest.approx(module(point).detach().numpy()[0], abs=1e-5)


def test_the_thesis_networks_compute_what_onnx_runtime_does(outside_data):
    for path in sorted((outside_data / "networks").glob("*.onnx")):
        network = load_onnx(path)
        session = onnxruntime.InferenceSession(path)
        point = np.random.default_rng(0).normal(0, 0.2, (1, *network.shape)).astype(np.float32)
        expected = session.run(None, {session.get_inputs()[0].name: point})[0][0]
        assert network.logits(point) == pytest.approx(expected, abs=1e-4)


def test_an_unsupported_layer_is_refused_by_name(tmp_path):
    module = nn.Sequential(nn.Flatten(), nn.Linear(112, 4), nn.Softplus(), nn.Linear(4, 2))
    with pytest.raises(SteerwatchError, match="Softplus"):
        from_torch(module, SHAPE)
    with pytest.raises(SteerwatchError, match="Softplus"):
        load_onnx(exported(module, tmp_path / "net.onnx"))


def test_the_command_explains_a_case_and_names_what_is_wrong_with_one(tmp_path, cli):
    module = nn.Sequential(nn.Flatten(), nn.Linear(112, 2))
    module[1].weight.data = torch.stack([torch.cat([torch.ones(2), torch.zeros(110)]), torch.zeros(112)])
    module[1].bias.data = torch.tensor([1.5, 0.0])
    network = exported(module, tmp_path / "net.onnx")
    case = tmp_path / "case.json"
    values = {"input": [0] * 112, "eps": 1, "groups": [[0], [1], list(range(2, 112))], "names": ["a", "b", "c"]}
    case.write_text(json.dumps(values))
    result = cli.json("explain", network, "--input", case, "--all")
    assert result["collection"] == [[0], [1]]
    assert {"step", "features", "eps", "explanation", "lower_bound", "seconds"} <= result["explanations"][0].keys()
    assert "a [b] c" in str(explain(network, input=case, exclude=0))
    for slip, message in [({"exlude": [0]}, "Did you mean 'exclude'"), ({"input": [0] * 5}, "112 values")]:
        case.write_text(json.dumps(values | slip))
        with pytest.raises(SteerwatchError, match=message):
            explain(network, input=case)
