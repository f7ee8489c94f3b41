import json
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
from oracles import attacked_margin
from pages import contents
from steerwatch import drive, report
from steerwatch.controllers.model import load_model
from steerwatch.controllers.nn.torch_layers import TorchNetwork
from steerwatch.errors import SteerwatchError
from steerwatch.explain.bayesian import BayesianNetwork
from steerwatch.explain.driving.explainer import FrameExplainer
from steerwatch.explain.driving.frames import frame_problem
from steerwatch.explain.driving.store import STORE_FILE, ExplainConfig, stored_explanations
from steerwatch.explain.live import explaining
from steerwatch.explain.runs import choose_frames, explain_run, logged_frame
from steerwatch.monitor.run import Run
from steerwatch.tools.library.explain import explain

KEYS = {"step", "features", "eps", "explanation", "cost", "lower_bound", "optimal", "seconds"}


@pytest.fixture(scope="module")
def driven(tmp_path_factory):
    out = tmp_path_factory.mktemp("explain") / "run"
    drive("obstacle", out=out)
    return out


@pytest.fixture
def run(driven, tmp_path):
    return shutil.copytree(driven, tmp_path / "run")


@pytest.fixture
def counting_clock(monkeypatch):
    """Each look at the clock takes a hundredth of a second, so a timeout allows the same work on any machine."""
    ticks = count()
    clock = SimpleNamespace(monotonic=lambda: next(ticks) / 100)
    for name, module in list(sys.modules.items()):
        if name.startswith("steerwatch.explain.") and getattr(module, "time", None) is time:
            monkeypatch.setattr(module, "time", clock)


def test_warnings_get_proofs_that_attacks_cannot_break_and_the_report_shows(counting_clock, run, tmp_path):
    options = {"warnings": True, "about": "steering", "eps": "least", "timeout": 2.5, "workers": 1}
    found = explain(run, **options).to_dict()["explanations"]
    model = load_model()
    steps = Run(run).steps()
    network = BayesianNetwork.of(model)
    assert max(own["lower_bound"] for own in found) >= 1
    for own in found:
        assert own.keys() >= KEYS
        assert steps["warning"][own["step"]] != "none"
        assert own["eps"] >= 5 / 255
        assert own["lower_bound"] <= own["cost"] == len(own["explanation"])
        assert 0 < own["cost"] < own["features"] == 48  # an attack at this radius breaks the empty set
        problem = frame_problem(network, logged_frame(Run(run), model, 0, own["step"]), own["decision"], 8, own["eps"])
        assert own["member"] == problem.witness.sample.member.number
        module = TorchNetwork(problem.witness.sample.layers)
        assert attacked_margin(module, network.shape, problem.problem, own["explanation"]) > 0
    assert explain(run, **options).to_dict()["explanations"] == found
    report(run, out=tmp_path / "page.html")
    assert f"Proved: with {found[0]['cost']:g} of 48 patches" in contents(tmp_path / "page.html")


def test_a_killed_explanation_keeps_its_answers_and_goes_on(cli, run):
    arguments = "explain", str(run), "--every", "20", "--timeout", "0.2", "--workers", "1"
    with subprocess.Popen([cli.path, *arguments], stdout=subprocess.DEVNULL) as process:
        while not stored_explanations(run) and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGKILL)
    before = stored_explanations(run)
    after = explain(run, every=20, timeout=0.2, workers=1).explanations
    assert 0 < len(before) < len(after) == len(stored_explanations(run))
    assert stored_explanations(run)[: len(before)] == before


def test_a_region_is_judged(run):
    model = load_model()
    frame = logged_frame(Run(run), model, 0, 5)

    def sways(region):
        config = ExplainConfig(
            eps="least", region=region, include=tuple(range(48)), timeout=120
        )  # no set is left to search for
        return FrameExplainer(model, config)(frame).sways

    assert (sways((0, 0, 48, 64)), sways((47, 63, 48, 64))) == (True, False)


@pytest.mark.parametrize("method", ["b-ore", "robustness", "lrp", "ig", "shap"])
def test_bayesian_methods_give_a_probability_and_claim_no_more(counting_clock, driven, method):
    model = load_model()
    config = ExplainConfig(method=method, samples=6, timeout=1)
    found = FrameExplainer(model, config)(logged_frame(Run(driven), model, 0, 5))
    assert found.interval[0] <= found.probability <= found.interval[1]
    assert not found.proved or (method == "b-ore" and found.decisions)
    assert sum(part.samples for part in found.decisions) == 6 * (method == "b-ore")
    assert np.count_nonzero(found.mask()) == 64 * len(found.explanation)


def test_another_process_explains_a_log_as_it_grows(driven, tmp_path):
    run = tmp_path / "run"
    with explaining(run):
        shutil.copytree(driven, tmp_path / "copy").rename(run)
        deadline = time.monotonic() + 300
        while not (meanwhile := stored_explanations(run)) and time.monotonic() < deadline:
            time.sleep(0.1)
    assert meanwhile
    assert len(stored_explanations(run)) == len(choose_frames(Run(run)))


def test_drive_explains_every_warning(tmp_path):
    drive("crossing", explain=True, out=tmp_path / "run")
    places = choose_frames(Run(tmp_path / "run"))
    assert [(found.episode, found.step) for found in stored_explanations(tmp_path / "run")] == places != []


def test_an_answer_stored_by_an_earlier_version_opens_and_is_worked_out_again(run):
    config = ExplainConfig(timeout=0)
    earlier = {"step": 5, "method": "ore", "statement": "Proved", "patch": 8, "features": 48, "eps": 0.02}
    earlier |= {"decision": 0, "steering": -20, "explanation": [], "cost": 0, "proved": True}
    with closing(sqlite3.connect(run / STORE_FILE)) as database, database:
        database.execute(
            "CREATE TABLE explanations (episode, step, question, answer, UNIQUE (episode, step, question))"
        )
        database.execute(
            "INSERT INTO explanations VALUES (0, 5, ?, ?)", (config.model_dump_json(), json.dumps(earlier))
        )
    assert [found.steering for found in stored_explanations(run)] == [-20]
    [found] = explain_run(Run(run), [(0, 5)], config)
    assert found.steering == Run(run).rows()["steering"][5]
    assert stored_explanations(run) == [found]


def test_a_step_without_a_frame_is_refused(driven):
    with pytest.raises(SteerwatchError, match="The nearest is step"):
        explain(driven, step=9999)
