"""Pickles between a process and a child of its own. When and how to stop the child is for each caller to say.

CARLA's client process imports this, so it keeps to the standard library and Python 3.10.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import IO, Any

PROTOCOL = 5  # the two processes may run different Pythons


class ChannelClosed(Exception):
    """The other process has ended, or closed its pipe."""


class Channel:
    def __init__(
        self, incoming: IO[bytes], outgoing: IO[bytes], pickler: type[pickle.Pickler] = pickle.Pickler
    ) -> None:
        self.incoming = incoming
        self.outgoing = outgoing
        self._pickler = pickler

    def send(self, message: Any) -> None:
        pickled = BytesIO()  # whole before any of it is sent, so that a failure to pickle leaves the pipe usable
        self._pickler(pickled, PROTOCOL).dump(message)
        unsent = pickled.getbuffer()
        try:
            while unsent:
                unsent = unsent[self.outgoing.write(unsent) :]
            self.outgoing.flush()
        except (OSError, ValueError) as error:  # the latter if another thread has closed this end
            raise ChannelClosed from error

    def receive(self) -> Any:
        try:
            return pickle.load(self.incoming)
        except (OSError, ValueError, EOFError, pickle.UnpicklingError) as error:
            raise ChannelClosed from error

    def stop_sending(self) -> None:
        with suppress(OSError):
            self.outgoing.close()


class Child(Channel):
    """A new process that calls `channel_to_parent`. `options` are those of `subprocess.Popen`."""

    def __init__(
        self, command: Sequence[str | Path], pickler: type[pickle.Pickler] = pickle.Pickler, **options: Any
    ) -> None:
        self.process: subprocess.Popen[Any] = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options
        )
        assert self.process.stdin and self.process.stdout
        super().__init__(self.process.stdout, self.process.stdin, pickler)


def channel_to_parent() -> Channel:
    """From now on this process prints to stderr, where it spoils no message, and leaves Ctrl-C to its parent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    outgoing = os.fdopen(os.dup(1), "wb", buffering=0)  # nothing is left to flush at exit, to a parent that has gone
    os.dup2(2, 1)
    return Channel(sys.stdin.buffer, outgoing)
