"""Explain warnings while the car drives.

Another process follows the run's log at a lower priority, so the control loop does no work for it and never waits.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import SteerwatchError

POLL_SECONDS = 0.5
FRAME_SECONDS = 2.0


@contextmanager
def explaining(run: Path, seed: int = 0) -> Iterator[None]:
    """Drive into the folder `run` inside this block. Leaving it explains the warnings that are left."""
    command = [sys.executable, "-P", "-m", __name__, str(run), str(seed)]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env=environment) as follower:
        try:
            yield
        finally:
            follower.kill()
    _catch_up(run, seed, 0, None)


def _catch_up(folder: Path, seed: int, explained: int, workers: int | None) -> int:
    from ..monitor.run import Run
    from .driving.store import ExplainConfig
    from .runs import choose_frames, explain_run

    run = Run(folder)
    places = choose_frames(run)[explained:]
    if places:
        config = ExplainConfig(about="warning", timeout=FRAME_SECONDS, seed=seed)
        explained += len(list(explain_run(run, places, config, workers=workers)))
    return explained


def _follow(folder: Path, seed: int) -> None:
    if hasattr(os, "nice"):
        os.nice(5)  # any lower, and on a busy machine its time runs out before it has proved anything
    explained = 0
    ended = threading.Event()  # our input closes when the driver ends, however it ends
    threading.Thread(target=lambda: (os.read(0, 1), ended.set()), daemon=True).start()
    while not ended.wait(POLL_SECONDS):
        with suppress(SteerwatchError):  # the log may not exist yet; the driver reports any lasting fault
            explained = _catch_up(folder, seed, explained, 1)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        _follow(Path(sys.argv[1]), int(sys.argv[2]))
