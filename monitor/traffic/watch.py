"""One car's view of what is in its way."""

from math import inf, nan
from typing import NamedTuple

import numpy as np

from ...camera import Box, Camera
from ...compiling import compiler
from ...controllers.detector import Sightings
from ...controllers.nn.layers import Floats
from ..lane.motion import Doubles
from . import pace, tracks
from .path import DISTANCE, DOUBT, LEFT_END, RIGHT_END, placed

PROVIDED = frozenset({"obstacle", "hazard", "distance"})  # given a detector's sightings

# Metres from the middle of the path to the middle of a sighting:
IN_PATH = 1.1
ON_ROAD = 1.7  # a person within this has stepped off the pavement
BESIDE = 3.3  # and within this may do so
BLUR = 0.12  # for each unit of log-odds, where the path is certain
MOST_DOUBT = 1.0  # of the path's deviation, whose second half widens it; any more would take in the next lane

NOTHING = -12.0  # log-odds
WARY = 2.0  # added to the log-odds of a person beside the path, since passing one slowly costs little
SURELY = 1.0  # the log-odds of one for whom the car may brake hard
CONFIRMED = 7.0  # the evidence from which a thing counts for `braking`, which can stop the car for good
SETTLED = 0.2  # metres for each unit of evidence; of two tracks on one thing, the older knows its speed
NEARING = 0.5  # log-odds for each metre by which a thing is near enough to matter
NOTICE = 4.0  # metres before it does, so that the warning is up by then
HIDING = 22.0  # metres, within which a vehicle that the car follows hides its lane
HEIGHT = 1.5  # metres, of the box that is drawn round a thing
MARGIN = 0.4  # and to either side


class Ahead(NamedTuple):
    obstacle: float = nan  # the log-odds that something is in the path, near enough to slow for
    hazard: float = nan  # that a person is beside it, whom the car would pass too fast
    distance: float = nan  # metres from the bumper to the nearest thing in the path; infinite without one
    deviation: float = nan  # of that distance
    closing_speed: float = nan  # m/s
    braking: float = nan  # m/s² that are needed to keep clear of everything in the path
    speed_limit: float = nan  # m/s, from which the car can stop gently behind all of it
    passing_limit: float = nan  # m/s, for the people beside the path
    is_following: bool = False  # a vehicle, closely enough that it hides the lane


class TrafficWatch:
    """For each frame call `begin`, and then `see` if the frame can be judged."""

    def __init__(self, fps: float) -> None:
        self._tick = 1 / fps
        self._tracks = tracks.no_tracks()
        self._speed = self._cruise = 0.0
        self._is_following = False

    def begin(self, speed: float, cruise: float) -> None:
        """Both in m/s: the speed that the car has, and the one that it would like."""
        self._speed = float(speed)
        self._cruise = float(max(cruise, speed))
        tracks.advance(self._tracks, self._speed, self._tick)

    def see(self, sightings: Sightings, camera: Camera, path: Doubles) -> tuple[Ahead, Box | None]:
        """Also gives a box about the likeliest obstacle or hazard."""
        log_odds, person, ends, deviation = (np.ascontiguousarray(part, np.float32) for part in sightings)
        if not np.isfinite(log_odds.sum() + person.sum() + ends.sum() + deviation.sum()):
            return Ahead(), None
        places = placed(ends, camera.ahead, path)
        seen = log_odds, person, deviation, places
        obstacle, hazard, bystander, likeliest = _look(self._tracks, *seen, self._cruise, self._tick)
        distance, spread, closing, braking, limit, has_lead = _pressing(self._tracks, self._speed)
        # A vehicle that has stopped may get a new track, which has never led.
        self._is_following = has_lead or (self._is_following and distance < HIDING)
        if limit < (pace.CRAWL if self._speed > pace.CRAWL / 2 else pace.MOVING_OFF):
            limit = 0.0
        box = _box(ends[likeliest], camera) if likeliest >= 0 else None
        passing = pace.passing_limit(bystander, self._speed)
        return Ahead(obstacle, hazard, distance, spread, closing, braking, limit, passing, self._is_following), box


def _box(ends: Floats, camera: Camera) -> Box:
    (left, one), (right, other) = ends.tolist()
    ahead = max(min(one, other), 1.0)
    x, y = camera.project(ahead + camera.ahead, (left + right) / 2)
    scale = camera.focal_length / ahead
    half = scale * (abs(right - left) / 2 + MARGIN)
    return (x - half) / camera.width, (y - scale * HEIGHT) / camera.height, (x + half) / camera.width, y / camera.height


@compiler(error_model="numpy")
def _look(
    known: Doubles, log_odds: Floats, person: Floats, deviation: Floats, places: Doubles, cruise: float, tick: float
) -> tuple[float, float, float, int]:
    """Follow the sightings. Gives `obstacle` and `hazard`, the metres to the nearest person who is surely beside the
    path, and the sighting behind the likelier signal, or -1.
    """
    aside = np.abs(places[:, LEFT_END] + places[:, RIGHT_END]) / 2  # a piece's ends stray onto shadows
    doubt = np.minimum(places[:, DOUBT], MOST_DOUBT)
    blur = BLUR + doubt / 4
    reach = IN_PATH + (ON_ROAD - IN_PATH) / (1 + np.exp(-person)) + np.maximum(doubt - MOST_DOUBT / 2, 0)
    scores = np.minimum(log_odds, (reach - aside) / blur)

    chosen = np.flatnonzero((log_odds > tracks.FAINTEST) & (aside < BESIDE))
    pieces = np.column_stack((places[chosen, :DOUBT], scores[chosen], deviation[chosen])).astype(np.float64)
    things, owners = tracks.joined(pieces, 1 / (1 + np.exp(-log_odds[chosen])) / (0.01 + pieces[:, -1] ** 2))
    followed = tracks.update(known, things, tick)
    room = np.full(len(scores), pace.room_for(cruise, 0.0))
    for number, index in zip(chosen, followed[owners]):  # noqa: B905 (numba has no `strict`)
        if index >= 0:
            room[number] = pace.room_for(cruise, tracks.least_speed(known[index]))

    obstacles = np.minimum(scores, NEARING * (room + NOTICE - places[:, DISTANCE]))
    beside = np.minimum(np.minimum(log_odds + WARY, person), (BESIDE - aside) / blur)
    hazards = np.minimum(beside, NEARING * (pace.room_to_pass(cruise) + NOTICE - places[:, DISTANCE]))
    obstacle = max(obstacles.max(), NOTHING) if len(scores) else NOTHING
    hazard = max(hazards.max(), NOTHING) if len(scores) and cruise > pace.PASSING else NOTHING
    is_sure = (beside > 0) & (np.minimum(log_odds, person) > SURELY)
    bystander = np.append(places[is_sure, DISTANCE], inf).min()
    is_sighted = max(obstacle, hazard) > NOTHING
    for track in known:
        if tracks.is_beneath_sight(track):
            obstacle = max(obstacle, track[tracks.EVIDENCE])
    if not is_sighted:
        return obstacle, hazard, bystander, -1
    return obstacle, hazard, bystander, int(obstacles.argmax() if obstacle >= min(hazard, 0) else hazards.argmax())


@compiler(error_model="numpy")
def _pressing(known: Doubles, speed: float) -> tuple[float, float, float, float, float, bool]:
    """The rest of `Ahead`, but last whether a near track has led."""
    nearest, spread, closing = inf, nan, nan
    braking = 0.0
    limit = least_rank = inf
    has_lead = False
    for track in known:
        distance = track[tracks.DISTANCE]
        if track[tracks.UNSEEN] >= tracks.FORGOTTEN or distance < 0:
            continue
        has_lead |= track[tracks.LED] > 0 and distance < HIDING
        if track[tracks.EVIDENCE] <= 0:
            continue
        deviation = np.sqrt(track[tracks.DISTANCE_VARIANCE])
        lead = tracks.least_speed(track)
        rank = distance - SETTLED * track[tracks.EVIDENCE]
        if rank < least_rank:
            least_rank = rank
            nearest, spread, closing = distance, deviation, speed - track[tracks.SPEED]
        limit = min(limit, pace.highest_speed(distance - deviation, lead))
        needed = pace.braking_needed(distance - pace.LEAST_GAP, speed - lead)
        if track[tracks.EVIDENCE] >= tracks.LIKELY and needed > pace.HARD:
            limit = 0.0
        if track[tracks.EVIDENCE] >= CONFIRMED:
            room = distance - min(pace.LEAST_GAP, pace.SPARED * distance)
            braking = max(braking, pace.braking_needed(room, speed - lead))
    return nearest, spread, closing, braking, limit, has_lead
