"""A run's steps as CSV or Parquet, an episode at a time."""

import json
from collections.abc import Iterator
from contextlib import closing
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv, parquet

from ..files import new_file
from .logformat import EPISODE_COLUMNS
from .run import Run
from .safety.evidence import from_run
from .safety.logged import shared_numbers
from .safety.trajectories.exported import About

EPISODES_AT_ONCE = 256
NOT_TEXT = {"seed": pa.int64(), "cell": pa.int64(), "monitor": pa.bool_(), "counted": pa.bool_()}  # of EPISODE_COLUMNS


def export(run: Run, out: Path) -> int:
    """Write the table, as CSV or else Parquet by the ending of `out`, and give its number of rows."""
    suffix = out.suffix.lower()
    writing = csv.CSVWriter if suffix == ".csv" else parquet.ParquetWriter  # pyright: ignore[reportPrivateImportUsage]
    schema = _table(run.rows(-1), run.codes, dict.fromkeys(EPISODE_COLUMNS), []).schema
    written = 0
    with new_file(out), closing(writing(out, schema)) as writer:
        for tables in batched(_episodes(run, for_spreadsheets=suffix == ".csv"), EPISODES_AT_ONCE):
            joined = pa.concat_tables(tables)
            writer.write_table(joined)
            written += len(joined)
    return written


def _episodes(run: Run, for_spreadsheets: bool) -> Iterator[pa.Table]:
    text = not_a_formula if for_spreadsheets else str
    codes = {column: list(map(text, names)) for column, names in run.codes.items()}
    cells = {cell.number: cell for cell in from_run(run)}
    shared = shared_numbers(run)
    about = {number: About.of(cell).model_dump(mode="json") for number, cell in cells.items()}
    counted = {episode for cell in cells.values() for episode in cell.episodes.tolist()}
    episodes = [row for row in run.episode_rows() if row[1] in shared]
    stepless = [about[number] for number in sorted(cells.keys() - {shared[row[1]] for row in episodes})]
    for episode, number, seed, steps, outcome in episodes:
        cell = cells[shared[number]]
        labels = cell.identity.labels
        constants = {
            "scenario": text(labels.scenario),
            "seed": seed,
            "outcome": outcome or "",
            "run": cell.identity.run,
            "cell": cell.number,
            "model": text(labels.model),
            "monitor": labels.monitor,
            "policy": labels.policy or "",
            "counted": episode in counted,
        }
        # Each episode tells of its own cell, so that any choice of episodes can be read. The first also tells of the
        # cells that have no steps, spread over its rows since a spreadsheet's cells are small.
        told = [about[cell.number], *stepless]
        stepless = []
        spread = [told[row::steps] for row in range(min(len(told), steps))]
        yield _table(run.rows(episode)[:steps], codes, constants, spread)


def _table(
    rows: NDArray[Any], codes: dict[str, list[str]], constants: dict[str, Any], about: list[list[Any]]
) -> pa.Table:
    columns = {name: pa.array(np.ascontiguousarray(rows[name]), from_pandas=True) for name in rows.dtype.names or ()}
    for name, meanings in codes.items():
        columns[name] = pa.array(meanings).take(columns[name])
    for name, value in constants.items():
        columns[name] = pa.repeat(pa.scalar(value, NOT_TEXT.get(name, pa.string())), len(rows))
    texts = pa.array([json.dumps(cells, separators=(",", ":")) for cells in about], pa.string())
    columns["about"] = pa.concat_arrays([texts, pa.nulls(len(rows) - len(texts), pa.string())])
    return pa.table(columns)


def not_a_formula(name: str) -> str:
    """A spreadsheet would run a name that begins like one."""
    return f"'{name}" if name.lstrip()[:1] in tuple("=+-@") else name
