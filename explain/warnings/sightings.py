"""A warning of something ahead as a claim: one cell of the detector goes on sighting it, in about the same place."""

from collections.abc import Sequence

import numpy as np

from ...camera import SHARP_CAMERA
from ...controllers.nn.layers import Conv, Floats
from ...controllers.obstacle_detector import DEVIATION, FAINTEST, THING, ObstacleDetector, sightings_of
from ...controllers.preprocessing import FRAME, VIEW
from ...controllers.strips import FAR, STRIPS, Strip, logarithm
from ...monitor.replay.hindsight import Hindsight
from ..decisions import within_band
from ..driving.inputs import WHITE
from ..driving.store import patch_numbers
from ..networks.network import Doubles, Indices, Network
from ..problem import Problem
from .bands import widest_band
from .claims import Claim, Margin, NoClaim

SHARPER = SHARP_CAMERA.height // VIEW[0]
TOP = FAR.top // SHARPER  # rows of a view above the grid, which has one row for each of a view's
SURE = 0.3  # the weight of a cell's log-odds beside its signal, in choosing the one that is easiest to prove


def surest_cell(
    hindsight: Hindsight, cells: Sequence[Floats], signal: str, margin: Margin
) -> tuple[Sequence[int], Doubles]:
    """The strip, row and column of the one that best keeps the warning up alone, and the band in which it does."""
    alone = [np.full_like(own, 2 * FAINTEST) for own in cells]

    def margin_of(place: Sequence[int], outputs: Doubles) -> float:
        strip, row, column = place
        for own in alone:
            own[THING] = 2 * FAINTEST
        alone[strip][:, row, column] = *outputs, cells[strip][DEVIATION, row, column]
        return margin(getattr(hindsight.given_sightings(sightings_of(alone)), signal))

    if margin(getattr(hindsight.given_sightings(sightings_of(alone)), signal)) > 0:
        raise NoClaim("the thing is too near to be seen, and is remembered from earlier frames")
    outputs = {
        (strip, row, column): own[:DEVIATION, row, column].astype(np.float64)
        for strip, own in enumerate(cells)
        for row, column in np.argwhere(own[THING] > FAINTEST).tolist()
    }
    margins = {place: margin_of(place, own) for place, own in outputs.items()}
    holding = [place for place, own in margins.items() if own > 0]
    if not holding:
        raise NoClaim("no sighting in this frame keeps it up, so it comes from earlier ones")
    place = max(holding, key=lambda place: margins[place] + SURE * outputs[place][THING])
    return place, widest_band(outputs[place], lambda moved: margin_of(place, moved))


def sighting_claim(hindsight: Hindsight, signal: str, margin: Margin, patch: int) -> Claim:
    detector = hindsight.model.detector
    if not isinstance(detector, ObstacleDetector):
        raise NoClaim("this model's detector sees most of the image in each cell, so a proof would say nothing")
    image = detector.camera.resample(hindsight.view)
    place, band = surest_cell(hindsight, detector.maps(image)[0], signal, margin)
    strip = STRIPS[place[0]]
    network, rows, columns = _one_cell(detector.layers, strip, *place[1:])
    network = within_band(network.arranged(network.output.ravel()[:DEVIATION]), band)
    point = detector.inputs(image)[place[0]][:, rows, columns]
    pixels = np.moveaxis(strip.cut(image)[rows, columns], 2, 0).astype(np.float64)
    patch = max(patch // SHARPER, 1)
    patches, owner = np.unique(np.tile(_patches(strip, patch)[rows, columns].ravel(), 3), return_inverse=True)
    groups = [np.flatnonzero(owner == feature).tolist() for feature in range(len(patches))]

    def within(levels: float) -> Problem:
        ends = np.stack([point, point]).astype(np.float64)
        for end, moved in zip(ends, (pixels - levels, pixels + levels), strict=True):
            end[:3] += logarithm(moved.clip(0, WHITE)) - logarithm(pixels)
        return Problem.box(network, point, ends[0], ends[1], groups, decision=0)

    text = f"the detector goes on sighting it in about that place, with log-odds of at least {band[0, THING]:.1f},"
    return Claim(within, patches, patch, TOP, VIEW[0] - TOP - FRAME[0], text)


def _patches(strip: Strip, patch: int) -> Indices:
    """The one in which each of the strip's pixels lies."""
    rows, columns = np.indices(strip.shape[1:]) * strip.shrink
    across = (strip.left + columns) * FRAME[1] // SHARP_CAMERA.width
    return patch_numbers(patch)[(strip.top + rows) // SHARPER - TOP, across]


def _one_cell(layers: Sequence[Conv], strip: Strip, row: int, column: int) -> tuple[Network, slice, slice]:
    """The network of that cell alone, and the rows and columns that it reads."""
    sizes = [np.array(strip.shape[1:])]
    for layer in layers[:-1]:
        sizes.append((sizes[-1] + 2 * layer.padding - layer.weight.shape[2:]) // layer.stride + 1)
    first = last = np.array([row, column])
    pads = []
    for layer, size in zip(layers[::-1], sizes[::-1], strict=True):
        first = first * layer.stride - layer.padding
        last = last * layer.stride - layer.padding + layer.weight.shape[2:] - 1
        pads.append(np.maximum([*-first, *last - size + 1], 0).tolist())
        first = np.maximum(first, 0)
        last = np.minimum(last, size - 1)
    network = Network.taking(strip.shape[0], *(last - first + 1).tolist())
    for layer, own in zip(layers, pads[::-1], strict=True):
        network = (network.relu() if network.layers else network).conv(
            layer.weight, layer.bias, (layer.stride,) * 2, own
        )
    rows, columns = map(slice, first, last + 1)
    return network, rows, columns
