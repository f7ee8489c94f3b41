"""Concepts from a user's table: theories of its own columns, or labels for the frames of runs."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...errors import SteerwatchError
from ...monitor.tabular.tables import Table, below_header, plain, read_rows, written_number
from .clauses import MAX_CONCEPTS, Reals
from .induction import PRICE, Prices
from .results import Analysis
from .splits import TEST, assign_parts
from .theories import InductionData, find_theory

MIN_ROWS = 20
MAX_ROWS = 1_000_000
MAX_STEP = 2**31 - 1  # as a log stores them
GROUPS = "episode", "drive", "group"  # rows that share one of these are held out together
STEPS = "step", "frame"
TRUTH = {
    **dict.fromkeys(("true", "t", "yes", "y"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n"), 0.0),
    **dict.fromkeys(("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"), np.nan),
}


def table_theories(path: str | Path, targets: Sequence[str], price: float = PRICE, seed: int = 0) -> Analysis:
    """A theory of each target column, in terms of the other columns that hold only yes and no."""
    table = _open(Path(path), [[target] for target in targets], ", ".join(targets))
    wanted = {column: table.names[column] for column in map(table.find, targets) if column is not None}
    group = next((column for column in map(table.find, GROUPS) if column not in (None, *wanted)), None)
    concepts, notes = _concepts(table, [*wanted, group])
    outputs = {name: _truths(table, column, required=True) for column, name in wanted.items()}
    complete = ~np.isnan([*concepts.values(), *outputs.values()]).any(axis=0)
    if not complete.all():
        line = table.rows[int(complete.argmin())].line
        notes.append(f"{(~complete).sum():,} rows with an empty cell were left out, the first on line {line}.")
    if complete.sum() < MIN_ROWS:
        raise SteerwatchError(f"{path} has {complete.sum()} complete rows, and a theory needs {MIN_ROWS}. Add more.")
    groups = np.arange(complete.size) if group is None else np.array(table.texts(group))
    marks = np.column_stack([output[complete] == value for output in outputs.values() for value in (0, 1)])
    held_out = assign_parts(groups[complete], marks, np.random.default_rng(seed)) == TEST
    if group is not None and not held_out.any():
        raise SteerwatchError(f"{path} has only one {table.names[group]}, so none can be held out. Remove that column.")
    values = np.column_stack(list(concepts.values()))[complete] == 1
    theories = []
    for name, output in outputs.items():
        if np.ptp(output[complete]) == 0:
            raise SteerwatchError(f"{path}: {name} is the same in every row. Add rows with the other answer.")
        data = InductionData(list(concepts), values, output[complete] == 1, held_out)
        theories.append(find_theory(name, data, Prices(price)))
    return Analysis(
        theories=tuple(theories),
        notes=tuple(notes),
        frames=len(values),
        held_out_by="rows" if group is None else f"rows, by {table.names[group]}",
        sources=(str(path),),
        seed=seed,
    )


@dataclass(frozen=True)
class FrameLabels:
    rows: dict[tuple[int, int, int], int]  # by the run's place among those given, episode and step
    concepts: dict[str, Reals]
    notes: list[str]


def read_labels(path: Path, runs: Sequence[Path]) -> FrameLabels:
    """A table with `step`, `episode` unless that is 0, `run` if there are several, and a column for each concept."""
    table = _open(path, [STEPS, ["run"]], "run and step") if len(runs) > 1 else _open(path, [STEPS], "step")
    run = table.find("run")
    episode = table.find("episode")
    step = table.find(*STEPS)
    names = [folder.resolve().name for folder in runs]
    given = [names[0]] * len(table.rows) if run is None else [Path(text).name for text in table.texts(run)]
    numbers = ([0.0] * len(table.rows) if column is None else _counts(table, column) for column in (episode, step))
    rows: dict[tuple[int, int, int], int] = {}
    for index, (row, name, *place) in enumerate(zip(table.rows, given, *numbers, strict=True)):
        where = f"{path}, line {row.line}"
        if names.count(name) != 1:
            raise SteerwatchError(f"{where}: the run {name!r} must name exactly one of the folders {', '.join(names)}.")
        if not all(value.is_integer() and 0 <= value <= MAX_STEP for value in place):
            raise SteerwatchError(f"{where}: episodes and steps are whole numbers, 0 to {MAX_STEP:,}. Correct the row.")
        earlier = rows.setdefault((names.index(name), int(place[0]), int(place[1])), index)
        if earlier != index:
            raise SteerwatchError(f"{where}: this frame is also on line {table.rows[earlier].line}. Keep one row.")
    return FrameLabels(rows, *_concepts(table, [run, episode, step]))


def _counts(table: Table, column: int) -> list[float]:
    """Beside a plain 500, 1.000 and 1,000 could be one or a thousand."""
    texts = table.texts(column)
    if any(map(str.isdecimal, texts)):
        for row, text in zip(table.rows, texts, strict=True):
            if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
                raise SteerwatchError(f"{table.path}, line {row.line}: write {text!r} without a point or a comma.")
    return table.numbers(column)


def _open(path: Path, wanted: Sequence[Collection[str]], described: str) -> Table:
    if not path.is_file():
        raise SteerwatchError(f"There is no table at {path}. Give a CSV file.")
    rows = read_rows(path)
    table = below_header(path, rows, wanted)
    if table is None or not table.rows:
        header = max((row.cells for row in rows[:10]), key=len, default=[])
        raise SteerwatchError(f"{path} needs a header with {described}, and rows below it. It has {header[:30]}.")
    if len(table.rows) > MAX_ROWS or len(table.names) > MAX_CONCEPTS:
        raise SteerwatchError(f"{path} is over the limit of {MAX_ROWS:,} rows and {MAX_CONCEPTS} columns. Trim it.")
    return table


def _concepts(table: Table, reserved: Collection[int | None]) -> tuple[dict[str, Reals], list[str]]:
    concepts = {}
    ignored = []
    for column, name in enumerate(table.names):
        if column in reserved:
            continue
        values = _truths(table, column)
        if np.isnan(values).all():
            ignored.append(repr(name))
        elif not plain(name) or name.startswith("!") or not name.isprintable():
            raise SteerwatchError(
                f"{table.path}: column {column + 1} is named {name!r}. Give it a name on one line, not starting with !."
            )
        else:
            table.find(name)  # refuses a second column of this name
            concepts[name] = values
    if not concepts:
        raise SteerwatchError(f"{table.path} has no concepts. Add columns of 1 and 0, true and false, or yes and no.")
    return concepts, [f"Not yes-or-no columns, so not used: {', '.join(ignored)}."] if ignored else []


def _truth(text: str) -> float:
    """1, 0, NaN for unknown, or -1 for anything else."""
    value = written_number(text)
    return value if value in (0, 1) else TRUTH.get(text.casefold(), -1.0)


def _truths(table: Table, column: int, required: bool = False) -> Reals:
    """1, 0 and NaN. All NaN for a column of something else; one that is nearly all yes and no holds a mistake."""
    texts = table.texts(column)
    meaning = {text: _truth(text) for text in set(texts)}
    values = np.fromiter(map(meaning.__getitem__, texts), np.float64, len(texts))
    strange = values < 0
    if not strange.any():
        return values
    if required or strange.sum() <= 0.1 * (values >= 0).sum():
        first = int(strange.argmax())
        raise SteerwatchError(
            f"{table.path}, line {table.rows[first].line}: {table.names[column]!r} is {texts[first]!r}. "
            "Write 1 or 0, true or false, or yes or no" + ("." if required else ", or remove the column.")
        )
    return np.full(len(texts), np.nan)
