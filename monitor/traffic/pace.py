"""The room that slowing takes. Distances are in metres from the car's bumper, and speeds in m/s."""

from ...compiling import compiler

GENTLY = 3.0  # m/s²; the car can slow by a third more without braking hard
HARD = 4.5  # m/s²; if it needs more, it brakes as hard as it can
REACTION = 0.3  # seconds
LEAD_BRAKING = 7.0  # m/s², which whatever is ahead may begin at any time
GAP = 6.0  # at which the car means to stand
LEAST_GAP = 4.0  # the foot of anything nearer is out of the detector's sight
SPARED = 0.2  # of the distance to anything, where that is less: a car that crawls up to it is in no emergency
HARDEST = 10.0  # m/s², beyond any tyre
CRAWL = 0.7  # the car stands rather than go slower
MOVING_OFF = 1.5  # and goes on once it may go this fast

PASSING = 9.0  # past a person beside the path
STEPPING_OUT = 22.0  # the car is down to that speed so far short of them
LATEST = 12.0  # and, where they are seen late, so far: it can still stop in that on a wet road

compiled = compiler()


@compiled
def room_for(speed: float, lead: float) -> float:
    """The least distance at which the car can keep `speed` behind something that moves at `lead`."""
    return GAP + speed * REACTION + speed**2 / (2 * GENTLY) - lead**2 / (2 * LEAD_BRAKING)


@compiled
def highest_speed(distance: float, lead: float) -> float:
    """From which the car can still stop gently: the inverse of `room_for`."""
    room = max(distance - room_for(0.0, lead), 0.0)
    return ((GENTLY * REACTION) ** 2 + 2 * GENTLY * room) ** 0.5 - GENTLY * REACTION


@compiled
def braking_needed(room: float, closing: float) -> float:
    """In m/s², to stop closing in within so many metres."""
    return min(max(closing, 0.0) ** 2 / (2 * max(room, 0.1)), HARDEST)


@compiled
def room_to_pass(speed: float) -> float:
    """The distance from a person beside the path at which the car begins to slow from `speed`."""
    return STEPPING_OUT + (speed**2 - PASSING**2) / (2 * GENTLY)


@compiled
def passing_limit(distance: float, speed: float) -> float:
    """Before a person beside the path. It is 0 while only hard braking would slow the car in time."""
    is_late = speed > PASSING + CRAWL and speed**2 - PASSING**2 > 2 * HARD * (distance - LATEST)
    return 0.0 if is_late else PASSING
