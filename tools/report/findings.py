"""All that a report reads from its sources, once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from math import inf
from typing import Any

from ...explain.concepts.results import stored_theories
from ...explain.driving.store import FrameExplanation, stored_explanations
from ...monitor.analysis.prediction import evaluate, predictable
from ...monitor.analysis.survey import Survey, survey
from ...monitor.questions.factors import Factor, factors_of
from ...monitor.safety.estimates import summarise
from ...monitor.safety.evidence import Evidence
from ...monitor.safety.repeats import counted_once
from ...progress import Progress, silent
from ..safety_text import Row, cell_names

Explained = dict[tuple[int, int], list[FrameExplanation]]  # by episode and step


class Findings:
    """A cell is known by its place in `cells`. `maps` is how many get heatmaps, the weakest first."""

    def __init__(self, cells: Sequence[Evidence], maps: float = inf, progress: Progress = silent) -> None:
        self.runs = {cell.source: cell.run for cell in cells if cell.run}
        self.cells = [cell for cell in counted_once(cells) if cell.size or not cell.is_of_boundary]
        self.names = cell_names([{**cell.labels, "source": cell.source, "cell": cell.number} for cell in self.cells])
        self.counting = [place for place, cell in enumerate(self.cells) if cell.counts]
        self.summary = summarise([self.cells[place] for place in self.counting]) if self.counting else None
        self.rows: dict[int, Row] = dict(zip(self.counting, self.summary["cells"] if self.summary else (), strict=True))
        self.weakest = sorted((place for place, cell in enumerate(self.cells) if len(cell.steps)), key=self._soundness)
        self.explained: dict[str, Explained] = {source: {} for source in self.runs}
        for source, run in self.runs.items():
            for found in stored_explanations(run.folder):
                self.explained[source].setdefault((found.episode, found.step), []).append(found)
        theories = {source: stored_theories(run.folder) for source, run in self.runs.items()}
        self.theories = {source: stored for source, stored in theories.items() if stored}
        listed = (place for place in self.weakest if not self.is_searched(place))
        mapped = {place for rank, place in enumerate(listed) if rank < maps}
        self.surveys: list[Survey] = []
        for place, cell in enumerate(self.cells):
            self.surveys.append(survey(cell, self.explained.get(cell.source, ()), place in mapped))
            progress("Reading episodes", place + 1, len(self.cells))

    def is_searched(self, place: int) -> bool:
        return self.cells[place].identity.driving == "searched"

    def is_unfinished(self, place: int) -> bool:
        """A boundary leaves cells open on purpose."""
        return not self.cells[place].finished and not self.cells[place].is_of_boundary

    def _soundness(self, place: int) -> tuple[float, float]:
        row = self.rows.get(place)
        return (inf, inf) if row is None else (row["estimate"] or 0, row["completion"] or 0)

    @cached_property
    def places(self) -> dict[tuple[str, int], int]:
        """By a cell's source, and its number there."""
        return {(cell.source, cell.number): place for place, cell in enumerate(self.cells)}

    @cached_property
    def factors(self) -> dict[int, list[Factor]]:
        """Of each cell that counts."""
        return dict(zip(self.counting, factors_of([self.cells[place] for place in self.counting]), strict=True))

    @cached_property
    def predictions(self) -> list[dict[str, Any]]:
        groups: dict[tuple[Any, ...], list[Evidence]] = defaultdict(list)
        for cell in filter(predictable, self.cells):
            groups[cell.cell.model, cell.cell.rules, cell.labels["simulator"]].append(cell)
        return [
            {key: own[0].labels[key] for key in ("model", "policy", "simulator")}
            | {"detectors": list(map(asdict, evaluate(own)))}
            for own in groups.values()
        ]
