"""The rows of a table of trajectories, gathered into episodes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....errors import SteerwatchError
from ...tabular.columns import Numbers, Texts
from ..evidence import Columns

MAX_METRES = 1e8
LEAST_JUMP = 10.0  # a jump is longer than these metres...
JUMP_FACTOR = 10  # ...and than so many usual steps
STEP_FACTOR = 1.5  # times its longest step that a car may go in another

Codes = NDArray[np.intp]


@dataclass(frozen=True)
class Trajectories:
    """Episode after episode, each in the order of time."""

    path: Path
    numbers: Numbers
    texts: dict[str, Texts]
    steps: NDArray[np.int64]

    @property
    def starts(self) -> NDArray[np.int64]:
        return np.cumsum(self.steps) - self.steps

    def columns(self, wanted: Sequence[str]) -> Columns:
        return {name: self.numbers[name] for name in wanted if name in self.numbers}

    def rows(self, chosen: Any, steps: NDArray[np.int64]) -> "Trajectories":
        """Some rows, as episodes of these lengths."""
        numbers = {name: values[chosen] for name, values in self.numbers.items()}
        texts = {name: Texts(names, codes[chosen]) for name, (names, codes) in self.texts.items()}
        return Trajectories(self.path, numbers, texts, steps)

    def first(self, name: str) -> list[str]:
        """Each episode's text in its first row. Empty without that column."""
        if name not in self.texts:
            return [""] * len(self.steps)
        names, codes = self.texts[name]
        return [names[code] for code in codes[self.starts].tolist()]

    def says(self, name: str, test: Callable[[str], bool]) -> NDArray[np.bool_]:
        """Whether each row's text, in lower case, passes the test. False without that column."""
        if name not in self.texts:
            return np.zeros(self.steps.sum(), np.bool_)
        names, codes = self.texts[name]
        return np.array([test(text.lower()) for text in names])[codes]

    def in_any_row(self, flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return np.logical_or.reduceat(flags, self.starts)

    def split(self, labels: Codes) -> Iterator["Trajectories"]:
        """Each series of episodes that have the same label."""
        edges = [*np.flatnonzero(np.diff(labels, prepend=-1)).tolist(), len(labels)]
        rows = np.append(self.starts, self.steps.sum())
        for begin, end in pairwise(edges):
            yield self.rows(slice(rows[begin], rows[end]), self.steps[begin:end])


def require_metres(path: Path, numbers: Numbers) -> None:
    for name in ("x", "y"):
        if name in numbers and (np.abs(numbers[name]) > MAX_METRES).any():
            raise SteerwatchError(f"{path} has an {name} beyond {MAX_METRES:,.0f}. Correct it, and use metres.")


def combined(columns: Sequence[NDArray[Any]], rows: int) -> Codes:
    """A number for each combination of values, in order of first appearance."""
    changes = np.zeros(rows, np.bool_)
    changes[:1] = True
    for values in columns:
        changes[1:] |= values[1:] != values[:-1]
    firsts = np.flatnonzero(changes)
    codes = np.zeros(len(firsts), np.intp)
    for values in columns:
        own = np.unique(values[firsts], return_inverse=True)[1]
        _, earliest, codes = np.unique(codes * len(firsts) + own, return_index=True, return_inverse=True)
        codes = np.argsort(np.argsort(earliest))[codes]
    return np.repeat(codes, np.diff(firsts, append=rows))


def gathered(path: Path, numbers: Numbers, texts: dict[str, Texts], group: Codes, label: Codes) -> Trajectories:
    """Each group's episodes together. Rows with the same label are one episode, unless it starts over.

    Joined files repeat their episode numbers. Rows may also be interleaved, or with a clock in any order.
    """
    table = Trajectories(path, numbers, texts, np.array([len(label)]))
    order = np.lexsort([label, group])
    if (np.diff(order) != 1).any():
        table = table.rows(order, table.steps)
    new = np.diff(label[order], prepend=-1) != 0
    new |= _begun_again(table, new, order)
    name = _clock(table.numbers, new)
    if name is None:
        return table.rows(slice(None), lengths_from(new))
    clock = table.numbers[name]
    back = np.append(False, clock[1:] < clock[:-1]) & ~new
    part = np.cumsum(new | back)
    if not back.any() or _starts_over(clock, new, back):
        table = table.rows(slice(None), lengths_from(new | back))
    else:
        by_clock = np.lexsort([clock, np.cumsum(new)])
        table = table.rows(by_clock, lengths_from(new))
        part = part[by_clock]
    _refuse_two_places(table, name, part)
    return table


def _clock(numbers: Numbers, new: NDArray[np.bool_]) -> str | None:
    """The column that tells the order of time: it is complete, and changes within an episode."""
    for name in ("step", "time"):
        if name in numbers and np.isfinite(numbers[name]).all() and (np.diff(numbers[name]) != 0)[~new[1:]].any():
            return name
    return None


def naming(path: Path, numbers: Numbers, texts: dict[str, Texts], columns: Sequence[str]) -> list[str]:
    """Those of these columns that name a whole episode. Others of such a name change as the car drives on."""
    present = [name for name in columns if name in texts]
    if not present:
        return []
    episode = texts["episode"]
    order = np.argsort(episode.codes, kind="stable")
    new = np.diff(episode.codes[order], prepend=-1) != 0
    numbers = {name: values[order] for name, values in numbers.items()}
    moved = np.append(0, np.hypot(np.diff(numbers["x"]), np.diff(numbers["y"])))
    again = _apart(order) & ~new
    follows = ~new if _interleaved(again, new) else ~new & ~again
    clock = _clock(numbers, new)
    if clock:
        follows &= np.diff(numbers[clock], prepend=0) > 0
    found = []
    for name in present:
        codes = texts[name].codes[order]
        changes = (np.diff(codes, prepend=0) != 0) & ~new
        on_the_way = changes & follows & (moved <= STEP_FACTOR * moved[follows & ~changes].max(initial=0))
        is_state = on_the_way.any() and (on_the_way == changes).all() and name != "model"
        mingled = 4 * (changes & ~on_the_way).sum() > (~new).sum()  # the rows of several episodes, by turns
        if is_state:
            continue
        if on_the_way.any() and not mingled:
            row = int(on_the_way.argmax())
            before, after = (texts[name].names[code] for code in codes[row - 1 : row + 1])
            raise SteerwatchError(
                f"{path}: the {name} changes from {before!r} to {after!r} in the course of episode "
                f"{episode.names[episode.codes[order[row]]]}. Give each row of an episode the same, or rename that "
                "column."
            )
        found.append(name)
    return found


def lengths_from(new: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Of the episodes that begin at these rows."""
    return np.diff(np.flatnonzero(new), append=len(new))


def _starts_over(clock: NDArray[Any], new: NDArray[np.bool_], back: NDArray[np.bool_]) -> bool:
    """Whether, wherever a label's clock goes back, it goes back to its beginning."""
    parts = np.flatnonzero(new | back)
    sizes = lengths_from(new | back)
    labels = np.flatnonzero(new[parts])
    latest = np.maximum.reduceat(clock[parts], labels)
    exactly = latest == np.minimum.reduceat(clock[parts], labels)
    second = np.where(sizes > 2, clock[parts + (sizes > 1)], -np.inf)
    within_a_step = latest < np.minimum.reduceat(second, labels)
    return bool((exactly | within_a_step).all())


def _refuse_two_places(table: Trajectories, name: str, part: Codes) -> None:
    """Rows that follow one another may share a time, since clocks can be coarse. None share a step."""
    clock = table.numbers[name]
    twice = (clock[1:] == clock[:-1]) & (_moves(table) > 0)
    twice[table.starts[1:] - 1] = False
    if name == "time":
        twice &= np.diff(part) != 0
    if twice.any():
        row = int(twice.argmax())
        names, codes = table.texts["episode"]
        raise SteerwatchError(
            f"{table.path}: episode {names[codes[row]]} is in two places at {name} {clock[row]:g}, as when "
            "files that share episode numbers are joined. Add a `study` column, or give each file by itself."
        )


def _begun_again(table: Trajectories, new: NDArray[np.bool_], order: Codes) -> NDArray[np.bool_]:
    """The rows where a label comes up again after others, if as a rule the car is then back at its start."""
    again = _apart(order) & ~new
    if _interleaved(again, new) or not again.any():
        return np.zeros(len(new), np.bool_)
    places = table.numbers["x"] + 1j * table.numbers["y"]
    from_start = np.abs(places - np.repeat(places[new], lengths_from(new)))
    blocks = np.flatnonzero(new | again)
    farthest_before = np.roll(np.maximum.reduceat(from_start, blocks), 1)[again[blocks]]
    back_at_start = from_start[again] < farthest_before / 2
    return again & (back_at_start.mean() >= 0.5)


def _apart(order: Codes) -> NDArray[np.bool_]:
    """Whether each row, in this order, stood in the file elsewhere than straight after the one before it."""
    return np.append(False, np.diff(order) != 1)


def _interleaved(again: NDArray[np.bool_], new: NDArray[np.bool_]) -> bool:
    return bool(2 * again.sum() > (~new).sum())


def _moves(table: Trajectories) -> NDArray[np.float64]:
    return np.hypot(np.diff(table.numbers["x"]), np.diff(table.numbers["y"]))


def _usual(moved: NDArray[np.float64]) -> float:
    return float(np.median(moved[moved > 0])) if moved.any() else 0.0


def refuse_jumps(table: Trajectories, limit: float | None) -> None:
    moved = _moves(table)
    moved[table.starts[1:] - 1] = 0
    if limit is None:
        limit = max(LEAST_JUMP, JUMP_FACTOR * _usual(moved))
    jumps = np.flatnonzero(moved > limit)
    if len(jumps):
        episodes = np.searchsorted(table.starts, jumps, "right") - 1
        row = jumps[0]
        x, y = table.numbers["x"], table.numbers["y"]
        raise SteerwatchError(
            f"{table.path}: episode {table.first('episode')[episodes[0]]} has a jump of {moved[row]:.1f} m after its "
            f"point {row - table.starts[episodes[0]] + 1}, from ({x[row]:g}, {y[row]:g}) to ({x[row + 1]:g}, "
            f"{y[row + 1]:g}); {len(np.unique(episodes))} of {len(table.steps)} episodes jump over {limit:.0f} m. "
            "Poses before such a jump are often left over from the episode before. Remove them, or give two episodes "
            "two numbers, or, if the car really moves so far between points, raise --max-jump."
        )
