"""Giving CARLA's client an interpreter of its own. Each test has a data folder of its own, and real interpreters."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from steerwatch.errors import SteerwatchError
from steerwatch.scenarios.backends import open_simulator
from steerwatch.scenarios.carla import installing
from steerwatch.scenarios.carla.client import find_client, home
from steerwatch.scenarios.carla.installing import set_up
from steerwatch.scenarios.carla.interpreters import installed
from steerwatch.scenarios.carla.opendrive import parse_town
from steerwatch.scenarios.scenario import Start
from wire.drives import episode_of, expert_drive
from wire.launch import make_environment, python_of
from wire.towns import fork


@pytest.fixture(autouse=True)
def fresh_user(carla_client, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "dätä folder"))
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    monkeypatch.setattr("steerwatch.scenarios.carla.client.find_spec", lambda name: None)  # if the tests run on 3.12


@pytest.fixture(scope="module")
def old_client(tmp_path_factory):
    return make_environment(tmp_path_factory.mktemp("old") / "env", "3.10", "carla==0.9.15")


def reads_a_map():
    return len(parse_town("Fork", fork()).lanes) == 6


def environments():
    return list(home().glob("environment-*"))


def test_what_needs_the_client_names_the_command_and_the_rest_works(closed_port):
    with pytest.raises(SteerwatchError, match="Run `steerwatch setup carla`"):
        open_simulator("carla", port=closed_port).__enter__()
    with pytest.raises(SteerwatchError, match="Run `steerwatch setup carla`"):
        reads_a_map()
    with open_simulator() as simulator:
        assert expert_drive(simulator, episode_of(simulator, horizon=0.1))[-1].outcome == "timeout"


def test_the_environment_is_small_made_once_and_mended(cli):
    result = cli.json("setup", "carla", "--python", python_of("3.12"))
    assert result["carla"] == "0.9.16" and result["python"].startswith("3.12.")
    libraries = Path(find_client().folder)
    assert [path.name for path in libraries.glob("*.dist-info")] == ["carla-0.9.16.dist-info"]
    assert set_up().path == set_up(python_of("3.12")).path == result["interpreter"]
    assert reads_a_map()

    for lost in (libraries / "carla", *environments()):
        shutil.rmtree(lost)
        with pytest.raises(SteerwatchError, match=r"does not start under .* Run `steerwatch setup carla`"):
            reads_a_map()
    set_up()
    assert reads_a_map() and len(environments()) == 1


def test_an_environment_that_was_cut_short_is_never_used(monkeypatch):
    def interrupt(client):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(installing, "record", interrupt)
        with pytest.raises(KeyboardInterrupt):
            set_up(python_of("3.12"))
    [abandoned] = environments()
    with pytest.raises(SteerwatchError, match="not set up"):
        find_client()
    set_up(python_of("3.12"))
    assert reads_a_map() and not abandoned.exists()


def test_a_failed_setup_says_why_and_keeps_the_client_that_worked(old_client, tmp_path, monkeypatch):
    set_up(old_client)
    before = find_client()
    (script := tmp_path / "script").write_text("#!/bin/sh\necho hello")
    script.chmod(0o755)
    monkeypatch.setenv("UV_NO_CACHE", "1")
    monkeypatch.setenv("UV_OFFLINE", "1")
    refusals = {
        tmp_path / "nothing": "is not a program",
        tmp_path: "is not a program",
        script: "does not run as a Python 3 interpreter",
        python_of("3.14"): r"is Python 3\.14.* has no client",
        python_of("3.12"): "could not be installed",
    }
    for python, message in refusals.items():
        with pytest.raises(SteerwatchError, match=message):
            set_up(python)
    (package := tmp_path / "built" / "carla").mkdir(parents=True)
    (package / "__init__.py").write_text("from .libcarla import *")  # as when it was built for another Python
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    with pytest.raises(SteerwatchError, match=r"cannot import .*libcarla"):
        set_up(python_of("3.12"))
    assert find_client() == before and environments() == []


def test_without_an_interpreter_it_says_how_to_get_one(monkeypatch):
    monkeypatch.setattr(installing, "PYTHONS", ("3.99",))
    with pytest.raises(SteerwatchError, match=r"none was found.*pyenv install.*conda create.*--python PATH"):
        set_up()


@pytest.mark.parametrize("manager", ["pyenv", "conda"])
def test_an_interpreter_is_found_past_a_shim_that_refuses(manager, tmp_path, monkeypatch):
    real = python_of("3.12")
    (shims := tmp_path / "shims").mkdir()
    selected = f'[ "$PYENV_VERSION" = 3.12 ] && exec "{real}" "$@"' if manager == "pyenv" else ""
    (shims / "python3.12").write_text(f"#!/bin/sh\n{selected}\nexit 127")
    (shims / "python3.12").chmod(0o755)
    if manager == "conda":
        (tmp_path / ".conda").mkdir()
        (tmp_path / ".conda" / "environments.txt").write_text(f"{tmp_path / 'gone'}\n{Path(real).parents[1]}\n")
    monkeypatch.setenv("PATH", str(shims))
    monkeypatch.setenv("HOME", str(tmp_path))
    assert Path(installed("3.12").path).samefile(real)


def test_the_child_sees_none_of_the_parents_libraries(old_client, tmp_path, monkeypatch):
    set_up(old_client)
    (tmp_path / "pickle.py").write_text("raise SystemExit('this folder was on the path')")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), *sys.path]))
    monkeypatch.chdir(tmp_path)
    assert reads_a_map()


def test_a_client_that_the_user_built_drives_a_0_9_15_server(carla_server, old_client, monkeypatch):
    carla_server.enter("Town01")
    [built] = old_client.parents[1].glob("lib/*/site-packages")
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(built))  # as CARLA's own instructions have it, and only while setting up
        assert set_up(python_of("3.10")).carla == "0.9.15"
    assert set_up().carla == "0.9.15" and environments() == []

    with pytest.raises(SteerwatchError, match=r"version 0\.9\.16, and the client is 0\.9\.15"):
        open_simulator("carla", port=carla_server.port).__enter__()
    before = carla_server.world()
    carla_server.inject(version="0.9.15")
    with open_simulator("carla", port=carla_server.port) as simulator:
        assert simulator.info.version == "0.9.15"
        steps = expert_drive(simulator, episode_of(simulator, "obstacle", "WetNight", start=Start(along=20)))
    assert steps[-1].outcome == "stopped" and 2 < steps[-1].observation.state.gap < 13
    assert carla_server.world() == before
