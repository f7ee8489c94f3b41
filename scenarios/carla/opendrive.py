"""Reading OpenDRIVE text with CARLA's client. It needs no server."""

import re
from typing import Any

from ...errors import SteerwatchError
from ..maps.town import MAX_METRES, Town, faulty_map
from .process import LAUNCH, ClientFailed, ClientProcess

SECONDS_A_METRE = 0.005  # allowed for reading a map, far more than CARLA's towns take
LENGTH = re.compile(r"""<(road|geometry)\s[^<>]*?\blength\s*=\s*["']([^"'<>]*)""")


def parse_town(name: str, opendrive: str) -> Town:
    return Town(name, ask_map(name, opendrive, "lanes"))


def ask_map(name: str, opendrive: str, question: str, *arguments: float) -> Any:
    """A call of the worker's, in a process of its own, because a faulty map can crash CARLA's reader."""
    seconds = LAUNCH + SECONDS_A_METRE * _metres_of_road(name, opendrive)
    process = ClientProcess()
    try:
        return process.call(seconds, question, name, opendrive, *arguments)
    except ClientFailed as failure:
        raise faulty_map(name, f"CARLA's client {failure.how}") from None
    finally:
        process.close(0)


def _metres_of_road(name: str, opendrive: str) -> float:
    """CARLA's reader walks along every road and every curve, however long it claims to be."""
    metres = {"road": 0.0, "geometry": 0.0}
    for element, length in LENGTH.findall(opendrive):
        try:
            metres[element] += abs(float(length))
        except ValueError:
            raise faulty_map(name, f"a {element}'s length is {length[:40]!r}, which is not a number") from None
    if not all(total <= MAX_METRES for total in metres.values()):
        raise SteerwatchError(
            f"{name} has over {MAX_METRES // 1000:,} km of road, the limit. Cut out the part you need."
        )
    return metres["road"]
