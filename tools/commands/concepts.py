from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...errors import SteerwatchError
from ..options import AsJson, Seed
from ..output import finish, progress_bars


def concepts(
    sources: Annotated[list[Path], Argument(help="Runs' folders, or one CSV table with --target.")],
    target: Annotated[list[str] | None, Option(help="The table's column to explain. May be repeated.")] = None,
    labels: Annotated[Path | None, Option(help="A CSV table of your own concepts for frames of the runs.")] = None,
    model: Annotated[
        Path | None, Option(help="A model file. Default: the one that drove, or else the shipped model.")
    ] = None,
    price: Annotated[
        float, Option(help="What each literal must set right, as a share of the rarer answer. Higher is shorter.")
    ] = 0.01,
    samples: Annotated[int, Option(min=1, max=1000, help="Posterior samples behind each rule's frequency.")] = 20,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Find short logical rules for the network's steering and warnings, or for a column of a table."""
    from ...explain.concepts.wording import describe

    if not 0 <= price <= 1:
        raise SteerwatchError(f"--price must be from 0 to 1, not {price}.")
    if target:
        from ...explain.concepts.table import table_theories

        if len(sources) > 1 or sources[0].is_dir() or labels or model:
            raise SteerwatchError(
                "--target goes with one CSV table, and no --labels or --model. Runs need no --target."
            )
        analysis = table_theories(sources[0], target, price, seed)
    else:
        if table := next((path for path in sources if path.suffix.lower() in (".csv", ".tsv", ".txt")), None):
            raise SteerwatchError(
                f"{table} is a table. Name its column with --target, or pass it as --labels for runs."
            )
        from ...controllers.model import load_model
        from ...explain.concepts.driving import run_theories

        with progress_bars() as progress:
            network = load_model(model) if model else None
            analysis = run_theories(
                sources, network, labels=labels, samples=samples, price=price, seed=seed, progress=progress
            )
    finish(analysis.model_dump(mode="json"), describe(analysis), as_json)
