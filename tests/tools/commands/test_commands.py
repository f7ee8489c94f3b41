import os

import cv2
import pandas as pd
import pytest
from steerwatch.monitor.run import Run

NO_DISPLAY = {
    key: value for key, value in os.environ.items() if key not in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER")
}


@pytest.fixture(scope="module")
def driven(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("drive")
    done = cli("drive", cwd=folder, env=NO_DISPLAY)
    return done, next((folder / "runs").iterdir())


def test_with_no_arguments_and_no_display_it_drives_the_roundabout(driven):
    done, run = driven
    assert (done.returncode, Run(run).episodes().outcome[0]) == (0, "completed")
    assert "headless" in done.stderr
    assert "roundabout in ClearNoon on the embedded simulator: completed" in done.stdout


def test_the_monitor_stops_for_what_the_car_alone_hits(cli, tmp_path):
    alone = cli.json("drive", "crossing", "--headless", "--no-monitor", "--out", tmp_path / "alone")
    watched = cli.json("drive", "crossing", "--headless", "--out", tmp_path / "watched")
    assert (alone["outcome"], alone["safe"], watched["outcome"], watched["safe"]) == (
        "collision",
        False,
        "stopped",
        True,
    )
    assert watched["samples"] == 738
    assert watched["warnings"]["severe"] > 0
    assert 0 < watched["latency_ms"]["p50"] <= watched["latency_ms"]["p99"]
    assert Run(tmp_path / "watched").steps().cause.iloc[-1] == "obstacle"


def test_replaying_a_run_repeats_its_measures(cli, driven, tmp_path):
    result = cli.json("replay", driven[1], "--out", tmp_path / "again")
    columns = ["x", "steering", "confidence", "mutual_information", "obstacle", "warning"]
    pd.testing.assert_frame_equal(Run(tmp_path / "again").steps()[columns], Run(driven[1]).steps()[columns])
    assert result["frames"] == len(Run(driven[1]).steps())


def test_a_recording_is_replayed_exported_and_calibrated_on(cli, driven, tmp_path):
    (tmp_path / "IMG").mkdir()
    steering, rows = Run(driven[1]).steps().steering.astype(float) / 20, []
    for step, view in Run(driven[1]).views(0):
        cv2.imwrite(str(tmp_path / "IMG" / f"{step}.png"), cv2.resize(view[..., ::-1], (320, 160)))
        rows.append(f"C:\\sim\\IMG\\{step}.png, l.png, r.png, {steering[step]}, 1, 0, 30.1")
    (tmp_path / "driving_log.csv").write_text("\n".join(rows))

    result = cli.json("replay", tmp_path, "--out", tmp_path / "run")
    assert cli.json("export", tmp_path / "run", "--out", tmp_path / "run.csv")["rows"] == result["frames"] == len(rows)
    table = pd.read_csv(tmp_path / "run.csv")
    assert list(table.recorded_steering) == pytest.approx(list(steering))
    assert result["steering_mae"] == pytest.approx((table.mean_steering - 20 * steering).abs().mean(), abs=1e-4)
    assert result["steering_mse"] < result["straight_mse"] / 4
    assert (result["fps"], result["fps_from"]) == (20, "assumed")
    assert result["warned_frames"] == (table.warning != "none").sum()

    calibrated = cli.json("calibrate", "shipped", tmp_path, "--fps", 10, "--out", tmp_path / "model")
    assert "confidence" in calibrated["thresholds"]
    assert calibrated["frame_rates"] == ["10 Hz (from --fps)"]
    assert "--allow-mismatch" in cli.refusal("drive", "--model", tmp_path / "model", cwd=tmp_path)


def test_collect_labels_every_frame(cli, tmp_path):
    arguments = (
        "straight",
        "--episodes",
        1,
        "--weather",
        "WetNoon",
        "--weather",
        "clearnight",
        "--out",
        tmp_path / "data",
    )
    frames, table = cli.json("collect", *arguments)["frames"], Run(tmp_path / "data").steps()
    assert frames == table.reference_steering.count() == len(Run(tmp_path / "data").kept())
    assert set(table.weather) == {"WetNoon", "ClearNight"}


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["drive", "roundabot"], "Did you mean roundabout"),
        (["drive", "--weather", "Snow"], "ClearNoon"),
        (["drive", "--model", "gone"], "no model file"),
        (["drive", "--out", "."], "already exists"),
        (["drive", "--samples", "0"], "--samples"),
        (["drive", "gone.toml"], "gone.toml"),
        (["collect", "straight", "--manual", "--out", "data"], "needs a display"),
        (["replay", ".", "--out", "run"], "one CSV log"),
        (["export", ".", "--out", "a.csv"], "not a run"),
        (["train", "--posterior", "laplace", "--out", "model"], "vi, mcd, hmc"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_nothing(cli, tmp_path, arguments, named):
    assert named in cli.refusal(*arguments, cwd=tmp_path, env=NO_DISPLAY)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
