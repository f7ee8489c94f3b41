"""The same checks on both simulators, and a broken server for each to catch."""

from contextlib import contextmanager
from dataclasses import replace

import cv2
import pytest
from steerwatch.controllers.model import load_model
from steerwatch.errors import SteerwatchError
from steerwatch.monitor.loop.familiarity import compare_frames
from steerwatch.monitor.origins import origin_of
from steerwatch.scenarios.backends import open_simulator
from steerwatch.scenarios.conformance.checks import all_checks
from steerwatch.scenarios.conformance.probes import Failed
from steerwatch.scenarios.scenario import built_in
from steerwatch.tools.library.check import check


@pytest.mark.parametrize("name", ["embedded", "carla"])
def test_every_check_passes(name, request, tmp_path):
    server = request.getfixturevalue("carla_server") if name == "carla" else None
    before = server and (server.world(), server.state()["loads"])
    options = {"port": server.port} if server else {"model": "shipped"}
    result = check(sim=name, out=tmp_path / "pictures", **options)
    names = {done["name"] for done in result.to_dict()["checks"]}
    assert result.passed and [done for done in result.checks if done.status != "passed"] == []
    assert {"version", "camera", "obstacles", "steering", "braking", "tick rate"} <= names
    assert ("frames" in names) == ("model" in options)
    assert {path.stem for path in result.pictures.iterdir()} == {*built_in(), "obstacle-kinds"}
    assert cv2.imread(str(result.pictures / "roundabout.png")).shape == (384, 512, 3)
    if server:
        assert server.world() == before[0]
        assert server.state()["loads"] - before[1] <= 2


@contextmanager
def injected(server, **faults):
    from wire.stepping import Faults

    server.inject(**faults)
    yield
    server.inject(**{name: getattr(Faults, name) for name in faults})


def test_each_check_can_fail(carla_server):
    broken = [
        ("expert drive", {"steering_gain": 0.0}, "left_safe_set"),
        ("scenario straight", {"blind": True}, "blank"),
        ("camera", {"image_lag": 1}, "lag"),
        ("weather", {"fixed_weather": True}, "brightness"),
        ("obstacles", {"invisible": ["static.prop.trafficcone01"]}, "put: cone'"),
        ("steering", {"steering_gain": 22 / 70}, "0.3"),
        ("speed", {"thrust_gain": 0.1}, "holds"),
        ("braking", {"brake_gain": 0.3}, "m from 30"),
    ]
    with open_simulator("carla", port=carla_server.port) as simulator:
        checks = all_checks(simulator, {})
        for name, faults, message in broken:
            with injected(carla_server, **faults), pytest.raises(Failed, match=message):
                checks[name]()


def test_frames_of_another_contrast_are_not_those_of_calibration(carla_server, monkeypatch):
    monkeypatch.setattr("steerwatch.monitor.loop.familiarity.DRIVES", 4)
    shipped = load_model()
    with open_simulator("carla", port=carla_server.port) as simulator:
        with pytest.raises(SteerwatchError, match="calibrated on embedded"):
            compare_frames(shipped, simulator)
        # The test server draws with the embedded simulator's camera, so the shipped thresholds suit it.
        origin = origin_of(simulator.info, ["ClearNoon", "WetSunset"])
        calibration = shipped.card.calibration.model_copy(update={"origin": origin})
        model = replace(shipped, card=shipped.card.model_copy(update={"calibration": calibration}))
        assert "in 0 of 4" in compare_frames(model, simulator)
        with injected(carla_server, contrast=1.6), pytest.raises(Failed, match="unlike those of calibration: novelty"):
            compare_frames(model, simulator)


def test_a_slow_server_fails_the_tick_rate(carla_server, monkeypatch):
    monkeypatch.setattr("steerwatch.scenarios.conformance.probes.LEAST_RATE", 50)
    carla_server.inject(tick_seconds=0.025)
    with open_simulator("carla", port=carla_server.port) as simulator, pytest.raises(Failed, match="ticks a second"):
        all_checks(simulator, {})["tick rate"]()
