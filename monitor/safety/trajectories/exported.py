"""What an export says of its cells, and reading one back as the evidence that its run was."""

import json
from collections.abc import Iterator
from dataclasses import replace
from math import inf, isfinite
from pathlib import Path

import numpy as np
from pydantic import Field

from ....clock import TICK
from ....errors import SteerwatchError
from ....settings import Settings, checked
from ...logformat import Cell
from ...tabular.columns import has_columns, read_columns
from ..claims import Claim
from ..evidence import Evidence, judged_again, noting_blocked, settled
from ..identity import Identity
from ..stopping import MAX_EPISODES, StoppingRule, Whole
from .imported import UNCERTAINTY_COLUMNS, Corridor
from .stated import faults, stated_outcomes, switch
from .table import Trajectories, combined, lengths_from, require_metres

_AGAIN = "Run `steerwatch export` again, and keep its columns; or give the run itself."


class About(Settings):
    """All that a cell's evidence holds beside its steps. The `about` column has lists of these, as JSON."""

    number: int
    identity: Identity
    rule: StoppingRule
    is_whole: bool = False  # it is no sweep's, so no episodes can follow
    claims: tuple[Claim, ...] = ()
    risk: float = Field(default=0, ge=0, lt=1)
    half_width: float | None = Field(gt=0)
    driven: int = Field(ge=0, le=MAX_EPISODES)  # of the episodes that count
    blocked: int = Field(ge=0, le=MAX_EPISODES)

    @classmethod
    def of(cls, cell: Evidence) -> "About":
        return cls(
            number=cell.number,
            identity=cell.identity,
            rule=cell.rule,
            is_whole=isinstance(cell.rule, Whole),
            claims=cell.claims,
            risk=cell.risk,
            half_width=cell.half_width if isfinite(cell.half_width) else None,
            driven=len(cell.steps),
            blocked=cell.missing,
        )


def is_export(path: Path) -> bool:
    """Also one that has lost the columns that it needs, so that it is refused rather than misread."""
    signatures = [("about", "counted"), ("latency_ms", "driver", "seed")]
    return any(has_columns(path, "episode", *columns) for columns in signatures)


def from_export(path: Path, corridor: Corridor) -> list[Evidence]:
    """Several exports may be joined in one file."""
    if not has_columns(path, "run", "cell", "counted", "about"):
        raise SteerwatchError(f"{path} is an export that does not say who drove, or by what stopping rule. {_AGAIN}")
    table, about = _read(path)
    parts = {(part.first("run")[0], part.numbers["cell"][0]): part for part in _cells(table)}
    unknown = parts.keys() - about.keys()
    if unknown:
        raise SteerwatchError(f"{path} has lost what its `about` column said of cell {min(unknown)[1]:g}. {_AGAIN}")
    nothing = table.rows(slice(0), table.steps[:0])
    return [_evidence(parts.get(key, nothing), own, corridor) for key, own in about.items()]


def _read(path: Path) -> tuple[Trajectories, dict[tuple[str, float], About]]:
    numbers, texts = read_columns(
        path,
        ["episode", "step", "cell", "seed"],
        ["run", "counted"],
        ["x", "y", "offset", "along", *UNCERTAINTY_COLUMNS],
        ["about", "outcome", "cause"],
    )
    if not {"outcome", "cause"} <= texts.keys() or None in map(switch, texts["counted"].names):
        raise SteerwatchError(f"{path} has lost or changed its `outcome`, `cause` or `counted` column. {_AGAIN}")
    require_metres(path, numbers)
    if not all((np.abs(numbers[name]) < 2**31).all() for name in ("episode", "step")):
        raise SteerwatchError(f"{path} has an episode or step that no run has. {_AGAIN}")
    about = _about(path, texts.pop("about").names)
    rows = len(numbers["step"])
    table = Trajectories(path, numbers, texts, np.array([rows]))
    cell = combined([texts["run"].codes, numbers["cell"]], rows)
    order = np.lexsort([numbers["step"], numbers["episode"], cell])
    order = order[table.says("counted", lambda text: bool(switch(text)))[order]]
    new = (np.diff(cell[order], prepend=-1) != 0) | (np.diff(numbers["episode"][order], prepend=-inf) != 0)
    once = new | (np.diff(numbers["step"][order], prepend=-inf) != 0)  # a run may be in the file twice
    return table.rows(order[once], lengths_from(new[once])), about


def _about(path: Path, texts: list[str]) -> dict[tuple[str, float], About]:
    """Of a run that was exported twice, the later."""
    found: list[About] = []
    for text in filter(None, texts):
        try:
            found += [checked(About, values, f"{path}, in its `about` column") for values in json.loads(text)]
        except (ValueError, TypeError, RecursionError):
            raise SteerwatchError(f"{path} has a damaged `about` column. {_AGAIN}") from None
    latest = {(own.identity.run, own.number): own for own in sorted(found, key=lambda own: own.driven + own.blocked)}
    runs = {run: place for place, run in enumerate(dict.fromkeys(own.identity.run for own in found))}
    return {key: latest[key] for key in sorted(latest, key=lambda key: (runs[key[0]], key[1]))}


def _cells(table: Trajectories) -> Iterator[Trajectories]:
    firsts = [table.texts["run"].codes[table.starts], table.numbers["cell"][table.starts]]
    return table.split(combined(firsts, len(table.steps)))


def _evidence(table: Trajectories, about: About, corridor: Corridor) -> Evidence:
    path = table.path
    absent = about.driven - len(table.steps)
    if absent < 0:
        raise SteerwatchError(f"{path} has more episodes of cell {about.number} than its run had. {_AGAIN}")
    logged_width = about.half_width or inf
    width = corridor.half_width or logged_width
    counts = about.identity.driving == "controller"
    posed = all(np.isfinite(table.numbers.get(name, np.nan)).all() for name in ("x", "y", "offset", "along"))
    if counts and not posed:
        raise SteerwatchError(f"{path} has lost some of its `x`, `y`, `offset` or `along`. {_AGAIN}")
    table = _as_logged(table)
    measured = corridor.centreline is not None and posed and len(table.steps) > 0
    if measured:
        table = corridor.measured(table, width)
    evidence = Evidence(
        source=str(path),
        cell=Cell(name=about.identity.labels.scenario, route=corridor.route),
        episodes=table.numbers["episode"][table.starts].astype(np.int64),
        steps=table.steps,
        outcomes=corridor.outcomes(table, width) if measured else stated_outcomes(table),
        columns=table.columns,
        half_width=logged_width,
        rule=Whole(**dict(about.rule)) if about.is_whole else about.rule,
        claims=about.claims,
        risk=about.risk,
        number=about.number,
        identity=about.identity,
        keys=table.numbers["seed"][table.starts],
        faulted=faults(table),
        missing=about.blocked + absent,
    )
    evidence = noting_blocked(settled(evidence), about.blocked)
    if absent:
        evidence = evidence.noting(f"{absent} of {evidence.size} episodes are not in the file. They are undecided.")
    judge_width = width if measured and isfinite(width) else corridor.half_width
    return judged_again(evidence, judge_width, corridor.horizon)


def _as_logged(table: Trajectories) -> Trajectories:
    """With the log's own time and precision, so that a point on the boundary is judged as in the run."""
    unknown = np.full(table.steps.sum(), np.nan)
    numbers = dict.fromkeys(("x", "y", "offset", "along"), unknown) | table.numbers
    with np.errstate(over="ignore"):
        offset = numbers["offset"].astype(np.float32)
    return replace(table, numbers=numbers | {"offset": offset, "time": numbers["step"] * TICK})
