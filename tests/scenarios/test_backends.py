"""The simulator seam: a third simulator needs one line, and each renders for the camera that it is opened with."""

from contextlib import ExitStack, nullcontext
from math import tan

import numpy as np
import pytest
from steerwatch.camera import DEFAULT_CAMERA, Camera
from steerwatch.clock import TICK
from steerwatch.errors import SteerwatchError
from steerwatch.monitor.logformat import BUILT_IN_SIGNALS, LogChunk
from steerwatch.monitor.sweeps.forecast import forecast
from steerwatch.monitor.sweeps.jobs import Job, Site
from steerwatch.monitor.sweeps.plan import Plan, prepare
from steerwatch.monitor.sweeps.pool import Resources
from steerwatch.monitor.sweeps.worker import JobRunner
from steerwatch.scenarios import backends
from steerwatch.scenarios.backends import capabilities, open_simulator
from steerwatch.scenarios.conformance import probes
from steerwatch.scenarios.route import Route
from steerwatch.scenarios.scenario import ObstacleSpec, Start, load_scenario
from steerwatch.scenarios.simulator import WHEELBASE, Capabilities, Reading, SimulatorInfo
from wire.drives import episode_of, expert_drive

WIDE = Camera(width=320, height=160, fov=100)


class Flatland:
    """Cars that obey at once, and see only noise."""

    capabilities = Capabilities(batch_size=2)

    def __init__(self, camera):
        self.info = SimulatorInfo(name="flatland", version="1", vehicle="point", camera=camera)
        self._rng = np.random.default_rng(0)
        self.closed = False

    def plan(self, scenario):
        return Route.through(scenario.route.points)

    def practice(self, seed):
        return load_scenario("straight")

    def start(self, episodes):
        assert len(episodes) <= self.capabilities.batch_size
        self._cars = [(episode.start, episode.speed) for episode in episodes]
        return nullcontext(self)

    def read(self, car, looking=True):
        return Reading(self._rng.integers(256, size=(*self.info.camera.shape, 3), dtype=np.uint8), *self._cars[car])

    def step(self, commands):
        for car, command in commands.items():
            steering, speed = command.control
            pose = self._cars[car][0].moved(speed * TICK)
            turn = speed * TICK * tan(np.radians(steering)) / WHEELBASE
            self._cars[car] = pose._replace(yaw=pose.yaw + turn), speed

    def close(self):
        self.closed = True


@pytest.fixture
def flatland(monkeypatch):
    monkeypatch.setitem(backends.BACKENDS, "flatland", f"{__name__}:Flatland")


def test_a_third_simulator_is_opened_driven_and_checked(flatland):
    with open_simulator("Flatland", camera=WIDE) as simulator:
        steps = expert_drive(simulator, episode_of(simulator, start=Start(along=95)))
        assert "1.00 to the right" in probes.steering(simulator)
    assert simulator.closed
    assert steps[-1].outcome == "completed"
    assert steps[-1].observation.image.shape == (160, 320, 3)


def test_a_third_simulator_is_swept_in_batches_of_its_own_size(flatland, tmp_path):
    (tmp_path / "brief.toml").write_text('extends = "straight"\nhorizon = 0.2')
    study = prepare(Plan(scenarios=str(tmp_path / "brief.toml"), episodes=3, samples=16))
    site = Site("flatland", allow_mismatch=True)
    assert forecast(study, Resources([site], workers=2)).episodes == 3

    [cell] = study.cells
    job = Job(site, cell, [study.key(0, index) for index in range(3)], BUILT_IN_SIGNALS, study.camera)
    sent = []
    with ExitStack() as stack:
        JobRunner(stack, sent.append).drive(job, study.models[cell.model].to_bytes())
    assert sent[0].simulator.name == "flatland"
    assert [message.key for message in sent if isinstance(message, LogChunk)] == job.keys


def test_capabilities_are_known_without_a_server():
    assert capabilities("CARLA").remote and not capabilities("embedded").remote
    overtake = load_scenario("overtake")
    assert [capabilities(name).route_of(overtake).town for name in ("embedded", "carla")] == [None, "Town03"]
    with pytest.raises(SteerwatchError, match="Did you mean carla"):
        capabilities("karla")


@pytest.mark.parametrize("name", ["embedded", "carla"])
@pytest.mark.parametrize("camera", [DEFAULT_CAMERA, WIDE], ids=["default", "wide"])
def test_a_box_appears_where_the_camera_puts_it(name, camera, request):
    address = {"port": request.getfixturevalue("carla_server").port} if capabilities(name).remote else {}
    box = ObstacleSpec(size=(0.65, 0.65, 0.69), along=8, offset=1, shade=0.9)  # CARLA's size
    start = Start(along=0, offset=0, heading=0)
    images = []
    with open_simulator(name, camera=camera, **address) as simulator:
        for obstacles in ((box,), ()):
            with simulator.start(
                [episode_of(simulator, weather="ClearNight", start=start, obstacles=obstacles)]
            ) as batch:
                images.append(batch.read(0).image.astype(int))
    assert simulator.info.camera == camera and images[0].shape == (*camera.shape, 3)
    rows, columns = np.nonzero(np.abs(images[0] - images[1]).sum(axis=2) > 40)
    near_right_foot = camera.project(8 - 0.65 / 2, 1 + 0.65 / 2)
    assert (columns.max() + 1, rows.max() + 1) == pytest.approx(near_right_foot, abs=2)
