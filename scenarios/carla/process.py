"""Starting, calling and watching over the process in `worker`."""

import pickle
import subprocess
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryFile
from threading import Thread
from typing import Any

import numpy as np

from ...errors import SimulatorError, SteerwatchError
from .client import environment, find_client
from .messages import NO_CLIENT, PROTOCOL, UNREACHABLE
from .releases import SET_UP

LAUNCH = 30.0  # seconds for Python to start and import the client, on a busy machine
LAUNCHER = Path(__file__).with_name("launcher.py")

_ENDED = object()


class ClientFailed(SimulatorError):
    """The process crashed or hung."""

    def __init__(self, how: str) -> None:
        super().__init__(how)
        self.how = how

    def __str__(self) -> str:
        return f"CARLA's client {self.how}. If this recurs, restart the server and see that their releases match."


class _PlainPickler(pickle.Pickler):
    """The child has no numpy, whose numbers get into any arithmetic."""

    def reducer_override(self, obj: Any) -> Any:
        return (type(obj.item()), (obj.item(),)) if isinstance(obj, np.generic) else NotImplemented


class ClientProcess:
    def __init__(self) -> None:
        self._client = find_client()
        self._errors = TemporaryFile()  # noqa: SIM115
        try:
            self._child = subprocess.Popen(
                # -I keeps out PYTHONPATH, which may lead to libraries that were built for this Python.
                [self._client.python, "-I", LAUNCHER, self._client.folder, f"{__package__}.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                env=environment(),
                start_new_session=True,  # out of reach of the terminal's Ctrl-C and hang-up
            )
        except OSError as error:
            self._errors.close()
            raise self._not_set_up(str(error.strerror)) from None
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
            raise ClientFailed(f"hung for {seconds:g} s and was stopped") from None
        self._loading = False
        if answer is _ENDED:
            status = self._child.wait()
            self._errors.seek(0)
            lines = self._errors.read().decode(errors="replace").strip().splitlines()
            said = "".join(line.strip() for line in lines[-1:] if not line.startswith("WARNING"))
            if status == NO_CLIENT:
                raise self._not_set_up(said)
            raise ClientFailed(f"crashed (exit status {status}{said and ', '}{said})")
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

    def _not_set_up(self, why: str) -> SteerwatchError:
        return SteerwatchError(f"CARLA's client does not start under {self._client.python} ({why}). Run `{SET_UP}`.")

    def _write(self, call: Any) -> None:
        message = BytesIO()
        _PlainPickler(message, PROTOCOL).dump(call)
        assert self._child.stdin is not None
        with suppress(OSError):  # if the process has died, its end arrives in place of an answer
            self._child.stdin.write(message.getvalue())
            self._child.stdin.flush()

    def _listen(self) -> None:
        assert self._child.stdout is not None
        try:
            with suppress(EOFError, pickle.UnpicklingError), self._child.stdout as pipe:
                while True:
                    self._answers.put(pickle.load(pipe))
        finally:
            self._answers.put(_ENDED)
