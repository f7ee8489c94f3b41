"""steerwatch installed from its wheel under Python 3.12, beside CARLA's client, as for a loop of the user's own."""

import json
import os
import subprocess
import tomllib
from pathlib import Path

import pytest
from steerwatch.controllers.model import SHIPPED
from steerwatch.scenarios.carla.interpreters import uv
from wire.launch import make_environment, python_of

ROOT = Path(__file__).resolve().parents[1]
TORCH_AND_ITS_USERS = ("torch", "pyro-ppl", "captum")  # gigabytes that driving does not need


@pytest.fixture(scope="module")
def python(wheel, tmp_path_factory):
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    light = [requirement for requirement in needed if not requirement.startswith(TORCH_AND_ITS_USERS)]
    python = make_environment(tmp_path_factory.mktemp("own loop") / "env", "3.12", "carla==0.9.16", *light)
    done = uv("pip", "install", "--python", python, "--no-deps", wheel)
    assert done.returncode == 0, done.stderr
    return python


def printed(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_all_the_source_compiles(wheel):
    source = wheel.with_name("source")
    files = [path for path in source.rglob("*.py") if path.relative_to(source).parts[0] not in ("build", "tests")]
    code = "import sys; print(len([compile(open(file, 'rb').read(), file, 'exec') for file in sys.argv[1:]]))"
    assert int(printed(python_of("3.12"), "-I", "-c", code, *files)) == len(files) > 100


def test_the_client_beside_it_needs_no_setup(python, tmp_path):
    new_user = os.environ | {"XDG_DATA_HOME": str(tmp_path)}
    result = json.loads(printed(python.with_name("steerwatch"), "setup", "carla", "--json", env=new_user))
    assert (result["interpreter"], result["carla"]) == (str(python), "0.9.16")
    assert list(tmp_path.iterdir()) == []


def test_the_example_drives_and_cleans_up(python, carla_server):
    carla_server.enter("Town01")
    before = carla_server.world()
    quickly_compiled = os.environ | {"NUMBA_OPT": "0"}
    output = printed(python, ROOT / "examples" / "own_carla_loop.py", SHIPPED, carla_server.port, env=quickly_compiled)
    speeds = [float(line.split()[2]) for line in output.splitlines()]
    assert len(speeds) == 10 and max(speeds) > 5
    assert carla_server.world() == before
