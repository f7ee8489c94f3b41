"""A pinhole camera on the car, and its images."""

from math import cos, radians, sin, tan

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from .errors import SteerwatchError
from .settings import Settings

Pixels = NDArray[np.uint8]  # (rows, columns, 3) with red first, or (rows, columns) in grey
Box = tuple[float, float, float, float]  # left, top, right, bottom, as fractions of an image

MAX_SIDE = 8192  # pixels


class Camera(Settings):
    width: int = Field(default=128, ge=1, le=MAX_SIDE)
    height: int = Field(default=96, ge=1, le=MAX_SIDE)
    fov: float = Field(default=70, gt=0, lt=180)  # horizontal, degrees
    ahead: float = 2.0  # of the car's centre, metres
    above: float = 1.7  # the road
    pitch: float = -7  # degrees; negative looks down

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def focal_length(self) -> float:
        """In pixels."""
        return self.width / 2 / tan(radians(self.fov / 2))

    @property
    def horizon(self) -> float:
        """In pixels from the top."""
        return self.height / 2 + self.focal_length * tan(radians(self.pitch))

    def project(self, ahead: float, right: float) -> tuple[float, float]:
        """The pixels from the left and from the top at which a point on the road shows, given metres from the car."""
        x, y, depth = (self._projection() @ (right, self.above, ahead - self.ahead)).tolist()
        return x / depth, y / depth

    def on_road(self) -> NDArray[np.float64]:
        """The homography from (column, row) to metres (right, ahead) of the camera."""
        return np.linalg.inv(self._projection() @ np.array([(1, 0, 0), (0, 0, self.above), (0, 1, 0)]))

    def covers(self, other: "Camera") -> bool:
        """Whether it is the other camera, or differs from it only by having more pixels."""
        return self._optics() == other._optics() and self.ahead == other.ahead and self.width >= other.width

    def resample(self, image: Pixels, source: "Camera | None" = None) -> Pixels:
        """What this camera would see of the road in an image that `source` took. Without one, it is stretched."""
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
            raise SteerwatchError(
                f"Expected an RGB image as uint8 of shape (rows, columns, 3), but got {image.dtype} of shape "
                f"{image.shape}. For CARLA's BGRA pixels, pass image[:, :, 2::-1]."
            )
        if source is None or source._optics() == self._optics():
            return _resized(image, self.shape)
        # Warping takes single pixels, so first average the image down to about the size that is needed.
        scale = min(self.focal_length / source.focal_length, 1)
        source = source.model_copy(
            update={"width": round(scale * source.width), "height": round(scale * source.height)}
        )
        to_centres = np.array([(1, 0, -0.5), (0, 1, -0.5), (0, 0, 1)])
        lowered = np.diag([1, self.above / source.above, 1])  # exact for the road; what stands on it changes height
        homography = to_centres @ self._projection() @ lowered @ np.linalg.inv(to_centres @ source._projection())
        image = _resized(image, source.shape)
        warped = cv2.warpPerspective(image, homography, (self.width, self.height), borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(warped, np.uint8)

    def _optics(self) -> tuple[float, ...]:
        return self.fov, self.pitch, self.above, self.width / self.height

    def _projection(self) -> NDArray[np.float64]:
        """From a direction (right, down, ahead) to homogeneous pixels."""
        focal = self.focal_length
        pitch = radians(self.pitch)
        lens = np.array([(focal, 0, self.width / 2), (0, focal, self.height / 2), (0, 0, 1)])
        return lens @ np.array([(1, 0, 0), (0, cos(pitch), sin(pitch)), (0, -sin(pitch), cos(pitch))])


DEFAULT_CAMERA = Camera()
"""PilotNet's camera. Its image is called a *view*."""
SHARP_CAMERA = Camera(width=256, height=192)
"""The same with twice the pixels each way, which the obstacle detector needs."""


def _resized(image: Pixels, shape: tuple[int, int]) -> Pixels:
    if image.shape[:2] == shape:
        return image
    interpolation = cv2.INTER_LINEAR if shape[0] > len(image) and shape[1] > image.shape[1] else cv2.INTER_AREA
    return np.asarray(cv2.resize(image, shape[::-1], interpolation=interpolation), np.uint8)
