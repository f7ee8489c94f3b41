"""Things from frame to frame: a Kalman filter of each one's distance and speed, and evidence that it is in the way."""

import numpy as np
from numpy.typing import NDArray

from ...compiling import compiler
from ..lane.motion import Doubles

MOST = 16  # tracks
# The columns of a thing as one frame shows it. Its score is the log-odds that it is there and in the path.
DISTANCE, LEFT, RIGHT, SCORE, DEVIATION = range(5)
# A track has the first three too. Its evidence adds up the scores. The last three are the filter's covariance.
# Once *held*, it counts until it is seen beside the path or forgotten, however faint its sightings grow.
# It has *led* once it was surely in the path and moving away.
# Its *peak* is the most evidence that it has had lately.
EVIDENCE, PEAK, HELD, LED, UNSEEN, SPEED, DISTANCE_VARIANCE, COVARIANCE, SPEED_VARIANCE = range(3, 12)

FORGOTTEN = 1.5  # seconds unseen
FADING = 0.3  # seconds over which a frame's score fades from the evidence
WEIGHT = 10.0  # of a second's scores
SCORES = (-2.0, 4.0)  # the least and the most that a frame counts for
MOST_EVIDENCE = 8.0
HOLDING = 2.5  # the evidence from which a track is held
LIKELY = 1.0  # and the least that it then has
FAINTEST = -1.5  # the least log-odds of a sighting that counts
MISSED = 6.0  # the evidence that a second without a sighting takes away
PEAK_FADING = 2.0  # evidence a second
UNSIGHTED = 3.0  # metres from the bumper; a thing further off would show, so the track was of a reflection or has left
LEADING = 2.0  # m/s
LEFT_BEHIND = 3.0  # metres short of a vehicle that pulls away, within which a lost track was of that vehicle
FIRST_SPEED = 5.0  # m/s: the deviation of a new thing's, about standing still
ACCELERATION = 4.0  # m²/s³: how fast the variance of a speed grows
ERRING = 1.5  # widens a frame's deviation, since the frames before erred alike
SAME_THING = 0.35  # metres sideways between two pieces of one
SIDEWAYS = 0.8  # metres from a track to its next sighting

compiled = compiler(fastmath=True, error_model="numpy")


def no_tracks() -> Doubles:
    tracks = np.zeros((MOST, SPEED_VARIANCE + 1))
    tracks[:, UNSEEN] = FORGOTTEN
    return tracks


@compiled
def _apart(one: Doubles, other: Doubles) -> float:
    """Metres sideways."""
    return max(one[LEFT] - other[RIGHT], other[LEFT] - one[RIGHT], 0.0)


@compiled
def joined(pieces: Doubles, weights: Doubles) -> tuple[Doubles, NDArray[np.int64]]:
    """The things that sightings are pieces of, and which of them each belongs to."""
    things = np.empty_like(pieces)
    totals = np.zeros(len(pieces))
    owners = np.empty(len(pieces), np.int64)
    count = 0
    for number in np.argsort(-weights):
        piece = pieces[number]
        owners[number] = count
        for index in range(count):
            reach = 0.5 + 0.12 * piece[DISTANCE]
            if abs(piece[DISTANCE] - things[index, DISTANCE]) < reach and _apart(piece, things[index]) < SAME_THING:
                owners[number] = index
                break
        thing = things[owners[number]]
        if owners[number] == count:
            thing[:] = piece
            count += 1
        totals[owners[number]] += weights[number]
        thing[DISTANCE] += weights[number] / totals[owners[number]] * (piece[DISTANCE] - thing[DISTANCE])
        thing[LEFT] = min(thing[LEFT], piece[LEFT])
        thing[RIGHT] = max(thing[RIGHT], piece[RIGHT])
        thing[SCORE] = max(thing[SCORE], piece[SCORE])
    return things[:count], owners


@compiled
def advance(tracks: Doubles, speed: float, tick: float) -> None:
    """By one frame, in which the car has gone on at `speed`."""
    for track in tracks:
        if is_beneath_sight(track):
            track[DISTANCE] -= tick * speed
        elif track[UNSEEN] < FORGOTTEN:
            if track[UNSEEN] > 0:  # or a reflection that seemed to come nearer would coast out of sight, and stay
                track[SPEED] = max(track[SPEED], 0.0)
            track[DISTANCE] += tick * (track[SPEED] - speed)
            track[DISTANCE_VARIANCE] += tick * (2 * track[COVARIANCE] + tick * track[SPEED_VARIANCE])
            track[COVARIANCE] += tick * track[SPEED_VARIANCE]
            track[SPEED_VARIANCE] += tick * ACCELERATION
            track[UNSEEN] += tick
            track[PEAK] -= tick * PEAK_FADING


@compiled
def update(tracks: Doubles, things: Doubles, tick: float) -> NDArray[np.int64]:
    """With the things of this frame, the likeliest to be in the way first. Gives each one's track, or -1."""
    followed = np.full(len(things), -1)
    for number in np.argsort(-things[:, SCORE])[:MOST]:
        thing = things[number]
        variance = (ERRING * thing[DEVIATION]) ** 2 + 0.01
        index = _nearest(tracks, thing, variance)
        if index < 0:
            index = int(np.argmax((tracks[:, UNSEEN] > 0) * (tracks[:, UNSEEN] * 1e3 + 20 - tracks[:, EVIDENCE])))
            tracks[index] = 0
            tracks[index, DISTANCE] = thing[DISTANCE]
            tracks[index, DISTANCE_VARIANCE] = variance
            tracks[index, SPEED_VARIANCE] = FIRST_SPEED**2
        else:
            _correct(tracks[index], thing[DISTANCE], variance)
        track = tracks[index]
        track[LEFT], track[RIGHT] = thing[LEFT], thing[RIGHT]
        track[UNSEEN] = 0
        # At a low frame rate, one frame still counts for no more than it would at a high one.
        added = WEIGHT * min(tick, 0.1) * min(max(thing[SCORE], SCORES[0]), SCORES[1])
        track[EVIDENCE] = min(max(track[EVIDENCE] * np.exp(-tick / FADING) + added, SCORES[0]), MOST_EVIDENCE)
        track[PEAK] = max(track[PEAK], track[EVIDENCE])
        track[HELD] = thing[SCORE] > FAINTEST and (track[HELD] > 0 or track[EVIDENCE] >= HOLDING)
        track[LED] = track[LED] > 0 or (track[EVIDENCE] >= MOST_EVIDENCE and least_speed(track) > LEADING)
        followed[number] = index
    for track in tracks:
        if track[UNSEEN] > 0:
            track[EVIDENCE] = max(track[EVIDENCE] - MISSED * tick, SCORES[0])
        if track[HELD]:
            track[EVIDENCE] = max(track[EVIDENCE], LIKELY)
        if is_beneath_sight(track) and _has_pulled_away(track, tracks):
            track[UNSEEN] = FORGOTTEN
    return followed


@compiled
def is_beneath_sight(track: Doubles) -> bool:
    """Whether it stood in the path, and is now too near to be seen. Until the car has passed it, it is still there.

    A real thing grows plainer as it nears. One that faded on the way was a trick of the rain.
    """
    was_plain = track[HELD] > 0 and track[PEAK] >= HOLDING
    return was_plain and 0 < track[UNSEEN] < FORGOTTEN and 0 < track[DISTANCE] < UNSIGHTED


@compiled
def _has_pulled_away(lost: Doubles, tracks: Doubles) -> bool:
    """A vehicle so near shows in pieces, and only some of their tracks go with it."""
    for track in tracks:
        is_leaving = track[UNSEEN] == 0 and track[LED] > 0 and least_speed(track) > LEADING / 2
        if is_leaving and track[DISTANCE] - lost[DISTANCE] < LEFT_BEHIND and _apart(track, lost) == 0:
            return True
    return False


@compiled
def _nearest(tracks: Doubles, thing: Doubles, variance: float) -> int:
    """Of the tracks that this frame has not yet seen."""
    nearest = -1
    least = 1.0
    for index, track in enumerate(tracks):
        if 0 < track[UNSEEN] < FORGOTTEN:
            gate = 0.3 + 0.1 * thing[DISTANCE] + 2 * np.sqrt(variance + track[DISTANCE_VARIANCE])
            miss = np.hypot((thing[DISTANCE] - track[DISTANCE]) / gate, _apart(thing, track) / SIDEWAYS)
            miss += 0.3 * track[UNSEEN]
            if miss < least:
                nearest = index
                least = miss
    return nearest


@compiled
def _correct(track: Doubles, distance: float, variance: float) -> None:
    surprise = distance - track[DISTANCE]
    total = track[DISTANCE_VARIANCE] + variance
    track[DISTANCE] += track[DISTANCE_VARIANCE] / total * surprise
    track[SPEED] += track[COVARIANCE] / total * surprise
    track[SPEED_VARIANCE] -= track[COVARIANCE] ** 2 / total
    track[COVARIANCE] *= variance / total
    track[DISTANCE_VARIANCE] *= variance / total


@compiled
def least_speed(track: Doubles) -> float:
    """That the thing can be counted on to move away at."""
    return max(track[SPEED] - np.sqrt(track[SPEED_VARIANCE]), 0.0)
