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

from ...errors import SteerwatchError
from ...files import new_file
from ..run import Run
from ..safety.evidence import from_run
from ..safety.trajectories.exported import About
from ..safety.logged import shared_numbers

EPISODES_AT_ONCE = 256
ADDED = {
    "scenario": pa.string(),
    "seed": pa.int64(),
    "outcome": pa.string(),
    "run": pa.string(),
    "cell": pa.int64(),
    "model": pa.string(),
    "monitor": pa.bool_(),
    "policy": pa.string(),
    "counted": pa.bool_(),
}
"""The columns that are the same throughout an episode."""


def export(run: Run, out: Path) -> int:
    """Write the table and give its number of rows."""
    suffix = out.suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise SteerwatchError(f"Cannot tell a format from {out.name!r}. End --out with .csv or .parquet.")
    writing = csv.CSVWriter if suffix == ".csv" else parquet.ParquetWriter  # pyright: ignore[reportPrivateImportUsage]
    schema = _table(run, run.rows(-1), dict.fromkeys(ADDED), []).schema
    written = 0
    with new_file(out), closing(writing(out, schema)) as writer:
        for tables in batched(_episodes(run, for_spreadsheets=suffix == ".csv"), EPISODES_AT_ONCE):
            writer.write_table(joined := pa.concat_tables(tables))
            written += len(joined)
    return written


def _episodes(run: Run, for_spreadsheets: bool) -> Iterator[pa.Table]:
    cells = {cell.number: cell for cell in from_run(run)}
    shared = shared_numbers(run)
    about = {number: About.of(cell).model_dump(mode="json") for number, cell in cells.items()}
    counted = {episode for cell in cells.values() for episode in cell.episodes.tolist()}
    episodes = [row for row in run.episode_rows() if row[1] in shared]
    stepless = [about[number] for number in sorted(cells.keys() - {shared[row[1]] for row in episodes})]
    for episode, number, seed, steps, outcome in episodes:
        cell = cells[shared[number]]
        labels = cell.identity.labels
        same = {
            "scenario": _as_text(labels.scenario) if for_spreadsheets else labels.scenario,
            "seed": seed,
            "outcome": outcome or "",
            "run": cell.identity.run,
            "cell": cell.number,
            "model": _as_text(labels.model) if for_spreadsheets else labels.model,
            "monitor": labels.monitor,
            "policy": labels.policy or "",
            "counted": episode in counted,
        }
        # Each episode tells of its own cell, so that any choice of episodes can be read. The first also tells of the
        # cells that have no steps, spread over its rows since a spreadsheet's cells are small.
        told = [about[cell.number], *stepless]
        stepless = []
        yield _table(run, run.rows(episode)[:steps], same, [told[row::steps] for row in range(min(len(told), steps))])


def _table(run: Run, rows: NDArray[Any], same: dict[str, Any], about: list[list[Any]]) -> pa.Table:
    columns = {key: pa.array(np.ascontiguousarray(rows[key]), from_pandas=True) for key in rows.dtype.names or ()}
    columns |= {key: pa.array(names).take(columns[key]) for key, names in run.settings.get("codes", {}).items()}
    columns |= {key: pa.repeat(pa.scalar(same[key], kind), len(rows)) for key, kind in ADDED.items()}
    texts = pa.array([json.dumps(cells, separators=(",", ":")) for cells in about], pa.string())
    columns["about"] = pa.concat_arrays([texts, pa.nulls(len(rows) - len(texts), pa.string())])
    return pa.table(columns)


def _as_text(name: str) -> str:
    """A spreadsheet would run a name that begins like a formula."""
    return f"'{name}" if name.lstrip()[:1] in tuple("=+-@") else name
