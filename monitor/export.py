"""A run's steps as CSV or Parquet, an episode at a time."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from ..errors import SteerwatchError
from ..files import new_file
from .run import Run


def export(run: Run, out: Path) -> int:
    """Write the table and give its number of rows."""
    suffix = out.suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise SteerwatchError(f"Cannot tell a format from {out.name!r}. End --out with .csv or .parquet.")
    episodes, written = run.episodes(), 0

    def table(episode: int, name: str, seed: int, outcome: object) -> pa.Table:
        rows, codes = run.rows(episode), run.settings.get("codes", {})
        columns = {key: pa.array(np.ascontiguousarray(rows[key]), from_pandas=True) for key in rows.dtype.names or ()}
        columns |= {key: pa.array(names).take(columns[key]) for key, names in codes.items()}
        # A spreadsheet would run a name that begins like a formula.
        name = f"'{name}" if suffix == ".csv" and name.lstrip()[:1] in tuple("=+-@") else name
        same = {"scenario": name, "seed": seed, "outcome": outcome if isinstance(outcome, str) else ""}
        return pa.table(columns | {key: pa.repeat(value, len(rows)) for key, value in same.items()})

    schema = table(-1, "", 0, "").schema
    with new_file(out), closing((csv.CSVWriter if suffix == ".csv" else parquet.ParquetWriter)(out, schema)) as writer:  # pyright: ignore[reportPrivateImportUsage]
        waiting: list[pa.Table] = []
        for position, (episode, cell, seed, _, outcome) in enumerate(episodes.itertuples(index=False), 1):
            waiting.append(table(episode, run.cells[cell].name, seed, outcome))
            if len(waiting) == 256 or position == len(episodes):
                writer.write_table(joined := pa.concat_tables(waiting))
                written, waiting = written + len(joined), []
    return written
