"""The HUD in a real window, with real key presses."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest
from steerwatch.errors import SteerwatchError
from steerwatch.monitor.run import Run

pytestmark = pytest.mark.skipif(not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs Xvfb and xdotool")


@pytest.fixture(scope="module")
def screen():
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1020x690x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        environment = {key: value for key, value in os.environ.items() if key != "SDL_VIDEODRIVER"}
        yield environment | {"DISPLAY": f":{server.stdout.readline().strip()}"}
        server.terminate()


@contextmanager
def window(cli, screen, run, *arguments):
    def press(*keys):
        subprocess.run(["xdotool", *keys], env=screen, check=True, timeout=60)

    def until(condition):
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            with suppress(SteerwatchError, IndexError):
                if condition(table := Run(run).steps()):
                    return table
            assert process.poll() is None
            time.sleep(0.1)
        pytest.fail("the drive never got there")

    with subprocess.Popen([cli.path, *map(str, arguments), "--out", run], env=screen) as process:
        try:
            until(len)
            press("search", "--sync", "--class", "steerwatch", "windowfocus", "--sync")
            yield press, until
            press("key", "Escape")
            assert process.wait(60) == 0
        finally:
            process.kill()


def test_pause_weather_takeover_and_hand_back(cli, screen, tmp_path):
    (tmp_path / "long.toml").write_text("speed = 10\n[route]\npoints = [[0, 0], [300, 0]]\n[safe_set]\nhalf_width = 50")
    with window(cli, screen, tmp_path / "run", "drive", tmp_path / "long.toml") as (press, until):
        press("key", "space")
        time.sleep(1)
        paused = len(Run(tmp_path / "run").steps())
        time.sleep(1.2)
        assert len(Run(tmp_path / "run").steps()) == paused
        press("key", "w", "space")
        until(lambda table: table.weather.iloc[-1] == "ClearSunset")
        press("key", "Return", "keydown", "Left")
        until(lambda table: ((table.driver == "person") & (table.steering < -4)).any())
        press("keyup", "Left", "key", "Return")
        until(lambda table: table.driver.iloc[-1] == "network")
    assert Run(tmp_path / "run").episodes().outcome[0] == "stopped"


def test_a_stopped_car_waits_for_a_person_and_stays_put_when_they_take_over(cli, screen, tmp_path):
    with window(cli, screen, tmp_path / "run", "drive", "crossing") as (press, until):
        until(lambda table: table.warning.iloc[-1] == "severe" and table.speed.iloc[-1] < 4.5)
        time.sleep(1.5)
        press("key", "Return")
        table = until(lambda table: (table.driver == "person").sum() > 10)
    assert table[table.driver == "person"].speed.diff().max() <= 0


def test_manual_collection_labels_frames_with_the_persons_steering(cli, screen, tmp_path):
    (tmp_path / "long.toml").write_text("speed = 10\n[route]\npoints = [[0, 0], [300, 0]]\n[safe_set]\nhalf_width = 50")
    with window(cli, screen, tmp_path / "run", "collect", tmp_path / "long.toml", "--manual") as (press, until):
        press("keydown", "Right")
        table = until(lambda table: table.reference_steering.max() > 5)
        press("keyup", "Right")
    assert (table.reference_steering == table.steering).all()


def test_a_gamepad_steers_and_brakes(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    from steerwatch.tools.cockpit import Cockpit

    class Pad:
        def __init__(self, *axes):
            self.get_axis, self.get_numaxes = axes.__getitem__, axes.__len__

    cockpit = Cockpit(manual=True)
    cockpit._pads[0] = Pad(-0.5, -1)
    assert cockpit._hands(2.0, 8.0) == (-10, 8)
    cockpit._pads[0] = Pad(0.25, 1)
    assert cockpit._hands(2.0, 8.0) == (5, 0)
    cockpit.close()
