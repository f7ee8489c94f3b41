"""Putting the report together."""

import hashlib
from base64 import b64encode
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from importlib.metadata import version
from math import inf
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ...explain.concepts.results import network_label, stored_theories
from ...explain.driving.store import FrameExplanation, decision_maps, stored_explanations
from ...files import require_new, write_new
from ...monitor.analysis.benchmark import benchmarks
from ...monitor.analysis.events import first_distances
from ...monitor.analysis.places import SEGMENT
from ...monitor.analysis.prediction import evaluate, predictable
from ...monitor.analysis.signals import signals_of
from ...monitor.analysis.survey import Survey, survey
from ...monitor.safety.estimates import summarise
from ...monitor.safety.evidence import Evidence
from ...monitor.safety.identity import NO_EVIDENCE
from ...monitor.safety.repeats import counted_once
from ...progress import Progress, silent
from .. import benchmark_text, safety_text
from ..safety_text import LABELS, Row
from . import figures
from .advice import collect_command, slug
from .pictures import data_uri
from .warning_log import WarningLog

HERE = Path(__file__).parent
WEAKEST = 8  # rows in each table of weak cells and places
MAX_ROWS = 60  # of a figure that has one for each cell


class Report:
    """`maps` is how many cells get heatmaps, the weakest first."""

    def __init__(self, cells: Sequence[Evidence], maps: int = 24, progress: Progress = silent) -> None:
        cells = counted_once(cells)
        self._cells = cells
        self._progress = progress
        self.figures: dict[str, bytes] = {}
        self._names = safety_text.names([cell.labels for cell in cells])
        counting = [place for place, cell in enumerate(cells) if cell.counts]
        self._summary = summarise([cells[place] for place in counting]) if counting else None
        self._rows: dict[int, Row] = dict(zip(counting, self._summary["cells"], strict=True)) if self._summary else {}
        self._weakest = sorted((place for place, cell in enumerate(cells) if len(cell.steps)), key=self._soundness)
        self._runs = {cell.source: cell.run for cell in cells if cell.run}
        self._explained: dict[str, dict[tuple[int, int], list[FrameExplanation]]] = {}
        for source, run in self._runs.items():
            self._explained[source] = {}
            for found in stored_explanations(run.folder):
                self._explained[source].setdefault((found.episode, found.step), []).append(found)
        theories = {source: stored_theories(run.folder) for source, run in self._runs.items()}
        self._theories = {source: stored for source, stored in theories.items() if stored}
        self._surveys: list[Survey] = []
        for place, cell in enumerate(cells):
            self._surveys.append(survey(cell, self._explained.get(cell.source, ()), place in self._weakest[:maps]))
            progress("Reading episodes", place + 1, len(cells))
        self.predictions = self._predictions()

    def html(self) -> str:
        script = (HERE / "page.js").read_text("utf-8")
        analyses = [stored.analysis for stored in self._theories.values()]
        environment = Environment(
            loader=FileSystemLoader(HERE),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
        return environment.get_template("page.html").render(
            text=safety_text,
            network_label=network_label,
            signal_labels={name: info.label for cell in self._cells for name, info in signals_of(cell).items()},
            sources=list(dict.fromkeys(cell.source for cell in self._cells)),
            made=f"steerwatch {version('steerwatch')}, {datetime.now():%Y-%m-%d %H:%M}",
            summary=self._summary,
            watched=[
                (name, NO_EVIDENCE[found.evidence.identity.driving], found)
                for name, found in zip(self._names, self._surveys, strict=True)
                if not found.evidence.counts
            ],
            monitored=any(cell.counts and cell.cell.rules for cell in self._cells),
            benchmark=self._benchmark(),
            comparison=self._comparison(),
            weak_cells=self._weak_cells(),
            weak_places=self._weak_places(),
            segment=SEGMENT,
            heatmaps=self._heatmaps(),
            cell_count=len(self._weakest),
            distances=self._distances(),
            predictions=self.predictions,
            decision_maps=self._decision_maps(),
            analyses=[one for place, one in enumerate(analyses) if one not in analyses[:place]],
            log=WarningLog(self._surveys, self._explained, self._theories).data(self._names),
            style=(HERE / "page.css").read_text("utf-8"),
            script=script,
            script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )

    def _soundness(self, place: int) -> tuple[float, float]:
        row = self._rows.get(place)
        if row is None:
            return inf, inf
        return row["estimate"] or 0, row["completion"] or 0

    def _keep(self, name: str, png: bytes) -> str:
        self.figures[f"{name}.png"] = png
        return data_uri(png)

    def _comparison(self) -> dict[str, Any] | None:
        """The cells as a grid of conditions by controllers."""
        rows = list(self._rows.values())
        down = safety_text.names(rows, (*LABELS[:5], "simulator"))
        across = safety_text.names(rows, LABELS[5:8], ())
        conditions: dict[tuple[str, int], int] = {}
        controllers = list(dict.fromkeys(across))
        grid = {}
        for row, condition, controller in zip(rows, down, across, strict=True):
            column = controllers.index(controller)
            repeat = 0
            while (conditions.get((condition, repeat)), column) in grid:  # the same cell in another run
                repeat += 1
            grid[conditions.setdefault((condition, repeat), len(conditions)), column] = row
        if not grid:
            return None
        labels = [condition for condition, _ in conditions]
        png = figures.comparison(
            labels[:MAX_ROWS], controllers, {key: row for key, row in grid.items() if key[0] < MAX_ROWS}
        )
        return {"conditions": labels, "controllers": controllers, "grid": grid, "figure": self._keep("safety", png)}

    def _benchmark(self) -> dict[str, Any] | None:
        if scored := benchmarks(self._cells):
            return {"tables": list(benchmark_text.tables(scored)), "remarks": list(benchmark_text.remarks(scored))}
        return None

    def _weak_cells(self) -> list[tuple[str, Row, str]]:
        places = [place for place in self._weakest if place in self._rows][:WEAKEST]
        return [(self._names[place], self._rows[place], collect_command(self._cells[place])) for place in places]

    def _weak_places(self) -> list[tuple[str, Any, str]]:
        found = [(segment, place) for place, own in enumerate(self._surveys) for segment in own.segments]
        found.sort(key=lambda pair: pair[0], reverse=True)
        return [
            (self._names[place], segment, collect_command(self._cells[place], segment))
            for segment, place in found[:WEAKEST]
        ]

    def _heatmaps(self) -> list[tuple[str, list[tuple[str, str]]]]:
        mapped = [(place, maps) for place in self._weakest if (maps := self._surveys[place].maps)]
        tops: dict[str, float] = defaultdict(lambda: 1e-3)  # one scale for all cells, so that they compare
        for _, maps in mapped:
            for layer, (_, _, values) in maps.layers.items():
                tops[layer] = max(tops[layer], float(np.nanquantile(values, 1 if layer == "failures" else 0.98)))
        drawn = []
        for place, maps in mapped:
            name = self._names[place]
            pngs = {layer: figures.heatmap(maps, layer, tops[layer], name) for layer in maps.layers}
            uris = [
                (maps.layers[layer].title, self._keep(slug(f"{place} {layer} {name}"), png))
                for layer, png in pngs.items()
            ]
            drawn.append((name, uris))
            self._progress("Drawing heatmaps", len(drawn), len(mapped))
        return drawn

    def _distances(self) -> str:
        rows = []
        for name, own in zip(self._names, self._surveys, strict=True):
            cell = own.evidence.cell
            if own.evidence.counts and cell.rules and cell.scenario and cell.scenario.obstacles:
                rows.append((name, len(own.evidence.steps), first_distances(own.events)))
        return self._keep("warnings-against-distance", figures.distances(rows[:MAX_ROWS])) if rows else ""

    def _predictions(self) -> list[dict[str, Any]]:
        groups: dict[tuple[Any, ...], list[Evidence]] = defaultdict(list)
        for cell in filter(predictable, self._cells):
            groups[cell.cell.model, cell.cell.rules, cell.labels["simulator"]].append(cell)
        return [
            {key: own[0].labels[key] for key in ("model", "policy", "simulator")}
            | {"detectors": list(map(asdict, evaluate(own)))}
            for own in groups.values()
        ]

    def _decision_maps(self) -> list[tuple[str, str]]:
        drawn = []
        for number, (source, explained) in enumerate(self._explained.items()):
            if maps := decision_maps(one for found in explained.values() for one in found):
                drawn.append((source, self._keep(f"explanations-{number}", figures.decision_maps(maps))))
        return drawn


def write_report(
    cells: Sequence[Evidence], out: Path, figures_in: Path | None = None, maps: int = 24, progress: Progress = silent
) -> dict[str, Any]:
    """Write the page and, into a new folder if one is given, each figure as a PNG file."""
    for path in filter(None, (out, figures_in)):
        require_new(path)
    report = Report(cells, maps, progress)
    write_new(out, report.html().encode("utf-8", "replace"))
    saved = [figures_in / name for name in report.figures] if figures_in else []
    for path in saved:
        write_new(path, report.figures[path.name])
    size = out.stat().st_size
    return {"path": str(out), "bytes": size, "figures": list(map(str, saved)), "prediction": report.predictions}
