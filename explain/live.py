"""Explain warnings while the car drives.

Another process follows the run's log at the lowest priority, so the control loop does no work for it and never waits.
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
    """Drive into the folder `run` inside this block. Leaving it waits for the warnings not yet explained."""
    command = [sys.executable, "-P", "-m", __name__, str(run), str(seed)]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env=environment) as follower:
        try:
            yield
            follower.communicate()
        finally:
            follower.kill()
    if follower.returncode:
        raise SteerwatchError(f"The drive is logged, but explaining it failed. Try `steerwatch explain {run}`.")


def _follow(folder: Path, seed: int) -> None:
    if hasattr(os, "nice"):
        os.nice(19)
    from ..monitor.run import Run
    from .runs import choose_frames, explain_run
    from .store import Question

    ended = threading.Event()  # the driver closes our input when it ends, however it ends
    threading.Thread(target=lambda: (os.read(0, 1), ended.set()), daemon=True).start()
    question, explained, last = Question(timeout=FRAME_SECONDS, seed=seed), 0, False
    while not last:
        last = ended.wait(POLL_SECONDS)
        try:
            run = Run(folder)
        except SteerwatchError:
            if last:
                raise
            continue  # the log is still being created
        if places := choose_frames(run)[explained:]:
            explained += len(list(explain_run(run, places, question)))


if __name__ == "__main__":
    try:
        with suppress(KeyboardInterrupt):
            _follow(Path(sys.argv[1]), int(sys.argv[2]))
    except SteerwatchError as error:
        sys.exit(f"steerwatch: {error}")
