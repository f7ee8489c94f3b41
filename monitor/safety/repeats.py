"""Counting each episode once, however many runs and files hold it."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...scenarios.runner import Outcome
from .evidence import Evidence
from .logged import FAILED, UNDECIDED

PATH_RESOLUTION = 1e-6  # metres: coarser than what saving a table again rounds away

Hashes = NDArray[np.uint64]


def path_hashes(x: NDArray[Any], y: NDArray[Any], steps: NDArray[np.int64]) -> Hashes:
    """Of each episode's points, in their order."""
    starts = np.cumsum(steps) - steps
    mixed = (np.arange(len(x)) - np.repeat(starts, steps)).astype(np.uint64)
    for values in (x, y):
        mixed += (np.rint(values / PATH_RESOLUTION) + 0.0).view(np.uint64)  # adding 0 takes the sign off -0
        for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # SplitMix64's finaliser
            mixed ^= mixed >> np.uint64(31)
            mixed *= np.uint64(factor)
    return np.add.reduceat(mixed, starts)


def without_own_repeats(cell: Evidence) -> Evidence:
    """Of a cell from other people's trajectories."""
    assert cell.keys is not None
    first = np.zeros(len(cell.keys), np.bool_)
    first[np.unique(_marks(cell), return_index=True)[1]] = True
    if not first.all():
        cell = cell.only(first).noting(f"{(~first).sum()} episodes repeat another exactly, and are counted once.")
    assert cell.keys is not None
    alike = len(cell.keys) - len(np.unique(cell.keys))
    if alike:
        return cell.noting(
            f"{alike} episodes repeat another's path, with and without a collision. "
            "The intervals hold only for independent episodes."
        )
    return cell


def counted_once(cells: Sequence[Evidence]) -> list[Evidence]:
    """The cells in their order, less each episode that another holds too. That one says so in a note.

    Logged episodes are the same if one controller drove the same conditions with the same seed. Such a cell is kept
    or dropped whole, since its stopping rule is about all of it. Other people's are the same if their paths are.
    """
    if len(cells) < 2:
        return list(cells)
    kept: dict[int, Evidence] = {}
    alike: dict[Hashable, list[int]] = defaultdict(list)
    logged: list[int] = []
    for place in sorted(range(len(cells)), key=lambda place: _precedence(cells[place])):
        cell = cells[place]
        if cell.keys is None or not cell.counts:
            kept[place] = cell
            continue
        own = alike[_group(cell)]
        for other in own if cell.identity.run else [*own, *logged]:
            kept[other], cell = _reconciled(kept[other], cell)
            if cell is None:
                break
        else:
            kept[place] = cell
            own.append(place)
            if cell.identity.run:
                logged.append(place)
    return _distinguished([kept[place] for place in sorted(kept)])


def _precedence(cell: Evidence) -> tuple[bool, int, int, int, bool]:
    """A logged cell comes first, then the larger, then the one with more failures, so that order changes nothing."""
    return not cell.identity.run, -cell.size, -cell.count(*FAILED), cell.count(UNDECIDED), cell.run is None


def _group(cell: Evidence) -> Hashable:
    identity = cell.identity
    if identity.run:
        return identity.conditions, identity.controller
    return identity.labels.model, identity.labels.monitor, identity.labels.policy


def _reconciled(kept: Evidence, cell: Evidence) -> tuple[Evidence, Evidence | None]:
    """`kept`, and what is left of `cell` beside it."""
    if cell.identity.run:
        if not _repeats(kept, cell):
            return kept, cell
        note = f"{cell.source} repeats some or all of these episodes, which are counted once."
        return kept.noting(note) if cell.size else kept, None
    assert cell.keys is not None
    repeated = np.isin(cell.keys, _paths(kept)) if kept.identity.run else np.isin(_marks(cell), _marks(kept))
    if not repeated.any():
        return kept, cell
    note = f"{cell.source} repeats {repeated.sum()} of these episodes, which are counted once."
    return kept.noting(note), None if repeated.all() else cell.only(~repeated)


def _repeats(kept: Evidence, cell: Evidence) -> bool:
    """Of two logged cells with the same conditions and controller."""
    assert kept.keys is not None and cell.keys is not None
    same_run = kept.identity.run == cell.identity.run
    same_seeds = not len(cell.keys) or bool(np.isin(cell.keys, kept.keys).any())
    if not cell.identity.model:  # nothing but its driving tells one controller of a user's from another
        return same_seeds and bool(np.isin(_paths(cell), _paths(kept)).all())
    return kept.number == cell.number if same_run else same_seeds  # a sweep may have one model under two names


def _paths(cell: Evidence) -> Hashes:
    columns = cell.columns(["x", "y"]) if len(cell.steps) else {}
    return path_hashes(columns["x"], columns["y"], cell.steps) if len(columns) == 2 else np.empty(0, np.uint64)


def _marks(cell: Evidence) -> Hashes:
    """A collision is not lost to a twin that had none."""
    assert cell.keys is not None
    return cell.keys + (cell.outcomes == Outcome.COLLISION).astype(np.uint64)


def _distinguished(cells: list[Evidence]) -> list[Evidence]:
    """Different models of one name, and different custom rules, get the start of their digests in their labels."""
    models: dict[str, set[str]] = defaultdict(set)
    policies: set[str] = set()
    for identity in (cell.identity for cell in cells if cell.identity.model):
        models[identity.labels.model].add(identity.model)
        if identity.labels.policy == "custom":
            policies.add(identity.rules)

    def renamed(cell: Evidence) -> Evidence:
        identity = cell.identity
        changes = {}
        if identity.model and len(models[identity.labels.model]) > 1:
            changes["model"] = f"{identity.labels.model} {identity.model[:6]}".strip()
        if identity.labels.policy == "custom" and len(policies) > 1:
            changes["policy"] = f"custom {identity.rules[:6]}"
        return cell.labelled(**changes) if changes else cell

    return list(map(renamed, cells))
