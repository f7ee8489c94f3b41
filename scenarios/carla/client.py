"""Which interpreter runs CARLA's client."""

import json
import os
import sys
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import gettempdir

from ...errors import SteerwatchError
from .releases import SET_UP


@dataclass(frozen=True)
class Client:
    python: str
    folder: str  # from which it imports `carla`
    chosen: bool = False  # in place of any that the running interpreter has


def find_client() -> Client:
    recorded = recorded_client()
    if recorded and recorded.chosen:
        return recorded
    if client := own_client() or recorded:
        return client
    raise SteerwatchError(
        f"CARLA and OpenDRIVE maps need CARLA's client, which is not set up. Run `{SET_UP}` once. The embedded "
        "simulator's own roads work without it."
    )


def own_client() -> Client | None:
    spec = find_spec("carla")
    if spec is None or spec.origin is None:  # any folder named carla has a spec, but no origin
        return None
    return Client(sys.executable, str(Path(spec.origin).parents[1]))


def recorded_client() -> Client | None:
    try:
        return Client(**json.loads(_record().read_bytes()))
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        return None


def record(client: Client) -> None:
    """The last step of setting up, and a single one, so that nothing half made is ever found."""
    draft = _record().with_suffix(".draft")
    draft.write_text(json.dumps(asdict(client)), "utf-8")
    draft.replace(_record())


def home() -> Path:
    """The user's own folder, because the installation may be read-only."""
    from platformdirs import user_data_path

    return user_data_path("steerwatch", appauthor=False) / "carla"


def environment() -> dict[str, str]:
    """The variables for a process that imports `carla`, which segfaults without a HOME, as in a service."""
    homeless = os.name == "posix" and "HOME" not in os.environ
    return ({"CARLA_CACHE_DIR": gettempdir()} if homeless else {}) | dict(os.environ)


def _record() -> Path:
    return home() / "client.json"
