"""The image that a user's network takes."""

from functools import cache
from typing import Any, Literal, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from ...camera import DEFAULT_CAMERA, SHARP_CAMERA, Camera, Pixels
from ...settings import Settings

Colour = Literal["rgb", "bgr", "yuv", "grey"]
Range = tuple[tuple[float, ...], tuple[float, ...]]  # the values for black and for white: one, or one a channel

MOST_SHARPENED = 8  # times the pixels of a view, each way
_FROM_RGB = {"bgr": cv2.COLOR_RGB2BGR, "yuv": cv2.COLOR_RGB2YUV, "grey": cv2.COLOR_RGB2GRAY}
_TO_RGB = {"bgr": cv2.COLOR_BGR2RGB, "yuv": cv2.COLOR_YUV2RGB, "grey": cv2.COLOR_GRAY2RGB}


def layout_of(shape: tuple[int, ...]) -> tuple[int, int, int, bool]:
    """Rows, columns, channels, and whether those come last."""
    match shape:
        case (rows, columns) if min(shape) > 3:
            return rows, columns, 1, True
        case (1 | 3 as channels, rows, columns) if columns > 3 and rows > 0:
            return rows, columns, channels, False
        case (rows, columns, 1 | 3 as channels) if rows > 3 and columns > 0:
            return rows, columns, channels, True
    raise ValueError(f"an input of shape {shape} is no image of one or three channels")


class InputForm(Settings):
    """A *frame* is the camera's image cropped, resized and in the network's colours: (rows, columns, channels)."""

    shape: tuple[int, ...]  # of the input, without the batch
    dtype: Literal["float32", "float64", "float16", "uint8"] = "float32"
    colour: Colour
    range: Range
    crop: tuple[float, float] = Field(default=(0.0, 0.0))  # the shares of the rows that are cut off above and below

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        channels = layout_of(self.shape)[2]
        if channels == 1 and self.colour != "grey":
            raise ValueError("the network takes one channel, so --colour must be grey")
        if not {len(side) for side in self.range} <= {1, channels}:
            raise ValueError(f"the network takes {channels} channels, and --range must have one value or as many")
        low, high = map(np.array, self.range)
        if not ((low < high) & (abs(low) < 1e6) & (abs(high) < 1e6)).all():
            raise ValueError("--range is the value for black and then a greater one for white, such as -1,1")
        if self.dtype == "uint8" and self.range != ((0,), (255,)):
            raise ValueError("the network takes bytes, so --range must be 0,255")
        if not (min(self.crop) >= 0 and sum(self.crop) <= 0.95):
            raise ValueError("--crop is two shares of the rows that leave at least 0.05 of them, such as 0.35,0.1")
        return self

    @property
    def size(self) -> tuple[int, int]:
        return layout_of(self.shape)[:2]

    @property
    def camera(self) -> Camera:
        """With at least as many columns as the network takes."""
        times = min(-(-self.size[1] // DEFAULT_CAMERA.width), MOST_SHARPENED)
        camera = Camera(width=times * DEFAULT_CAMERA.width, height=times * DEFAULT_CAMERA.height)
        return camera if camera.width > SHARP_CAMERA.width else SHARP_CAMERA

    def kept_rows(self, rows: int) -> slice:
        top = min(round(self.crop[0] * rows), rows - 1)
        return slice(top, max(rows - round(self.crop[1] * rows), top + 1))

    def frame(self, image: Pixels) -> Pixels:
        rows, columns, channels, _ = layout_of(self.shape)
        frame = Camera(width=columns, height=rows).resample(image[self.kept_rows(len(image))])
        if self.colour != "rgb":
            frame = np.asarray(cv2.cvtColor(frame, _FROM_RGB[self.colour]), np.uint8)
        return frame if frame.ndim == 3 else frame[..., None].repeat(channels, 2)

    def picture(self, frame: Pixels) -> Pixels:
        """A frame in RGB again, for a person."""
        if self.colour == "rgb":
            return frame
        own = np.ascontiguousarray(frame[..., 0]) if self.colour == "grey" else frame
        return np.asarray(cv2.cvtColor(own, _TO_RGB[self.colour]), np.uint8)

    def values(self, frame: Pixels) -> NDArray[Any]:
        """The network's input, without the batch."""
        return self.arranged(np.asarray(cv2.LUT(frame, _levels(self.range, self.dtype))).reshape(frame.shape))

    def arranged[Kind: np.generic](self, values: NDArray[Kind]) -> NDArray[Kind]:
        """Anything of a frame's shape, in the input's."""
        channels_last = layout_of(self.shape)[3]
        return np.ascontiguousarray(values if channels_last else values.transpose(2, 0, 1)).reshape(self.shape)


@cache
def _levels(range_: Range, dtype: str) -> NDArray[Any]:
    """The value for each of a byte's, as a look-up table."""
    black, white = map(np.array, range_)
    return np.linspace(black, white, 256).astype(dtype)[:, None]
