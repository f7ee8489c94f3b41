from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import expit, log_expit
from steerwatch.controllers.card import Origin
from steerwatch.controllers.model import load_model
from steerwatch.controllers.nn.layers import Dense, run_dense
from steerwatch.controllers.nn.torch_layers import TorchNetwork
from steerwatch.errors import SteerwatchError
from steerwatch.monitor.replay.footage import Clip, Footage, Place, open_footage
from steerwatch.monitor.step import Observation
from steerwatch.progress import silent
from steerwatch.scenarios.embedded.simulator import EmbeddedSimulator
from steerwatch.scenarios.scenario import load_scenario
from steerwatch.training.calibration.by_driving import calibrate_by_driving
from steerwatch.training.calibration.on_frames import calibrate_on_frames
from steerwatch.training.data.collection import collect, random_episodes
from steerwatch.training.data.dataset import split
from steerwatch.training.data.repeats import fitted_frames
from steerwatch.training.fit_posterior import fit_vi
from steerwatch.training.hmc import fit_hmc
from steerwatch.training.networks import to_dense
from steerwatch.training.pilotnet.network import PilotNet
from steerwatch.training.pipeline import train


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    simulator, out = EmbeddedSimulator(), tmp_path_factory.mktemp("training") / "data"
    collect(simulator, random_episodes(simulator, ["ClearNoon"], 5, "test", [load_scenario("roundabout")]), 10, out)
    return out


@pytest.fixture(scope="module")
def trained(data):
    return train([data], data.with_name("model"), posterior="mcd", recipe="thesis", effort=0.15)


def test_a_model_learns_to_steer_and_says_what_from(data, trained):
    card = load_model(data.with_name("model")).card
    assert card.validation["steering_mse"] < 0.8 * card.validation["straight_mse"]
    [origin] = card.trained_on
    assert (origin.simulator, origin.weathers, origin.camera["fov"]) == ("embedded", ("ClearNoon",), 70)
    assert (card.preprocessing.standardise, trained.detector) == (False, None)
    assert card.calibration.stop_rate == 1 / (card.calibration.units + 1)


@pytest.mark.parametrize("posterior", ["vi", "mcd", "hmc", "ensemble"])
def test_another_posterior_on_the_same_trunk(data, trained, tmp_path, posterior):
    model = train([data], tmp_path / "model", posterior=posterior, start=trained, keep_trunk=True, effort=0.04)
    assert load_model(tmp_path / "model").posterior.kind == posterior
    [new], [old] = model.members, trained.members
    assert all(np.array_equal(a.weight, b.weight) for a, b in zip(new.trunk, old.trunk, strict=True))
    assert not np.array_equal(new.posterior.mean[0].weight, old.posterior.mean[0].weight)
    assert model.card.validation["steering_mse"] < model.card.validation["straight_mse"]
    assert ("hmc" in model.card.validation) == (posterior == "hmc")


def test_a_model_is_not_calibrated_on_what_it_was_trained_on(data, trained):
    footage = open_footage(data)
    with pytest.raises(SteerwatchError, match="trained on these frames"):
        calibrate_on_frames(trained, footage.clips, footage.origin)


def test_no_frame_that_is_fitted_now_or_was_before_is_held_out(data, trained):
    def digests(parts, held):
        return {digest for part in parts if part.held == held for digest in part.digests.values()}

    footage = open_footage(data)
    twice = list(split([footage, footage], 0.3))
    assert sum(part.clip.frames for part in twice) == footage.frames
    reordered = replace(footage, clips=footage.clips[1:])
    held = digests(split([reordered], 0.3, fitted_frames(trained.card)), True)
    assert held and held.isdisjoint(digests(twice, False))


@pytest.mark.parametrize(
    ("stage", "said", "files"),
    [
        ("Collecting", "nothing else is kept", []),
        ("Training", "No model was saved", []),
        ("Calibrating", "uncalibrated", ["model"]),
    ],
)
def test_an_interrupted_training_says_what_it_kept(data, tmp_path, stage, said, files):
    def interrupt(name, done, total):
        if name.startswith(stage):
            raise KeyboardInterrupt

    source = EmbeddedSimulator() if stage == "Collecting" else [data]
    with pytest.raises(KeyboardInterrupt) as caught:
        train(source, tmp_path / "model", posterior="mcd", recipe="thesis", effort=0.002, progress=interrupt)
    [note] = caught.value.__notes__
    assert said in note
    assert [path.name for path in tmp_path.iterdir()] == files


def test_a_failed_calibration_keeps_the_model(data, tmp_path):
    with pytest.raises(SteerwatchError, match=r"Train the model further.*uncalibrated"):
        train([data], tmp_path / "model", members=2, effort=0.005, stop_rate=0.005)
    model = load_model(tmp_path / "model")
    assert model.card.calibration is None
    assert model.detector is not None
    assert model.reads_lane
    one, other = model.members
    assert not np.array_equal(one.trunk[0].weight, other.trunk[0].weight)


def test_calibration_by_driving_refuses_a_model_that_cannot_drive():
    model, simulator = load_model(), EmbeddedSimulator()
    member = model.members[0]
    *hidden, last = member.posterior.mean
    biased = Dense(last.weight, last.bias + 500 * np.eye(21, dtype="f4")[0])
    hard_left = replace(member.posterior, mean=(*hidden, biased))
    with pytest.raises(SteerwatchError, match="completed only 0"):
        calibrate_by_driving(replace(model, members=(replace(member, posterior=hard_left),)), simulator, rate=0.25)


@pytest.mark.parametrize("lengths", [[3000], [250] * 20, [230], [500, 70]])
def test_data_is_held_out_in_unbroken_parts(tmp_path, lengths):
    def read(episode, steps):
        return (Observation(None, reference=episode, recorded=step) for step in steps)

    clips = [Clip(Place(episode, 0, length, length), read) for episode, length in enumerate(lengths)]
    footage = [Footage(tmp_path, Origin(simulator="recording"), clips)]
    parts = [(part.held, part.observations) for part in split(footage, 0.3)]
    assert sum(len(part) for _, part in parts) == sum(lengths)
    assert sum(len(part) for held, part in parts if held) / sum(lengths) == pytest.approx(0.3, abs=0.1)
    assert all(len({seen.reference for seen in part}) == 1 for _, part in parts)
    assert len(lengths) < 20 or all(len(part) == 250 for _, part in parts)


def test_vi_and_hmc_find_a_posterior_known_by_integration():
    # With zero features only the difference of two biases matters: 30 heads in 40 tosses of a coin.
    torch.manual_seed(0)
    head = [Dense(np.ones((2, 1), "f4"), np.float32([-0.5, 0.5]))]
    features, labels = torch.zeros(40, 1), (torch.arange(40) < 30).long()
    grid = np.linspace(-5, 5, 2001)
    density = np.exp(30 * log_expit(grid) + 10 * log_expit(-grid) - grid**2 / (4 * 0.51**2))
    mean = np.average(expit(grid), weights=density)
    deviation = np.sqrt(np.average((expit(grid) - mean) ** 2, weights=density))

    def chances(posterior):
        logits = run_dense(posterior.sample_weights(4000, np.random.default_rng(0)), np.zeros(1, "f4"))
        return expit(logits[:, 1] - logits[:, 0])

    chain, diagnostics = fit_hmc(head, features, labels, 128, silent)
    assert (chances(chain).mean(), chances(chain).std()) == pytest.approx((mean, deviation), abs=0.02)
    assert diagnostics["r_hat"]["max"] < 1.2
    field = chances(fit_vi(head, features, labels, 1800, silent))
    assert (field.mean(), field.std()) == pytest.approx((mean, deviation), abs=0.03)


def test_the_bounds_of_training_hold_and_are_exact_at_radius_0():
    torch.manual_seed(0)
    network, frames, labels = PilotNet(21), torch.randn(4, 1, 48, 64), torch.tensor([0, 7, 10, 20])
    module = TorchNetwork((*network.trunk_layers(), *map(to_dense, network.head)))

    def margins(inputs):
        return (logits := module(inputs)) - logits.gather(1, labels[:, None])

    assert torch.allclose(network.margin_upper_bounds(frames, 0, labels), margins(frames), atol=1e-4)
    assert (network.margin_upper_bounds(frames, 0.01, labels) >= margins(frames + 0.01 * frames.flip(0).sign())).all()
