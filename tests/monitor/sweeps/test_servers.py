"""Sweeps on wire-protocol test servers, through the real CARLA client."""

import os
import shlex
import sys
import time
from contextlib import closing

import pytest
from steerwatch.errors import SteerwatchError
from steerwatch.monitor.run import Run
from steerwatch.monitor.sweeps.jobs import Site
from steerwatch.monitor.sweeps.plan import Plan, prepare
from steerwatch.monitor.sweeps.pool import Resources
from steerwatch.monitor.sweeps.sweep import Shift, sweep
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.route import Route
from steerwatch.scenarios.weather import WEATHERS
from wire.launch import WireServer

pytestmark = pytest.mark.usefixtures("carla_client")


@pytest.fixture
def brief(tmp_path):
    """Half a second in each of two towns."""
    for name in ("straight", "roundabout"):
        (tmp_path / f"{name}.toml").write_text(f'extends = "{name}"\nhorizon = 0.5')
    return [str(tmp_path / "straight.toml"), str(tmp_path / "roundabout.toml")]


def test_a_server_dies_and_the_users_command_restarts_it(carla_server, brief, sweeps, tmp_path):
    # The command only leaves a note, on which the test starts its own server again.
    restart = shlex.join([sys.executable, "-c", "import sys; open(sys.argv[1], 'w')", str(tmp_path / "a {port}; b")])
    before = carla_server.world()
    carla_server.inject(die_in=80)
    flags = *carla_server.flags, "--allow-mismatch", "--no-monitor", "--samples", 16, "--restart", restart
    process = sweeps.start(
        brief[0], *flags, "--episodes", 3, "--out", tmp_path / "run", env=os.environ | {"STEERWATCH_CARLA_TIMEOUT": "2"}
    )
    while not (tmp_path / f"a {carla_server.port}; b").exists():
        assert process.poll() is None, process.communicate()
        time.sleep(0.05)
    assert len(sweeps.stored(tmp_path / "run")) < 3
    carla_server.close()
    carla_server.start()
    _, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors

    run = Run(tmp_path / "run")
    study = prepare(Plan(scenarios=brief[0]))
    assert list(run.episode_rows()) == [(n, 0, study.key(0, n).seed, 11, "timeout") for n in range(3)]
    assert run.settings["simulator"]["name"] == "carla"
    assert not carla_server.world()["actors"] and carla_server.world()["settings"] == before["settings"]


def test_a_blocked_start_is_undecided_and_the_sweep_goes_on(carla_server, workers_in_process, sweeps, tmp_path):
    (tmp_path / "spread.toml").write_text('extends = "straight"\nhorizon = 0.2\nstart.along = [0, 90]')
    study = prepare(Plan(scenarios=str(tmp_path / "spread.toml"), episodes=3, samples=16))
    scenario = study.cells[0].scenario
    route = Route.through(scenario.in_town.points)
    start = draw_episode(scenario, route, WEATHERS["ClearNoon"], study.key(0, 1).seed).start
    carla_server.inject(blocked=[[start.x, start.y, 1.5]])
    resources = Resources([Site("carla", port=carla_server.port, allow_mismatch=True)])
    for driven in (2, 0):
        result = sweep(study, tmp_path / "run", Shift(resources))
        summary = sweeps.summary(result.folder)
        [cell] = summary["cells"]
        assert (result.driven, cell["episodes"], cell["safe"], cell["undecided"]) == (driven, 3, 2, 1)
        assert cell["finished"] and "1 of 3 episodes were not driven" in summary["notes"][0]
    assert Run(tmp_path / "run").episodes().episode.tolist() == [0, 2]


def test_one_server_finishes_the_work_of_another_a_town_at_a_time(
    carla_server, workers_in_process, brief, sweeps, tmp_path, monkeypatch
):
    monkeypatch.setenv("STEERWATCH_CARLA_TIMEOUT", "2")
    loads = carla_server.state()["loads"]
    warnings = []
    with closing(WireServer()) as doomed:
        doomed.inject(die_in=20)
        sites = [Site("carla", port=server.port, allow_mismatch=True) for server in (carla_server, doomed)]
        study = prepare(Plan(scenarios=brief, episodes=3, samples=16))
        result = sweep(study, tmp_path / "run", Shift(Resources(sites), warn=warnings.append))
    assert [(cell["episodes"], cell["simulator"]) for cell in sweeps.summary(result.folder)["cells"]] == [
        (3, "carla")
    ] * 2
    assert any(f":{doomed.port}:" in warning for warning in warnings)
    assert 1 <= carla_server.state()["loads"] - loads <= 3  # taking the cells in strict turn needs 5 or 6


def test_a_server_that_was_never_there_is_refused_and_leaves_no_run(
    brief, workers_in_process, closed_port, tmp_path, monkeypatch
):
    monkeypatch.setenv("STEERWATCH_CARLA_TIMEOUT", "0.5")
    resources = Resources([Site("carla", port=closed_port)])
    with pytest.raises(SteerwatchError, match="No CARLA server answers"):
        sweep(prepare(Plan(scenarios=brief[0])), tmp_path / "run", Shift(resources))
    assert not (tmp_path / "run").exists()
