"""Other people's trajectories, from a table."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ....errors import SteerwatchError
from ....scenarios.route import Points
from ....scenarios.runner import Outcome
from ...logformat import Cell
from ...tabular.columns import read_columns
from ..evidence import Evidence, judged_again, require_positive, settled
from ..identity import Identity, Labels
from ..repeats import path_hashes, without_own_repeats
from ..stopping import Whole
from .corridor import arrivals, project
from .stated import STATING, faults, people_drove, stated_outcomes, switch, until_collision
from .table import Trajectories, combined, gathered, naming, refuse_jumps, require_metres

UNCERTAINTY_COLUMNS = ("confidence", "mutual_information")
CONTROLLER_COLUMNS = ("model", "controller", "policy", "monitor")  # each controller of a file is a cell of its own
MAX_CONTROLLERS = 2000
STUDY_COLUMNS = ("study", "scenario", "run", "cell")  # the same episode number in another of these is another episode


@dataclass(frozen=True)
class Corridor:
    """How a file's trajectories are judged. An export brings its own route and width, so it needs none of this."""

    centreline: Points | None = None
    half_width: float | None = None
    horizon: float | None = None
    finish: float | None = None
    max_jump: float | None = None

    def __post_init__(self) -> None:
        require_positive(half_width=self.half_width, horizon=self.horizon, finish=self.finish, max_jump=self.max_jump)
        if self.finish is not None and self.centreline is None:
            raise SteerwatchError("--finish is a distance along a centreline. Give --centreline FILE too.")

    @property
    def route(self) -> tuple[tuple[float, float], ...]:
        return () if self.centreline is None else tuple(map(tuple, self.centreline.tolist()))

    def measured(self, table: Trajectories, half_width: float) -> Trajectories:
        """With each point's `offset` from the centreline, and its place `along` it."""
        assert self.centreline is not None
        offset, along = project(table.numbers["x"], table.numbers["y"], self.centreline)
        if offset.min() > half_width:
            raise SteerwatchError(
                f"No point in {table.path} is within {half_width:g} m of the centreline; the nearest is "
                f"{offset.min():.1f} m away. Check that both files use metres and the same axes."
            )
        return replace(table, numbers=table.numbers | {"offset": offset, "along": along})

    def outcomes(self, table: Trajectories, half_width: float) -> NDArray[np.str_]:
        """As stated, except that a finish line decides which episodes completed."""
        outcomes = stated_outcomes(table)
        if self.finish is not None and self.centreline is not None:
            x, y = table.numbers["x"], table.numbers["y"]
            arrived = arrivals(x, y, table.steps, self.centreline, half_width, self.finish)
            ran_on = np.isin(outcomes, [Outcome.TIMEOUT, Outcome.COMPLETED])
            outcomes[ran_on] = np.where(arrived, Outcome.COMPLETED.value, Outcome.TIMEOUT.value)[ran_on]
        return outcomes


def from_table(path: Path, corridor: Corridor) -> list[Evidence]:
    """One for each controller that the file names. An episode is safe if every point is within the corridor."""
    if corridor.centreline is None or corridor.half_width is None:
        raise SteerwatchError(f"To judge the trajectories in {path}, give --centreline FILE and --half-width METRES.")
    labelling = [*CONTROLLER_COLUMNS, *STUDY_COLUMNS, *STATING]
    numbers, texts = read_columns(path, ["x", "y"], ["episode"], ["step", "time", *UNCERTAINTY_COLUMNS], labelling)
    require_metres(path, numbers)
    rows = len(numbers["x"])
    names = naming(path, numbers, texts, [*CONTROLLER_COLUMNS, *STUDY_COLUMNS])
    controlling = [name for name in names if name in CONTROLLER_COLUMNS]
    episode = combined([texts[name].codes for name in ("episode", *names)], rows)
    controller = combined([texts[name].codes for name in controlling], rows)
    if controller.max() >= MAX_CONTROLLERS:
        raise SteerwatchError(
            f"{path} names over {MAX_CONTROLLERS:,} controllers in {', '.join(controlling)}. "
            "Split it, or rename a column that means something else."
        )
    table = gathered(path, numbers, texts, controller, episode)
    parts = table.split(combined([table.texts[name].codes[table.starts] for name in controlling], len(table.steps)))
    return [
        _evidence(part, number, _identity(part, controlling), corridor, corridor.half_width)
        for number, part in enumerate(parts)
    ]


def _evidence(table: Trajectories, number: int, identity: Identity, corridor: Corridor, half_width: float) -> Evidence:
    keys = path_hashes(table.numbers["x"], table.numbers["y"], table.steps)
    table = until_collision(table)
    refuse_jumps(table, corridor.max_jump)
    table = _timed(corridor.measured(table, half_width))
    evidence = Evidence(
        source=str(table.path),
        cell=Cell(name=table.path.stem, route=corridor.route),
        episodes=np.array(table.first("episode"), object),
        steps=table.steps,
        outcomes=corridor.outcomes(table, half_width),
        columns=table.columns,
        half_width=0.0,  # whatever corridor a stated outcome had, it is not known
        rule=Whole(episodes=len(table.steps)),
        number=number,
        knows_completion=corridor.finish is not None or "outcome" in table.texts,
        identity=identity,
        keys=keys,
        faulted=faults(table),
    )
    evidence = settled(without_own_repeats(evidence))
    if not evidence.knows_completion:
        along = table.numbers["along"]
        covered = np.maximum.reduceat(along, table.starts) - np.minimum.reduceat(along, table.starts)
        evidence = evidence.noting(
            f"Episodes cover {covered.min():.0f} to {covered.max():.0f} m of the centreline. "
            "Give --finish METRES to count the completed ones."
        )
    return judged_again(evidence, half_width, corridor.horizon)


def _timed(table: Trajectories) -> Trajectories:
    """With `time` from each episode's own start, or without it if any is missing."""
    numbers = dict(table.numbers)
    time = numbers.pop("time", None)
    if time is not None and np.isfinite(time).all():
        numbers["time"] = time - np.repeat(time[table.starts], table.steps)
    return replace(table, numbers=numbers)


def _identity(table: Trajectories, columns: list[str]) -> Identity:
    model, controller, policy, monitor = (
        table.first(name)[0] if name in columns else "" for name in CONTROLLER_COLUMNS
    )
    acting = switch(monitor)
    names = [model, controller, monitor if acting is None else ""]
    labels = Labels(
        scenario=table.path.stem, model=", ".join(filter(None, names)), monitor=acting, policy=policy or None
    )
    return Identity(labels=labels, driving="collected" if people_drove(table) else "controller")
