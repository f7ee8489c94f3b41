"""Giving CARLA's client an interpreter and an environment of its own."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp

from filelock import FileLock

from ...errors import SteerwatchError
from .client import Client, find_client, home, own_client, record
from .interpreters import Interpreter, ask, downloaded, installed, uv
from .releases import INSTALLED, PYTHONS, RELEASES, SET_UP, is_supported

ENVIRONMENT = "environment-"  # how the name of each one that we make begins
OLDEST = tuple(map(int, PYTHONS[-1].split(".")))  # that the child's own code runs on


def set_up(python: str | Path | None = None) -> Interpreter:
    """The interpreter that CARLA's client runs under from now on.

    If `python` can import a client, that is the one. Otherwise an environment is made from it, or from an interpreter
    that is looked for. Until that has worked, whatever was set up before stays in use.
    """
    given = None if python is None else ask(python)
    working = None if given else _working()
    if working:  # nothing is written, so this works in a read-only home
        return working
    try:
        home().mkdir(parents=True, exist_ok=True)
        with FileLock(home() / "lock"):
            ready = _from(given) if given else _working() or _made_from(_any_python())
            record(Client(ready.path, ready.folder, chosen=given is not None or own_client() is not None))
            for made in home().glob(f"{ENVIRONMENT}*"):
                if not Path(ready.path).is_relative_to(made):
                    rmtree(made, ignore_errors=True)
    except OSError as error:
        raise SteerwatchError(
            f"CARLA's client cannot be set up in {home()} ({error.strerror}). On Linux, XDG_DATA_HOME chooses another "
            "folder; keep it set for later commands."
        ) from None
    return ready


def _working() -> Interpreter | None:
    """What a command would use now, if it runs."""
    with suppress(SteerwatchError):
        client = find_client()
        found = ask(client.python, client.folder)
        if _has_client(found):
            return found
    return None


def _has_client(python: Interpreter) -> bool:
    return python.carla is not None and is_supported(python.carla)


def _from(given: Interpreter) -> Interpreter:
    if given.trouble:
        raise SteerwatchError(
            f"{given.path} has a `carla` package that it cannot import ({given.trouble}). Put that right, or give "
            "another interpreter."
        )
    if given.carla and not _has_client(given):
        raise SteerwatchError(
            f"{given.path} has CARLA's client {given.carla}, but steerwatch needs {' or '.join(RELEASES)}. Give an "
            f"interpreter that has one of those or none, or run `{SET_UP}` alone."
        )
    new_enough = tuple(map(int, given.series.split("."))) >= OLDEST
    if given.carla and new_enough:
        return given
    if given.series not in PYTHONS:
        lack = "steerwatch does not run the client" if given.carla else f"CARLA {INSTALLED} has no client"
        raise SteerwatchError(
            f"{given.path} is Python {given.version}, on which {lack}. Give a Python from {PYTHONS[-1]} to "
            f"{PYTHONS[0]}, or run `{SET_UP}` alone to look for one."
        )
    working = _working()
    if working and working.prefix == given.prefix and Path(working.path).is_relative_to(home()):
        return working
    return _made_from(given)


def _any_python() -> Interpreter:
    if f"{sys.version_info.major}.{sys.version_info.minor}" in PYTHONS:
        return ask(sys.executable)
    best = PYTHONS[0]
    if found := next(filter(None, map(installed, PYTHONS)), None) or downloaded(best):
        return found
    raise SteerwatchError(
        f"CARLA's client needs a Python from {PYTHONS[-1]} to {best}, and none was found or could be downloaded. Get "
        f"one with `pyenv install {best}`, `conda create -n carla -c conda-forge python={best}` or your system's "
        f"packages, and run `{SET_UP} --python PATH`."
    )


def _made_from(base: Interpreter) -> Interpreter:
    folder = Path(mkdtemp(prefix=ENVIRONMENT, dir=home()))
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    steps = (
        ("venv", "--no-project", "--allow-existing", "--python", base.path, folder),
        ("pip", "install", "--python", python, "--only-binary", ":all:", f"carla=={INSTALLED}"),
    )
    try:
        for step in steps:
            done = uv("--quiet", *step)
            if done.returncode:
                raise _not_installed(base, done.stderr)
        made = ask(python, variables={"PYTHONPATH": ""})
        if not _has_client(made):
            raise _not_installed(base, made.trouble)
    except BaseException:
        rmtree(folder, ignore_errors=True)
        raise
    return made


def _not_installed(base: Interpreter, said: str) -> SteerwatchError:
    return SteerwatchError(
        f"carla {INSTALLED} could not be installed for {base.path}. It comes from PyPI, for x86-64 Linux and Windows "
        f"only. If pip reaches a mirror, install it with pip and run `{SET_UP} --python PATH`.\n{said.strip()}"
    )
