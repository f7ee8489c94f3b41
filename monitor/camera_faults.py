"""Whether the camera shows the road as it is now. Nothing here is learnt, so it serves any controller.

Pictures are compared as grey *thumbnails*, a quarter of a view's size each way. *Detail* and *change* are mean squares
of grey levels there. Sensor noise is white, so the view tells how much of either is noise, and that is taken off.
"""

from math import isnan

import cv2
import numpy as np
from numpy.typing import NDArray

from ..camera import Pixels
from ..clock import frames_at
from ..compiling import compiler
from ..controllers.nn.layers import Floats
from ..controllers.preprocessing import VIEW

Values = NDArray[np.float64]

SHRINK = 4
THUMBNAIL = (VIEW[0] // SHRINK, VIEW[1] // SHRINK)
WHOLE, LOWER, LEFT, RIGHT, UPPER = range(5)
# Top, bottom, left and right in a thumbnail. Each half is cut a little short, so that a cover's edge is not in it.
PARTS = np.array([(0, 24, 0, 32), (13, 24, 0, 32), (0, 24, 0, 14), (0, 24, 18, 32), (0, 11, 0, 32)])

LEAST_SPREAD = 1.0  # grey levels, among the coarse blocks of an image that shows anything
LEAST_DETAIL = np.array([0.0, 0.2, 0.6, 0.6, 0.4])  # of each part; bare asphalt and a night sky have little
BARE_SHARE = 0.25  # a covered part has at most this share of another's detail; in fog or darkness all have little
BLACK_SKY = 20.0  # grey levels at most, like the next
LIT_ROAD = 80.0  # by headlamps
DUSK = 2.0  # seconds in which a sky may lose half of its light; a cover is quicker
BARS = 10.0  # detail from side to side, where there is none from top to bottom
MOST_NOISE = 15.0**2  # a stronger grain counts as part of the picture
NOISE_DOUBT = 0.4  # how far off the measure of noise may be

ASSUMED_SPEED = 30 / 3.6  # m/s, that of calibration
MOVING = 0.5  # m/s; slower than this, a picture may stay as it is
TRAVEL = 1.5  # metres, after which it must have changed
MEMORY = 64  # frames: the longest loop that is noticed
STILL = np.array(
    [0.06, 0.005, 0.005, 0.005, 0.0]
)  # change as a share of each part's detail; a far skyline may not move
MOST_STILL = np.array([2.0, 0.2, 0.2, 0.2, 0.0])  # a bonnet and unbroken lines have much detail, and change little
GROWTH = 2.0  # motion changes a picture more as time passes, by at least this factor; noise does not
UNSEEN = 1e9  # the change since a frame that there is not; the compiled loops take no infinity
# In frames at 20 a second:
REPEATS = 4  # exact copies in a row; fewer are a recorder's hiccup
RECENT = 4  # frames that are too close in time to show growth
HELD = 3  # for which a picture must stand still


class CameraWatch:
    """One camera's frames, in order.

    With `may_stand`, a car of unknown speed whose picture slows down before it stands still is taken to have stopped.
    """

    def __init__(self, fps: float, may_stand: bool) -> None:
        self._tick = 1 / fps
        self._may_stand = may_stand
        self._most_repeats = max(frames_at(REPEATS, fps), 2)
        self._recent = frames_at(RECENT, fps)
        self._held = max(frames_at(HELD, fps), 2)
        self._greys = np.empty((MEMORY, *VIEW), np.uint8)
        self._thumbnails = np.empty((MEMORY, *THUMBNAIL), np.float32)
        self._odometers = np.empty(MEMORY)
        self._odometer = 0.0
        self._sky = 0.0  # its brightness of late
        self._count = 0
        self._repeats = 0
        self._still_for = np.zeros(len(PARTS), np.int64)
        self._crawled_for = 0

    @property
    def delay(self) -> int:
        """The most frames that it takes to notice a picture standing still, at ordinary speeds."""
        return self._recent + 2 * self._held

    @property
    def noticed_after(self) -> int:
        """How many frames ago the present fault may have begun."""
        return self.delay if self._still_for.any() else self._repeats

    def fault(self, view: Pixels, speed: float) -> str:
        """One of `faults.CAMERA_FAULTS`, or nothing. `speed` is in m/s, and NaN if it is not known."""
        slot = self._count % MEMORY
        grey = np.asarray(cv2.cvtColor(view, cv2.COLOR_RGB2GRAY, self._greys[slot]), np.uint8)
        spread, detail, most_detail, across = _describe(grey, self._thumbnails[slot], PARTS)
        if spread < LEAST_SPREAD:
            return "blank"
        bare = (most_detail < LEAST_DETAIL) & (most_detail < BARE_SHARE * np.maximum(detail[1:].max(), across))
        sky, road = (self._thumbnails[slot, top:bottom] for top, bottom, _, _ in PARTS[[UPPER, LOWER]].tolist())
        self._sky = max(cv2.mean(sky)[0], self._sky * 0.5 ** (self._tick / DUSK))
        if bare[UPPER] and self._sky < BLACK_SKY and road.mean() < LIT_ROAD:
            bare[UPPER] = False  # it is night
        if bare.any():
            return "test_pattern" if bare[UPPER] and bare[LOWER] and across[UPPER] > BARS else "covered"
        if abs(speed) < MOVING:
            return ""
        self._odometer += self._tick * (ASSUMED_SPEED if isnan(speed) else abs(speed))
        self._odometers[slot] = self._odometer
        self._count += 1
        return self._stale(detail, self._may_stand and isnan(speed))

    def _stale(self, detail: Values, may_stand: bool) -> str:
        least = np.minimum(STILL * np.maximum(detail, detail[WHOLE] / 10), MOST_STILL)
        history = self._greys, self._thumbnails, self._odometers
        repeated, since_last, since_second_last, still = _compare(*history, self._count, self._recent, PARTS, least)
        self._repeats = (self._repeats + 1) * repeated
        self._still_for = (self._still_for + 1) * still
        crawl = STILL[WHOLE] * detail[WHOLE]
        if since_last > crawl:
            self._crawled_for = 0
        elif since_second_last > max(GROWTH * since_last, crawl / 4):
            self._crawled_for += 1
        if may_stand and self._crawled_for >= self._held:
            return ""
        if self._repeats >= self._most_repeats or self._still_for[WHOLE] >= self._held:
            return "frozen"
        # A part is given longer: it may be a plain stretch of verge, or come to rest just before the whole does.
        return "covered" if self._still_for.max() >= 2 * self._held else ""


@compiler(fastmath=True, error_model="numpy")
def _describe(grey: Pixels, thumbnail: Floats, parts: NDArray[np.int64]) -> tuple[float, Values, Values, Values]:
    """Fill in the thumbnail. Give the spread of its coarse blocks and, for each part, the likely and the most detail
    from top to bottom, and the detail from side to side. Detail is in second differences, so a smooth shade has none.
    """
    rows, columns = thumbnail.shape
    noise = np.zeros((rows, columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            total = 0
            grain = 0
            for y in range(SHRINK * row, SHRINK * (row + 1), 2):
                for x in range(SHRINK * column, SHRINK * (column + 1), 2):
                    falling = np.int32(grey[y, x]) + grey[y + 1, x + 1]
                    rising = np.int32(grey[y + 1, x]) + grey[y, x + 1]
                    total += falling + rising
                    grain += (falling - rising) ** 2
            thumbnail[row, column] = total / SHRINK**2
            noise[row, column] = grain / SHRINK**2
    detail = np.empty(len(parts))
    most_detail = np.empty(len(parts))
    across = np.empty(len(parts))
    for index, (top, bottom, left, right) in enumerate(parts):
        downwards = 0.0
        sideways = 0.0
        grain = 0.0
        for row in range(top + 1, bottom - 1):
            for column in range(left + 1, right - 1):
                twice = 2 * thumbnail[row, column]
                downwards += (thumbnail[row - 1, column] + thumbnail[row + 1, column] - twice) ** 2 / 6
                sideways += (thumbnail[row, column - 1] + thumbnail[row, column + 1] - twice) ** 2 / 6
                grain += noise[row, column]
        count = (bottom - top - 2) * (right - left - 2)
        from_noise = min(grain / count, MOST_NOISE) / SHRINK**2
        detail[index] = downwards / count - from_noise
        most_detail[index] = detail[index] + NOISE_DOUBT * from_noise
        across[index] = sideways / count - from_noise
    blocks = (thumbnail[::2, ::2] + thumbnail[1::2, ::2] + thumbnail[::2, 1::2] + thumbnail[1::2, 1::2]) / 4
    return float(blocks.std()), detail, most_detail, across


@compiler(fastmath=True, error_model="numpy")
def _compare(
    greys: Pixels,
    thumbnails: Floats,
    odometers: Values,
    count: int,
    recent: int,
    parts: NDArray[np.int64],
    least: Values,
) -> tuple[bool, float, float, NDArray[np.bool_]]:
    """Of the newest frame: whether it copies an earlier one, its change since each of the last two, and
    whether each part has changed less than `least` since a frame from further back on the road.
    """
    now = (count - 1) % MEMORY
    nearby = np.full(len(parts), UNSEEN)
    far = np.full(len(parts), UNSEEN)
    closest = np.zeros(len(parts), np.int64)
    lately = np.full(2, UNSEEN)
    repeated = False
    for lag in range(1, min(count, MEMORY)):
        then = (now - lag) % MEMORY
        travelled = lag > recent and odometers[now] - odometers[then] >= TRAVEL
        whole = _variance(thumbnails[now].ravel(), thumbnails[then].ravel())
        repeated |= whole == 0
        if lag <= len(lately):
            lately[lag - 1] = whole
        for index, (top, bottom, left, right) in enumerate(parts):
            # A cover does not take turns, so the parts need only the first frame that is far enough back.
            if lag <= recent or (travelled and (index == WHOLE or far[index] == UNSEEN)):
                ours = thumbnails[now, top:bottom, left:right]
                theirs = thumbnails[then, top:bottom, left:right]
                change = whole if index == WHOLE else _variance(ours.flatten(), theirs.flatten())
                if lag <= recent:
                    nearby[index] = min(nearby[index], change)
                elif change < far[index]:
                    far[index] = change
                    closest[index] = then
    still = np.zeros(len(parts), np.bool_)
    for index, (top, bottom, left, right) in enumerate(SHRINK * parts):
        if least[index] > 0 and far[index] < UNSEEN and far[index] <= GROWTH * nearby[index] + least[index] / 10:
            ours = greys[now, top:bottom, left:right]
            theirs = greys[closest[index], top:bottom, left:right]
            fine = _variance(ours.flatten(), theirs.flatten()) - far[index]
            from_noise = min(fine, 2 * MOST_NOISE) / (SHRINK**2 - 1)
            still[index] = far[index] - (1 + NOISE_DOUBT) * from_noise < least[index]
    return repeated, lately[0], lately[1], still


@compiler(fastmath=True, error_model="numpy")
def _variance(one: Floats | Pixels, other: Floats | Pixels) -> float:
    """Of the difference, so that a drift in exposure is no change."""
    total = np.float32(0)
    squares = np.float32(0)
    for index in range(len(one)):
        difference = np.float32(one[index]) - np.float32(other[index])
        total += difference
        squares += difference * difference
    return max(float(squares / len(one) - (total / len(one)) ** 2), 0.0)
