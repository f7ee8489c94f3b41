"""A picture of what a network will get."""

from itertools import count
from pathlib import Path

import cv2
import numpy as np

from ...camera import Pixels
from ...controllers.imported.form import InputForm
from ...files import write_new

WIDTH = 384  # pixels of each panel
CAPTION = 26
CHANNELS = {"rgb": ("red", "green", "blue"), "bgr": ("blue", "green", "red"), "yuv": "YUV", "grey": ("grey",) * 3}


def save_picture(form: InputForm, image: Pixels, model: Path) -> Path:
    """Beside the model, under the first name that is free: the camera's image, the frame, and each of its channels."""
    marked = image // 3
    kept = form.kept_rows(len(image))
    marked[kept] = image[kept]
    frame = form.frame(image)
    panels = [
        _panel(marked, "The camera, and what is cut off"),
        _panel(form.picture(frame), f"Resized to {frame.shape[1]}x{frame.shape[0]}"),
    ]
    for channel, name in zip(range(frame.shape[2]), CHANNELS[form.colour], strict=False):
        black, white = (side[channel % len(side)] for side in form.range)
        panels.append(
            _panel(np.dstack([frame[..., channel]] * 3), f"Channel {channel}: {name}, {black:.3g} to {white:.3g}")
        )
    height = max(map(len, panels))
    padded = [np.pad(panel, ((0, height - len(panel)), (4, 4), (0, 0))) for panel in panels]
    rows = [np.hstack(padded[:2]), np.hstack(padded[2:])[: len(panels[-1])]]
    whole = np.vstack([np.pad(row, ((0, 4), (0, 3 * (WIDTH + 8) - row.shape[1]), (0, 0))) for row in rows])
    names = (f"{model.stem}{f'-{number}' * (number > 1)}.png" for number in count(1))
    path = next(own for own in map(model.with_name, names) if not own.exists() and own != model)
    write_new(path, cv2.imencode(".png", whole[..., ::-1])[1].tobytes())
    return path


def _panel(image: Pixels, caption: str) -> Pixels:
    rows = min(max(round(WIDTH * len(image) / image.shape[1]), 1), 2 * WIDTH)
    panel = np.zeros((CAPTION + rows, WIDTH, 3), np.uint8)
    panel[CAPTION:] = cv2.resize(image, (WIDTH, rows), interpolation=cv2.INTER_NEAREST)
    cv2.putText(panel, caption, (0, CAPTION - 8), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (255, 255, 255), 1, cv2.LINE_AA)
    return panel
