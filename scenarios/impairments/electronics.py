"""Faults of the sensor, its processing and its cable."""

from math import pi

import cv2
import numpy as np

from ...camera import Pixels
from .fault import Fault, Shape, pixel_grid, resized, shrunk

# All at severity 1.
CAST = (5.0, 0.5, 0.1)  # the gains of the three colours, in an order that each episode draws
COARSEST = 36  # pixels across, of a compressed stream
TEAR = 0.3  # the standard deviation of a band's shift
DEAD = 0.8  # the share of the columns
INTERFERENCE = 170  # grey levels

FINEST = 128  # pixels across, of a stream that has just begun to lose detail
BANDS = 14  # of torn rows
COLUMN_GROUPS = 40  # columns share a converter, and die with it


def colour_cast(rng: np.random.Generator, shape: Shape) -> Fault:
    gains = rng.permutation(CAST)
    return lambda image, severity: np.asarray(cv2.transform(image, np.diag(gains**severity)), np.uint8)


def compression(rng: np.random.Generator, shape: Shape) -> Fault:
    """A starved link lowers both the JPEG quality and the resolution."""

    def compress(image: Pixels, severity: float) -> Pixels:
        small = shrunk(image, max(shape[1] / FINEST * (FINEST / COARSEST) ** severity, 1))
        quality = round(3 + 50 * (1 - severity) ** 2)
        _, stream = cv2.imencode(".jpg", cv2.cvtColor(small, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])
        return resized(np.asarray(cv2.imdecode(stream, cv2.IMREAD_COLOR_RGB)), shape)

    return compress


def torn_rows(rng: np.random.Generator, shape: Shape) -> Fault:
    """With the line's timing lost, bands of rows slip sideways and wrap round. Each slip lasts some frames."""
    rows, columns = shape
    tops = rng.integers(rows, size=BANDS)
    slips = rng.standard_normal(BANDS)

    def tear(image: Pixels, severity: float) -> Pixels:
        band = rng.integers(BANDS)
        tops[band] = rng.integers(rows)
        slips[band] = rng.standard_normal()
        order = np.argsort(tops, kind="stable")
        shifts = (TEAR * severity * columns * slips[order]).astype(int) % columns
        torn = image.copy()
        for top, bottom, shift in zip(tops[order], [*tops[order][1:], rows], shifts, strict=True):
            torn[top:bottom, shift:] = image[top:bottom, : columns - shift]
            torn[top:bottom, :shift] = image[top:bottom, columns - shift :]
        return torn

    return tear


def dead_columns(rng: np.random.Generator, shape: Shape) -> Fault:
    group = np.arange(shape[1]) * COLUMN_GROUPS // shape[1]
    dies_at = ((rng.permutation(COLUMN_GROUPS) + 0.5) / COLUMN_GROUPS / DEAD)[group]
    levels = rng.choice(np.array([0, 255], np.uint8), COLUMN_GROUPS, p=[0.7, 0.3])[group]
    stuck = np.tile(levels[:, None], (shape[0], 1, 3))

    def fail(image: Pixels, severity: float) -> Pixels:
        dead = np.tile(dies_at < severity, (shape[0], 1)).view(np.uint8)
        return np.asarray(cv2.copyTo(stuck, dead, image.copy()), np.uint8)

    return fail


def interference(rng: np.random.Generator, shape: Shape) -> Fault:
    """A motor's or a transmitter's field in an analogue cable: slanted stripes and broad bars, which roll."""
    x, y = pixel_grid(shape)
    across, down, bars = (2 * pi / shape[1] * rng.uniform((-9, 5, 2), (9, 12, 4))).tolist()
    stripe_phase = across * x + down * y
    bar_phase = bars * y[:, :1]

    def disturb(image: Pixels, severity: float) -> Pixels:
        one, other = rng.uniform(0, 2 * pi, 2).tolist()
        wave = cv2.cvtColor(0.65 * np.sin(stripe_phase + one) + 0.35 * np.sin(bar_phase + other), cv2.COLOR_GRAY2RGB)
        return np.asarray(cv2.addWeighted(image, 1, wave, INTERFERENCE * severity, 0, dtype=cv2.CV_8U), np.uint8)

    return disturb
