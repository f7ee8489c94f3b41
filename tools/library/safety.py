"""Estimate the probability of safety from stored episodes."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import Field

from ...errors import SteerwatchError
from ...monitor.analysis.benchmark import benchmarks
from ...monitor.analysis.scores import Benchmark
from ...monitor.questions.factors import Factor, factors_of
from ...monitor.safety.claims import Measure, Verdict
from ...monitor.safety.estimates import SafetyEstimate, summarise
from ...monitor.safety.evidence import Evidence
from ...monitor.safety.identity import Labels
from ...monitor.safety.sources import load_evidence
from ...monitor.safety.verdicts import judge, own_claims
from ...settings import Settings
from ...stats import Interval
from .. import benchmark_text, safety_text
from ..junit import require_place, write_junit
from .arguments import Location, as_list, as_path
from .options import Centreline, Chernoff, Finish, HalfWidth, JUnit, MaxJump, Option, Sources
from .result import Result


class CellSafety(SafetyEstimate, Labels):
    outcomes: Mapping[str, int] | None
    source: str
    cell: int
    half_width: float = Field(allow_inf_nan=True)
    finished: bool  # whether its stopping rule was met
    factors: tuple[Factor, ...] = ()  # the values drawn that go with failure


class PooledSafety(SafetyEstimate):
    """The mean over one controller's cells."""

    model: str
    monitor: bool | None
    policy: str | None
    simulator: str | None
    source: str
    cells: int


class ClaimResult(Settings):
    cell: int  # its place in `cells`
    name: str
    measure: Measure
    floor: float
    interval: Interval  # that holds together with every other claim's
    verdict: Verdict
    reason: str


class SafetyTable(Result):
    ROWS = "cells"

    cells: tuple[CellSafety, ...]
    pooled: tuple[PooledSafety, ...]
    notes: tuple[str, ...]
    verdict: Verdict | None = None  # these four where there are claims
    delta: float | None = None
    claims: tuple[ClaimResult, ...] = ()
    reasons: tuple[str, ...] = ()  # one for each claim that stands in the way of "safe"
    chernoff: bool = Field(default=False, exclude=True)  # whether the text gives that bound too

    def __str__(self) -> str:
        return "\n".join(
            [safety_text.table(self.to_dict(), self.chernoff), *self._more_lines(), *self._verdict_lines()]
        )

    def _more_lines(self) -> list[str]:
        names = safety_text.cell_names(self.to_dict()["cells"])
        pairs = zip(names, self.cells, strict=True)
        return [safety_text.printable(f"{name}: {factor}.") for name, cell in pairs for factor in cell.factors]

    def _remarks(self) -> list[str]:
        return [safety_text.caption(self.to_dict()["cells"]), *self.notes, *self._verdict_lines()]

    def _verdict_lines(self) -> list[str]:
        if self.verdict is None:
            return []
        heading = f"Verdict on all cells at once{f', at delta {self.delta:g}' if self.delta else ''}: {self.verdict}"
        return [heading, *(f"  {reason}" for reason in self.reasons)]


class SafetyResult(SafetyTable):
    benchmark: tuple[Benchmark, ...] = ()  # for each controller that drove a plan with families

    def _more_lines(self) -> list[str]:
        return [*super()._more_lines(), *(["", benchmark_text.text(self.benchmark)] if self.benchmark else [])]


def safety(
    sources: Sources,
    *,
    delta: Annotated[float | None, Option("Judge whether every cell is safe with this probability.")] = None,
    min_completion: Annotated[float | None, Option("With --delta: and completes with this one.")] = None,
    confidence: Annotated[float | None, Option("Default: the sweep's own, or 0.95.")] = None,
    junit: JUnit = None,
    chernoff: Chernoff = False,
    half_width: HalfWidth = None,
    horizon: Annotated[float | None, Option("Judge only the first so many seconds of each episode.")] = None,
    centreline: Centreline = None,
    finish: Finish = None,
    max_jump: MaxJump = None,
) -> SafetyResult:
    """Estimates for each cell of some runs or files, and a verdict on `delta` and on any claims of their own."""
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
    require_claims(junit, delta is not None or any(map(own_claims, cells)))
    table = table_of(cells, delta, min_completion, confidence, junit)
    if scored := benchmarks(cells):
        table["benchmark"] = scored
    return SafetyResult(**table, chernoff=chernoff)


def require_claims(junit: Location | None, has_claims: bool) -> None:
    if junit and not has_claims:
        raise SteerwatchError("--junit writes verdicts, and there is no claim. Give --delta, or an [expect] table.")
    if junit:
        require_place(as_path(junit))


def table_of(
    cells: Sequence[Evidence],
    delta: float | None = None,
    completion: float | None = None,
    confidence: float | None = None,
    junit: Location | None = None,
) -> dict[str, Any]:
    """The fields of a `SafetyTable`, for cells that hold each episode once."""
    table = summarise(cells, confidence)
    for row, found in zip(table["cells"], factors_of(cells), strict=True):
        row["factors"] = found
    judged = judge(cells, delta, completion, confidence)
    if not judged.claims:
        return table
    names = safety_text.cell_names(table["cells"])
    claims = [
        {"cell": own.place, "name": names[own.place], **own.claim._asdict()}
        | {"interval": own.interval, "verdict": own.verdict, "reason": own.reason}
        for own in judged.claims
    ]
    if junit:
        write_junit(claims, as_path(junit))
    reasons = [safety_text.printable(f"{names[place]}: {why}") for place, why in judged.reasons]
    return table | {"verdict": judged.verdict, "delta": delta, "claims": claims, "reasons": reasons}
