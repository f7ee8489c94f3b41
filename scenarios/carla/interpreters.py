"""Finding other Python interpreters on this machine, and asking what they have."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from ...errors import SteerwatchError
from .client import environment

PATIENCE = 60  # seconds for an interpreter to answer

# Any Python 3 can run this. A client tells its version only once it has an address, so it is given a socket of our own.
REPORT_ITSELF = """
import sys
sys.path = [folder for folder in [*sys.argv[1:], *sys.path] if folder]
import json, os, platform, socket
answer = {"path": sys.executable, "prefix": sys.base_prefix, "version": platform.python_version()}
try:
    import carla
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        answer["carla"] = carla.Client("127.0.0.1", unused.getsockname()[1], 1).get_client_version()
    answer["folder"] = os.path.dirname(os.path.dirname(os.path.abspath(carla.__file__)))
except AttributeError:  # a mere folder named carla
    pass
except ImportError as error:
    answer["trouble"] = "" if error.name == "carla" else str(error)
print("\\n" + json.dumps(answer), flush=True)
os._exit(0)
"""


@dataclass(frozen=True)
class Interpreter:
    path: str  # the program itself, where a shim would choose another in another folder
    prefix: str  # of the installation, which its virtual environments share
    version: str
    carla: str | None = None  # the version of the client that it can import
    folder: str = ""  # which holds that client
    trouble: str = ""  # why the client that it has cannot be imported

    @property
    def series(self) -> str:
        """Such as 3.12."""
        return ".".join(self.version.split(".")[:2])


def ask(python: str | Path, client_folder: str = "", variables: Mapping[str, str] | None = None) -> Interpreter:
    """PYTHONPATH counts here, because it is where people put a client that they built."""
    program = shutil.which(python)
    if program is None:
        raise SteerwatchError(f"{python} is not a program. Give an interpreter's path, such as ENV/bin/python.")
    try:
        done = subprocess.run(
            [program, "-c", REPORT_ITSELF, client_folder],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=PATIENCE,
            env=environment() | dict(variables or {}),
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        said = "it gave no answer" if isinstance(error, subprocess.TimeoutExpired) else str(error)
    else:
        with suppress(IndexError, ValueError, TypeError):
            return Interpreter(**json.loads(done.stdout.splitlines()[-1]))
        said = done.stderr.strip().partition("\n")[0] or f"exit status {done.returncode}"
    raise SteerwatchError(f"{python} does not run as a Python 3 interpreter ({said}). Give the path of one that does.")


def installed(series: str) -> Interpreter | None:
    """A Python of a series such as 3.12: from PATH, pyenv, uv, Windows's registry or a conda environment."""
    variables = {"PYENV_VERSION": series}  # pyenv's shims refuse to run a version that is not selected
    for path in _candidates(series, variables):
        with suppress(SteerwatchError):
            found = ask(path, variables=variables)
            if found.series == series:
                return found
    return None


def downloaded(series: str) -> Interpreter | None:
    """One that uv fetches, where it may and can."""
    uv("python", "install", "--no-bin", "--no-registry", series)
    return installed(series)


def uv(*arguments: str | Path, variables: Mapping[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [find_uv_bin(), "--color", "never", *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env=dict(os.environ) | dict(variables or {}),
    )


def _candidates(series: str, variables: Mapping[str, str]) -> Iterator[str | Path]:
    # `uv python find` would give up at the first shim that does not run.
    listed = uv("python", "list", f"cpython@{series}", "--only-installed", "--output-format=json", variables=variables)
    yield from (entry["path"] for entry in json.loads(listed.stdout or "[]"))
    with suppress(OSError, RuntimeError):
        for prefix in (Path.home() / ".conda" / "environments.txt").read_text("utf-8").splitlines():
            yield Path(prefix, "python.exe" if os.name == "nt" else f"bin/python{series}")
