"""Putting ordinary road in place of a part of an image."""

from functools import cache

import cv2
import numpy as np

from ...camera import SHARP_CAMERA, Box, Pixels
from ..driving.store import Fill

BESIDE = 3  # columns to either side of a box, whose colours fill it


def filled(image: Pixels, box: Box, fill: Fill) -> Pixels:
    """With the colours `beside` the box, row by row, or with that part of an `empty road`."""
    height, width = image.shape[:2]
    left, top, right, bottom = np.rint(np.multiply(box, (width, height, width, height))).astype(int)
    result = image.copy()
    sides = [
        side for side in (image[top:bottom, :left][:, -BESIDE:], image[top:bottom, right:][:, :BESIDE]) if side.size
    ]
    if fill == "beside" and sides:
        result[top:bottom, left:right] = np.linspace(sides[0].mean(1), sides[-1].mean(1), right - left, axis=1)
    else:
        result[top:bottom, left:right] = _empty_road(width, height)[top:bottom, left:right]
    return result


@cache
def _empty_road(width: int, height: int) -> Pixels:
    """Straight, at noon, as the embedded simulator draws it."""
    from ...scenarios.embedded.simulator import EmbeddedSimulator
    from ...scenarios.episode import draw_episode
    from ...scenarios.scenario import scenario_from
    from ...scenarios.weather import WEATHERS

    simulator = EmbeddedSimulator(SHARP_CAMERA)
    scenario = scenario_from({"extends": "straight", "start": {"offset": 0, "heading": 0}}, "empty road")
    with simulator.start([draw_episode(scenario, simulator.plan(scenario), WEATHERS["CloudyNoon"], 0)]) as batch:
        image = batch.read(0).image
    assert image is not None
    return np.asarray(cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA), np.uint8)
