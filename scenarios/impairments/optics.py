"""Faults of the mount and the glass."""

from itertools import count
from math import ceil, pi

import cv2
import numpy as np

from ...camera import DEFAULT_CAMERA, Pixels
from ...clock import TICK
from .fault import Fault, Shape, covered, pixel_grid, refracted, resized, shrunk

# All at severity 1.
KNOCK = (10, 21, 28)  # degrees of pitch, yaw and roll
DEFOCUS = 0.14  # the radius of the disc that a point becomes
SHAKE = (7, 3, 9)  # degrees of pitch, yaw and roll
SHAKE_SMEAR = (0.08, 0.2)  # across and down, in one exposure
SHARD_SHIFT = 0.1
CRACKS = 14

FINEST_DISC = 2.5  # pixels of radius; a wider one is drawn on a smaller image


def _turned(image: Pixels, degrees: np.ndarray) -> Pixels:
    """As a camera of the default field of view sees it after turning. The edge fills in what was out of sight."""
    rows, columns = image.shape[:2]
    focal = DEFAULT_CAMERA.focal_length * columns / DEFAULT_CAMERA.width
    lens = np.array([(focal, 0, (columns - 1) / 2), (0, focal, (rows - 1) / 2), (0, 0, 1)])
    rotation, _ = cv2.Rodrigues(np.radians(degrees))
    homography = lens @ rotation @ np.linalg.inv(lens)
    return np.asarray(
        cv2.warpPerspective(image, homography, (columns, rows), borderMode=cv2.BORDER_REPLICATE), np.uint8
    )


def knocked_mount(rng: np.random.Generator, shape: Shape) -> Fault:
    knock = KNOCK * rng.uniform(0.7, 1, 3) * rng.choice([-1, 1], 3)
    return lambda image, severity: _turned(image, severity * knock)


def defocus(rng: np.random.Generator, shape: Shape) -> Fault:
    def blur(image: Pixels, severity: float) -> Pixels:
        radius = DEFOCUS * severity * shape[1]
        factor = max(radius / FINEST_DISC, 1)
        reach = ceil(FINEST_DISC - 0.5)
        y, x = np.ogrid[-reach : reach + 1, -reach : reach + 1]
        disc = np.clip(radius / factor + 1 - np.hypot(x, y), 0, 1)
        return resized(np.asarray(cv2.filter2D(shrunk(image, factor), -1, disc / disc.sum()), np.uint8), shape)

    return blur


def shake(rng: np.random.Generator, shape: Shape) -> Fault:
    """A loose mount swings about each axis, and smears the image most as it passes the middle."""
    hertz = rng.uniform(2, 7, 3)
    start = rng.uniform(0, 2 * pi, 3)
    frames = count()

    def swing(image: Pixels, severity: float) -> Pixels:
        phase = start + 2 * pi * hertz * TICK * next(frames)
        speed = np.abs(np.cos(phase[[1, 0]]))
        across, down = (severity * shape[1] * speed * SHAKE_SMEAR).astype(int).tolist()
        return np.asarray(cv2.blur(_turned(image, severity * np.sin(phase) * SHAKE), (across | 1, down | 1)), np.uint8)

    return swing


def cracked_lens(rng: np.random.Generator, shape: Shape) -> Fault:
    """Cracks run out from a stone's impact and catch the light. Each shard between them shifts its part of the view."""
    x, y = pixel_grid(shape)
    width = shape[1]
    impact = rng.uniform((0.3, 0.45), (0.7, 0.75)) * shape[::-1]
    distance = np.hypot(x - impact[0], y - impact[1]) / width
    wobble = 0.012 * np.sin(19 * distance + rng.uniform(0, 2 * pi))
    bearing = (np.arctan2(y - impact[1], x - impact[0]) / (2 * pi) + wobble) % 1
    spokes = np.sort(rng.random(CRACKS))
    sector = np.searchsorted(spokes, bearing) % CRACKS
    rings = np.cumsum(rng.uniform(0.05, 0.2, (CRACKS, 3)), axis=1)
    shard = 4 * sector + (distance[..., None] > rings[sector]).sum(axis=2)
    shift_x, shift_y = (SHARD_SHIFT * width * rng.normal(0, 1, (2, 4 * CRACKS)))[:, shard].astype(np.float32)
    pen = np.ones((max(width // 64, 2),) * 2, np.uint8)
    edges = cv2.dilate(shard.astype(np.uint8), pen) != shard
    glint = (0.6 * edges + np.exp(-((distance / 0.05) ** 2))).astype(np.float32)
    distance = distance.astype(np.float32)
    light = np.full((*shape, 3), 225, np.uint8)

    def crack(image: Pixels, severity: float) -> Pixels:
        reached = np.clip(8 * (0.9 * severity - distance), 0, 1)
        shifted = refracted(image, x + severity * reached * shift_x, y + severity * reached * shift_y)
        return covered(shifted, light, np.minimum(glint * reached, 1))

    return crack
