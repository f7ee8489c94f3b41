import json
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import numpy as np
import pytest
from oracles import attacked_margin
from steerwatch.controllers.model import load_model
from steerwatch.controllers.nn.torch_layers import TorchNetwork
from steerwatch.explain.bayesian import BayesianNetwork
from steerwatch.explain.driving.answers import FrameExplainer
from steerwatch.explain.driving.frames import frame_problem
from steerwatch.explain.driving.live import explaining
from steerwatch.explain.driving.runs import choose_frames, explain_run, logged_frame
from steerwatch.explain.driving.store import STORE_FILE, ExplainConfig, stored_explanations
from steerwatch.monitor.run import Run

KEYS = {"step", "features", "eps", "explanation", "cost", "lower_bound", "optimal", "seconds"}


@pytest.fixture(scope="module")
def driven(cli, tmp_path_factory):
    out = tmp_path_factory.mktemp("explain") / "run"
    cli.json("drive", "obstacle", "--headless", "--out", out)
    return out


@pytest.fixture
def run(driven, tmp_path):
    return shutil.copytree(driven, tmp_path / "run")


def test_warnings_get_proofs_that_attacks_cannot_break_and_the_report_shows(cli, run, tmp_path):
    found = cli.json("explain", run, "--warnings", "--timeout", 1.5)["explanations"]
    model, steps = load_model(), Run(run).steps()
    network = BayesianNetwork.of(model)
    assert found
    for own in found:
        assert own.keys() >= KEYS
        assert steps["warning"][own["step"]] != "none"
        assert own["eps"] >= 5 / 255
        assert 0 <= own["lower_bound"] <= own["cost"] == len(own["explanation"]) <= own["features"] == 48
        problem = frame_problem(network, logged_frame(Run(run), model, 0, own["step"]), own["decision"], 8, own["eps"])
        module = TorchNetwork((*model.trunk, *model.posterior.mean))
        assert attacked_margin(module, network.shape, problem.problem, own["explanation"]) > 0
    assert cli.json("explain", run, "--warnings", "--timeout", 1.5)["explanations"] == found
    cli.json("report", run, "--out", tmp_path / "page.html")
    assert f"Proved: with {found[0]['cost']:g} of 48 patches" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_killed_explanation_keeps_its_answers_and_goes_on(cli, run):
    arguments = "explain", str(run), "--every", "10", "--timeout", "0.2"
    with subprocess.Popen([cli.path, *arguments], stdout=subprocess.DEVNULL) as process:
        while not stored_explanations(run) and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGKILL)
    before = stored_explanations(run)
    assert 0 < len(before) < len(cli.json(*arguments)["explanations"]) == len(stored_explanations(run))
    assert stored_explanations(run)[: len(before)] == before


def test_a_region_is_judged(run):
    model = load_model()
    frame = logged_frame(Run(run), model, 0, 5)

    def sways(region):
        question = ExplainConfig(
            region=region, include=tuple(range(48)), timeout=120
        )  # which leaves no set to search for
        return FrameExplainer(model, question)(frame).sways

    assert (sways((0, 0, 48, 64)), sways((47, 63, 48, 64))) == (True, False)


@pytest.mark.parametrize("method", ["b-ore", "robustness", "lrp", "ig", "shap"])
def test_bayesian_methods_give_a_probability_and_claim_no_more(run, method):
    model = load_model()
    question = ExplainConfig(method=method, samples=6, timeout=3)
    found = FrameExplainer(model, question)(logged_frame(Run(run), model, 0, 5))
    assert found.interval[0] <= found.probability <= found.interval[1]
    assert not found.proved or (method == "b-ore" and found.decisions)
    assert sum(part.samples for part in found.decisions) == 6 * (method == "b-ore")
    assert np.count_nonzero(found.mask()) == 64 * len(found.explanation)


def test_another_process_explains_a_log_as_it_grows(driven, tmp_path):
    with explaining(run := tmp_path / "run"):
        shutil.copytree(driven, tmp_path / "copy").rename(run)
        deadline = time.monotonic() + 300
        while not (meanwhile := stored_explanations(run)) and time.monotonic() < deadline:
            time.sleep(0.1)
    assert meanwhile
    assert len(stored_explanations(run)) == len(choose_frames(Run(run)))


def test_drive_explains_every_warning(cli, tmp_path):
    cli.json("drive", "crossing", "--headless", "--explain", "--out", tmp_path / "run")
    places = choose_frames(Run(tmp_path / "run"))
    assert [(found.episode, found.step) for found in stored_explanations(tmp_path / "run")] == places != []


def test_an_answer_stored_by_an_earlier_version_opens_and_is_worked_out_again(run):
    question = ExplainConfig(timeout=0)
    earlier = {"step": 5, "method": "ore", "statement": "Proved", "patch": 8, "features": 48, "eps": 0.02}
    earlier |= {"decision": 0, "steering": -20, "explanation": [], "cost": 0, "proved": True}
    with closing(sqlite3.connect(run / STORE_FILE)) as database, database:
        database.execute(
            "CREATE TABLE explanations (episode, step, question, answer, UNIQUE (episode, step, question))"
        )
        database.execute(
            "INSERT INTO explanations VALUES (0, 5, ?, ?)", (question.model_dump_json(), json.dumps(earlier))
        )
    assert [found.steering for found in stored_explanations(run)] == [-20]
    [found] = explain_run(Run(run), [(0, 5)], question)
    assert found.steering == Run(run).rows()["steering"][5]
    assert stored_explanations(run) == [found]


def test_a_step_without_a_frame_is_refused(cli, run):
    assert "The nearest is step" in cli.refusal("explain", run, "--step", 9999)
