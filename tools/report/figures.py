"""Figures for papers, a column wide. Each is saved as PDF and PNG, with its data as CSV."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from ...explain.driving.store import decision_maps
from ...monitor.analysis.events import first_distances
from ...monitor.analysis.places import Heatmaps
from ...monitor.analysis.signals import signals_of
from ...monitor.export import not_a_formula
from ...monitor.questions import boundary
from ...progress import Progress
from ..question_text import limit_names
from ..safety_text import printable
from .advice import slug
from .findings import Findings

WIDTH = 3.4  # inches
MAX_ROWS = 40
APPROACH = 40  # metres to the obstacle
STRETCH = 2  # metres of it to a point
OF_APPROACH = "confidence", "mutual_information", "obstacle"
LAYERS = {
    "visits": "Blues",
    "failures": "Reds",
    "warnings": "YlOrBr",
    "mean mutual_information": "YlOrBr",
    "mean confidence": "YlOrBr",
}
LEVEL_COLOURS = {"slow": "#b59a1c", "standard": "#dd7a1e", "severe": "#c62f2f"}
STYLE: Any = {
    "text.parse_math": False,  # a name with dollar signs is only a name
    "font.size": 7,
    "pdf.fonttype": 42,  # which publishers ask for
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 7,
    "legend.frameon": False,
    "lines.linewidth": 1,
    "lines.markersize": 3,
}


class Drawn(NamedTuple):
    name: str
    figure: Figure
    data: pd.DataFrame


def write_figures(findings: Findings, folder: Path, progress: Progress) -> list[Path]:
    """Gives each one's PNG file."""
    folder.mkdir()
    saved = []
    with rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for draw in (_safety, _boundaries, _heatmaps, _first_warnings, _approaches, _explanations):
            for name, figure, data in draw(findings):
                saved.append(folder / f"{name}.png")
                figure.savefig(saved[-1], dpi=300)
                figure.savefig(saved[-1].with_suffix(".pdf"))
                text = data.map(lambda value: not_a_formula(value) if isinstance(value, str) else value)
                text.to_csv(saved[-1].with_suffix(".csv"), index=False)
                progress("Drawing figures", len(saved), len(saved) + 1)
    return saved


def _axes(height: float) -> tuple[Figure, Axes]:
    figure = Figure((WIDTH, height), layout="constrained")
    return figure, figure.subplots()


def _short(name: str, width: int = 40) -> str:
    return printable(f"{name[: width // 2 - 1]}…{name[-width // 2 :]}" if len(name) > width else name)


def _name_rows(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), list(map(_short, names)), fontsize=5.5)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(axis="x", color="#e4e6ea")


def _safety(findings: Findings) -> Iterator[Drawn]:
    rows = [
        (findings.names[place], row["episodes"], row["estimate"], *row["interval"], row["completion"])
        for place, row in findings.rows.items()
        if row["episodes"]
    ]
    if rows:
        data = pd.DataFrame(rows, columns=["cell", "episodes", "safety", "low", "high", "completion"])
        shown = data.head(MAX_ROWS)
        figure, axes = _axes(0.75 + 0.16 * len(shown))
        axes.hlines(shown.index, shown["low"], shown["high"], "C0")
        axes.plot(shown["safety"], shown.index, "o", label="safety, with its interval")
        axes.plot(shown["completion"].astype(float), shown.index, "x", label="completed")
        axes.set(xlim=(-0.04, 1.04), xlabel="probability")
        _name_rows(axes, shown["cell"].tolist())
        figure.legend(loc="outside upper right", ncols=2)
        yield Drawn("safety", figure, data)


def _boundaries(findings: Findings) -> Iterator[Drawn]:
    for number, run in enumerate(run for run in findings.runs.values() if run.settings.get("boundary")):
        found = boundary.described(run)
        rows = [
            (name, row["parameters"][found["key"]], row["episodes"], row["estimate"], *row["interval"])
            for name, own in zip(limit_names(found), found["limits"], strict=True)
            for row in map(found["cells"].__getitem__, own["cells"])
            if row["episodes"]
        ]
        data = pd.DataFrame(rows, columns=["setting", "value", "episodes", "safety", "low", "high"])
        figure, axes = _axes(2)
        for name, own in data.groupby("setting"):
            errors = own["safety"] - own["low"], own["high"] - own["safety"]
            axes.errorbar(own["value"], own["safety"], np.abs(errors), fmt="o", label=_short(str(name)) or "safety")
        axes.axhline(found["delta"], color="grey", ls="--", label=f"delta {found['delta']:g}")
        axes.set(xlabel=printable(found["key"]), ylabel="probability of safety")
        axes.legend()
        yield Drawn(f"boundary-{number}", figure, data)


def _heatmaps(findings: Findings) -> Iterator[Drawn]:
    mapped = [(place, maps) for place in findings.weakest if (maps := findings.surveys[place].maps)]
    for layer, colours in LAYERS.items():
        having = [(place, maps) for place, maps in mapped if layer in maps.layers]
        top = max((float(np.nanmax(maps.layers[layer].values)) for _, maps in having), default=0) or 1
        for place, maps in having:
            name = findings.names[place]
            data = {
                "x": maps.centres.real,
                "y": maps.centres.imag,
                "along": maps.along,
                "value": maps.layers[layer].values,
            }
            yield Drawn(slug(f"{place} {layer} {name}"), _heatmap(maps, layer, colours, top, name), pd.DataFrame(data))


def _heatmap(maps: Heatmaps, layer: str, colours: str, top: float, name: str) -> Figure:
    title, scale, values = maps.layers[layer]
    extent = np.concatenate([maps.centres, maps.route])
    figure, axes = _axes(0.9 + min(WIDTH * (np.ptp(extent.imag) + 8) / (np.ptp(extent.real) + 8), 3))
    corners = maps.centres[:, None] + maps.radius * np.exp(1j * np.pi * (np.arange(6) + 0.5) / 3)
    hexagons = PolyCollection(
        list(np.stack([corners.real, corners.imag], 2)), array=values, cmap=colours, clim=(0, top)
    )
    hexagons.set(edgecolor="face", linewidth=0.1, zorder=3)
    axes.add_collection(hexagons)
    if len(maps.route) > 1:
        across = 1j * np.exp(1j * np.angle(np.gradient(maps.route))) * min(maps.half_width, 100)
        corridor = np.concatenate([maps.route + across, (maps.route - across)[::-1]])
        axes.fill(corridor.real, corridor.imag, facecolor="#c9ced6", edgecolor="#c62f2f", lw=0.4)
        along = np.concatenate([[0], np.abs(np.diff(maps.route)).cumsum()])
        for metres in np.arange(0, along[-1], 10 * np.ceil(along[-1] / 60)):
            at = (maps.route + 1.3 * across)[np.searchsorted(along, metres)]
            axes.annotate(f"{metres:g} m", (at.real, at.imag), ha="center", va="top", fontsize=5, annotation_clip=False)
    axes.set(aspect=1, title=f"{title}: {_short(name, 44)}")
    axes.autoscale_view()
    axes.margins(0.03, 0.1)
    axes.invert_yaxis()  # a right turn raises y
    axes.set_axis_off()
    figure.colorbar(hexagons, location="bottom", shrink=0.6, label=scale)
    return figure


def _first_warnings(findings: Findings) -> Iterator[Drawn]:
    groups = [
        (findings.names[place], level.label, metres)
        for place in findings.counting
        for level, metres in first_distances(findings.surveys[place].events).items()
    ]
    if groups:
        shown = groups[:MAX_ROWS]
        figure, axes = _axes(0.75 + 0.2 * len(shown))
        for row, (_, level, metres) in enumerate(shown):
            axes.plot(metres[:500], np.full(len(metres[:500]), row), "|", color=LEVEL_COLOURS[level], ms=6, alpha=0.6)
        keys = [axes.plot([], "|", color=colour, ms=6)[0] for colour in LEVEL_COLOURS.values()]
        figure.legend(keys, LEVEL_COLOURS, loc="outside upper right", ncols=3)
        axes.set(xlabel="metres left at the first warning", xlim=(0, None))
        _name_rows(axes, [name for name, *_ in shown])
        rows = [(name, level, own) for name, level, metres in groups for own in metres.tolist()]
        yield Drawn("warnings-against-distance", figure, pd.DataFrame(rows, columns=["cell", "level", "metres"]))


def _approaches(findings: Findings) -> Iterator[Drawn]:
    """Each signal's median and quartiles as the car comes up to an obstacle."""
    tables = []
    for place in findings.weakest:
        cell = findings.cells[place]
        if cell.run and cell.cell.scenario and cell.cell.scenario.obstacles and cell.counts and len(tables) < 6:
            table = pd.DataFrame(cell.columns(["gap", *OF_APPROACH]))
            table["metres"] = (table.pop("gap") // STRETCH + 0.5) * STRETCH
            tables.append(
                (place, table.query(f"metres < {APPROACH}").groupby("metres").quantile(np.array([0.25, 0.5, 0.75])))
            )
    for name in OF_APPROACH:
        lines = [
            (place, own[name].unstack().dropna()) for place, own in tables if name in own and own[name].notna().any()
        ]
        if lines:
            figure, axes = _axes(1.9 + 0.12 * len(lines))
            for place, own in lines:
                axes.plot(own.index, own[0.5], label=_short(findings.names[place], 56))
                axes.fill_between(own.index, own[0.25], own[0.75], alpha=0.2, lw=0)
            signal = signals_of(findings.cells[lines[0][0]])[name]
            axes.set(xlabel="metres to the obstacle", ylabel=f"{signal.label} {signal.unit and f'({signal.unit})'}")
            axes.invert_xaxis()
            figure.legend(loc="outside lower center", fontsize=5.5)
            data = pd.concat({findings.names[place]: own for place, own in lines}, names=["cell"])
            data.columns = pd.Index(["lower_quartile", "median", "upper_quartile"])
            yield Drawn(f"{slug(name)}-against-distance", figure, data.reset_index())


def _explanations(findings: Findings) -> Iterator[Drawn]:
    for number, explained in enumerate(findings.explained.values()):
        if maps := decision_maps(one for found in explained.values() for one in found):
            figure = Figure((WIDTH, 1.5), layout="constrained")
            panels = figure.subplots(1, len(maps), squeeze=False)[0]
            for axes, (side, picture) in zip(panels, maps.items(), strict=True):
                axes.imshow(picture, cmap="magma", vmin=0, vmax=1, interpolation="none")
                axes.set_title(f"Steering {side}")
                axes.set_axis_off()
            figure.colorbar(
                panels[0].images[0], ax=panels, location="bottom", shrink=0.6, label="share of explanations"
            )
            rows = [(side, *at, value) for side, own in maps.items() for at, value in np.ndenumerate(own)]
            yield Drawn(
                f"explanations-{number}", figure, pd.DataFrame(rows, columns=["side", "row", "column", "share"])
            )
