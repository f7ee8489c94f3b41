"""The predicted path, painted on the road."""

import cv2
import numpy as np

from ...camera import Camera, Pixels
from ...monitor.lane.motion import Doubles
from ...monitor.traffic.path import POINTS
from ...scenarios.simulator import CAR_LENGTH, CAR_WIDTH

FURTHEST = 30.0  # metres from the bumper
NEAREST = 1.0  # metres before the camera
BANDS = (2.0, 0.16), (0.0, 0.22)  # standard deviations beyond the car's width, and opacity


def with_path(picture: Pixels, camera: Camera, path: Doubles, distance: float, colour: tuple[int, ...]) -> Pixels:
    """The band that the car will sweep, within a fainter one for its spread. They end at a thing `distance` ahead."""
    reach = CAR_LENGTH / 2 + (distance if distance < FURTHEST else FURTHEST)
    ahead, right, spread = (np.interp(np.linspace(0, reach, 40), POINTS, column) for column in path.T)
    heading = np.arctan2(np.gradient(right), np.gradient(ahead))
    scale = np.divide(picture.shape[1::-1], camera.shape[::-1])
    for deviations, opacity in BANDS:
        aside = (CAR_WIDTH / 2 + deviations * spread) * 1j * np.exp(1j * heading)
        outline = np.concatenate([ahead + 1j * right + aside, (ahead + 1j * right - aside)[::-1]])
        corners = [camera.project(at.real, at.imag) for at in outline.tolist() if at.real > camera.ahead + NEAREST]
        if corners:
            painted = cv2.fillPoly(picture.copy(), [np.rint(scale * corners).astype(np.int32)], colour, cv2.LINE_AA)
            picture = np.asarray(cv2.addWeighted(painted, opacity, picture, 1 - opacity, 0), np.uint8)
    return picture
