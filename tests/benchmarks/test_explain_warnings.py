"""Explanations of 50 obstacle warnings, beside Captum's at the same size. Run with `pytest -s`."""

from collections import defaultdict
from itertools import count, cycle

import numpy as np
import pytest
import torch
from captum.attr import IntegratedGradients, Occlusion
from sighted import Sighted, covered, obstacle_box
from steerwatch import drive
from steerwatch.controllers.strips import FAR, NEAR
from steerwatch.explain.driving.store import ExplainConfig
from steerwatch.explain.runs import choose_frames, explain_run
from streets import LEFT_BEND, RIGHT_BEND
from torch.nn import functional

WEATHERS = "WetCloudyNoon", "ClearSunset", "MidRainSunset", "CloudyNoon", "WetCloudySunset"
SCENARIOS = [
    f'extends = "obstacle"\nspeed = 35\n[route]\npoints = {LEFT_BEND}',
    'extends = "crossing"',
    f'extends = "obstacle"\nspeed = 25\n[route]\npoints = {RIGHT_BEND}',
    'extends = "cut_in"',
]
PATCH = (8, 16)  # the camera's pixels
ROWS = slice(FAR.top, FAR.top + 11 * PATCH[0])  # those patches of which the detector reads anything
assert ROWS.stop - PATCH[0] < NEAR.top + NEAR.shrink * NEAR.shape[1] <= ROWS.stop


@pytest.fixture(scope="module")
def warnings(tmp_path_factory):
    """The first obstacle warning of each drive."""
    folder = tmp_path_factory.mktemp("drives")
    found = []
    for seed, text, weather in zip(count(900), cycle(SCENARIOS), cycle(WEATHERS)):
        (folder / "scenario.toml").write_text("horizon = 7\n" + text)
        run = drive(folder / "scenario.toml", weather=weather, seed=seed, out=folder / str(seed)).run
        causes = run.steps()["cause"]
        found += [(run, step) for _, step in choose_frames(run) if causes[step] == "obstacle"][:1]
        if len(found) == 50:
            break
    return found


def baselines(sighted):
    """Each one's patches as boxes, the most relevant first. Both compare with plain road."""
    band = sighted.image[:, :, ROWS]
    road = sighted.image[:, :, 120:150, 96:160].mean((2, 3), keepdim=True).expand_as(band)

    def log_odds(bands):
        return sighted.outputs(functional.pad(bands, (0, 0, ROWS.start, 0)))[:, 0]

    scores = {
        "integrated gradients": IntegratedGradients(log_odds).attribute(band, road, n_steps=24),
        "occlusion": Occlusion(log_odds).attribute(band, (3, *PATCH), (3, *PATCH), road, perturbations_per_eval=44),
    }
    for name, own in scores.items():
        order = functional.avg_pool2d(own.sum(1), PATCH).flatten().argsort(descending=True).numpy()
        rows, columns = np.divmod(order, 16)
        top = ROWS.start + PATCH[0] * rows
        yield name, np.column_stack([columns / 16, top / 192, (columns + 1) / 16, (top + PATCH[0]) / 192])


@pytest.mark.parametrize("eps", [None, "least"])
def test_obstacle_warnings(warnings, eps):
    torch.set_num_threads(1)
    figures = defaultdict(list)
    for run, step in warnings:
        [found] = explain_run(run, [(0, step)], ExplainConfig(about="warning", eps=eps, timeout=2))
        figures["proved"].append(found.proved)
        if not found.proved:
            continue
        sighted = Sighted(run, step)
        thing = covered([obstacle_box(run, step)])
        unbroken = found.model_copy(update={"explanation": found.unbroken})
        sets = {"proved set": found.region, "unbroken set": unbroken.region}
        sets["counterfactual"] = [found.counterfactual.region] if found.counterfactual else []
        for name, boxes in baselines(sighted):
            sets |= {
                name: boxes[: len(found.explanation)],
                f"{name}, as many as unbroken": boxes[: len(found.unbroken)],
            }
        for name, boxes in sets.items():
            figures[f"touches: {name}"].append((covered(boxes) & thing).any())
        figures["median share"].append(len(found.explanation) / 176)
        figures["median share unbroken"].append(len(found.unbroken) / 176)
        figures["median lower bound"].append(found.lower_bound / 176)
        figures["median radius"].append(255 * found.eps)
        figures["broken"].append(sighted.attacked_margin(found.region, round(255 * found.eps)) <= 0)
    summary = {
        name: round(float((np.median if "median" in name else np.mean)(own)), 3) for name, own in figures.items()
    }
    print(f"\neps {eps}: {summary}")
    assert summary["touches: proved set"] >= 0.95
    assert summary["broken"] == 0
    assert summary["median share"] <= 0.1
