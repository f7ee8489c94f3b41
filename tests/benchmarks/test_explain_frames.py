"""Proofs about the shipped model on 50 logged frames, each then attacked in torch. Run with `pytest -s`."""

import time
from functools import cache

import numpy as np
import pytest
from oracles import attacked_margin
from steerwatch import drive
from steerwatch.controllers.model import load_model
from steerwatch.controllers.nn.torch_layers import TorchNetwork
from steerwatch.explain.bayesian import BayesianNetwork
from steerwatch.explain.bore import explain_bayesian
from steerwatch.explain.driving.explainer import FrameExplainer
from steerwatch.explain.driving.frames import frame_problem
from steerwatch.explain.driving.store import ExplainConfig
from steerwatch.explain.runs import choose_frames, logged_frame, logged_steering
from steerwatch.monitor.run import Run

DRIVES = {
    "roundabout": "ClearNoon",
    "curves": "WetSunset",
    "straight": "MidRainSunset",
    "overtake": "CloudyNoon",
    "obstacle": "ClearNoon",
    "crossing": "HardRainNoon",
    "fog": "ClearNoon",
    "darkness": "WetCloudyNoon",
    "glare": "ClearSunset",
    "dirty_lens": "ClearNoon",
}
model = cache(load_model)


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    """Five from each drive: up to two where a warning rose, and the rest at random."""
    folder = tmp_path_factory.mktemp("drives")
    rng = np.random.default_rng(0)
    found = []
    for scenario, weather in DRIVES.items():
        drive(scenario, weather=weather, seed=600, out=folder / scenario)
        run = Run(folder / scenario)
        warned = choose_frames(run)[:2]
        for place in warned + [tuple(own) for own in rng.permutation(run.kept())[: 5 - len(warned)].tolist()]:
            found.append((logged_frame(run, model(), *place), logged_steering(run, *place)))
    return found


def explained(frames, **options):
    network = BayesianNetwork.of(model())
    found = []
    explainer = FrameExplainer(model(), ExplainConfig(**options))
    for frame, steering in frames:
        own = explainer(frame, steering)
        found.append(own)
        posed = frame_problem(network, frame, own.decision, own.patch, own.eps)
        module = TorchNetwork(posed.witness.sample.layers)
        assert attacked_margin(module, network.shape, posed.problem, own.explanation) > 0
    sizes, gaps = np.array([(own.cost, own.cost - own.lower_bound) for own in found]).T
    print(
        f"\n{options}: median size {np.median(sizes):g} of {found[0].features}, largest {sizes.max():g}; optimal "
        f"on {np.mean(gaps == 0):.0%}; median gap {np.median(gaps):g}; median unbroken "
        f"{np.median([len(own.unbroken) for own in found]):g}; {np.sum(sizes == 0)} empty; median radius "
        f"{255 * np.median([own.eps for own in found]):.0f}/255; longest {max(own.seconds for own in found):.2f} s"
    )
    return sizes, gaps


@pytest.mark.parametrize("eps", [None, "least"])
def test_patches_in_1_s(frames, eps):
    assert np.median(explained(frames, timeout=1, eps=eps)[1]) <= 1


@pytest.mark.parametrize("eps", [None, "least"])
def test_patches_in_30_s(frames, eps):
    assert np.mean(explained(frames[::10], timeout=30, eps=eps)[1] == 0) >= 0.75


def test_pixels_in_10_s(frames):
    assert np.median(explained(frames[::2], timeout=10, patch=1)[0]) <= 48 * 64 / 4


@pytest.mark.parametrize("number", [2, 20, 32])
def test_b_ore_of_100_samples(frames, number):
    network = BayesianNetwork.of(model())
    began = time.monotonic()
    problem = frame_problem(network, frames[number][0]).problem
    parts = explain_bayesian(network, problem, timeout=20)
    seconds = time.monotonic() - began
    answers = {why.decision: iter(why.ensemble.explanations) for why in parts}
    sizes = []
    for sample in network.samples(100, np.random.default_rng(0)):
        own = problem.of(sample.network())
        features = next(answers[own.decision]).features
        sizes.append(len(features))
        assert attacked_margin(TorchNetwork(sample.layers), network.shape, own, features, 4, 30) > 0
    optimal = sum(why.ensemble.optimal for why in parts)
    print(f"\nB-ORE in {seconds:.0f} s: median size {np.median(sizes):g}, optimum proved for {optimal} samples")
    assert optimal >= 50
