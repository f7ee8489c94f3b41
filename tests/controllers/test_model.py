import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from fuzzing import fuzz, spoil_bytes, spoil_text
from safetensors import safe_open
from steerwatch.camera import DEFAULT_CAMERA
from steerwatch.controllers.lane import LOG_DEVIATIONS, UNITS
from steerwatch.controllers.model import SHIPPED, load_model
from steerwatch.controllers.nn.layers import Dense, without_dead_channels
from steerwatch.controllers.posteriors.chain import Chain
from steerwatch.controllers.posteriors.dropout import Dropout
from steerwatch.controllers.preprocessing import Preprocessing, exposed, normalised
from steerwatch.errors import SteerwatchError
from steerwatch.explain.networks.network import Network
from steerwatch.training.pilotnet.network import PilotNet

MODEL = load_model()
FRAME = np.random.default_rng(0).integers(60, 200, (48, 64), np.uint8)


@torch.no_grad()
def test_the_fast_path_gives_torchs_features_and_lanes():
    features = MODEL.features(FRAME)
    parts = zip(MODEL.members, np.split(features, len(MODEL.members)), MODEL.lanes(features), strict=True)
    for member, own, (reading, deviation) in parts:
        network = PilotNet.continuing(member, reads_lane=True)
        expected = network.features(torch.tensor(normalised(FRAME))[None, None])[0]
        assert expected.any()
        assert own == pytest.approx(expected.numpy(), abs=1e-4)
        mean, logarithm = network.lane(expected).chunk(2)
        assert reading == pytest.approx(mean.numpy() * UNITS, abs=1e-4)
        assert deviation == pytest.approx(logarithm.clamp(*LOG_DEVIATIONS).exp().numpy() * UNITS, rel=1e-3)


@pytest.mark.parametrize("kind", ["vi", "mcd", "hmc"])
def test_a_saved_model_gives_the_same_samples(tmp_path, kind):
    head = {
        "vi": lambda field: field,
        "mcd": lambda field: Dropout(field.mean, np.float32([0.1, 0.2, 0.3])),
        "hmc": lambda field: Chain(field.sample_weights(5, np.random.default_rng(0))),
    }[kind]
    members = tuple(replace(member, posterior=head(member.posterior)) for member in MODEL.members)
    model = replace(MODEL, card=MODEL.card.model_copy(update={"posterior": kind}), members=members)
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
        (lambda: edited(lambda _, arrays: arrays.pop("member1.mean.0.bias")), "not a whole"),
        (lambda: edited(lambda _, arrays: arrays.update({"member2.lane.1.bias": np.ones(3, "f4")})), "not fit"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, content, named):
    (tmp_path / "model").write_bytes(content())
    with pytest.raises(SteerwatchError, match=named):
        load_model(tmp_path / "model")


def test_a_file_without_a_digest_opens_unless_another_model_is_expected(tmp_path):
    (tmp_path / "model").write_bytes(edited(lambda *_: None))
    assert load_model(tmp_path / "model", MODEL.digest).card == MODEL.card
    with pytest.raises(SteerwatchError, match="match its digest"):
        load_model(tmp_path / "model", "0123456789abcdef")


def test_a_model_of_format_2_is_one_member_and_keeps_its_digest():
    [path] = (Path(__file__).parents[1] / "monitor/log/format2/drive").glob("*.safetensors")
    model = load_model(path)
    assert (len(model.members), model.reads_lane, model.card.preprocessing.top) == (1, False, 0)
    assert model.digest == path.stem


def test_the_frame_shows_all_of_the_view_below_its_top():
    view = np.zeros((96, 128, 3), np.uint8)
    view[:32] = 255
    view[64:] = 100
    assert np.array_equal(Preprocessing(standardise=False, top=32).frame(view)[:, 0], [0] * 24 + [100] * 24)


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
    rng = np.random.default_rng(0)
    first, *rest = MODEL.members[0].trunk
    trunk = (replace(first, bias=np.float32([-1000, *first.bias[1:]])), *rest)
    member = replace(MODEL.members[0], trunk=trunk)
    whole = Network.taking(1, 48, 64).then(trunk).relu()
    assert len(without_dead_channels(trunk, 128 / 48)[0].bias) < len(first.bias)
    for frame in (rng.integers(256, size=(48, 64)), 255 * rng.integers(2, size=(48, 64)), np.zeros((48, 64))):
        frame = frame.astype(np.uint8)
        assert member.features(normalised(frame)) == pytest.approx(whole.logits(normalised(frame)), abs=1e-3)
