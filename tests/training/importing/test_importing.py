"""A user's network becomes a model. The network here reads the steering that is painted into a made-up recording."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors.numpy
import torch
from scipy.ndimage import gaussian_filter
from steerwatch import Monitor, Run, SteerwatchError, import_network, load_model, replay
from steerwatch.controllers.imported.networks import Graph
from steerwatch.controllers.nn.layers import run_dense
from steerwatch.controllers.nn.torch_layers import TorchNetwork
from steerwatch.explain.concepts.networks import read_out, sampled_steering
from steerwatch.tools.cli import app
from steerwatch.tools.library.concepts import concepts
from steerwatch.tools.library.explain import explain
from steerwatch.training.importing import pipeline
from torch import nn

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:Constant folding")

FRAMES = 120
FPS = 4
FLAGS = {"colour": "bgr", "range": "-1,1", "crop": "0.5,0"}


def picture(steering, rng):
    """Blue rises with the steering in the lower half. Red is a decoy."""
    image = gaussian_filter(rng.normal(0, 60, (96, 128, 3)), (2, 2, 0)) + 120
    image[48:, :, 2] += 100 * steering
    image[..., 0] += rng.normal(0, 30)
    return image.clip(0, 255).astype(np.uint8)


class Reader(nn.Module):
    """Of BGR from -1 to 1, with channels last. With `classes`, it scores each by its nearness."""

    def __init__(self, classes=0, bias=0.0):
        super().__init__()
        self.classes = classes
        self.hidden = nn.Linear(8 * 16 * 3, 6)
        self.last = nn.Linear(6, classes or 1)
        torch.manual_seed(0)
        self.hidden.weight.data.normal_(0, 0.05)
        self.hidden.weight.data[0] = torch.tensor([1 / 128, 0, 0]).repeat(128)
        self.hidden.bias.data[:] = 2
        self.last.weight.data.zero_()
        gain, shift = 1.275, 1.275 * (7.5 / 127.5 - 2) + bias
        centres = torch.linspace(-1, 1, classes) if classes else None
        self.last.weight.data[:, 0] = 40 * centres * gain if classes else gain
        self.last.bias.data[:] = 40 * centres * shift - 20 * centres**2 if classes else shift

    def forward(self, images):
        output = self.last(nn.functional.elu(self.hidden(images.flatten(1))))
        return output.softmax(1) if self.classes else (output, output * 0 + 0.3)


def exported(module, path):
    torch.onnx.export(module.eval(), (torch.zeros(1, 8, 16, 3),), path, dynamo=False)
    return path


def prepared(image):
    return cv2.resize(image[48:, :, ::-1], (16, 8), interpolation=cv2.INTER_AREA)[None] / np.float32(127.5) - 1


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    rng = np.random.default_rng(0)
    steering = 0.5 * np.sin(np.arange(FRAMES) / 3)
    for number, value in enumerate(steering):
        cv2.imwrite(folder / f"{number}.png", picture(value, rng)[..., ::-1])
    rows = (f"{number}.png,{value},{number / FPS}" for number, value in enumerate(steering))
    (folder / "labels.csv").write_text("\n".join(["image,steering,time_s", *rows]))
    exported(Reader(), folder / "net.onnx")
    return folder


@pytest.fixture(scope="module")
def imported(folder):
    return import_network(folder / "net.onnx", data=folder, out=folder / "made" / "model.safetensors", **FLAGS)


def steered(model, image):
    return Monitor(model, policy=(), acting=False).judge(image)


def test_the_network_steers_just_as_it_did(folder, imported):
    assert (imported.posterior, imported.picture.is_file()) == ("laplace", True)
    assert imported.correlation > 0.99
    assert {"obstacle", "departure", "confidence"} <= imported.thresholds.keys()
    session = onnxruntime.InferenceSession(folder / "net.onnx")
    for steering in (-0.43, 0.02, 0.31):
        image = picture(steering, np.random.default_rng(1))
        expected = 20 * session.run(None, {session.get_inputs()[0].name: prepared(image)})[0].item()
        judgement = steered(load_model(imported), image)
        assert judgement.steering == pytest.approx(expected, abs=0.1)  # the camera's resampling rounds
        assert judgement.measures.decision == round(judgement.steering / 2) + 10


def test_the_posterior_doubts_what_is_unlike_its_frames(imported):
    model = load_model(imported)
    usual = picture(0.1, np.random.default_rng(1))
    strange = usual.copy()
    strange[48:72, :64] = 255
    strange[72:, 64:] = 0
    assert steered(model, usual).measures.confidence > 0.99
    assert steered(model, strange).measures.confidence < 0.9


def test_sampled_weights_steer_as_sampled_logits_do(imported):
    model = load_model(imported)
    features = model.imported.features(model.frame(np.zeros((96, 128, 3), np.uint8)), None).ravel()
    rng = np.random.default_rng(0)
    by_logits = model.imported.posterior.sample_logits(features, 4000, rng).argmax(0)
    by_weights = run_dense(model.imported.posterior.sample_weights(4000, rng), features).argmax(1)
    assert by_logits.std() > 0.3
    assert (by_weights.mean(), by_weights.std()) == pytest.approx((by_logits.mean(), by_logits.std()), rel=0.1)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"colour": "rgb"}, "better with --colour bgr"),
        ({"steering_scale": -20}, "wrong way.*about (19|20)"),
        ({"steering_scale": 57.3}, r"2\.\d times as far"),
        ({"crop": "0,0.5"}, "does not follow"),
        ({"crop": "0.9,0.5"}, "--crop"),
        ({"stop_rate": 0}, "rate of needless stops"),
        ({"range": "1"}, "two numbers"),
        ({"colour": None, "check": False}, "Give --colour"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_model(folder, tmp_path, mistake, message):
    with pytest.raises(SteerwatchError, match=message):
        import_network(folder / "net.onnx", data=folder, out=tmp_path / "model", **(FLAGS | mistake))
    assert not (tmp_path / "model").exists()


def test_the_colour_order_is_found_where_it_is_not_given(folder, tmp_path):
    result = import_network(folder / "net.onnx", data=folder, out=tmp_path / "model", **(FLAGS | {"colour": None}))
    assert "--colour bgr" in result.input


def test_several_files_are_an_ensemble_that_steers_by_their_mean(folder, tmp_path):
    files = [exported(Reader(bias=bias), tmp_path / f"{bias}.onnx") for bias in (-0.01, 0.01, 0.3)]
    result = import_network(files, data=folder, out=tmp_path / "model", **FLAGS)
    judgement = steered(load_model(result), picture(0, np.random.default_rng(1)))
    assert result.posterior == "ensemble"
    assert judgement.steering == pytest.approx(2, abs=0.4)
    assert judgement.measures.confidence == pytest.approx(2 / 3, abs=0.06)


def test_classes_steer_by_the_likeliest(folder, tmp_path):
    network = exported(Reader(classes=15), tmp_path / "net.onnx")
    result = import_network(network, data=folder, out=tmp_path / "model", **FLAGS)
    assert steered(load_model(result), picture(3 / 7, np.random.default_rng(1))).steering == pytest.approx(60 / 7)


def test_a_function_drives_but_no_file_holds_it(folder, tmp_path):
    def steer(images):
        return (images[:, 100:, :, 2].mean((1, 2)) - 120) / 100

    result = import_network(steer, data=folder, out=tmp_path / "model", colour="rgb")
    replayed = replay(folder, model=load_model(result, function=steer), out=tmp_path / "run")
    assert replayed.steering_mae < 0.5
    with pytest.raises(SteerwatchError, match="function="):
        replay(folder, model=result, out=tmp_path / "again")
    with pytest.raises(SteerwatchError, match="no proof can read"):
        explain(replayed, step=3)


def test_a_module_is_imported_as_its_file_is(folder, imported, tmp_path):
    result = import_network(Reader(), shape=(8, 16, 3), data=folder, out=tmp_path / "model", **FLAGS)
    image = picture(0.2, np.random.default_rng(1))
    assert steered(load_model(result), image).steering == pytest.approx(steered(load_model(imported), image).steering)


def test_explanations_are_of_the_users_network(folder, imported, tmp_path):
    run = replay(folder, model=imported, out=tmp_path / "run")
    [found] = explain(run, step=0, eps="30/255", timeout=2).explanations
    # The whole frame moves the steering by 20 * 30 / 100 degrees, and 3 are allowed: so about half must be fixed.
    assert found.proved
    assert (found.top, found.bottom) == (48, 0)
    assert 16 <= len(found.explanation) <= 28
    assert explain(imported, input=folder / "0.png", eps="2/255").explanations[0].explanation == ()
    for method in ("b-ore", "ig", "shap"):
        [other] = explain(run, step=4, method=method, eps="30/255", samples=4, timeout=1).explanations
        assert other.explanation


def test_concepts_read_the_users_network(imported):
    model = load_model(imported)
    views = [picture(steering, np.random.default_rng(1)) for steering in (-0.4, 0.3)]
    [readout] = read_out(model, [views], iter(()), ["PilotNet"])
    [layers] = readout.layers.values()
    assert {name: values.shape for name, values in layers.items()} == {"dense1": (2, 6)}
    assert sampled_steering(model, readout.features, 20, np.random.default_rng(0))[1].tolist() == [-8, 6]


def test_concepts_do_not_take_another_model_for_a_function(folder, tmp_path):
    def mine(images):
        return np.full((len(images), 300, 21), 1 / 21)

    with pytest.raises(SteerwatchError, match="mine drove"):
        concepts(replay(folder, model=mine, out=tmp_path / "run"))


def test_a_model_file_cannot_name_another_file(imported, tmp_path):
    model = load_model(imported)
    graph = onnx.load_model_from_string(model.imported.graphs()[0].content)
    onnx.external_data_helper.set_external_data(graph.graph.initializer[0], "other.bin")
    replace(model, imported=replace(model.imported, networks=(Graph(graph.SerializeToString()),))).save(
        tmp_path / "bad"
    )
    assert "graph0" in safetensors.numpy.load_file(tmp_path / "bad")
    with pytest.raises(SteerwatchError, match="not a whole steerwatch model") as error:
        load_model(tmp_path / "bad")
    assert "lie elsewhere" in str(error.value.__context__.__cause__)


class OurOwnAsAnother(nn.Module):
    """A member of the shipped model, dressed as the page's network: YUV from -1 to 1, and 25 degrees a unit."""

    def __init__(self):
        super().__init__()
        member = load_model().members[0]
        self.network = TorchNetwork((*member.trunk, *member.posterior.mean))

    def forward(self, images):
        # The page crops more than the member was trained with, so the nearest rows are stretched to fill in.
        blue = nn.functional.pad(images[:, :1] + 2.03 * images[:, 1:2], (0, 0, 6, 10), "replicate")
        centred = 127.5 * (blue - blue.mean())
        chances = self.network(centred / (centred.square().mean().sqrt() + 4)).softmax(1)
        return chances @ torch.linspace(-0.8, 0.8, 21)[:, None]


def test_the_pages_four_commands_lead_to_a_report(workers_in_process, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pipeline, "FITTED", pipeline.CHECKED)
    torch.onnx.export(OurOwnAsAnother().eval(), (torch.zeros(1, 3, 32, 64),), "pilot.onnx", dynamo=False)
    page = (Path(__file__).parents[3] / "docs" / "own-network.md").read_text("utf-8")
    commands = page.partition("```sh\n")[2].partition("```")[0].splitlines()
    shorter = {"import": "--stop-rate 0.5 --weather ClearNoon", "sweep": "--episodes 2 --workers 1"}
    for words in map(str.split, commands):
        app([*words[1:], *shorter.get(words[1], "").split()], standalone_mode=False)
    assert len(commands) == 4
    assert list(Run("runs/pilot-night").episodes()["outcome"]) == ["stopped"] * 2
    assert "pilot" in Path("pilot.html").read_text("utf-8")
    with pytest.raises(SteerwatchError, match="cannot be verified"):
        explain("runs/pilot", step=5)
