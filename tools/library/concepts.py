"""Find short logical rules for a network's steering and warnings, or for a column of a table."""

from typing import Annotated

from ...errors import SteerwatchError
from ...explain.concepts.results import Analysis
from ...explain.concepts.wording import describe
from ...progress import Progress, silent
from .arguments import Location, ModelSource, OneOrMore, as_list, as_model, as_path
from .options import Limit, Option, Seed, within_limits
from .result import Result

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


class ConceptsResult(Result, Analysis):
    ROWS = "theories"

    def __str__(self) -> str:
        return describe(self)

    def _remarks(self) -> list[str]:
        return list(self.notes)


@within_limits
def concepts(
    sources: Annotated[OneOrMore[Location], Option("Runs' folders, or one CSV table with --target.")],
    *,
    target: Annotated[OneOrMore[str] | None, Option("The table's column to explain. May be repeated.")] = None,
    labels: Annotated[Location | None, Option("A CSV table of your own concepts for frames of the runs.")] = None,
    model: Annotated[
        ModelSource | None,
        Option("A model file. Default: the one that drove, or else the shipped model.", metavar="<path>"),
    ] = None,
    price: Annotated[
        float, Option("What each literal must set right, as a share of the rarer answer. Higher is shorter.")
    ] = 0.01,
    samples: Annotated[int, Option("Posterior samples behind each rule's frequency.", Limit(1, 1000))] = 20,
    seed: Seed = 0,
    progress: Progress = silent,
) -> ConceptsResult:
    """Theories of runs, which are stored with them. With `target`, of those columns of one table."""
    if not 0 <= price <= 1:
        raise SteerwatchError(f"--price must be from 0 to 1, not {price}.")
    paths = list(map(as_path, as_list(sources)))
    if not paths:
        raise SteerwatchError("Give a run, or a table with --target.")
    if target:
        from ...explain.concepts.table import table_theories

        if len(paths) > 1 or paths[0].is_dir() or labels or model:
            raise SteerwatchError(
                "--target goes with one CSV table, and no --labels or --model. Runs need no --target."
            )
        return ConceptsResult(**dict(table_theories(paths[0], as_list(target), price, seed)))

    for path in paths:
        if path.suffix.lower() in TABLE_SUFFIXES:
            raise SteerwatchError(f"{path} is a table. Name its column with --target, or pass it as --labels for runs.")
    from ...explain.concepts.driving import run_theories

    network = as_model(model) if model else None
    table = as_path(labels) if labels else None
    analysis = run_theories(paths, network, labels=table, samples=samples, price=price, seed=seed, progress=progress)
    return ConceptsResult(**dict(analysis))
