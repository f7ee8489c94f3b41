"""Camera frames for the page, plain and with explanations drawn on them."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from math import ceil
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ...camera import Pixels
from ...controllers.preprocessing import FRAME, VIEW
from ...explain.driving.store import STEERING, FrameExplanation
from ...explain.warnings.filling import filled
from ...monitor.run import Run

ZOOM = 4  # pixels of an overlay to one of PilotNet's frame
OUTLINE = (255, 214, 10)
REGION = (70, 200, 255)
MAX_SIDE = 640  # pixels of a picture in the page


def jpeg(image: Pixels, quality: int = 75, most: int = MAX_SIDE) -> str:
    """As a data URI, with at most so many pixels a side."""
    height, width = image.shape[:2]
    scale = most / max(height, width)
    if scale < 1:
        size = (ceil(scale * width), ceil(scale * height))
        image = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    content = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), options)[1].tobytes()
    return f"data:image/jpeg;base64,{b64encode(content).decode()}"


def overlays(found: FrameExplanation, view: Pixels | None) -> Iterator[tuple[str, Pixels]]:
    """Each picture of an explanation, with its caption. What lies outside the network's frame is dimmed."""
    view = np.full((*FRAME, 3), 128, np.uint8) if view is None else view
    whole = _resized(view, FRAME[0] * ZOOM)
    top = len(whole) * found.top // VIEW[0]
    end = max(len(whole) - len(whole) * found.bottom // VIEW[0], top + 1)
    for caption, drawn in _drawn(found, whole[top:end]):
        yield caption, np.concatenate([whole[:top] // 3, drawn, whole[end:] // 3])
    if change := found.counterfactual:
        left, top, right, bottom = (np.tile(whole.shape[1::-1], 2) * change.region).round().astype(int).tolist()
        after = _resized(filled(view, change.region, change.fill), len(whole))
        for when, picture, value in (("Before", whole, change.before), ("After", after, change.after)):
            drawn = cv2.rectangle(picture.copy(), (left - 2, top - 2), (right + 1, bottom + 1), REGION, 1)
            yield f"{when}: {change.signal} {value:.2f} (found, not proved)", np.asarray(drawn, np.uint8)


def write_sheets(explanations: Sequence[FrameExplanation], run: Run, folder: Path) -> None:
    """A PNG file for each, with all its pictures."""
    from matplotlib.figure import Figure

    folder.mkdir()
    for found in explanations:
        pictures = list(overlays(found, run.view(found.episode, found.step)))
        columns = min(len(pictures), 4)
        rows = ceil(len(pictures) / columns)
        figure = Figure((max(3.2 * columns, 6), 2.7 * rows + 0.6), layout="constrained")
        figure.suptitle(found.sentence or found.statement.split("\n")[0], wrap=True, fontsize=10, parse_math=False)
        for place, (caption, picture) in enumerate(pictures, 1):
            axes = figure.add_subplot(rows, columns, place)
            axes.imshow(picture)
            axes.set_title(caption, fontsize=8)
            axes.set_axis_off()
        figure.savefig(folder / f"episode-{found.episode}-step-{found.step}.png", dpi=120)


def _resized(picture: Pixels, rows: int) -> Pixels:
    return np.asarray(cv2.resize(picture, (FRAME[1] * ZOOM, rows)), np.uint8)


def _drawn(found: FrameExplanation, picture: Pixels) -> Iterator[tuple[str, Pixels]]:
    sides = [steering for steering, _ in found.sides]
    for part in found.decisions:
        why = f"Why {part.steering:+g}°, for {part.samples} samples"
        if sides and part.steering not in sides:
            continue
        yield why, _outlined(picture, found.mask(part.explanation))
        if part.unbroken_probability and part.unbroken_probability != part.feature_probability:
            yield f"{why}: patches needed (not proved)", _heated(picture, found.picture(part.unbroken_probability))
        else:
            yield f"{why}: patches needed", _heated(picture, found.picture(part.feature_probability))
    if not found.decisions:
        drawn = _outlined(picture, found.mask()) if found.method != "robustness" else picture.copy()
        if found.asked_region:
            scale = np.tile(np.divide(picture.shape[:2], FRAME), 2)
            top, left, bottom, right = (scale * found.asked_region).round().astype(int).tolist()
            cv2.rectangle(drawn, (left, top), (right - 1, bottom - 1), REGION, 2)
        if found.about == STEERING:
            yield f"Steering {found.steering:+g}°: {'proved' if found.proved else 'not a proof'}", drawn
        else:
            yield ("What keeps the warning up: proved", drawn) if found.proved else ("The frame", picture)
        if found.unbroken not in (None, found.explanation):
            yield "What no attack got round: not proved", _outlined(picture, found.mask(found.unbroken))
    if relevance := found.scores.get("uai", {}).get("50"):
        sizes = np.abs(found.picture(relevance))
        yield "Median relevance", _heated(picture, sizes / (sizes.max() or 1))


def _zoomed(values: NDArray[Any], picture: Pixels) -> NDArray[Any]:
    return values[np.arange(len(picture)) * FRAME[0] // len(picture)].repeat(ZOOM, 1)


def _outlined(picture: Pixels, mask: NDArray[np.bool_]) -> Pixels:
    """The chosen pixels as they are, and the rest dimmed."""
    inside = _zoomed(mask, picture).astype(np.uint8)
    drawn = np.where(inside[..., None], picture, picture // 3)
    drawn[cv2.dilate(inside, np.ones((3, 3), np.uint8)) > inside] = OUTLINE
    return drawn


def _heated(picture: Pixels, heat: NDArray[Any]) -> Pixels:
    levels = _zoomed(np.clip(heat, 0, 1) * 255, picture).astype(np.uint8)
    colours = cv2.applyColorMap(levels, cv2.COLORMAP_MAGMA)[..., ::-1]
    return (0.35 * picture + 0.65 * colours).astype(np.uint8)
