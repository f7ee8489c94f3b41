"""Runs and trajectory files alike, as evidence."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...errors import SteerwatchError
from ..run import Run, is_run
from .evidence import Evidence, from_run, judged_again


def load_evidence(
    paths: Sequence[str | Path],
    *,
    centreline: Path | None = None,
    half_width: float | None = None,
    horizon: float | None = None,
    finish: float | None = None,
    max_jump: float | None = None,
) -> list[Evidence]:
    """One for each cell of a run, and one for each CSV file. Only files use `centreline`, `finish` and `max_jump`."""
    sources, cells = list(map(Path, paths)), []
    if len({path.resolve() for path in sources}) < len(sources):
        raise SteerwatchError("A run or file is named twice, which would count its episodes twice. Name each once.")
    files = [path for path in sources if path.is_file() and not is_run(path)]
    for path in sources:
        if path not in files:
            cells += [judged_again(cell, half_width, horizon) for cell in from_run(Run(path))]
            continue
        if centreline is None or half_width is None:
            raise SteerwatchError(
                f"To judge the trajectories in {path}, give --centreline FILE and --half-width METRES."
            )
        from .imported import from_csv, read_centreline

        cell = from_csv(path, read_centreline(centreline), half_width, horizon, finish, max_jump)
        if sum(other.stem == path.stem for other in files) > 1:
            cell = replace(cell, cell=cell.cell.model_copy(update={"name": str(path)}))
        cells.append(cell)
    if not files and (centreline, finish, max_jump) != (None, None, None):
        raise SteerwatchError("--centreline, --finish and --max-jump are for CSV files. A run has its own route.")
    if not cells:
        raise SteerwatchError(f"{sources[0]} ended before anything was logged. Give another run.")
    return cells
