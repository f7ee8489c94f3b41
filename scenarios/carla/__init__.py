"""CARLA behind the `Simulator` interface, and OpenDRIVE maps read with CARLA's client."""

import os
from importlib.util import find_spec
from tempfile import gettempdir

from ...errors import SteerwatchError

if find_spec("carla") is None:
    raise SteerwatchError(
        "CARLA and OpenDRIVE maps need the `carla` package: pip install carla==0.9.16. It is made only for x86-64 "
        "Linux and Windows, up to Python 3.12. The embedded simulator's own roads work without it."
    )
if os.name == "posix" and "HOME" not in os.environ:  # as in a service; `import carla` would segfault
    os.environ.setdefault("CARLA_CACHE_DIR", gettempdir())
