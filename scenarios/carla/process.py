"""Starting, calling and watching over the process in `worker`."""

import os
import pickle
import subprocess
import sys
from contextlib import suppress
from queue import Empty, SimpleQueue
from tempfile import TemporaryFile
from threading import Thread
from typing import Any

from ...errors import SimulatorError
from .messages import UNREACHABLE

_ENDED = object()


class ClientProcess:
    def __init__(self) -> None:
        self._errors = TemporaryFile()  # noqa: SIM115
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"},
            start_new_session=True,  # out of reach of the terminal's Ctrl-C and hang-up
        )
        self._answers: SimpleQueue[Any] = SimpleQueue()
        self._loading = False
        Thread(target=self._listen, daemon=True).start()

    def call(self, seconds: float, name: str, *arguments: Any) -> Any:
        """Run a method of `worker.Session`. After any exception, the only call left to make is `close`."""
        self._loading = name == "load"
        self._write((name, arguments))
        try:
            answer = self._answers.get(timeout=seconds)
        except Empty:
            self._child.kill()
            raise SimulatorError(
                f"CARLA's client hung for {seconds:g} s and was stopped. If this recurs, restart the server."
            ) from None
        self._loading = False
        if answer is _ENDED:
            status = self._child.wait()
            self._errors.seek(0)
            lines = self._errors.read().decode(errors="replace").strip().splitlines()
            said = "".join(f", {line.strip()}" for line in lines[-1:] if not line.startswith("WARNING"))
            raise SimulatorError(
                f"CARLA's client crashed (exit status {status}{said}). Restart the server, and see that it is the same "
                "release as the `carla` package."
            )
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self, seconds: float) -> int:
        """End the process and give its exit status: 0 if it handed the world back, `UNREACHABLE` if it could not."""
        self._write(None)
        with suppress(OSError):
            assert self._child.stdin is not None
            self._child.stdin.close()
        self._errors.close()
        try:
            return self._child.wait(seconds)
        except subprocess.TimeoutExpired:
            if self._loading:  # a load cannot be cut short; the process cleans up and ends by itself afterwards
                return UNREACHABLE
            self._child.kill()
            return self._child.wait()

    def _write(self, call: Any) -> None:
        assert self._child.stdin is not None
        with suppress(OSError):  # if the process has died, its end arrives in place of an answer
            self._child.stdin.write(pickle.dumps(call))
            self._child.stdin.flush()

    def _listen(self) -> None:
        assert self._child.stdout is not None
        try:
            with suppress(EOFError, pickle.UnpicklingError), self._child.stdout as pipe:
                while True:
                    self._answers.put(pickle.load(pipe))
        finally:
            self._answers.put(_ENDED)
