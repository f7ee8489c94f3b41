"""Each fault ends in a message that names it, with our actors gone and the server as it was found."""

import signal
import subprocess
from threading import Event, Thread
from time import monotonic, sleep

import pytest
from steerwatch.controllers.model import load_model
from steerwatch.errors import SimulatorError, SteerwatchError
from steerwatch.monitor.loop.driving import drive
from steerwatch.monitor.monitor import Monitor
from steerwatch.monitor.run import Run
from steerwatch.scenarios.backends import open_simulator
from steerwatch.scenarios.failures import Blocked, SimulatorGone
from wire.drives import at_step, clients, episode_of, expert_drive

pytestmark = pytest.mark.usefixtures("carla_client")
SYNCHRONOUS = [True, True, [True, 0.1], True, 0.005, 2, 50.0, True, 3000.0, 2000.0, True]  # and not rendering


@pytest.fixture
def server(carla_server, monkeypatch):
    """Checks afterwards that the world is as the test began it, or as `expected` says."""
    monkeypatch.setenv("STEERWATCH_CARLA_TIMEOUT", "2")
    carla_server.enter("Town01")
    carla_server.expected = carla_server.world()
    yield carla_server
    assert clients() == []
    if carla_server.process.is_alive():
        assert carla_server.world() == carla_server.expected


def connect(server):
    return open_simulator("carla", port=server.port)


def short_drive(simulator, *listeners):
    return expert_drive(simulator, episode_of(simulator, "obstacle", horizon=1.0), *listeners)


def until(condition):
    deadline = monotonic() + 120
    while not condition():
        assert monotonic() < deadline
        sleep(0.05)


def test_no_server(closed_port, monkeypatch):
    monkeypatch.setenv("STEERWATCH_CARLA_TIMEOUT", "0.3")
    with pytest.raises(SimulatorGone, match=rf"127.0.0.1:{closed_port}: nothing is listening.*CarlaUE4.sh"):
        open_simulator("carla", port=closed_port).__enter__()
    assert clients() == []


def test_a_bad_timeout(closed_port, monkeypatch):
    monkeypatch.setenv("STEERWATCH_CARLA_TIMEOUT", "nan")
    with pytest.raises(SteerwatchError, match="number of seconds"):
        open_simulator("carla", port=closed_port).__enter__()


def test_a_wrong_version_is_refused_but_a_source_build_is_not(server):
    refusals = {
        "0.10.0": r"version 0\.10\.0, which cannot change its weather, lacks Town01",
        "0.9.14": r"version 0\.9\.14, but steerwatch needs 0\.9\.15 or 0\.9\.16",
        "0.9.15": r"version 0\.9\.15, and the client is 0\.9\.16.*carla==0\.9\.15.*steerwatch setup carla --python",
    }
    for version, message in refusals.items():
        server.inject(version=version)
        with pytest.raises(SteerwatchError, match=message), connect(server):
            pass
    server.inject(version="0.9.16-3-g1a2b3c4-dirty")
    with connect(server) as simulator:
        assert simulator.info.version == "0.9.16"


def test_a_blocked_spawn_names_the_blocker_and_leaves_it(server):
    server.park(396.3, 258)  # where the van is to stand, so that our car is there already
    server.expected = server.world()
    with connect(server) as simulator:
        van = episode_of(simulator, "obstacle").scenario.obstacles[0].model_copy(update={"kind": ("van",)})
        with pytest.raises(Blocked, match=r"sprinter at .* blocked by vehicle\.tesla\.model3"):
            expert_drive(simulator, episode_of(simulator, obstacles=(van,)))


def test_a_start_that_the_server_refuses_spoils_no_other(server):
    with connect(server) as simulator:
        episode = episode_of(simulator, horizon=0.2)
        server.inject(blocked=[[*episode.start[:2], 1.0]])
        with pytest.raises(Blocked, match="lincoln"):
            expert_drive(simulator, episode)
        further = episode.scenario.start.model_copy(update={"along": (20, 20)})
        assert expert_drive(simulator, episode_of(simulator, horizon=0.2, start=further))[-1].outcome == "timeout"


def test_a_town_is_not_loaded_over_other_peoples_actors(server):
    server.park(0, 0)
    server.expected = server.world()
    with connect(server) as simulator, pytest.raises(SteerwatchError, match="would destroy 1 of another client's"):
        episode_of(simulator, "roundabout")


def test_a_late_image_is_waited_for(server):
    with connect(server) as simulator:
        prompt = short_drive(simulator)
        late = short_drive(simulator, at_step(15, lambda: server.inject(image_delay=0.1)))
    assert [step.observation.image.tobytes() for step in late] == [step.observation.image.tobytes() for step in prompt]


@pytest.mark.parametrize(
    "fault, message",
    [
        (lambda server: server.inject(lose_image_in=1), r"image of frame \d+ did not come within 2 s"),
        (lambda server: server.inject(garble_in=1), "client crashed"),
        (lambda server: server.call("destroy_actor", server.state()["actors"][0]["id"]), "removing our actors"),
        (lambda server: (server.call("tick_cue"), sleep(0.2)), "Another client ticked"),
    ],
    ids=["lost image", "client aborts", "car destroyed", "another ticks"],
)
def test_a_failed_episode_is_cleaned_up_and_can_be_driven_again(server, fault, message):
    with connect(server) as simulator:
        with pytest.raises(SimulatorError, match=message):
            short_drive(simulator, at_step(5, lambda: fault(server)))
        assert server.world() == server.expected
        assert short_drive(simulator)[-1].outcome == "timeout"


def test_a_client_that_hangs_is_replaced(server):
    def hang():
        process = simulator._process
        wait_for = process.call
        process.call = lambda seconds, *call: wait_for(seconds / 20, *call)
        clients()[0].suspend()

    with connect(server) as simulator:
        with pytest.raises(SimulatorError, match="client hung"):
            short_drive(simulator, at_step(5, hang))
        assert server.world() == server.expected
        assert short_drive(simulator)[-1].outcome == "timeout"


def test_a_server_that_hangs_is_put_right_when_it_wakes(server):
    with connect(server) as simulator, pytest.raises(SimulatorError, match=r"stopped answering: .* open but silent"):
        short_drive(simulator, at_step(5, lambda: server.inject(hang_in=1)))
    server.wake()
    until(lambda: server.world() == server.expected)


def test_a_server_that_dies_leaves_the_log_intact(server, tmp_path):
    monitor = Monitor(load_model(), acting=False, allow_mismatch=True)
    dying = at_step(14, lambda: server.inject(die_in=1))
    with connect(server) as simulator:
        with pytest.raises(SimulatorError, match="stopped answering: nothing is listening"):
            drive(simulator, episode_of(simulator), monitor, tmp_path / "run", listeners=[dying])
        run = Run(tmp_path / "run")
        assert len(run.rows()) == len(run.kept()) == 15
        server.close()
        server.start()
        assert short_drive(simulator)[-1].outcome == "timeout"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "killed"])
def test_an_interrupted_command_cleans_up(server, cli, tmp_path, how):
    server.inject(tick_seconds=0.01)
    arguments = ("drive", "straight", *server.flags, "--headless", "--allow-mismatch", "--no-monitor", "--out")
    command = [cli.path, *map(str, arguments), tmp_path / "run"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        until(lambda: any(actor["y"] < 288 for actor in server.state()["actors"][:1]))
        process.send_signal(how)
        said = process.stderr.read()
    assert process.returncode != 0 and "Traceback" not in said
    if how == signal.SIGINT:
        assert "interrupted" in said.lower()
        assert server.world() == server.expected
    until(lambda: server.world() == server.expected)
    assert len(Run(tmp_path / "run").rows()) >= 10


def test_a_world_left_by_a_crash_is_recovered(server):
    server.park(396.3, 200)
    server.expected = server.world()
    with connect(server) as crashed, crashed.start([episode_of(crashed, "obstacle")]):
        clients()[0].kill()
        assert server.state()["settings"][0] and len(server.state()["actors"]) == 5
        with connect(server) as simulator:
            assert short_drive(simulator)[-1].outcome == "timeout"
        assert server.world() | {"weather": None} == server.expected | {"weather": None}


def test_unusual_settings_are_overridden_and_then_restored(server):
    server.call("set_episode_settings", SYNCHRONOUS)
    server.expected = server.world()
    with connect(server) as simulator:
        short_drive(simulator)
        assert server.state()["settings"][:7] == [True, False, [True, 0.05], True, 0.01, 10, 50.0]


def test_a_world_that_another_client_is_stepping_is_left_alone(server):
    server.call("set_episode_settings", SYNCHRONOUS)
    server.expected = server.world()
    done = Event()

    def step():
        while not done.wait(0.02):
            server.call("tick_cue")

    (other := Thread(target=step)).start()
    try:
        with pytest.raises(SimulatorError, match="Another client is stepping"), connect(server):
            pass
    finally:
        done.set()
        other.join()
