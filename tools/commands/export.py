from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..options import (
    AsJson,
)
from ..output import call_and_print


def export(
    run: Annotated[Path, Argument(help="A run's folder.")],
    out: Annotated[Path, Option(help="A new .csv or .parquet file.")],
    as_json: AsJson = False,
) -> None:
    """Write a run's steps as a table."""
    call_and_print("export", locals())
