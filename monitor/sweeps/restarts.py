"""Running the user's command that restarts a server."""

import os
import shlex
import socket
import subprocess
from contextlib import suppress
from pathlib import Path
from time import monotonic

from ...errors import SteerwatchError
from .jobs import Site


def command_words(command: str) -> list[str]:
    """Without their quotation marks. On Windows a backslash is part of a path, and an apostrophe of a name."""
    words = shlex.shlex(command, posix=True)
    words.whitespace_split = True
    words.commenters = ""
    if os.name == "nt":
        words.escape = ""
        words.quotes = '"'
    try:
        return list(words) or [""]
    except ValueError as error:
        raise SteerwatchError(f"--restart: {error}. Check its quotation marks.") from None


class Restart:
    """One run of the command. It may return when the server is up, return at once, or be the server itself."""

    def __init__(self, command: list[str], log: Path, seconds: float) -> None:
        with log.open("ab") as file:
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, start_new_session=True
            )
        self._until = monotonic() + seconds

    @property
    def pending(self) -> bool:
        """Whether the server may still be starting: there is time left, and the command has not failed."""
        return monotonic() < self._until and not self._process.poll()


def listening(site: Site) -> bool:
    """A server opens its port long before it answers."""
    with suppress(OSError), socket.create_connection((site.host, site.port), timeout=2):
        return True
    return False
