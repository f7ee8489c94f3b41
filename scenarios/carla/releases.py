"""Which releases of CARLA steerwatch drives."""

import re

RELEASES = ("0.9.15", "0.9.16")  # the calls that we make are the same in these
INSTALLED = RELEASES[-1]  # by `steerwatch setup carla`
PYTHONS = ("3.12", "3.11", "3.10")  # that it has wheels for, best first
SET_UP = "steerwatch setup carla"


def release_of(version: str) -> str | None:
    """None for a source build that gives only its commit."""
    match = re.match(r"\d+\.\d+\.\d+", version)
    return match[0] if match else None


def is_supported(version: str) -> bool:
    return release_of(version) in (*RELEASES, None)


def mismatch(server: str, client: str) -> str | None:
    """What is wrong with this pair of versions and what to do, to follow "The server is version so-and-so"."""
    theirs = release_of(server)
    ours = release_of(client)
    either = " or ".join(RELEASES)
    if server.startswith("0.10."):
        return (
            "which cannot change its weather, lacks Town01 and Town03, and has other names for its vehicles. "
            f"Start a {either} server."
        )
    if not is_supported(server):
        return f"but steerwatch needs {either}. Start one of those."
    if is_supported(client) and (theirs == ours or None in (theirs, ours)):
        return None
    wanted = theirs or INSTALLED
    return (
        f"and the client is {client}. Install a {wanted} client in a Python of its own (`pip install carla=={wanted}` "
        f"in Python {PYTHONS[-1]}, or your own build), and run `{SET_UP} --python` with that interpreter's path."
    )
