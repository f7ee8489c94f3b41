"""A warning is explained by the signal that raised it."""

import json
import shutil
from itertools import product

import numpy as np
import pytest
from pages import contents
from sighted import Sighted, covered, obstacle_box
from steerwatch import Run, SteerwatchError, drive, report
from steerwatch.controllers.obstacle_detector import ObstacleDetector
from steerwatch.controllers.strips import STRIPS
from steerwatch.explain.concepts.results import Analysis, Stored, Theory, TheoryClause
from steerwatch.explain.driving.store import ExplainConfig, FrameExplanation
from steerwatch.explain.runs import choose_frames, explain_run
from steerwatch.explain.warnings.bands import widest_band
from steerwatch.explain.warnings.filling import filled
from steerwatch.explain.warnings.sightings import _one_cell
from steerwatch.monitor.replay.hindsight import Hindsight
from steerwatch.tools.library.explain import explain

TROUBLE = {
    "barrier": 'extends = "straight"\nhorizon = 2.5\n[[obstacles]]\nkind = "barrier"\nalong = 32\nshade = 0.45',
    "askew": 'extends = "straight"\nhorizon = 0.6\nspeed = 50\n[start]\noffset = 0.8\nheading = 16',
    "snow": 'extends = "curves"\nhorizon = 1.5\n[impairment]\nkind = "snow"\nseverity = 1\nonset = 0\nramp = 0.1',
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("warned")
    for name, text in TROUBLE.items():
        (folder / f"{name}.toml").write_text(text)
    return {name: drive(folder / f"{name}.toml", out=folder / name, monitor=False).run for name in TROUBLE}


def explained(run, causes, **options):
    steps = run.steps()
    step = int(steps["step"][steps["cause"].isin(causes)].iloc[0])
    return next(explain_run(run, [(0, step)], ExplainConfig(about="warning", **options)))


def test_an_obstacle_warning_points_at_the_obstacle_and_no_attack_clears_it(runs):
    run = runs["barrier"]
    found = explained(run, ["obstacle"], timeout=1)
    thing = covered([obstacle_box(run, found.step)])
    assert (found.about, found.proved, found.eps) == ("obstacle", True, 8 / 255)
    assert found.lower_bound <= len(found.unbroken) <= found.cost <= 15
    assert covered(found.region)[thing].all()
    assert f"{run.rows()['distance'][found.step]:.0f} m ahead" in found.sentence
    sighted = Sighted(run, found.step)
    assert sighted.attacked_margin(found.region, 8) > 0 > sighted.attacked_margin([], 8)

    change = found.counterfactual
    assert (covered([change.region]) & thing).any()
    assert covered([change.region]).mean() < 0.02
    after = filled(sighted.view, change.region, change.fill)
    assert (after == sighted.view)[~covered([change.region])].all()
    assert sighted.hindsight.given_image(after).signals["obstacle"] == change.after < -1.5 < change.before


def test_a_departure_warning_is_about_a_members_reading_of_the_lane(runs):
    found = explained(runs["askew"], ["departure", "overrun"], timeout=0.5, eps=0.001)
    assert (found.proved, found.features) == (True, 48)
    assert f"member {found.member} of 4 goes on reading a lane" in found.statement
    assert "at 50 km/h" in found.sentence
    assert found.counterfactual.after < found.counterfactual.before


def test_an_uncertainty_warning_gives_the_sides_that_the_samples_take(runs):
    found = explained(runs["snow"], ["confidence", "mutual_information"], timeout=0.5, samples=8)
    angles, shares = zip(*found.sides, strict=True)
    assert found.method == "b-ore"
    assert len(angles) > 1
    assert np.diff(sorted(angles)).min() > 2
    assert 0.5 < sum(shares) <= 1.001
    assert f"split: {shares[0]:.0%} steer" in found.sentence
    assert sum(part.samples for part in found.decisions) == 8


def test_hindsight_has_what_the_monitor_logged(runs):
    for name, signal in (("barrier", "obstacle"), ("askew", "departure")):
        run = runs[name]
        for step in (3, len(run.rows()) - 1):
            seen = Hindsight(run, run.model(), 0, step, run.view(0, step)).seen
            assert seen.signals[signal] == pytest.approx(run.rows()[signal][step], abs=0.02)


def test_the_command_gives_the_rule_the_boxes_and_pictures_and_workers_keep_the_order(runs, cli, tmp_path):
    folder = shutil.copytree(runs["barrier"].folder, tmp_path / "run")
    places = choose_frames(Run(folder), every=12)
    rule = TheoryClause(text="ObstacleInPath", coverage=1, precision=1)
    figures = {"fidelity": 1, "label_fidelity": 1, "baseline": 0.5, "enough": True, "optimal": True, "held_out": 1}
    theory = Theory(target="WarnsOfObstacle", formula="", clauses=(("ObstacleInPath",),), rules=(rule,), **figures)
    analysis = Analysis(theories=(theory,), frames=1, held_out_by="drives")
    Stored(analysis=analysis, warnings=((*places[0], 0, 0),)).save(folder)
    options = "--warnings", "--every", 12, "--timeout", 0.2, "--workers", 2, "--pictures", tmp_path / "pictures"
    first, *rest = found = cli.json("explain", folder, *options)["explanations"]
    assert [(own["episode"], own["step"]) for own in found] == places
    assert (first["about"], first["rule"], rest[0]["rule"]) == ("obstacle", "ObstacleInPath", None)
    assert first["sentence"].endswith("(by the rule ObstacleInPath).")
    assert covered(first["region"]).sum() == 8 * 16 * first["cost"]
    assert len(list((tmp_path / "pictures").iterdir())) == len(places)
    report(folder, out=tmp_path / "page.html")
    assert "Found, not proved" in contents(tmp_path / "page.html")


def test_the_steering_is_still_explained_on_request(runs):
    for options in ({"about": "steering"}, {"exclude": (), "method": "robustness", "samples": 1}, {"step": 45}):
        assert {own.about for own in explain(runs["barrier"], timeout=0, **options).explanations} == {"steering"}
    with pytest.raises(SteerwatchError, match="for the steering, not for a warning"):
        explain(runs["barrier"], about="warning", method="lrp")


def test_one_cells_network_gives_that_cell_of_the_whole(runs):
    detector: ObstacleDetector = runs["barrier"].model().detector
    image = runs["barrier"].view(0, 30)
    cells, _ = detector.maps(image)
    for strip, values, outputs in zip(STRIPS, detector.inputs(image), cells, strict=True):
        for row, column in product((0, 2, outputs.shape[1] - 1), (0, 1, 8, outputs.shape[2] - 1)):
            network, rows, columns = _one_cell(detector.layers, strip, row, column)
            assert network.logits(values[:, rows, columns]) == pytest.approx(outputs[:, row, column], abs=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_every_corner_of_a_band_holds_and_an_output_that_counts_alone_keeps_its_room(seed):
    slopes = np.random.default_rng(seed).normal(size=3)

    def margin(outputs):
        return min(1 + slopes @ outputs[:3], 2 + outputs[3])

    band = widest_band(np.zeros(4), margin)
    assert 0 < min(margin(np.array(corner)) for corner in product(*band.T)) < 0.3
    assert band[0, 3] < -1.6


def test_the_region_that_an_older_answer_asked_about_is_kept():
    older = {"method": "ore", "statement": "", "patch": 8, "features": 48, "eps": 0.1, "decision": 0, "steering": 0}
    older |= {"explanation": [0, 1, 8, 9, 47], "cost": 5, "region": [0, 0, 18, 64], "revision": 2}
    found = FrameExplanation.model_validate(older)
    assert found.asked_region == (0, 0, 18, 64)
    assert found.region == ((0, 0, 1 / 4, 1 / 3), (7 / 8, 5 / 6, 1, 1))
    assert FrameExplanation.model_validate(json.loads(found.model_dump_json())) == found
