"""What a table of trajectories itself says of its episodes: how they ended, who drove, and what failed."""

from math import isnan

import numpy as np
from numpy.typing import NDArray

from ....errors import SteerwatchError
from ....scenarios.runner import Outcome
from ...faults import CONTROLLER_FAULTS
from ...tabular.tables import plain, written_number
from ..evidence import first_rows
from ..logged import UNDECIDED
from .table import Trajectories

COLLISION_COLUMNS = (
    *("collision", "collisions", "collided", "is_collision", "has_collided", "collision_count", "num_collisions"),
    *("collision_intensity", "crash", "crashes", "crashed"),
)
STATING = ("outcome", "driver", "cause", *COLLISION_COLUMNS)

_YES = ("true", "yes", "y", "t", "collision")
_NO = ("false", "no", "n", "f", "none", "", "-", "nan", "na", "n/a", "null")
_PEOPLE = ("expert", "person", "human")
_OUTCOMES = {plain(name): name for name in (*(outcome.value for outcome in Outcome), UNDECIDED)}


def collisions(table: Trajectories) -> NDArray[np.bool_]:
    """Whether each row says that the car collided."""
    hit = table.says("outcome", lambda text: plain(text) == Outcome.COLLISION)
    for name in COLLISION_COLUMNS:
        if name in table.texts:
            hit |= table.says(name, lambda text, name=name: _is_set(table, name, text))
    return hit


def _is_set(table: Trajectories, column: str, text: str) -> bool:
    if text in _YES or text in _NO:
        return text in _YES
    value = written_number(text)
    if isnan(value) or value < 0:
        raise SteerwatchError(f"{table.path} has {text!r} in its {column} column. Use 0 and 1, or rename that column.")
    return value > 0


def until_collision(table: Trajectories) -> Trajectories:
    """An episode ends at its first collision. One that says so on every row says nothing of when that was."""
    hit = collisions(table)
    timed = table.in_any_row(hit) & table.in_any_row(~hit)
    if not timed.any():
        return table
    steps = np.where(timed, first_rows(hit, table.starts) - table.starts + 1, table.steps)
    within = np.arange(len(hit)) - np.repeat(table.starts, table.steps)
    return table.rows(within < np.repeat(steps, table.steps), steps)


def stated_outcomes(table: Trajectories) -> NDArray[np.str_]:
    """A failure in any row, or else the last outcome given. Without that column, an episode ran to its end."""
    outcomes = np.full(len(table.steps), Outcome.TIMEOUT.value, "U13")
    if "outcome" in table.texts:
        names, codes = table.texts["outcome"]
        unknown = [name for name in names if name and plain(name) not in _OUTCOMES]
        if unknown:
            raise SteerwatchError(
                f"{table.path} has the outcome {unknown[0]!r}. Use {', '.join(Outcome)}, or rename that column."
            )
        known = np.array([_OUTCOMES.get(plain(name), UNDECIDED) for name in names], "U13")
        given = np.where(table.says("outcome", bool), np.arange(len(codes)), 0)
        outcomes = known[codes[np.maximum(np.maximum.reduceat(given, table.starts), table.starts)]]
        outcomes[table.in_any_row((known == Outcome.LEFT_SAFE_SET)[codes])] = Outcome.LEFT_SAFE_SET
    outcomes[table.in_any_row(collisions(table))] = Outcome.COLLISION
    return outcomes


def faults(table: Trajectories) -> NDArray[np.bool_]:
    """Whether the controller failed in each episode."""
    return table.in_any_row(table.says("cause", CONTROLLER_FAULTS.__contains__))


def people_drove(table: Trajectories) -> bool:
    return any(table.says(name, _PEOPLE.__contains__).any() for name in ("driver", "controller"))


def switch(text: str) -> bool | None:
    """What a cell says of the monitor being on, if that is plain."""
    return {"true": True, "on": True, "1": True, "false": False, "off": False, "0": False}.get(text.lower())
