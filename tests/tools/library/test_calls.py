from math import inf, nan

import cv2
import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from steerwatch import (
    Camera,
    Level,
    Rule,
    Run,
    SteeringClasses,
    SteerwatchError,
    calibrate,
    collect,
    drive,
    export,
    load_model,
    replay,
    report,
    safety,
    sweep,
    train,
)
from steerwatch.controllers.controller import ControllerOutput
from steerwatch.controllers.detector import Detection
from steerwatch.scenarios.embedded.simulator import EmbeddedSimulator
from steerwatch.tools.library.check import check
from steerwatch.tools.library.concepts import concepts
from steerwatch.tools.library.explain import explain

MARKUP = "<b>road"


@pytest.fixture(autouse=True)
def in_an_empty_folder_with_no_display(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="module")
def road(tmp_path_factory):
    path = tmp_path_factory.mktemp("road") / "road.toml"
    path.write_text(f'name = "{MARKUP}"\nroute.points = [[0, 0], [12, 0]]')
    return path


@pytest.fixture(scope="module")
def driven(tmp_path_factory):
    return drive(out=tmp_path_factory.mktemp("drive") / "run")


def test_the_monitor_stops_for_what_the_car_alone_hits():
    alone = drive("crossing", monitor=False)
    watched = drive("crossing")
    assert (alone.outcome, alone.safe) == ("collision", False)
    assert (watched.outcome, watched.safe, watched.samples) == ("stopped", True, 738)
    assert watched.warnings["slow"] > 0
    assert 0 < watched.latency_ms.p50 <= watched.latency_ms.p99
    assert watched.run.steps().cause.iloc[-1] == "obstacle"
    assert watched.run.folder.parent.name == "runs"


def test_a_result_is_frozen_and_has_the_keys_of_its_command(driven):
    keys = {"outcome", "safe", "samples", "frames", "warnings", "causes", "latency_ms", "simulator", "run"}
    assert driven.to_dict().keys() == keys
    assert driven.to_frame()[["frames", "latency_ms.p50"]].to_numpy().tolist() == [
        [driven.frames, driven.latency_ms.p50]
    ]
    assert "<td>completed</td>" in driven._repr_html_()
    with pytest.raises(ValidationError, match="frozen"):
        driven.safe = False


def test_results_and_runs_stand_for_their_paths_and_show_text_as_text(road):
    first = drive(road, model=load_model(), seed=1)
    again = drive(first, episode=0)
    assert again.to_dict()["differs_from_step"] is None
    judged = safety([first, again.run, export(first, out="steps.csv")], delta=0.9)
    assert judged.to_frame()[["scenario", "episodes", "safe"]].to_numpy().tolist() == [[MARKUP, 1, 1]]
    assert judged.verdict == "undecided"
    page = judged._repr_html_()
    assert "&lt;b&gt;road" in page and "counted once" in page and MARKUP not in page
    assert "verdict" not in safety(first).to_dict()


def test_a_sweep_takes_one_value_or_a_list_and_resumes(road, workers_in_process):
    options = {"weather": ("WetNoon", "ClearNoon"), "noise": 0.02, "episodes": 1, "workers": 1, "out": "run"}
    assert sweep(road, dry_run=True, **options).episodes == 2
    swept = sweep(road, budget=600, **options)
    assert [(cell.weather, cell.noise, cell.safe) for cell in swept.cells] == [
        ("WetNoon", 0.02, 1),
        ("ClearNoon", 0.02, 1),
    ]
    assert (swept.driven, swept.finished, len(swept.to_frame())) == (2, True, 2)
    assert sweep([road], **options).driven == 0
    assert safety(swept).pooled == swept.pooled


class WideNetwork:
    camera = Camera(width=320, height=160, fov=90)
    classes = SteeringClasses(count=5, spacing=3)
    provides = frozenset()

    def __init__(self):
        self.seen = []

    def predict(self, images, samples, rngs):
        self.seen += images
        return [ControllerOutput([np.float32([[0], [0], [9], [0], [0]])]) for _ in images]


class AlarmedDetector:
    camera = Camera()
    provides = frozenset({"obstacle"})

    def detect(self, image):
        return Detection({"obstacle": 1.0})


def test_a_controller_drives_with_its_own_camera(road):
    network = WideNetwork()
    result = drive(road, model=network, policy=[])
    assert result.outcome == "completed"
    assert [image.shape for image in network.seen] == [(160, 320, 3)] * result.frames
    assert Camera(**result.run.settings["simulator"]["camera"]) == network.camera  # rendered so, not stretched
    assert result.run.cells[0].model_name == "WideNetwork"
    assert drive(result, episode=0, model=network).differs_from_step is None


def test_thresholds_of_another_camera_are_refused_before_anything_is_driven(road, tmp_path, monkeypatch):
    make = EmbeddedSimulator.__init__
    monkeypatch.setattr(EmbeddedSimulator, "__init__", lambda self, camera: make(self, camera=Camera(fov=90)))
    with pytest.raises(SteerwatchError, match="another camera"):
        drive(road, out="run")
    assert not list(tmp_path.iterdir())


def test_a_function_drives_and_replays_beside_any_detector(road):
    def straight_on(image):
        return np.eye(3)[None, [1, 1]]

    own = {
        "model": straight_on,
        "classes": SteeringClasses(count=3),
        "deadline": inf,
        "detector": AlarmedDetector(),
        "policy": [Rule(signal="obstacle", level=Level.SEVERE, threshold=0)],
    }
    stopped = drive(road, **own)
    assert (stopped.outcome, list(stopped.causes)) == ("stopped", ["obstacle"])
    assert replay(stopped, out="again", **own).causes == {"obstacle": stopped.frames}


def test_ctrl_c_says_where_the_drive_so_far_is(road):
    class Interrupted(WideNetwork):
        def predict(self, *arguments):
            if len(self.seen) == 3:
                raise KeyboardInterrupt
            return super().predict(*arguments)

    with pytest.raises(KeyboardInterrupt) as interrupt:
        drive(road, model=Interrupted(), policy=[], out="run")
    assert interrupt.value.__notes__ == ["What was driven is logged in run."]
    assert len(Run("run").rows()) == 3


def test_replaying_a_run_repeats_its_measures(driven):
    again = replay(driven, out="again")
    columns = ["x", "steering", "confidence", "mutual_information", "obstacle", "warning"]
    pd.testing.assert_frame_equal(again.run.steps()[columns], driven.run.steps()[columns])
    assert again.frames == driven.frames == len(driven.run.steps())


def test_a_recording_is_replayed_exported_and_calibrated_on(driven, tmp_path):
    (tmp_path / "IMG").mkdir()
    steering = driven.run.steps().steering.astype(float) / 20
    rows = []
    for step, view in driven.run.views(0):
        cv2.imwrite(f"IMG/{step}.png", cv2.resize(view[..., ::-1], (320, 160)))
        rows.append(f"C:\\sim\\IMG\\{step}.png, l.png, r.png, {steering[step]}, 1, 0, 30.1")
    (tmp_path / "driving_log.csv").write_text("\n".join(rows))

    result = replay(tmp_path, out="run")
    assert export(result, out="run.csv").rows == result.frames == len(rows)
    table = pd.read_csv("run.csv")
    assert list(table.recorded_steering) == pytest.approx(list(steering))
    assert result.steering_mae == pytest.approx((table.mean_steering - 20 * steering).abs().mean(), abs=1e-4)
    assert result.steering_mse < result.straight_mse / 4
    assert (result.fps, result.fps_from) == (20, "assumed")
    assert result.warned_frames == (table.warning != "none").sum()

    calibrated = calibrate("shipped", tmp_path, fps=10, out="model")
    assert "confidence" in calibrated.thresholds
    assert calibrated.frame_rates == ("10 Hz (from --fps)",)
    with pytest.raises(SteerwatchError, match="--allow-mismatch"):
        drive(model=calibrated)


def test_collect_labels_every_frame(road):
    result = collect(road, episodes=1, weather=["WetNoon", "clearnight"], out="data")
    table = result.run.steps()
    assert result.frames == table.reference_steering.count() == len(result.run.kept())
    assert set(table.weather) == {"WetNoon", "ClearNight"}


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: drive("roundabot"), "Did you mean roundabout"),
        (lambda: drive("gone.toml"), "gone.toml"),
        (lambda: drive(weather="Snow"), "ClearNoon"),
        (lambda: drive(model="gone"), "no model file"),
        (lambda: drive(out="."), "already exists"),
        (lambda: drive(samples=0), "--samples"),
        (lambda: drive(samples=100), "calibrated with 738"),
        (lambda: drive(seed=-1), "--seed"),
        (lambda: drive(seed=0.5), "whole number"),
        (lambda: drive(port=0), "--port"),
        (lambda: drive(model=WideNetwork(), policy=[], explain=True), "leave out `explain`"),
        (lambda: collect("straight", manual=True, out="data"), "needs a display"),
        (lambda: collect("straight", episodes=0, out="data"), "--episodes"),
        (lambda: collect([], out="data"), "Give a scenario"),
        (lambda: replay(".", out="run"), "no CSV log"),
        (lambda: replay("."), "Give --out"),
        (lambda: export(".", out="a.csv"), "not a run"),
        (lambda: train(posterior="laplace", out="model"), "vi, mcd, hmc"),
        (lambda: calibrate("shipped", "data", weather="WetNoon", out="model"), "one or the other"),
        (lambda: sweep("straight", workers=0, out="run"), "--workers"),
        (lambda: sweep("straight", budget=nan, out="run"), "--budget"),
        (lambda: sweep("straight", model=load_model(), out="run"), "Save it"),
        (lambda: sweep("straight"), "Give --out"),
        (lambda: safety([]), "Give a run"),
        (lambda: safety("run", min_completion=0.9), "--delta"),
        (lambda: report("run", maps=-1, out="page.html"), "--maps"),
        (lambda: explain("run", every=0), "--every"),
        (lambda: explain("run", include=[1.5]), "whole numbers"),
        (lambda: concepts("run", samples=0), "--samples"),
        (lambda: check(out="."), "already exists"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_nothing(tmp_path, call, named):
    with pytest.raises(SteerwatchError, match=named):
        call()
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
