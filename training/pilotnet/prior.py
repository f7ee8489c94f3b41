"""The posterior's prior: far from any road, each member has an opinion of its own.

Left alone, networks answer a strange image much alike, with the commonest steering, and so look sure of it. Each member
is therefore shown frames that fade into made-up images, and taught that its own *anchor* angle grows likelier as they
do. The right steering stays the likeliest over all members, so the car steers as it would have. The anchors count
likewise on a broad road that has lost its lines, where any lane is as likely as the car's own.

The made-up images are not of any camera's fault. Those are left for tests.
"""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from ...camera import Pixels
from ...controllers.preprocessing import CONTRAST, FRAME, MID_GREY, exposed

FIELDS = 256
FIELD = 96  # pixels a side
FADE = (0.05, 0.7)  # the made-up image's share of a frame
DOUBT = (0.07, 0.35)  # the shares between which the anchor's weight rises from 0 to `MOST_ANCHORED`
MOST_ANCHORED = 0.65


def anchors(members: int, classes: int) -> Sequence[float | None]:
    """On the scale of class numbers, evenly apart. A member that is alone has nobody to differ from."""
    return (np.linspace(0.1, 0.9, members) * (classes - 1)).tolist() if members > 1 else [None]


def faded(frame: Pixels, other: Pixels, rng: np.random.Generator) -> tuple[Pixels, float]:
    """The frame, fading into an image made of `other` or of nothing, and the weight that the anchor has there."""
    share = rng.uniform(*FADE)
    mixed = cv2.addWeighted(exposed(frame), 1 - share, exposed(_made_up(other, rng)), share, 0)
    return np.asarray(mixed, np.uint8), float(np.interp(share, DOUBT, (0, MOST_ANCHORED)))


def _made_up(frame: Pixels, rng: np.random.Generator) -> Pixels:
    rows, columns = FRAME
    kind = rng.random()
    if kind < 0.1:
        return np.ascontiguousarray(frame[::-1])
    if kind < 0.3:
        side = (4, 8, 16)[rng.integers(3)]
        tiles = frame.reshape(rows // side, side, -1, side).swapaxes(1, 2)
        shuffled = rng.permutation(tiles.reshape(-1, side, side)).reshape(tiles.shape)
        return shuffled.swapaxes(1, 2).reshape(FRAME)
    field, top, left = rng.integers((FIELDS, FIELD - rows, FIELD - columns)).tolist()
    return np.ascontiguousarray(_fields()[field, top : top + rows, left : left + columns])


@cache
def _fields() -> Pixels:
    """Random fields, from rough to smooth and from round to streaked."""
    rng = np.random.default_rng(2)
    down = np.fft.fftfreq(FIELD)[:, None]
    across = np.fft.rfftfreq(FIELD)
    fields = []
    for _ in range(FIELDS):
        roughness, slant, stretch = rng.uniform((0.6, 0, 0), (3, np.pi, 1.5)).tolist()
        turned = (across + 1j * down) * np.exp(1j * slant)
        frequency = np.maximum(np.hypot(turned.real * np.exp(stretch**2), turned.imag), 1 / FIELD)
        field = np.fft.irfft2(np.fft.rfft2(rng.standard_normal((FIELD, FIELD))) * frequency**-roughness)
        fields.append(MID_GREY + CONTRAST * (field - field.mean()) / field.std())
    return np.clip(fields, 0, 255).astype(np.uint8)
