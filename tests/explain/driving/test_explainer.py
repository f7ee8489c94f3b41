"""An explanation is of the decision that the car made, and says no more than was proved."""

from dataclasses import replace

import numpy as np
import pytest
from steerwatch.controllers.member import Member
from steerwatch.controllers.model import load_model
from steerwatch.controllers.nn.layers import Dense
from steerwatch.controllers.posteriors.chain import Chain, DeepEnsemble
from steerwatch.controllers.posteriors.mean_field import MeanField
from steerwatch.explain.concepts.frames import gather
from steerwatch.explain.driving.explainer import FrameExplainer
from steerwatch.explain.driving.store import ExplainConfig, decision_maps
from steerwatch.explain.runs import choose_frames, explain_run
from steerwatch.monitor.loop.driving import drive
from steerwatch.monitor.monitor import Monitor
from steerwatch.monitor.run import Run
from steerwatch.scenarios.backends import open_simulator
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.scenario import Scenario
from steerwatch.scenarios.weather import WEATHERS

FRAME = np.full((48, 64), 128, np.uint8)


def member(kind, logits, patch=np.s_[:, :]):
    """Its draws give these logits, where the frame is plain grey. Brightness in the patch favours the last class."""
    count, classes = logits.shape
    seen = np.zeros(FRAME.shape, np.float32)
    seen[patch] = 1
    trunk = (Dense(seen.reshape(1, -1) / seen.sum(), np.full(1, 5, np.float32)),)
    first = Dense(np.ones((count, 1, 1), np.float32), np.zeros((count, 1), np.float32))
    slope = np.tile(np.eye(classes, dtype=np.float32)[-1], (count, 1))
    return Member(trunk, kind((first, Dense(slope[..., None], np.float32(logits - 5 * slope)))))


def model_of(*members):
    return replace(load_model(), members=members)


def with_draws(kind, logits):
    return model_of(member(kind, logits))


def about_the_draw(draws, spread=0.0):
    """Normal about the last draw. Only the logits' biases vary."""
    first, last = mean = Chain(draws).mean
    return MeanField(mean, (Dense(0 * first.weight, 0 * first.bias), Dense(0 * last.weight, 0 * last.bias + spread)))


def favouring(*classes):
    return 20 * np.eye(21)[list(classes)]


@pytest.mark.parametrize(("kind", "name"), [(Chain, "posterior draw"), (DeepEnsemble, "ensemble member")])
@pytest.mark.parametrize("steering", [None, 4.0])
def test_a_draw_that_makes_the_decision_is_explained_and_named(kind, name, steering):
    model = with_draws(kind, favouring(3, 12, 12, 12, 13))
    found = FrameExplainer(model, ExplainConfig(eps=0.1))(FRAME, steering)
    assert (found.steering, found.sample, found.proved) == (4, 1, True)
    assert f"{name} 1 steers" in found.statement


@pytest.mark.parametrize(
    ("kind", "name", "sample"),
    [(about_the_draw, "the mean network", None), (Chain, "posterior draw 0", 0), (DeepEnsemble, "ensemble head 0", 0)],
)
def test_an_ore_is_about_the_member_that_makes_the_decision_and_says_so(kind, name, sample):
    decisions = 3, 12, 7  # each member watches one patch of the top row
    model = model_of(
        *(member(kind, favouring(own) / 60, np.s_[:8, 8 * k : 8 * k + 8]) for k, own in enumerate(decisions))
    )
    for number, decision in enumerate(decisions):
        found = FrameExplainer(model, ExplainConfig(eps=0.1))(FRAME, model.card.classes.angles[decision])
        assert (found.member, found.sample, found.explanation, found.optimal) == (number, sample, (number,), True)
        assert f"{name} of member {number} steers" in found.statement
        assert "that network alone" in found.statement


def test_a_sample_is_explained_where_no_members_mean_makes_the_decision():
    wide = member(lambda draws: about_the_draw(draws, 1.0), favouring(3) + 0.95 * favouring(12))
    model = model_of(member(about_the_draw, favouring(17)), wide)
    found = FrameExplainer(model, ExplainConfig(eps=0.1))(FRAME, 4.0)
    assert (found.decision, found.member, found.proved) == (12, 1, True)
    assert f"posterior sample {found.sample} of member 1 steers" in found.statement


@pytest.mark.parametrize("method", ["ore", "b-ore"])
def test_a_decision_that_no_draw_makes_is_not_swapped_for_another(method):
    model = with_draws(DeepEnsemble, favouring(2, 6, 18) + 0.99 * favouring(10))
    found = FrameExplainer(model, ExplainConfig(method=method, eps=0.1, samples=4))(FRAME)
    assert (found.decision, found.proved, found.explanation) == (10, False, ())
    assert "Not explained" in found.statement
    assert decision_maps([found]) == {}


def test_a_b_ore_of_other_decisions_is_not_passed_off_as_the_cars():
    model = with_draws(Chain, favouring(11, 11))
    found = FrameExplainer(model, ExplainConfig(method="b-ore", eps=0.1, samples=4))(FRAME, 0.0)
    assert (found.decision, found.proved, [part.decision for part in found.decisions]) == (10, False, [11])


@pytest.mark.parametrize(("weakest_lead", "proved"), [(20, True), (0.3, False)])
def test_a_b_ore_is_proved_only_if_it_holds_for_every_sample(weakest_lead, proved):
    logits = favouring(10, 10, 10, 10)
    logits[0, 10] = weakest_lead  # the radius can raise the last class by 0.53
    found = FrameExplainer(with_draws(Chain, logits), ExplainConfig(method="b-ore", eps=0.1, patch=32, samples=20))(
        FRAME
    )
    assert (found.explanation, found.proved, found.optimal) == ((), proved, proved)


class Blinded(Monitor):
    frames = 0

    def judge_batch(self, images, *more, **named):
        self.frames += 1
        seen = {car: image * (self.frames < 12) for car, image in images.items()}
        return super().judge_batch(seen, *more, **named)


def test_frames_under_a_fault_are_neither_explained_nor_taken_to_show_the_road(tmp_path):
    model = load_model()
    scenario = Scenario(name="short", route={"points": [[0, 0], [30, 0]]})
    with open_simulator() as simulator:
        episode = draw_episode(scenario, simulator.plan(scenario), WEATHERS["ClearNoon"], 0)
        drive(simulator, episode, Blinded(model), tmp_path / "run")
    run = Run(tmp_path / "run")
    faulty = run.steps()["cause"] == "blank"
    *_, found = explain_run(run, choose_frames(run), ExplainConfig(timeout=0))
    assert faulty[found.step]
    assert not found.proved
    assert "camera image blank" in found.statement
    assert gather([run], model).facts["step"].tolist() == np.flatnonzero(~faulty).tolist() != []
