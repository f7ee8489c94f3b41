"""The report's figures. Every function gives a PNG file's bytes."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray
from PIL import Image

from ...monitor.analysis.places import Heatmaps
from ...rules import Level
from ..safety_text import Row, printable

WIDTH = 11.0  # inches
DPI = 100
LEVEL_COLOURS = {Level.SLOW: "#b59a1c", Level.STANDARD: "#dd7a1e", Level.SEVERE: "#c62f2f"}
LAYER_COLOURS = {"visits": "Blues", "failures": "Reds"}
SIGNAL_COLOURS = "YlOrBr"
STYLE: Any = {
    "text.parse_math": False,  # a name with dollar signs is only a name
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titley": 1.0,
    "legend.frameon": False,
}


@contextmanager
def _figure(height: float, **options: Any) -> Iterator[Figure]:
    with rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield Figure((WIDTH, height), DPI, **options)


def _png(figure: Figure) -> bytes:
    canvas = FigureCanvasAgg(figure)
    file = io.BytesIO()
    canvas.draw()
    picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    picture.quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(file, "png")
    return file.getvalue()


def _short(name: str, width: int = 70) -> str:
    return printable(f"{name[: width // 2]}...{name[-width // 2 :]}" if len(name) > width + 3 else name)


def heatmap(maps: Heatmaps, layer: str, top: float, name: str) -> bytes:
    """`top` is the end of the colour scale."""
    title, scale, values = maps.layers[layer]
    colours = LAYER_COLOURS.get(layer, SIGNAL_COLOURS)
    edges = _boundaries(maps)
    everything = np.concatenate([maps.centres, *edges])
    left = everything.real.min()
    right = everything.real.max()
    upper = everything.imag.min()
    lower = everything.imag.max()
    margin = 4 * maps.radius
    length = right - left + 2 * margin
    depth = lower - upper + 2 * margin
    inches = min(max((WIDTH - 0.4) * depth / length, 0.6), 5.0)
    height = inches + 1.05
    with _figure(height) as figure:
        axes = figure.add_axes((0.2 / WIDTH, 0.7 / height, 1 - 0.4 / WIDTH, inches / height))
        shown = values > 0 if layer == "failures" else np.isfinite(values)
        corners = maps.centres[:, None] + maps.radius * np.exp(1j * np.pi * (np.arange(6) + 0.5) / 3)
        shapes = np.stack([corners.real, corners.imag], axis=2)
        axes.add_collection(PolyCollection(list(shapes[~shown]), facecolors="#e4e6ea", linewidths=0))
        shades = ListedColormap(colormaps[colours](np.linspace(0.45 if layer == "failures" else 0.25, 1, 24)))
        cells = PolyCollection(list(shapes[shown]), array=values[shown], cmap=shades, norm=Normalize(0, top), zorder=3)
        cells.set(edgecolor="face", linewidth=0.2)
        axes.add_collection(cells)
        axes.plot(maps.route.real, maps.route.imag, color="#2e8b57", lw=0.8, zorder=4, label="route, from the left")
        for side, edge in enumerate(edges):
            label = None if side else f"safe boundary, {maps.half_width:g} m"
            axes.plot(edge.real, edge.imag, color="#c62f2f", lw=0.8, label=label)
        if layer == "failures" and len(maps.stops):
            stops = maps.stops[:2000]
            axes.plot(stops.real, stops.imag, "|", color="#1f5fa8", ms=5, zorder=5, label="stopped by the monitor")
        # The y axis points down, as a right turn raises y.
        axes.set(xlim=(left - margin, right + margin), ylim=(lower + margin, upper - margin), yticks=[], aspect=1)
        axes.spines["left"].set_visible(False)
        axes.xaxis.set_major_formatter("{x:g} m")
        none = " (none)" if layer == "failures" and not shown.any() else ""
        figure.text(0.2 / WIDTH, 1 - 0.22 / height, f"{title}{none}: {_short(name, 110)}", size=10, weight="bold")
        if len(maps.route):
            figure.legend(loc="lower left", ncols=3)
        bar = figure.colorbar(
            cells, figure.add_axes((0.76, 0.25 / height, 0.21, 0.1 / height)), orientation="horizontal"
        )
        bar.set_ticks([0, top / 2, top], labels=[f"{value:.2g}" for value in (0, top / 2, top)])
        figure.text(0.745, 0.25 / height, scale, ha="right")
        return _png(figure)


def _boundaries(maps: Heatmaps) -> list[NDArray[np.complex128]]:
    route = maps.route[np.diff(maps.route, prepend=np.inf) != 0]
    if len(route) < 2:
        return []
    steps = np.diff(route) / np.abs(np.diff(route))
    ends = np.column_stack([route[:-1], route[1:]]).ravel()
    return [ends + side * maps.half_width * np.repeat(steps, 2) for side in (1j, -1j)]


def _rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), [_short(name) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(axis="x", color="#e4e6ea")
    axes.set_axisbelow(True)
    for row in range(1, len(names)):
        axes.axhline(row - 0.5, color="#e4e6ea", lw=0.8)


def comparison(conditions: Sequence[str], controllers: Sequence[str], cells: Mapping[tuple[int, int], Row]) -> bytes:
    """Safety with its interval, and completion, for each condition and controller."""
    height = 1.1 + len(conditions) * max(0.16 * len(controllers), 0.3) + 0.2 * (len(controllers) // 3)
    with _figure(min(height, 40), layout="constrained") as figure:
        safety, completion = figure.subplots(1, 2, sharey=True, width_ratios=(2, 1))
        for (row, column), cell in cells.items():
            y = row + 0.8 * ((column + 0.5) / len(controllers) - 0.5)
            colour = f"C{column}"
            safety.plot(cell["interval"], [y, y], color=colour, lw=2)
            if cell["episodes"]:
                safety.plot(cell["estimate"], y, "o", color=colour, ms=5)
            if cell["completion"] is not None:
                completion.plot(cell["completion"], y, "o", color=colour, ms=5)
        for axes, title in ((safety, "Probability of safety, with its interval"), (completion, "Share completed")):
            _rows(axes, conditions)
            axes.set(xlim=(-0.03, 1.03), title=title)
        if len(controllers) > 1:
            keys = [Line2D([], [], color=f"C{column}", marker="o") for column in range(len(controllers))]
            figure.legend(keys, list(map(_short, controllers)), loc="outside lower center", ncols=min(len(keys), 4))
        return _png(figure)


def distances(cells: Sequence[tuple[str, int, Mapping[Level, NDArray[np.float32]]]]) -> bytes:
    """Each cell's name, its episode count, and the distances at which episodes first warned."""
    none = {Level.NONE: np.empty(0, np.float32)}
    rows = [(name, count, level, metres) for name, count, found in cells for level, metres in (found or none).items()]
    with _figure(0.9 + 0.42 * len(rows), layout="constrained") as figure:
        axes = figure.subplots()
        rng = np.random.default_rng(0)
        for row, (_, count, level, metres) in enumerate(rows):
            words = f"{level.label}: {len(metres)} of {count}" if level else f"no warning in {count}"
            axes.annotate(words, (1.01, row), xycoords=("axes fraction", "data"), va="center")
            if level:
                dots = metres[:500]
                axes.plot(dots, row + rng.uniform(-0.25, 0.25, len(dots)), ".", color=LEVEL_COLOURS[level], alpha=0.4)
                low, middle, high = np.quantile(metres, [0.25, 0.5, 0.75])
                axes.barh(row, high - low, 0.6, low, fill=False, zorder=3)
                axes.vlines(middle, row - 0.3, row + 0.3, "black", zorder=3)
        _rows(axes, [name for name, *_ in rows])
        axes.set_xlim(1.05 * max(1.0, *(float(metres.max(initial=0)) for _, _, _, metres in rows)), 0)
        axes.set(title="First warning at each level", xlabel="metres to the nearest obstacle (box: median, quartiles)")
        return _png(figure)


def decision_maps(maps: Mapping[str, NDArray[np.float64]]) -> bytes:
    with _figure(2.9, layout="constrained") as figure:
        panels = figure.subplots(1, 3)
        image = None
        for axes, side in zip(panels, ("left", "straight", "right"), strict=True):
            axes.set_axis_off()
            axes.set_title(f"Steering {side}" + ("" if side in maps else ": no frame explained"))
            if side in maps:
                image = axes.imshow(maps[side], cmap="magma", vmin=0, vmax=1, interpolation="nearest")
        if image:
            figure.colorbar(image, ax=panels, label="share of explanations", shrink=0.8)
        return _png(figure)
