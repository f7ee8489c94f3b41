"""Other people's trajectories, from CSV."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...errors import SteerwatchError
from ...scenarios.route import Points
from ...scenarios.trial import Outcome
from ..columns import read_columns
from ..logformat import Cell
from .corridor import Values, project
from .evidence import UNDECIDED, Evidence, judged_again, require_positive
from .stopping import StoppingRule

LEAST_JUMP, JUMP_FACTOR = 10.0, 10  # a jump is longer than these metres, and than so many usual steps
MAX_CENTRELINE_POINTS = 100_000
OPTIONAL = ("step", "time", "confidence", "mutual_information")


def read_centreline(path: Path) -> Points:
    numbers, _ = read_columns(path, ["x", "y"])
    line = np.column_stack([numbers["x"], numbers["y"]])
    if not np.ptp(line, axis=0).any() or len(line) > MAX_CENTRELINE_POINTS:
        raise SteerwatchError(f"{path} must have 2 to {MAX_CENTRELINE_POINTS:,} different points, in driving order.")
    return line


def from_csv(
    path: Path,
    centreline: Points,
    half_width: float,
    horizon: float | None = None,
    finish: float | None = None,
    max_jump: float | None = None,
) -> Evidence:
    """An episode is safe if every point is within `half_width` of the centreline.

    It is completed if it also gets `finish` metres along it. An `outcome` column, as `export` writes, is believed.
    """
    require_positive(half_width=half_width, finish=finish, max_jump=max_jump)
    numbers, texts = read_columns(path, ["x", "y"], ["episode"], OPTIONAL, ["outcome"])
    episode = texts["episode"]
    clock = next((numbers[name] for name in ("step", "time") if np.isfinite(numbers.get(name, np.nan)).all()), None)
    order = slice(None)
    if (episode.codes[1:] < episode.codes[:-1]).any() or clock is not None:
        order = np.lexsort([episode.codes] if clock is None else [clock, episode.codes])
    columns = {name: values[order] for name, values in numbers.items()}
    names, steps = np.array(episode.names), np.bincount(episode.codes)
    starts = np.cumsum(steps) - steps
    _refuse_jumps(path, columns["x"], columns["y"], episode.codes[order], names.tolist(), max_jump)

    columns["offset"], columns["along"] = project(columns["x"], columns["y"], centreline)
    if "time" in columns and np.isfinite(columns["time"]).all():
        columns["time"] = columns["time"] - np.repeat(columns["time"][starts], steps)
    else:
        columns.pop("time", None)
    if (np.minimum.reduceat(columns["offset"], starts) > half_width).all():
        raise SteerwatchError(
            f"No point in {path} is within {half_width:g} m of the centreline; the nearest is "
            f"{columns['offset'].min():.1f} m away. Check that both files use metres and the same axes."
        )

    outcomes = np.full(len(steps), Outcome.TIMEOUT.value, "U13")
    if stated := texts.get("outcome"):
        known = [name.lower() or UNDECIDED for name in stated.names]
        if unknown := set(known) - {*Outcome, UNDECIDED}:
            raise SteerwatchError(
                f"{path} has the outcome {min(unknown)!r}. Use {', '.join(Outcome)}, or rename that column."
            )
        outcomes = np.array(known, "U13")[stated.codes[order][starts + steps - 1]]
    if finish is not None:
        arrived = np.maximum.reduceat(columns["along"], starts) >= finish
        outcomes[(outcomes == Outcome.TIMEOUT) & arrived] = Outcome.COMPLETED
    evidence = Evidence(
        source=str(path),
        cell=Cell(name=path.stem, route=tuple(map(tuple, centreline.tolist()))),
        episodes=names,
        steps=steps,
        outcomes=outcomes,
        columns=lambda wanted: {name: columns[name] for name in wanted if name in columns},
        half_width=0.0,  # whatever corridor a stated outcome had, it is not known
        rule=StoppingRule(episodes=len(steps)),
        knows_completion=finish is not None or stated is not None,
    )
    return replace(judged_again(evidence, half_width, horizon), notes=_notes(evidence))


def _refuse_jumps(
    path: Path, x: Values, y: Values, episode: NDArray[np.intp], names: list[str], limit: float | None
) -> None:
    moved = np.hypot(np.diff(x), np.diff(y)) * (np.diff(episode) == 0)
    if limit is None:
        limit = max(LEAST_JUMP, JUMP_FACTOR * float(np.median(moved[moved > 0]))) if moved.any() else LEAST_JUMP
    if len(jumps := np.flatnonzero(moved > limit)):
        row = jumps[0]
        point = row - np.searchsorted(episode, episode[row]) + 1
        raise SteerwatchError(
            f"{path}: episode {names[episode[row]]} has a jump of {moved[row]:.1f} m after its point {point}, from "
            f"({x[row]:g}, {y[row]:g}) to ({x[row + 1]:g}, {y[row + 1]:g}); {len(np.unique(episode[jumps]))} of "
            f"{len(names)} episodes jump over {limit:.0f} m. Poses before such a jump are often left over from the "
            "episode before. Remove them or, if the car really moves so far between points, raise --max-jump."
        )


def _notes(evidence: Evidence) -> tuple[str, ...]:
    x, y, along = evidence.columns(["x", "y", "along"]).values()
    starts, notes = evidence.starts, []
    prints = np.column_stack([evidence.steps, np.add.reduceat(x, starts), np.add.reduceat(y, starts)])
    if copies := len(starts) - len(np.unique(prints, axis=0)):
        notes.append(f"{copies} episodes repeat another exactly. The intervals hold only for independent episodes.")
    if not evidence.knows_completion:
        covered = np.maximum.reduceat(along, starts) - np.minimum.reduceat(along, starts)
        notes.append(
            f"Episodes cover {covered.min():.0f} to {covered.max():.0f} m of the centreline. "
            "Give --finish METRES to count the completed ones."
        )
    return tuple(f"{evidence.cell.name}: {note}" for note in notes)
