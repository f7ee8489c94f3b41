"""The command line itself. What the commands do is tested through their calls, in tests/tools/library."""

import json
import os
from functools import wraps
from importlib import import_module
from inspect import signature
from pathlib import Path

import pytest
import steerwatch
from steerwatch import Run
from steerwatch.tools import output
from steerwatch.tools.cli import COMMANDS, app
from steerwatch.tools.commands import CALLS
from steerwatch.tools.library import train
from steerwatch.tools.library.options import options_of
from typer.testing import CliRunner

NO_DISPLAY = {
    key: value for key, value in os.environ.items() if key not in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER")
}


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_every_option_of_the_call(name):
    call = CALLS.get(name, name)
    options = options_of(getattr(import_module(f"steerwatch.tools.library.{call}"), call))
    shown = CliRunner().invoke(app, [name, "--help"], terminal_width=500).output
    assert options and "--json" in shown
    assert [option.help for option in options.values() if option.help not in shown] == []


def test_flags_reach_the_call_as_their_types_and_the_rest_keep_its_defaults(monkeypatch):
    @wraps(train.train)
    def record(**arguments):
        given.update(arguments)

    given = {}
    monkeypatch.setattr(train, "train", record)
    app(["train", "a", "b", "--out", "c", "--from", "./d", "--keep-trunk", "--stop-rate", "0.1"], standalone_mode=False)
    defaults = {name: parameter.default for name, parameter in signature(record).parameters.items()}
    changed = {name: value for name, value in given.items() if value != defaults[name] and name != "progress"}
    paths = {"data": [Path("a"), Path("b")], "out": Path("c")}
    assert changed == {**paths, "from_": "./d", "keep_trunk": True, "stop_rate": 0.1}


def test_with_no_arguments_and_no_display_it_drives_the_roundabout(cli, tmp_path):
    done = cli("drive", cwd=tmp_path, env=NO_DISPLAY)
    [run] = (tmp_path / "runs").iterdir()
    assert (done.returncode, Run(run).episodes().outcome[0]) == (0, "completed")
    assert "headless" in done.stderr
    assert "roundabout in ClearNoon on the embedded simulator: completed" in done.stdout


def test_json_is_alone_on_stdout_and_progress_goes_to_stderr(cli, tmp_path):
    (tmp_path / "road.toml").write_text("route.points = [[0, 0], [12, 0]]")
    done = cli("collect", "road.toml", "--episodes", 1, "--out", "data", "--json", cwd=tmp_path)
    assert json.loads(done.stdout) == {"frames": len(Run(tmp_path / "data").rows()), "episodes": 1, "run": "data"}
    assert done.stderr == "Collecting drives ...\n"


def test_the_exit_status_is_the_verdict(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("line.csv").write_text("x,y\n0,0\n9,0\n")
    Path("paths.csv").write_text("episode,x,y\n" + "".join(f"{n},0,0\n{n},5,{n / 10}\n" for n in range(20)))
    half_safe = ["safety", "paths.csv", "--centreline", "line.csv", "--half-width", "0.95"]
    verdicts = [[], ["--delta", "0.1"], ["--delta", "0.9"], ["--delta", "0.5"]]
    assert [app([*half_safe, *verdict], standalone_mode=False) for verdict in verdicts] == [0, 0, 3, 4]


def test_the_version(cli):
    assert cli("--version").stdout == f"steerwatch {steerwatch.__version__}\n"


def test_bad_input_is_one_message(cli, tmp_path):
    assert "Did you mean roundabout" in cli.refusal("drive", "roundabot", cwd=tmp_path)
    refused = CliRunner().invoke(app, ["drive", "--samples", "0"])
    assert refused.exit_code == 2 and "--samples" in refused.stderr


def test_without_a_terminal_a_sweep_says_once_a_minute_how_long_is_left(monkeypatch, capsys):
    monkeypatch.setattr(output, "monotonic", iter([0, 30, 60, 90]).__next__)
    progress = output.ProgressLines()
    for done in (10, 15, 20, 25):
        progress("Driving", done, 100)
    assert capsys.readouterr().err == "Driving: 10 of 100\nDriving: 20 of 100, about 8 min left\n"
