from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..options import AsJson
from ..output import finish


def export(
    run: Annotated[Path, Argument(help="A run's folder.")],
    out: Annotated[Path, Option(help="A new .csv or .parquet file.")],
    as_json: AsJson = False,
) -> None:
    """Write a run's steps as a table."""
    from ...monitor.log.export import export as write
    from ...monitor.run import Run

    rows = write(Run(run), out)
    finish({"rows": rows, "path": str(out)}, f"{rows} rows are in {out}", as_json)
