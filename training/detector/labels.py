"""What each cell of a painted strip should report."""

import numpy as np

from ...camera import SHARP_CAMERA, Pixels
from ...compiling import compiler
from ...controllers.nn.layers import Floats
from ...controllers.obstacle_detector import UNIT
from ...controllers.strips import CELL, ROWS
from ...scenarios.embedded.raster import View
from .painting import Layer, noise_of, pixel_of
from .placing import HEIGHT, KIND, LENGTH, WIDTH, YAW, Placements, X, Y
from .things import PERSON, RIDER

# The labels: the weights of a thing's being there and of its not, whether its foot is near, and that foot's outputs.
PRESENT, ABSENT, PLACED, IS_PERSON, ENDS = range(5)
LABELS = ENDS + 4
COLUMNS = 64  # of a strip that are learnt from: those about the path, since the rest is mostly scenery
GRID = (ROWS // CELL, COLUMNS // CELL)

CAMERA_AHEAD = SHARP_CAMERA.ahead
MARGIN = 2.5  # pixels beside a cell, within which it may report a foot or not
DEPTH = 4.0  # and above or below it
BENEATH = 4.0  # pixels below the strip, at which a nearer foot is placed
FAINT = 0.7  # the squared change, in deviations of the noise, that does not count however large the thing
VISIBLE = 50.0  # the least sum of what is left that the detector is expected to see
TEXTURE = 0.04  # the share by which a road varies, which counts as noise
SMALLEST = 6.0  # pixels below the horizon, likewise
OFF_PATH = (3.5, 0.08)  # metres from the path, beyond which an imagined thing does little harm, and its weight there
BEHIND = 0.4  # the weight of a cell that a thing's body fills; what it reports lies behind that

compiled = compiler(fastmath=True, error_model="numpy")


@compiled
def _corners(thing: Floats) -> Floats:
    """Of its footprint, in turn."""
    along = thing[LENGTH] / 2 * np.array([1, -1, -1, 1])
    across = thing[WIDTH] / 2 * np.array([1, 1, -1, -1])
    cos_yaw = np.cos(thing[YAW])
    sin_yaw = np.sin(thing[YAW])
    return np.stack((thing[X] + along * cos_yaw - across * sin_yaw, thing[Y] + along * sin_yaw + across * cos_yaw), 1)


@compiled
def _change(pixels: Pixels, layer: Layer, view: View, corners: Floats, height: float) -> float:
    """How much the thing itself changes the image."""
    rows, columns, _ = pixels.shape
    left, right, top, bottom = 1e9, -1e9, 1e9, -1e9
    least, most = 1e9, 0.0
    for x, y in corners:
        for z in (0.0, height):
            column, row, depth = pixel_of(view, pixels.shape, x, y, z)
            left, right = min(left, column), max(right, column)
            top, bottom = min(top, row), max(bottom, row)
            least, most = min(least, depth), max(most, depth)
    noise = noise_of(pixels)
    total = 0.0
    for row in range(max(int(top), 0), min(int(bottom) + 1, rows)):
        for column in range(max(int(left), 0), min(int(right) + 1, columns)):
            if 1 / (most + 0.1) < layer.nearness[row, column] < 1.1 / least:
                for channel in range(3):
                    before = pixels[row, column, channel]
                    after = before * layer.gain[channel, row, column] + layer.added[channel, row, column]
                    total += max((after - before) ** 2 / (noise**2 + (TEXTURE * before) ** 2 + 1) - FAINT, 0)
    return total


@compiled
def _foot(layer: Layer, view: View, corners: Floats) -> tuple[Floats, Floats]:
    """For each cell, the ends of the visible foot within its margin, and how many columns of it lie in the cell."""
    rows, columns = layer.nearness.shape
    ends = np.zeros((*GRID, 4), np.float32)
    ends[:, :, 0] = 1e9
    ends[:, :, 2] = -1e9
    inside = np.zeros(GRID, np.float32)
    for side in range(4):
        (x0, y0), (x1, y1) = corners[side], corners[(side + 1) % 4]
        if x0 * y1 - x1 * y0 >= 0:  # it faces away
            continue
        across_sight = view.focal * abs(y1 / max(x1, 3) - y0 / max(x0, 3))
        steps = int(min(2 * view.focal * np.hypot(x1 - x0, y1 - y0) / max(min(x0, x1), 3), 150)) + 2
        for share in np.linspace(0, 1, steps):
            column, row, depth = pixel_of(view, (rows, columns), x0 + share * (x1 - x0), y0 + share * (y1 - y0), 0.0)
            shown = min(row, rows - 0.01)
            if not (0 <= column < columns and row > 1) or layer.nearness[int(shown - 1), int(column)] > 1.15 / depth:
                continue
            row = min(row, rows + BENEATH)
            inside[int(shown / CELL), int(column / CELL)] += across_sight / steps
            for down in range(max(int((shown - DEPTH) / CELL), 0), min(int((shown + DEPTH) / CELL) + 1, GRID[0])):
                for across in range(
                    int(max(column - MARGIN, 0) / CELL), min(int((column + MARGIN) / CELL) + 1, GRID[1])
                ):
                    cell = ends[down, across]
                    if column < cell[0]:
                        cell[0], cell[1] = column, row
                    if column > cell[2]:
                        cell[2], cell[3] = column, row
    return ends, inside


@compiled
def _near_path(path: Floats, view: View, shape: tuple[int, int]) -> Floats:
    """The weight of each cell. The scenery is far more varied than the road, and would take all the network has."""
    weights = np.full(GRID, OFF_PATH[1], np.float32)
    for ahead, right in path:
        ahead -= CAMERA_AHEAD
        if ahead > 1:  # false too where the path is unknown
            left, row, _ = pixel_of(view, shape, ahead, right - OFF_PATH[0], 0.0)
            first = int(max(left, 0) / CELL)
            last = int(max(left + 2 * OFF_PATH[0] * view.focal / ahead, 0) / CELL)
            if row < 2 * shape[0]:
                weights[min(int(row / CELL), GRID[0] - 1) : int(1.3 * row / CELL) + 1, first : last + 1] = 1
    return weights


@compiled
def labels_of(pixels: Pixels, layer: Layer, standing: Placements, path: Floats, view: View, horizon: float) -> Floats:
    """(`LABELS`, rows, columns). `pixels` are not yet painted, and the furthest of `standing` comes first."""
    labels = np.zeros((LABELS, *GRID), np.float32)
    labels[ABSENT] = _near_path(path, view, layer.nearness.shape)
    for down, across in np.ndindex(GRID):
        shown = layer.nearness[CELL * down : CELL * (down + 1), CELL * across : CELL * (across + 1)]
        labels[ABSENT, down, across] *= 1 - (1 - BEHIND) * np.count_nonzero(shown) / shown.size
    for thing in standing:
        corners = _corners(thing)
        ends, inside = _foot(layer, view, corners)
        is_visible = _change(pixels, layer, view, corners, thing[HEIGHT]) > VISIBLE
        width = max(inside.sum(), 0.5)
        weight = is_visible * max(width / CELL, 1) ** 0.3 / width
        for down, across in np.ndindex(GRID):
            left, left_row, right, right_row = ends[down, across]
            if left > right:
                continue
            cell = labels[:, down, across]
            cell[PRESENT] = weight * inside[down, across] * (max(left_row, right_row) - horizon > SMALLEST)
            cell[ABSENT] = 0
            cell[PLACED] = is_visible
            cell[IS_PERSON] = int(thing[KIND]) in (PERSON, RIDER)
            for output, place in enumerate((left, left_row, right, right_row)):
                cell[ENDS + output] = (place - CELL * ((down if output % 2 else across) + 0.5)) / UNIT
    return labels
