from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..library import limits
from ..options import (
    AsJson,
    Seed,
    within,
)
from ..output import call_and_print


def concepts(
    sources: Annotated[list[Path], Argument(help="Runs' folders, or one CSV table with --target.")],
    target: Annotated[list[str] | None, Option(help="The table's column to explain. May be repeated.")] = None,
    labels: Annotated[Path | None, Option(help="A CSV table of your own concepts for frames of the runs.")] = None,
    model: Annotated[
        str | None,
        Option(metavar="<path>", help="A model file. Default: the one that drove, or else the shipped model."),
    ] = None,
    price: Annotated[
        float, Option(help="What each literal must set right, as a share of the rarer answer. Higher is shorter.")
    ] = 0.01,
    samples: Annotated[int, within(limits.THEORY_SAMPLES, help="Posterior samples behind each rule's frequency.")] = 20,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Find short logical rules for the network's steering and warnings, or for a column of a table."""
    call_and_print("concepts", locals())
