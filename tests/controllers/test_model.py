import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
import torch
from fuzzing import fuzz, spoil_bytes, spoil_text
from safetensors import safe_open
from steerwatch.camera import DEFAULT_CAMERA
from steerwatch.controllers.model import SHIPPED, load_model
from steerwatch.controllers.nn.layers import Dense, without_dead_channels
from steerwatch.controllers.posteriors.chain import Chain
from steerwatch.controllers.posteriors.dropout import Dropout
from steerwatch.controllers.preprocessing import exposed, normalised
from steerwatch.errors import SteerwatchError
from steerwatch.explain.networks.network import Network
from steerwatch.training.networks import load_layers
from steerwatch.training.pilotnet.network import PilotNet

MODEL = load_model()
FRAME = np.random.default_rng(0).integers(60, 200, (48, 64), np.uint8)


def torch_network():
    network = PilotNet(21)
    load_layers(network.layers, (*MODEL.trunk, *MODEL.posterior.mean))
    return network


def test_the_fast_trunk_gives_torchs_features():
    expected = torch_network().features(torch.tensor(normalised(FRAME))[None, None])[0].detach().numpy()
    assert expected.any()
    assert MODEL.features(FRAME) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("kind", ["vi", "mcd", "hmc"])
def test_a_saved_model_gives_the_same_samples(tmp_path, kind):
    field = MODEL.posterior
    heads = {
        "vi": field,
        "mcd": Dropout(field.mean, np.float32([0.1, 0.2, 0.3])),
        "hmc": Chain(field.sample_weights(5, np.random.default_rng(0))),
    }
    model = replace(MODEL, card=MODEL.card.model_copy(update={"posterior": kind}), posterior=heads[kind])
    model.save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert (loaded.card, loaded.digest) == (model.card, model.digest)
    samples = [own.posterior.sample_logits(own.features(FRAME), 9, np.random.default_rng(1)) for own in (model, loaded)]
    assert np.array_equal(*samples)
    with pytest.raises(SteerwatchError, match="already exists"):
        MODEL.save(tmp_path / "model")


def edited(edit, digest=False):
    with safe_open(SHIPPED, "numpy") as file:
        header = json.loads(file.metadata()["steerwatch"])
    arrays = safetensors.numpy.load_file(SHIPPED)
    if not digest:
        del header["digest"]
    edit(header, arrays)
    return safetensors.numpy.save(arrays, {"steerwatch": json.dumps(header)})


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (lambda: pickle.dumps(Dense(np.ones(1), np.ones(1))), "not a whole"),
        (lambda: SHIPPED.read_bytes()[:-100], "not a whole"),
        (lambda: safetensors.numpy.save({"weight": np.ones(3)}), "not a whole"),
        (lambda: edited(lambda header, _: header.update(format=99)), "Upgrade"),
        (lambda: edited(lambda header, _: header.update(format=1)), "Train it again"),
        (lambda: edited(lambda _, arrays: arrays["mean.1.bias"].fill(np.nan)), "not finite"),
        (lambda: edited(lambda _, arrays: arrays.update({"deviation.1.bias": np.ones(1, "f4")})), "does not fit"),
        (lambda: edited(lambda _, arrays: arrays.update({"trunk.1.weight": np.ones((2, 2, 2, 2), "f4")})), "not fit"),
        (lambda: edited(lambda _, arrays: arrays["mean.1.bias"].__imul__(1.001), True), "match its digest"),
        (lambda: edited(lambda header, _: header["card"]["calibration"]["rules"].pop(), True), "match its digest"),
        (lambda: edited(lambda _, arrays: arrays["trunk.2.weight"].fill(0)), "all zero"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, content, named):
    (tmp_path / "model").write_bytes(content())
    with pytest.raises(SteerwatchError, match=named):
        load_model(tmp_path / "model")


def test_a_file_without_a_digest_opens_unless_its_name_is_another_models(tmp_path):
    content = edited(lambda *_: None)
    for name in (MODEL.digest, "2027010112000000", "0123456789abcdef"):
        (tmp_path / f"{name}.safetensors").write_bytes(content)
    assert load_model(tmp_path / f"{MODEL.digest}.safetensors").digest == "037728fc3aed1561"
    assert load_model(tmp_path / "2027010112000000.safetensors").card == MODEL.card
    with pytest.raises(SteerwatchError, match="match its digest"):
        load_model(tmp_path / "0123456789abcdef.safetensors")


def test_a_spoilt_file_is_refused_or_is_the_same_model(tmp_path):
    def spoil(content, rng):
        cut = 8 + int.from_bytes(content[:8], "little")
        if rng.random() < 0.3:
            return spoil_bytes(content, rng)
        header = content[8:cut] + b" " if rng.random() < 0.1 else spoil_text(content[8:cut], rng)
        return len(header).to_bytes(8, "little") + header + content[cut:]

    def check(_, model):
        assert model.digest == MODEL.digest

    fuzz(load_model, [SHIPPED.read_bytes()], tmp_path / "model", check=check, spoil=spoil, cases=60)


def test_exposure_correction_undoes_a_change_of_light():
    assert np.abs(exposed(FRAME).astype(int) - exposed(FRAME // 2 + 20)).mean() < 4


@pytest.mark.parametrize("image", [np.zeros((9, 9, 4), np.uint8), np.zeros((9, 9, 3)), np.zeros((9, 9), np.uint8)])
def test_an_image_of_another_form_is_refused(image):
    with pytest.raises(SteerwatchError, match="Expected an RGB image"):
        DEFAULT_CAMERA.resample(image)


def test_dropping_dead_channels_leaves_the_features_alone():
    model, rng = load_model(), np.random.default_rng(0)
    pruned, whole = without_dead_channels(model.trunk, 128 / 48), Network.taking(1, 48, 64).then(model.trunk).relu()
    assert sum(len(layer.bias) for layer in pruned) < sum(len(layer.bias) for layer in model.trunk)
    for frame in (rng.integers(256, size=(48, 64)), 255 * rng.integers(2, size=(48, 64)), np.zeros((48, 64))):
        frame = frame.astype(np.uint8)
        assert model.features(frame) == pytest.approx(whole.logits(normalised(frame)), abs=1e-3)
