"""Estimate the probability of safety from stored episodes."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from ...errors import SteerwatchError
from ...monitor.analysis.benchmark import benchmarks
from ...monitor.analysis.scores import Benchmark
from ...monitor.safety.estimates import SafetyEstimate, Verdict, judge, summarise
from ...monitor.safety.identity import Labels
from ...monitor.safety.sources import load_evidence
from .. import benchmark_text, safety_text
from .arguments import as_list, as_path
from .options import (
    Centreline,
    Finish,
    HalfWidth,
    MaxJump,
    Option,
    Sources,
)
from .result import Result


class CellSafety(SafetyEstimate, Labels):
    outcomes: Mapping[str, int] | None
    source: str
    cell: int
    half_width: float = Field(allow_inf_nan=True)
    finished: bool  # whether its stopping rule was met


class PooledSafety(SafetyEstimate):
    """The mean over one controller's cells."""

    model: str
    monitor: bool | None
    policy: str | None
    simulator: str | None
    source: str
    cells: int


class SafetyTable(Result):
    ROWS = "cells"

    cells: tuple[CellSafety, ...]
    pooled: tuple[PooledSafety, ...]
    notes: tuple[str, ...]

    def __str__(self) -> str:
        return safety_text.table(self.to_dict())

    def _remarks(self) -> list[str]:
        return [safety_text.caption(self.to_dict()["cells"]), *self.notes]


class SafetyResult(SafetyTable):
    verdict: Verdict | None = None  # these three with `delta`
    delta: float | None = None
    reasons: tuple[str, ...] = ()  # one for each claim that stands in the way of "safe"
    benchmark: tuple[Benchmark, ...] = ()  # for each controller that drove a plan with families

    def __str__(self) -> str:
        scores = ["", benchmark_text.text(self.benchmark)] if self.benchmark else []
        return "\n".join([super().__str__(), *scores, *self._verdict_lines()])

    def _remarks(self) -> list[str]:
        return [*super()._remarks(), *self._verdict_lines()]

    def _verdict_lines(self) -> list[str]:
        if self.delta is None:
            return []
        heading = f"Verdict on all cells at once, at delta {self.delta:g}: {self.verdict}"
        return [heading, *(f"  {reason}" for reason in self.reasons)]


def safety(
    sources: Sources,
    *,
    delta: Annotated[float | None, Option("Judge whether every cell is safe with this probability.")] = None,
    min_completion: Annotated[float | None, Option("With --delta: and completes with this one.")] = None,
    confidence: Annotated[float | None, Option("Default: the sweep's own, or 0.95.")] = None,
    half_width: HalfWidth = None,
    horizon: Annotated[float | None, Option("Judge only the first so many seconds of each episode.")] = None,
    centreline: Centreline = None,
    finish: Finish = None,
    max_jump: MaxJump = None,
) -> SafetyResult:
    """Estimates for each cell of some runs or files. With `delta`, a verdict on whether all are at least that safe."""
    if min_completion is not None and delta is None:
        raise SteerwatchError("--min-completion is part of a verdict. Give --delta too.")
    cells = load_evidence(
        [as_path(source) for source in as_list(sources)],
        centreline=as_path(centreline) if centreline else None,
        half_width=half_width,
        horizon=horizon,
        finish=finish,
        max_jump=max_jump,
    )
    summary = summarise(cells, confidence)
    if scored := benchmarks(cells):
        summary["benchmark"] = scored
    if delta is None:
        return SafetyResult(**summary)
    judged = judge(cells, delta, min_completion, confidence)
    names = safety_text.names(summary["cells"])
    reasons = tuple(safety_text.printable(f"{names[place]}: {why}") for place, why in judged.reasons)
    return SafetyResult(**summary, verdict=judged.verdict, delta=delta, reasons=reasons)
