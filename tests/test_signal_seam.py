"""A signal that is declared here, and nowhere in the package, reaches every part that deals in signals."""

from contextlib import closing

import pandas as pd
import pytest
from pages import contents
from steerwatch import (
    SIGNALS,
    Level,
    Monitor,
    Run,
    Signal,
    SignalInfo,
    Tier,
    calibrate,
    drive,
    export,
    load_model,
    report,
)
from steerwatch.errors import SteerwatchError
from steerwatch.monitor.replay.playback import Playback

HASTE = Signal(
    SignalInfo(name="haste", label="Haste <b>", alert="in too much of a hurry", unit="km/h", plot_range=(0, 60)),
    compute=lambda frame: 3.6 * frame.speed,
    calibration=Tier(frames=2, level=Level.SLOW, mild=5),
    hysteresis=1,
)
WITH_HASTE = [*SIGNALS, HASTE]


def road(folder, speed):
    path = folder / f"road-{speed}.toml"
    path.write_text(f"speed = {speed}\n[route]\npoints = [[0, 0], [14, 0]]\n")
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("haste")
    calibrate("shipped", out=folder / "model", scenario=road(folder, 25), stop_rate=0.2, signals=WITH_HASTE)
    drive(road(folder, 40), model=folder / "model", signals=WITH_HASTE, out=folder / "run")
    return folder


def test_calibration_sets_its_threshold(folder):
    [rule] = [rule for rule in load_model(folder / "model").card.calibration.rules if rule.signal == "haste"]
    assert (rule.level, rule.frames, rule.threshold) == (Level.SLOW, 2, pytest.approx(25, abs=0.5))
    with pytest.raises(SteerwatchError, match="pass the signal"):
        Monitor(load_model(folder / "model"))


def test_the_policy_acts_on_it_and_the_log_describes_it(folder):
    run = Run(folder / "run")
    steps = run.steps()
    assert steps["haste"].to_numpy() == pytest.approx(3.6 * steps["speed"].to_numpy())
    assert steps["cause"][:2].tolist() == ["", "haste"]
    assert steps["target_speed"][1] == pytest.approx(40 / 3.6 / 2)
    assert run.signals["haste"] == HASTE.info
    assert [column.unit for column in run.schema if column.name == "haste"] == ["km/h"]


def test_the_export_has_it(folder):
    export(folder / "run", out=folder / "steps.csv")
    steps = pd.read_csv(folder / "steps.csv")
    assert (steps["haste"][1], steps["cause"][1]) == (pytest.approx(40, abs=0.5), "haste")


def test_the_report_has_it(folder):
    report(folder / "run", out=folder / "report.html")
    page = contents(folder / "report.html")
    assert "in too much of a hurry" in page
    assert "Haste <b>" in page


def test_the_hud_draws_it(folder, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    from steerwatch.tools.hud.cockpit import Cockpit
    from steerwatch.tools.hud.panels import Hud
    from steerwatch.tools.hud.player import Player

    drawn = []
    monkeypatch.setattr(Hud, "_text", lambda _, text, *__, **___: drawn.append(text))
    with closing(Player(Playback(Run(folder / "run")))) as player:
        player.tick()
        player.tick()
    assert "Haste <b> (km/h)" in drawn
    assert any("in too much of a hurry" in text for text in drawn)
    drawn.clear()
    with closing(Cockpit(Monitor(load_model(folder / "model"), signals=WITH_HASTE))) as cockpit:
        cockpit._hud.draw(None, None, None)
    assert "Haste <b> (km/h)" in drawn
