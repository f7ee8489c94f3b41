"""The warnings that real things about the car call for. Those are not needless, so calibration leaves them out."""

from collections.abc import Iterator

from ...monitor.step import Observation
from ..data.paths import IN_SIGHT, is_passing

PEOPLE = ("pedestrian", "cyclist")
NEAR_LANE = 4.2  # metres from the route


def warranted(seen: Observation) -> Iterator[str]:
    """The signals' names. A stop is never among them, since an ordinary drive needs none."""
    if not (seen.state and is_passing(seen)):
        return
    state = seen.state
    if not state.actors:  # a log's steps tell only that something is near
        yield from ("obstacle", "hazard")
    for actor, pose in zip(state.actors, state.obstacles, strict=True):
        if 0 < state.pose.relative(pose.x, pose.y)[0] < IN_SIGHT:
            if actor.may_obstruct:
                yield from ("obstacle", "hazard")
            elif actor.kind in PEOPLE and abs(actor.offset) < NEAR_LANE:
                yield "hazard"
