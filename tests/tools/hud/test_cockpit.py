"""The HUD in a real window, with real key presses."""

import os
import shutil
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from types import SimpleNamespace

import pytest
from steerwatch.errors import SteerwatchError
from steerwatch.monitor.run import Run

pytestmark = pytest.mark.skipif(not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs Xvfb and xdotool")


@pytest.fixture(scope="module")
def screen():
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x720x24", "-nolisten", "tcp", "-noreset"]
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
    assert Run(tmp_path / "run").steps().driver.iloc[-1] == "person"  # it was Esc that braked


def test_a_stopped_car_waits_for_a_person_and_stays_put_when_they_take_over(cli, screen, tmp_path):
    (tmp_path / "van.toml").write_text('extends = "straight"\n[[obstacles]]\nkind = "van"\nalong = 12')
    with window(cli, screen, tmp_path / "run", "drive", tmp_path / "van.toml") as (press, until):
        until(lambda table: table.warning.iloc[-1] == "severe" and table.speed.iloc[-1] < 4.5)
        time.sleep(1.5)
        press("key", "Return")
        table = until(lambda table: (table.driver == "person").sum() > 10)
    assert table[table.driver == "person"].speed.diff().max() <= 0


def test_the_window_stays_open_after_a_crash(cli, screen, tmp_path):
    (tmp_path / "van.toml").write_text('extends = "straight"\n[[obstacles]]\nkind = "van"\nalong = 12')
    with window(cli, screen, tmp_path / "run", "drive", tmp_path / "van.toml", "--no-monitor") as (press, until):
        until(lambda _: Run(tmp_path / "run").episodes().outcome[0] == "collision")
        time.sleep(2)
        press("search", "--class", "steerwatch", "key", "Left")  # fails without the window


def test_manual_collection_labels_frames_with_the_persons_steering(cli, screen, tmp_path):
    (tmp_path / "long.toml").write_text("speed = 10\n[route]\npoints = [[0, 0], [300, 0]]\n[safe_set]\nhalf_width = 50")
    with window(cli, screen, tmp_path / "run", "collect", tmp_path / "long.toml", "--manual") as (press, until):
        press("keydown", "Right")
        table = until(lambda table: table.reference_steering.max() > 5)
        press("keyup", "Right")
    assert (table.reference_steering == table.steering).all()


def test_a_wheel_that_is_plugged_in_drives_as_its_file_maps_it(monkeypatch, tmp_path):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wheel_config.ini").write_text("[G29 Racing Wheel]\nsteering_wheel = 0\nthrottle = 1\nbrake = 2\n")
    from steerwatch.tools.hud.cockpit import Cockpit, pygame

    axes = [0.25, 1, 1]
    wheel = SimpleNamespace(
        get_name=lambda: "G29", get_instance_id=lambda: 0, get_axis=axes.__getitem__, get_numaxes=axes.__len__
    )
    monkeypatch.setattr(pygame.joystick, "Joystick", lambda index: wheel)
    with closing(Cockpit(manual=True)) as cockpit:
        pygame.event.post(pygame.event.Event(pygame.JOYDEVICEADDED, device_index=0))
        cockpit._listen()
        assert cockpit._hands(2.0, 8.0) == (5, 2)
        axes[:] = -0.5, -1, 1
        assert cockpit._hands(2.0, 8.0) == (-10, 8)
        axes[:] = 0.25, 1, -1
        assert cockpit._hands(2.0, 8.0) == (5, 0)
