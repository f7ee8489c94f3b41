"""Write a run's steps as a table."""

from pathlib import Path
from typing import Annotated

from ...monitor.export import export as write_table
from ...monitor.run import Run
from .arguments import Location, as_path
from .options import (
    Option,
)
from .result import Result


class ExportResult(Result):
    rows: int
    path: Path

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return f"{self.rows} rows are in {self.path}"


def export(
    run: Annotated[Location, Option("A run's folder.")],
    *,
    out: Annotated[Location, Option("A new .csv or .parquet file.")],
) -> ExportResult:
    """`out` is a new .csv or .parquet file."""
    path = as_path(out)
    return ExportResult(rows=write_table(Run(as_path(run)), path), path=path)
