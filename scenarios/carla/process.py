"""Starting, calling and watching over the process in `worker`."""

import pickle
import subprocess
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryFile
from threading import Thread
from typing import Any

import numpy as np

from ...errors import SimulatorError, SteerwatchError
from ...ipc import ChannelClosed, Child
from .client import environment, find_client
from .messages import NO_CLIENT, UNREACHABLE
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
        # -I keeps out PYTHONPATH, which may lead to libraries that were built for this Python.
        command = [self._client.python, "-I", LAUNCHER, self._client.folder, f"{__package__}.worker"]
        try:
            # A session of its own is out of reach of the terminal's Ctrl-C and hang-up.
            self._child = Child(command, _PlainPickler, stderr=self._errors, env=environment(), start_new_session=True)
        except OSError as error:
            self._errors.close()
            raise self._not_set_up(str(error.strerror)) from None
        self._answers: SimpleQueue[Any] = SimpleQueue()
        self._loading = False
        Thread(target=self._listen, daemon=True).start()

    def call(self, seconds: float, name: str, *arguments: Any) -> Any:
        """Run a method of `worker.Session`. After any exception, the only call left to make is `close`."""
        self._loading = name == "load"
        with suppress(ChannelClosed):  # if the process has died, its end arrives in place of an answer
            self._child.send((name, arguments))
        try:
            answer = self._answers.get(timeout=seconds)
        except Empty:
            self._child.process.kill()
            raise ClientFailed(f"hung for {seconds:g} s and was stopped") from None
        self._loading = False
        if answer is _ENDED:
            raise self._cause_of_death()
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self, seconds: float) -> int:
        """End the process and give its exit status: 0 if it handed the world back, `UNREACHABLE` if it could not."""
        with suppress(ChannelClosed):
            self._child.send(None)  # a forked process may hold the pipe open
        self._child.stop_sending()
        self._errors.close()
        process = self._child.process
        try:
            return process.wait(seconds)
        except subprocess.TimeoutExpired:
            if self._loading:  # a load cannot be cut short; the process cleans up and ends by itself afterwards
                return UNREACHABLE
            process.kill()
            return process.wait()

    def _cause_of_death(self) -> SteerwatchError:
        status = self._child.process.wait()
        self._errors.seek(0)
        last_line = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2].strip()
        said = "" if last_line.startswith("WARNING") else last_line
        if status == NO_CLIENT:
            return self._not_set_up(said)
        return ClientFailed(f"crashed (exit status {status}{said and ', '}{said})")

    def _not_set_up(self, why: str) -> SteerwatchError:
        return SteerwatchError(f"CARLA's client does not start under {self._client.python} ({why}). Run `{SET_UP}`.")

    def _listen(self) -> None:
        try:
            with suppress(ChannelClosed), self._child.incoming:
                while True:
                    self._answers.put(self._child.receive())
        finally:
            self._answers.put(_ENDED)
